"""Classification datasets: a project, a directory of classes, or a directory of those."""

from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import torch

from protolab.audio.io.files import find_class_files, get_group_key, normalize_file_name
from protolab.backbones.base import Backbone
from protolab.common.errors import ModelError
from protolab.common.jobs import Job, Progress
from protolab.common.report import Report
from protolab.fewshot.errors import ModelUsageError
from protolab.services.audio_files import read_sounds
from protolab.services.classification.classifier import FittedClassifier, get_class_indices
from protolab.training.evaluation import LabelledEmbeddings

_FILE_BATCH_SIZE = 16


def find_dataset_directories(directory: Path) -> list[Path]:
    """Return the subdirectories if every audio file is at SET/CLASS/FILE, or else `directory`."""
    if not directory.is_dir():
        raise ModelUsageError(f"{directory} is not a directory.")
    paths = [path for paths in find_class_files(directory).values() for path in paths]
    if {len(path.relative_to(directory).parts) for path in paths} != {3}:
        return [directory]
    subdirectories = sorted({path.parents[1] for path in paths})
    are_datasets = all(len(find_class_files(each)) > 1 for each in subdirectories)
    return subdirectories if are_datasets else [directory]


def embed_dataset(
    directory: Path, backbone: Backbone, report: Report[Any]
) -> Job[LabelledEmbeddings]:
    """Embed a directory of classes. Unreadable files are skipped, and added to `report`."""
    name, class_paths = normalize_file_name(directory.absolute().name), find_class_files(directory)
    classes = {path: index for index, paths in enumerate(class_paths.values()) for path in paths}
    embedded_paths, embeddings = [], []
    for index, batch in enumerate(batched(classes, _FILE_BATCH_SIZE, strict=False)):
        yield Progress(f"Analysing {name}", index * _FILE_BATCH_SIZE, len(classes))
        if sounds := dict(read_sounds(batch, report)):
            embedded_paths += [batch[position] for position in sounds]
            embeddings.append(backbone.embed_sounds(sounds.values()))
    if not embeddings:
        raise ModelError(f"{directory} contains no readable audio files.")
    return LabelledEmbeddings(
        name=name,
        class_names=list(class_paths),
        vectors=torch.cat(embeddings),
        classes=np.array([classes[path] for path in embedded_paths]),
        groups=np.array([get_group_key(path) for path in embedded_paths]),
    )


def get_project_dataset(name: str, classifier: FittedClassifier) -> LabelledEmbeddings:
    """Return a project's examples. Each is its own group, unless its file is named GROUP__REST."""
    classifier.require_model()
    annotations = classifier.examples.annotations
    groups = []
    for annotation in annotations:
        path = Path(classifier.get_example_path(annotation.id))
        groups.append(get_group_key(path) if "__" in path.stem else str(annotation.id))
    return LabelledEmbeddings(
        name=name,
        class_names=[sound_class.name for sound_class in classifier.classes],
        vectors=classifier.examples.embeddings,
        classes=get_class_indices(annotations, classifier.classes).numpy(),
        groups=np.array(groups),
    )
