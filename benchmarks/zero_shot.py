"""Zero-shot accuracy from class names, images and attributes.

The environment variable CORPUS names the directory that `benchmarks.corpus.build` wrote.
"""

import os
import re
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks import accuracy, common
from benchmarks.common import print_header, print_row
from benchmarks.corpus.recordings import is_held_out
from protolab.backbones import descriptions, hub
from protolab.backbones.catalog import IMAGE_CLASSIFIER, SENTENCE_ENCODER
from protolab.common.jobs import run_job
from protolab.fewshot.classifier import FewShotClassifier
from protolab.fewshot.prototypical import compute_class_means
from protolab.fewshot.space import EmbeddingSpace
from protolab.fewshot.zero_shot import predict_attribute_prototypes
from protolab.training.corpus import read_class_description, read_corpus
from protolab.training.episodes import sample_evaluation_episodes
from protolab.training.evaluation import LabelledEmbeddings

_ATTRIBUTE_NAMES = ("played", "source", "register")
# Model-labelled, from the instruments' names and not from their audio
_ATTRIBUTES = {
    "acoustic_guitar": ("plucked", "string", 2),
    "bass_drum": ("struck", "skin", 0),
    "cello": ("bowed", "string", 1),
    "clarinet": ("blown", "reed", 2),
    "double_bass": ("bowed", "string", 0),
    "flute": ("blown", "air", 3),
    "hi_hat": ("struck", "metal", 4),
    "saxophone": ("blown", "reed", 2),
    "snare_drum": ("struck", "skin", 2),
    "violin_or_fiddle": ("bowed", "string", 3),
}


def benchmark_text(data_directory: Path) -> None:
    run_job(hub.download_model(SENTENCE_ENCODER))
    backbone, datasets = accuracy.load_embedded_datasets(data_directory)
    space = backbone.space
    assert space.text_projection is not None
    described_directories = [
        *(data_directory / "train" / name for name in ("sounds", "esc10")),
        *(Path(os.environ["CORPUS"], name) for name in ("effects", "drums", "instruments")),
    ]
    training_labels = " | ".join(map(read_class_description, read_corpus(described_directories)))
    for dataset in datasets[:2]:
        names = [name.replace("_", " ") for name in dataset.class_names]
        prototypes = space.text_projection(descriptions.embed_sentences(names))
        unseen = [
            index
            for index, name in enumerate(names)
            if not re.search(rf"\b{name.removesuffix('s')}", training_labels.lower())
        ]
        classes, recall, acceptance = _evaluate_classes(dataset, space, prototypes, [0] * 5)
        _, mixed_recall, _ = _evaluate_classes(dataset, space, prototypes, [0, 0, 5, 5, 5])
        results = {
            "Names alone": recall,
            f"Of those, the {len(unseen)} names in no training label": recall[
                np.isin(classes, unseen)
            ],
            "Names alone: not rejected": acceptance,
            "Mixed: the 2 described classes": mixed_recall[:, :2],
            "Mixed: the 3 classes of five examples": mixed_recall[:, 2:],
            "One example alone": _evaluate_classes(dataset, space, None, [1] * 5)[1],
            "Name and one example": _evaluate_classes(dataset, space, prototypes, [1] * 5)[1],
        }
        print_header(f"{dataset.name}, 5-way", "Accuracy")
        for title, rates in results.items():
            print_row(title, f"{100 * rates.mean():.1f}")
        print("\nIn no training label:", ", ".join(names[index] for index in unseen), "\n")


def benchmark_images(data_directory: Path) -> None:
    """Match the sounds of held-out Tux Paint stamps with their images."""
    for model in (IMAGE_CLASSIFIER, SENTENCE_ENCODER):
        run_job(hub.download_model(model))
    backbone, rng = accuracy.load_embedded_datasets(data_directory)[0], np.random.default_rng(0)
    assert backbone.space.text_projection is not None
    stamp_directory = Path(os.environ["CORPUS"], ".packages/usr/share/tuxpaint/stamps")
    paths = [
        path
        for path in sorted(stamp_directory.rglob("*.ogg"))
        if path.with_suffix(".png").exists() and "symbols" not in path.parts and is_held_out(path)
    ]
    paths = list({path.read_bytes(): path for path in paths}.values())  # Some share a sound.
    images = (descriptions.read_image(path.with_suffix(".png")) for path in paths)
    sentences = map(descriptions.embed_weighted_phrases, map(descriptions.classify_image, images))
    prototypes = backbone.space.text_projection(torch.stack(list(sentences)))
    similarities = np.array(backbone.embed(paths)) @ prototypes.numpy().T
    episodes = [rng.permutation(len(paths))[:5] for _ in range(2000)]
    is_correct = [similarities[np.ix_(each, each)].argmax(1) == np.arange(5) for each in episodes]
    print(f"{np.mean(is_correct):.1%} 5-way, on {len(paths)} held-out stamps; chance is 20%")


def benchmark_attributes(data_directory: Path) -> None:
    dataset, rng = accuracy.load_embedded_datasets(data_directory)[1][1], np.random.default_rng(0)
    attributes = [
        dict(zip(_ATTRIBUTE_NAMES, map(str, _ATTRIBUTES[name]), strict=True))
        for name in dataset.class_names
    ]
    accuracies = []
    for episode in sample_evaluation_episodes(dataset.classes, dataset.groups, 10, 5, 200):
        unseen, seen = np.split(rng.permutation(10), [3])
        support_classes = torch.from_numpy(dataset.classes[episode.support])
        means = compute_class_means(dataset.vectors[episode.support], support_classes, 10)
        prototypes = predict_attribute_prototypes(
            [attributes[index] for index in seen],
            means[seen],
            [attributes[index] for index in unseen],
        )
        queries = episode.queries[np.isin(dataset.classes[episode.queries], unseen)]
        predicted = unseen[torch.cdist(dataset.vectors[queries], prototypes).argmin(1)]
        accuracies.append(np.mean(predicted == dataset.classes[queries]))
    print(f"{np.mean(accuracies):.1%} 3-way on instruments, fitted on the other 7; chance is 33%")


def _evaluate_classes(
    dataset: LabelledEmbeddings,
    space: EmbeddingSpace,
    text_prototypes: Tensor | None,
    shot_counts: list[int],
) -> np.ndarray:
    """Return the class, its recall and its acceptance rate, as [3, episodes, 5 ways].

    The classes with the fewest shots also get their row of `text_prototypes`.
    """
    results = []
    for episode in sample_evaluation_episodes(dataset.classes, dataset.groups, 5, 5, 200):
        class_support = episode.support.reshape(5, 5)
        episode_classes = dataset.classes[class_support[:, 0]]
        support = [clips[:count] for clips, count in zip(class_support, shot_counts, strict=True)]
        classifier = FewShotClassifier(
            dataset.vectors[np.concatenate(support)],
            torch.arange(5).repeat_interleave(torch.tensor(shot_counts)),
            list("abcde"),
            space,
            metadata_prototypes={
                index: text_prototypes[class_index]
                for index, class_index in enumerate(episode_classes)
                if text_prototypes is not None and shot_counts[index] == min(shot_counts)
            },
        )
        scores = classifier.score_embeddings(dataset.vectors[episode.queries])
        masks = dataset.classes[episode.queries] == episode_classes[:, None]
        recall = [(scores.best_class[mask] == index).mean() for index, mask in enumerate(masks)]
        acceptance = [scores.is_accepted[mask].mean() for mask in masks]
        results.append([episode_classes, recall, acceptance])
    return np.stack(results, 1)


if __name__ == "__main__":
    common.run_benchmarks(
        __doc__,
        {"text": benchmark_text, "images": benchmark_images, "attributes": benchmark_attributes},
    )
