"""Few-shot accuracy: baselines, noise, open-set rejection, calibration and irregular projects.

Environment variables: BACKBONES lists the models of the part `whisper`. FIVE_BLOCKS names the
weights that `benchmarks.five_blocks` wrote.
"""

import os
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from scipy import signal

import protolab
from benchmarks import alternatives, common
from benchmarks.common import SAMPLE_RATE, print_header, print_row
from protolab.audio.io.decode import decode_file
from protolab.audio.io.files import find_class_files, get_group_key
from protolab.audio.sound import Sound
from protolab.backbones.base import Backbone
from protolab.fewshot.classifier import FewShotClassifier
from protolab.fewshot.space import EmbeddingSpace
from protolab.training.episodes import sample_evaluation_episodes
from protolab.training.evaluation import (
    EpisodeClassifier,
    LabelledEmbeddings,
    compute_mean_accuracy,
    create_episode_classifier,
    evaluate_episodes,
)

DATASET_NAMES = ("everyday", "instruments", "percussion", "body", "birdsong", "digits", "commands")

type Degradation = Callable[[Sound], Sound]


@cache
def load_sounds(directory: Path) -> list[Sound]:
    return [decode_file(path) for paths in find_class_files(directory).values() for path in paths]


def embed_datasets(data_directory: Path, backbone: Backbone) -> list[LabelledEmbeddings]:
    datasets = []
    for name in DATASET_NAMES:
        directory = data_directory / "bench" / name
        class_paths = find_class_files(directory)
        classes = np.repeat(np.arange(len(class_paths)), list(map(len, class_paths.values())))
        groups = np.array([get_group_key(path) for paths in class_paths.values() for path in paths])
        embeddings = backbone.embed_sounds(load_sounds(directory))
        datasets.append(LabelledEmbeddings(name, list(class_paths), embeddings, classes, groups))
    return datasets


@cache
def load_embedded_datasets(data_directory: Path) -> tuple[Backbone, list[LabelledEmbeddings]]:
    """Return the built-in backbone, and the datasets embedded by it."""
    backbone = protolab.load_backbone()
    return backbone, embed_datasets(data_directory, backbone)


def benchmark_methods(data_directory: Path) -> None:
    backbone, datasets = load_embedded_datasets(data_directory)
    print_header("5-way, 1-shot / 5-shot", *DATASET_NAMES, "1-shot mean", "5-shot mean")
    for method in ("prototypical", "matching", "relation"):
        classify = create_episode_classifier(backbone.space, method)
        _print_accuracies(f"ProtoLab, {method}", datasets, classify)


def benchmark_baselines(data_directory: Path) -> None:
    log_mel, whisper = (
        embed_datasets(data_directory, alternatives.wrap_network(network))
        for network in (alternatives.LogMelStatistics(), alternatives.WhisperLastLayer())
    )
    nearest_mean = alternatives.classify_nearest_mean
    _print_accuracies("Log-mel statistics, nearest mean", log_mel, nearest_mean)
    _print_accuracies("Whisper-tiny's last layer, nearest mean", whisper, nearest_mean)
    _print_accuracies(
        "Whisper-tiny's last layer, logistic regression",
        whisper,
        alternatives.classify_logistic_regression,
    )


def benchmark_five_blocks(data_directory: Path) -> None:
    if weights_path := os.environ.get("FIVE_BLOCKS"):
        network = alternatives.FiveBlockNetwork()
        network.load_state_dict(load_file(weights_path))
        datasets = embed_datasets(data_directory, alternatives.wrap_network(network))
        title = "Five-block prototypical network"
        _print_accuracies(title, datasets, alternatives.classify_nearest_mean)


def benchmark_whisper(data_directory: Path) -> None:
    for name in os.environ.get("BACKBONES", "whisper-tiny whisper-base").split():
        backbone = protolab.load_backbone(name)
        classify = create_episode_classifier(backbone.space)
        _print_accuracies(
            f"ProtoLab with {name}", embed_datasets(data_directory, backbone), classify
        )


def benchmark_robustness(data_directory: Path) -> None:
    (backbone, datasets), rng = load_embedded_datasets(data_directory), np.random.default_rng(0)
    classify = create_episode_classifier(backbone.space)
    degradations: dict[str, Degradation] = {
        "clean": lambda sound: sound,
        "at 10 dB SNR": _create_noise_degradation(data_directory, rng),
        "through a room and a cheap microphone": _create_room_degradation(rng),
    }
    print_header("Clean examples, 5-shot; queries", *DATASET_NAMES, "Mean")
    for title, degrade in degradations.items():
        accuracies = []
        for dataset in datasets:
            sounds = load_sounds(data_directory / "bench" / dataset.name)
            queries = backbone.embed_sounds(map(degrade, sounds))
            accuracies.append(evaluate_episodes(dataset, classify, query_vectors=queries).accuracy)
        _print_percentages(title, accuracies)


def benchmark_rejection(data_directory: Path) -> None:
    """Open-set queries are clips of the other datasets."""
    (backbone, datasets), rng = load_embedded_datasets(data_directory), np.random.default_rng(0)
    dataset_rates = []
    for dataset in datasets:
        others = [other.vectors for other in datasets if other is not dataset]
        rates = []
        for episode in sample_evaluation_episodes(dataset.classes, dataset.groups, 5, 5, 200):
            classifier, _ = _fit_episode(dataset, episode.support, backbone.space)
            negatives = torch.cat([each[rng.integers(len(each), size=10)] for each in others])
            positive_scores = classifier.score_embeddings(dataset.vectors[episode.queries])
            negative_scores = classifier.score_embeddings(negatives)
            rates.append(
                (positive_scores.is_accepted.mean(), (~negative_scores.is_accepted).mean())
            )
        dataset_rates.append(np.mean(rates, 0))
    acceptance_rates, rejection_rates = np.transpose(dataset_rates)
    print_header("5-way 5-shot", *DATASET_NAMES, "Mean")
    _print_percentages("Queries of the classes accepted", acceptance_rates)
    _print_percentages("Clips of other sets rejected", rejection_rates)
    classify = create_episode_classifier(backbone.space)
    for shots in (5, 1):
        errors = [
            evaluate_episodes(each, classify, 5, shots).calibration_error for each in datasets
        ]
        cells = (f"{error:.3f}" for error in (*errors, np.mean(errors)))
        print_row(f"Calibration error, {shots}-shot", *cells)


def benchmark_irregular_projects(data_directory: Path) -> None:
    backbone, datasets = load_embedded_datasets(data_directory)
    classify = create_episode_classifier(backbone.space)
    two_way, _ = compute_mean_accuracy([evaluate_episodes(each, classify, 2) for each in datasets])
    twenty_way = evaluate_episodes(datasets[0], classify, 20).accuracy
    imbalanced, multimodal = [], []
    for dataset in datasets:
        for episode in sample_evaluation_episodes(dataset.classes, dataset.groups, 5, 5, 100):
            class_support = episode.support.reshape(5, 5)
            unequal = np.concatenate([clips[: i + 1] for i, clips in enumerate(class_support)])
            for results, support, merge_first_two in (
                (imbalanced, unequal, False),
                (multimodal, episode.support, True),
            ):
                classifier, indices = _fit_episode(
                    dataset, support, backbone.space, merge_first_two
                )
                targets = indices[dataset.classes[episode.queries]]
                scores = classifier.score_embeddings(dataset.vectors[episode.queries])
                is_correct = scores.best_class == targets
                results.append((is_correct.mean(), is_correct[targets == 0].mean()))
    overall, merged = 100 * np.mean(multimodal, 0)
    print_header("Project", "Accuracy")
    print_row("2 classes", f"{100 * two_way:.1f}")
    print_row("20 classes (everyday)", f"{100 * twenty_way:.1f}")
    print_row("1, 2, 3, 4 and 5 examples", f"{100 * np.mean(imbalanced, 0)[0]:.1f}")
    print_row(
        "4 classes, one made of two different sounds", f"{overall:.1f}; that class {merged:.1f}"
    )


def benchmark_precision(data_directory: Path) -> None:
    """Compare this machine's floating-point precision with float32, at five examples per class."""
    backbone, datasets = load_embedded_datasets(data_directory)
    references = embed_datasets(data_directory, alternatives.create_float32_backbone(backbone))
    cosines, differences, changed_count = [], [], 0
    for dataset, reference in zip(datasets, references, strict=True):
        class_clips = [np.flatnonzero(dataset.classes == each) for each in set(dataset.classes)]
        support = np.concatenate([clips[:5] for clips in class_clips])
        actual, expected = (
            _fit_episode(each, support, backbone.space)[0].score_embeddings(each.vectors)
            for each in (dataset, reference)
        )
        cosines += (dataset.vectors * reference.vectors).sum(1).tolist()
        differences += np.abs(actual.probabilities - expected.probabilities).max(1).tolist()
        labels = [np.where(each.is_accepted, each.best_class, -1) for each in (actual, expected)]
        changed_count += int((labels[0] != labels[1]).sum())
    print_header(
        "Clips", "Minimum cosine", "Probability difference, 99% / maximum", "Labels changed"
    )
    quantiles = f"{np.quantile(differences, 0.99):.3f} / {max(differences):.3f}"
    print_row(len(differences), f"{min(cosines):.4f}", quantiles, changed_count)


def benchmark_easyfsl(data_directory: Path) -> None:
    """Compare probabilities with easyfsl's. That package, and torchvision, must be installed."""
    from easyfsl.methods import PrototypicalNetworks

    backbone, datasets = load_embedded_datasets(data_directory)
    max_difference, reference = 0.0, PrototypicalNetworks()
    for dataset in datasets:
        for episode in sample_evaluation_episodes(dataset.classes, dataset.groups, 5, 5, 20):
            classifier, _ = _fit_episode(dataset, episode.support, backbone.space)
            support, queries = (
                torch.from_numpy(classifier.transform(list(dataset.vectors[indices].numpy())))
                for indices in (episode.support, episode.queries)
            )
            reference.process_support_set(support, classifier.support_set.classes)
            # easyfsl returns negative distances, which the paper squares.
            expected = (-reference(queries).square()).softmax(1).numpy()
            actual = classifier.score_embeddings(dataset.vectors[episode.queries]).probabilities
            max_difference = max(max_difference, float(np.abs(actual - expected).max()))
    print(f"Largest difference in any probability: {max_difference:.1e}")


def _fit_episode(
    dataset: LabelledEmbeddings,
    support: np.ndarray,
    space: EmbeddingSpace,
    merge_first_two: bool = False,
) -> tuple[FewShotClassifier, np.ndarray]:
    """Return a classifier, and its class index for each class of the dataset in `support`."""
    episode_classes = np.unique(dataset.classes[support])
    indices = np.searchsorted(episode_classes, np.arange(len(dataset.class_names)))
    if merge_first_two:
        indices = (indices - 1).clip(min=0)
    classes = torch.from_numpy(indices[dataset.classes[support]])
    names = [str(index) for index in range(int(classes.max()) + 1)]
    return FewShotClassifier(dataset.vectors[support], classes, names, space), indices


def _create_noise_degradation(data_directory: Path, rng: np.random.Generator) -> Degradation:
    rooms = [common.load_room_noise(data_directory, 80, index) for index in range(2)]

    def add_noise(sound: Sound) -> Sound:
        samples, start = sound.resample(SAMPLE_RATE), int(rng.integers(40 * SAMPLE_RATE))
        noise = rooms[rng.integers(2)][start : start + len(samples)]
        noise = noise / noise.std() * common.measure_active_span(samples)[2] / 10**0.5
        return Sound((samples[: len(noise)] + noise).astype(np.float32), SAMPLE_RATE)

    return add_noise


def _create_room_degradation(rng: np.random.Generator) -> Degradation:
    """Add 0.5 s of reverberation at −6 dB, band-limit to 150 Hz to 8 kHz, and add white noise."""
    band_pass = signal.butter(2, (150, 8000), "bandpass", fs=SAMPLE_RATE, output="sos")

    def apply_room(sound: Sound) -> Sound:
        response = rng.standard_normal(SAMPLE_RATE // 2) * 10 ** (
            -3 * np.linspace(0, 1, SAMPLE_RATE // 2)
        )
        response *= 0.5 / np.linalg.norm(response)
        response[0] = 1
        samples = signal.sosfilt(
            band_pass, signal.fftconvolve(sound.resample(SAMPLE_RATE), response)
        )
        noise = rng.standard_normal(len(samples)) * common.measure_active_span(samples)[2] / 100
        return Sound((samples + noise).astype(np.float32), SAMPLE_RATE)

    return apply_room


def _print_accuracies(
    title: str, datasets: list[LabelledEmbeddings], classify: EpisodeClassifier
) -> None:
    results = [[evaluate_episodes(each, classify, 5, k) for each in datasets] for k in (1, 5)]
    cells = [
        f"{100 * one_shot.accuracy:.1f} / {100 * five_shot.accuracy:.1f}"
        for one_shot, five_shot in zip(*results, strict=True)
    ]
    means = [
        f"{100 * accuracy:.1f} ± {100 * interval:.1f}"
        for accuracy, interval in map(compute_mean_accuracy, results)
    ]
    print_row(title, *cells, *means)


def _print_percentages(title: str, fractions: Iterable[float]) -> None:
    fractions = list(fractions)
    print_row(title, *(f"{100 * fraction:.1f}" for fraction in (*fractions, np.mean(fractions))))


if __name__ == "__main__":
    common.run_benchmarks(
        __doc__,
        {
            "methods": benchmark_methods,
            "baselines": benchmark_baselines,
            "five-blocks": benchmark_five_blocks,
            "whisper": benchmark_whisper,
            "robustness": benchmark_robustness,
            "rejection": benchmark_rejection,
            "irregular-projects": benchmark_irregular_projects,
            "precision": benchmark_precision,
            "easyfsl": benchmark_easyfsl,
        },
    )
