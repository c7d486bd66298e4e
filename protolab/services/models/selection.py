"""Importing, comparing and adapting a project's backbone."""

import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

import torch
from torch import Tensor

from protolab.backbones import hub
from protolab.backbones.base import Backbone
from protolab.backbones.catalog import BACKBONES, BUILT_IN
from protolab.backbones.concatenation import concatenate_embeddings
from protolab.backbones.loading import (
    download_backbone,
    open_backbone,
    parse_model_path,
    split_backbone_name,
)
from protolab.backbones.model_file import MODEL_FILENAME
from protolab.backbones.onnx_model import read_onnx_model
from protolab.backbones.synthetic_negatives import generate_synthetic_negatives
from protolab.common.errors import AudioError, ModelError
from protolab.common.jobs import Job, Progress
from protolab.domain.snapshot import Snapshot
from protolab.fewshot.classifier import FewShotClassifier
from protolab.fewshot.diagnosis import compute_leave_one_out_accuracy
from protolab.fewshot.errors import ModelUsageError
from protolab.fewshot.space import EmbeddingSpace
from protolab.services.classification.embedding_service import EmbeddingService
from protolab.storage.media import MODELS, MediaStore
from protolab.training.adaptation import MAX_EXAMPLES_PER_CLASS, MIN_EXAMPLES_PER_CLASS, FineTuner

_MAX_COMPARED_EXAMPLES = 40  # Of each class
_LATENCY_SAMPLE_COUNT = 4


@dataclass(frozen=True)
class BackboneComparison:
    name: str
    accuracy: float  # Leave-one-out
    milliseconds: float  # To embed one second of audio


@dataclass(frozen=True)
class AdaptationResult:
    before: float  # Cross-validated accuracy
    after: float
    settings: dict[str, str]  # Those that select the tuned model; empty if it is no better


def import_backbone(media: MediaStore, name: str, device: str | None = None) -> Job[str]:
    """Check that a model loads, and return its setting. A model file is copied into the project."""
    settings = []
    for part in split_backbone_name(name):
        yield from download_backbone(part)
        yield Progress("Loading the model")
        if _is_stored_model(media, part):
            open_backbone(part, device, media.directory)
            settings.append(part)
        else:
            open_backbone(part, device)
            is_named = part == BUILT_IN or part in BACKBONES
            settings.append(part if is_named else _store_model_file(media, part))
    return "+".join(settings)


def list_installed_backbones(snapshot: Snapshot) -> list[str]:
    """An adapted model has been trained on the examples, so its base model is listed instead."""
    cached = [name for name, model in BACKBONES.items() if hub.find_cached_model(model)]
    project_parts = (snapshot.settings.adapted_from or snapshot.settings.backbone).split("+")
    stored = [part for part in project_parts if part not in BACKBONES]
    return list(dict.fromkeys([BUILT_IN, *cached, *stored]))


def compare_backbones(
    service: EmbeddingService, snapshot: Snapshot
) -> Job[list[BackboneComparison]]:
    """Evaluate each installed model and pair on the examples; sort by accuracy, then latency."""
    class_examples = [examples for examples in snapshot.examples.values() if len(examples) > 1]
    if len(class_examples) < 2:
        raise ModelError("Comparing models needs 2 or more classes of 2 or more examples.")
    examples = [each for group in class_examples for each in group[:_MAX_COMPARED_EXAMPLES]]
    names = list_installed_backbones(snapshot)
    embeddings: dict[str, dict[int, Tensor]] = {}  # By model and annotation ID
    latencies, sequence_sizes = {}, {}
    for name in names:
        yield Progress(f"Loading {name}")
        backbone = service.open_backbone(name)
        embedded = yield from service.embed_annotations(snapshot, examples, backbone)
        annotation_ids = [annotation.id for annotation in embedded.annotations]
        embeddings[name] = dict(zip(annotation_ids, embedded.embeddings, strict=True))
        latencies[name] = _measure_latency_ms(backbone)
        sequence_sizes[name] = backbone.space.sequence_size
    examples = [each for each in examples if all(each.id in rows for rows in embeddings.values())]
    if not examples:
        raise ModelError("None of the examples can be read.")
    class_ids = torch.tensor([example.class_id for example in examples])
    class_ids, classes = class_ids.unique(return_inverse=True)
    comparisons = []
    for parts in (*combinations(names, 1), *combinations(names, 2)):
        matrices = [torch.stack([embeddings[name][each.id] for each in examples]) for name in parts]
        space = EmbeddingSpace(sequence_size=sequence_sizes[parts[0]] if len(parts) == 1 else 0)
        classifier = FewShotClassifier(
            concatenate_embeddings(matrices), classes, list(map(str, class_ids)), space
        )
        accuracy = compute_leave_one_out_accuracy(classifier, "prototypical")
        if accuracy is None:
            raise ModelError("Comparing models needs 2 or more classes of readable examples.")
        latency = sum(latencies[name] for name in parts)
        comparisons.append(BackboneComparison("+".join(parts), accuracy, latency))
        yield Progress("Comparing")
    return sorted(comparisons, key=lambda each: (-each.accuracy, each.milliseconds))


def adapt_backbone(service: EmbeddingService, snapshot: Snapshot) -> Job[AdaptationResult]:
    """Fine-tune on the examples. If that helps, store the tuned model and its base model.

    An adapted model cannot be validated on examples that it was tuned on, so each adaptation
    starts from the base model.
    """
    settings = service.resolve_settings(snapshot)
    base_name = settings.backbone
    if settings.backbone == snapshot.settings.backbone and settings.adapted_from:
        base_name = settings.adapted_from
    tuner = FineTuner(service.open_backbone(base_name))
    class_examples = [
        examples
        for examples in snapshot.examples.values()
        if len(examples) >= MIN_EXAMPLES_PER_CLASS
    ]
    for class_index, examples in enumerate(class_examples):
        for example in examples[-MAX_EXAMPLES_PER_CLASS:]:
            with suppress(AudioError):
                sound = service.read_annotation(snapshot.recordings[example.recording_id], example)
                tuner.add_example(sound.change_speed(settings.speed), class_index)
            yield Progress("Reading the examples")
    result = yield from tuner.fine_tune()
    changes = {}
    if result.model_bytes is not None:
        stored_name = service.media.store_bytes(MODELS, result.model_bytes, ".safetensors")
        changes["backbone"] = f"{MODELS}/{stored_name}"
        changes["adapted_from"] = yield from import_backbone(service.media, base_name, "cpu")
    return AdaptationResult(result.original_accuracy, result.tuned_accuracy, changes)


def _is_stored_model(media: MediaStore, name: str) -> bool:
    return name.startswith(f"{MODELS}/") and (media.directory / parse_model_path(name)[0]).exists()


def _store_model_file(media: MediaStore, name: str) -> str:
    path, sample_rate = parse_model_path(name)
    if (path / "config.json").exists():
        raise ModelUsageError(
            "A transformers directory cannot be stored in a project. Name it with --backbone "
            "each time."
        )
    if path.suffix.lower() == ".onnx":
        stored_name = media.store_bytes(MODELS, read_onnx_model(path), ".onnx")
    else:
        path = path / MODEL_FILENAME if path.is_dir() else path
        stored_name = media.store_bytes(MODELS, path.read_bytes(), ".safetensors")
    return f"{MODELS}/{stored_name}" + (f"@{sample_rate}" if sample_rate else "")


def _measure_latency_ms(backbone: Backbone) -> float:
    durations = []
    for sound in generate_synthetic_negatives(_LATENCY_SAMPLE_COUNT):
        start = time.perf_counter()
        backbone.embed_sounds([sound])
        durations.append(time.perf_counter() - start)
    return 1000 * min(durations)
