"""N-way K-shot classification accuracy. Every method is evaluated on the same episodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from protolab.common.errors import ModelError
from protolab.common.jobs import Job, Progress
from protolab.fewshot.calibration import compute_calibration_error
from protolab.fewshot.classifier import FewShotClassifier
from protolab.fewshot.diagnosis import compute_confusion_matrix
from protolab.fewshot.space import EmbeddingSpace
from protolab.training.episodes import sample_evaluation_episodes

_DEFAULT_WAYS = _DEFAULT_SHOTS = 5
_CURVE_SHOT_COUNTS = (1, 2, 3, 5, 10)
_Z_SCORE_95 = 1.96

# Maps support [examples, dimensions], classes [examples] and queries [queries, dimensions] to
# probabilities [queries, classes].
type EpisodeClassifier = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class LabelledEmbeddings:
    name: str
    class_names: list[str]
    vectors: Tensor  # [clips, dimensions]
    classes: np.ndarray  # [clips], indices into `class_names`
    groups: np.ndarray  # [clips]: the speaker or source recording


@dataclass(frozen=True, eq=False)
class EpisodeMetrics:
    ways: int
    shots: int
    accuracy: float
    interval: float  # The half-width of the 95% confidence interval over episodes
    calibration_error: float
    confusion: np.ndarray  # Counts [true class, predicted class], summed over episodes

    @property
    def shares(self) -> np.ndarray:
        """The row-normalised confusion matrix."""
        return np.asarray(self.confusion / self.confusion.sum(1, keepdims=True).clip(min=1))


@dataclass(frozen=True, eq=False)
class Evaluation:
    name: str
    class_names: list[str]
    result: EpisodeMetrics  # At the requested shot count
    by_shots: list[EpisodeMetrics]  # In order of increasing shot count


def create_episode_classifier(
    space: EmbeddingSpace, method: str = "prototypical"
) -> EpisodeClassifier:
    # Probabilities do not depend on the negative embeddings, which are costly to whiten.
    space = replace(space, negative_embeddings=None)

    def classify_queries(support: Tensor, classes: Tensor, queries: Tensor) -> Tensor:
        names = [str(index) for index in range(int(classes.max()) + 1)]
        classifier = FewShotClassifier(support, classes, names, space, method)
        return torch.from_numpy(classifier.score_embeddings(queries).probabilities)

    return classify_queries


def evaluate_episodes(
    dataset: LabelledEmbeddings,
    classify: EpisodeClassifier,
    ways: int = _DEFAULT_WAYS,
    shots: int = _DEFAULT_SHOTS,
    episode_count: int = 200,
    seed: int = 0,
    query_vectors: Tensor | None = None,
) -> EpisodeMetrics:
    """Evaluate `classify`. `query_vectors` replaces `dataset.vectors` for queries, as for noise."""
    if ways < 2:
        raise ModelError(
            f"Evaluation needs at least 2 classes with clips, and {dataset.name} has fewer."
        )
    query_vectors = dataset.vectors if query_vectors is None else query_vectors
    targets, predictions, confidences = [], [], []
    for episode in sample_evaluation_episodes(
        dataset.classes, dataset.groups, ways, shots, episode_count, seed
    ):
        episode_classes, indices = np.unique(dataset.classes[episode.support], return_inverse=True)
        support, queries = dataset.vectors[episode.support], query_vectors[episode.queries]
        confidence, best_index = classify(support, torch.from_numpy(indices), queries).max(1)
        targets.append(dataset.classes[episode.queries])
        predictions.append(episode_classes[best_index.numpy()])
        confidences.append(confidence)
    accuracies = np.array([np.mean(a == b) for a, b in zip(targets, predictions, strict=True)])
    true_classes, predicted_classes = np.concatenate(targets), np.concatenate(predictions)
    is_correct = torch.from_numpy(true_classes == predicted_classes)
    class_count = len(dataset.class_names)
    return EpisodeMetrics(
        ways=ways,
        shots=shots,
        accuracy=float(accuracies.mean()),
        interval=float(_Z_SCORE_95 * accuracies.std() / max(1, episode_count - 1) ** 0.5),
        calibration_error=compute_calibration_error(torch.cat(confidences), is_correct),
        confusion=compute_confusion_matrix(true_classes, predicted_classes, class_count),
    )


def compute_mean_accuracy(results: Sequence[EpisodeMetrics]) -> tuple[float, float]:
    """Return the mean accuracy over datasets, and the half-width of its 95% interval."""
    interval = sum(result.interval**2 for result in results) ** 0.5 / len(results)
    return sum(result.accuracy for result in results) / len(results), interval


def evaluate_dataset(
    dataset: LabelledEmbeddings,
    classify: EpisodeClassifier,
    ways: int | None = None,
    shots: int | None = None,
    episode_count: int = 200,
    seed: int = 0,
) -> Job[Evaluation]:
    """Evaluate at `shots`, and at each other shot count of the curve that the dataset allows.

    `ways` and `shots` default to 5, or to the largest values that a small dataset allows.
    """
    class_sizes = np.sort(np.bincount(dataset.classes, minlength=1))[::-1]
    ways = ways or min(_DEFAULT_WAYS, int((class_sizes > 1).sum()))
    shots = shots or max(1, min(_DEFAULT_SHOTS, int(class_sizes[: max(1, ways)][-1]) - 1))
    shot_counts = [shots, *(count for count in _CURVE_SHOT_COUNTS if count != shots)]
    results = []
    for index, count in enumerate(shot_counts):
        yield Progress(f"Evaluating {dataset.name}", index, len(shot_counts))
        try:
            results.append(evaluate_episodes(dataset, classify, ways, count, episode_count, seed))
        except ModelError:
            if count == shots:
                raise
    by_shots = sorted(results, key=lambda result: result.shots)
    return Evaluation(dataset.name, dataset.class_names, results[0], by_shots)
