"""N-way K-shot episodes drawn from a project's labelled clips. Nothing here changes the project."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from protolab.common.jobs import Job, Progress
from protolab.domain.records import Annotation, SoundClass
from protolab.fewshot.calibration import fit_inverse_temperature
from protolab.fewshot.classifier import FewShotClassifier, get_similarity_metrics
from protolab.fewshot.geometry import SupportSet
from protolab.fewshot.prototypical import compute_class_means, compute_squared_distances
from protolab.fewshot.space import EmbeddingSpace
from protolab.services.visualization.analysis import Analysis
from protolab.services.visualization.projection import (
    EmbeddingProjection,
    compute_decision_regions,
    project_classified,
)
from protolab.training.episodes import compute_episode_loss

MAX_WAYS, MAX_SHOTS = 10, 10
EPISODES_PER_SHOT_COUNT = 60
_MAX_QUERIES_PER_CLASS = 5
_MAX_TRAINING_CLIPS_PER_CLASS = 40
_HELD_OUT_STRIDE = 4
_STEP_COUNT = 120
_INITIAL_WEIGHT_STD = 0.25
_LEARNING_RATE, _MAX_GRADIENT_NORM = 0.5, 0.12


@dataclass(frozen=True, eq=False)
class LabelledClips:
    """The examples and confirmed queries of each foreground class that has two or more."""

    classes: list[SoundClass]
    class_rows: list[np.ndarray]  # For each class, its rows of `annotations` and `embeddings`
    annotations: list[Annotation]
    embeddings: Tensor  # [clips, d]
    space: EmbeddingSpace
    method: str

    @property
    def max_ways(self) -> int:
        return min(MAX_WAYS, len(self.classes))

    def get_max_shots(self, ways: int) -> int:
        """Return the largest K for which `ways` classes have a clip left over as a query."""
        return min(MAX_SHOTS, sorted(map(len, self.class_rows))[-ways] - 1)

    def list_eligible_classes(self, shots: int) -> list[int]:
        return [index for index, rows in enumerate(self.class_rows) if len(rows) > shots]


@dataclass(frozen=True, eq=False)
class EpisodeResult:
    classes: list[SoundClass]
    annotations: list[Annotation]  # The support set, then the queries
    true_classes: np.ndarray  # [annotations], indices into `classes`
    predicted_classes: np.ndarray  # [queries]
    projection: EmbeddingProjection
    method: str

    @property
    def is_correct(self) -> np.ndarray:
        """[queries]."""
        query_classes = self.true_classes[self.projection.example_count :]
        return np.asarray(query_classes == self.predicted_classes)


@dataclass(frozen=True, eq=False)
class TrainingStep:
    projection: EmbeddingProjection  # Its examples are the training clips.
    loss: float  # Of this step's episode
    held_out_correct_count: int


@dataclass(frozen=True, eq=False)
class TrainingRun:
    classes: list[SoundClass]
    true_classes: np.ndarray  # [points], indices into `classes`
    steps: list[TrainingStep]


def collect_labelled_clips(analysis: Analysis) -> LabelledClips:
    classifier = analysis.classifier
    annotations = [*classifier.examples.annotations, *analysis.queries.annotations]
    rows_by_class: dict[int | None, list[int]] = {}
    for row, annotation in enumerate(annotations):
        rows_by_class.setdefault(annotation.class_id, []).append(row)
    classes = [
        each
        for each in classifier.snapshot.classes.values()
        if not each.background and len(rows_by_class.get(each.id, ())) > 1
    ]
    return LabelledClips(
        classes=classes,
        class_rows=[np.array(rows_by_class[each.id]) for each in classes],
        annotations=annotations,
        embeddings=analysis.get_embeddings(),
        space=classifier.backbone.space,
        method=classifier.model.method if classifier.model else "prototypical",
    )


def run_episode(clips: LabelledClips, ways: int, shots: int, seed: int) -> EpisodeResult:
    """Fit a classifier to one random support set, and classify its queries without rejection."""
    rng = np.random.default_rng(seed)
    class_indices = np.sort(rng.choice(clips.list_eligible_classes(shots), ways, replace=False))
    support_rows, query_rows, query_classes = _split_classes(clips, class_indices, shots, rng)
    classes = [clips.classes[index] for index in class_indices]
    support_classes, queries = np.repeat(np.arange(ways), shots), clips.embeddings[query_rows]
    model = FewShotClassifier(
        clips.embeddings[support_rows],
        torch.from_numpy(support_classes),
        [sound_class.name for sound_class in classes],
        clips.space,
        clips.method,
    )
    annotations = [clips.annotations[row] for row in (*support_rows, *query_rows)]
    ids = np.array([annotation.id for annotation in annotations])
    return EpisodeResult(
        classes=classes,
        annotations=annotations,
        true_classes=np.concatenate([support_classes, query_classes]),
        predicted_classes=model.score_embeddings(queries).best_class,
        projection=project_classified(model, ids, model.support_set.whiten(queries)),
        method=clips.method,
    )


def compute_accuracy_curves(clips: LabelledClips, ways: int) -> Job[dict[str, np.ndarray]]:
    """Return each method's mean accuracy for K = 1, 2, ...

    Every K uses the same classes, and every method the same episodes.
    """
    max_shots, metrics = clips.get_max_shots(ways), get_similarity_metrics(clips.space)
    eligible = clips.list_eligible_classes(max_shots)
    curves = {method: np.zeros(max_shots) for method in metrics}
    for episode_index in range(EPISODES_PER_SHOT_COUNT):
        rng = np.random.default_rng(episode_index)
        class_indices = rng.choice(eligible, ways, replace=False)
        rows, query_rows, targets = _split_classes(clips, class_indices, max_shots, rng)
        for shots in range(1, max_shots + 1):
            support = clips.embeddings[torch.from_numpy(rows).view(ways, -1)[:, :shots].flatten()]
            support_set = SupportSet(support, torch.arange(ways).repeat_interleave(shots), ways, {})
            left_out = support_set.compare_leave_one_out(support_set.find_non_singleton_examples())
            inverse_temperature = fit_inverse_temperature(left_out)
            comparison = support_set.compare_queries(clips.embeddings[query_rows])
            for method, metric in metrics.items():
                with torch.no_grad():
                    predicted = metric(comparison, inverse_temperature).argmax(1).numpy()
                curves[method][shots - 1] += (predicted == targets).mean() / EPISODES_PER_SHOT_COUNT
        yield Progress("Running episodes", episode_index + 1, EPISODES_PER_SHOT_COUNT)
    return curves


def train_projection(clips: LabelledClips, ways: int, shots: int, seed: int) -> Job[TrainingRun]:
    """Train a random linear layer from the embedding to two dimensions, on the episodic loss.

    With two outputs the plot is the whole learned space. Every fourth clip is held out.
    """
    rng = np.random.default_rng(seed)
    class_indices = np.sort(rng.choice(clips.list_eligible_classes(shots), ways, replace=False))
    class_rows = [
        rng.permutation(clips.class_rows[index])[:_MAX_TRAINING_CLIPS_PER_CLASS]
        for index in class_indices
    ]
    held_out = [rows[: len(rows) // _HELD_OUT_STRIDE] for rows in class_rows]
    training = [rows[len(rows) // _HELD_OUT_STRIDE :] for rows in class_rows]
    rows = np.concatenate([*training, *held_out])
    classes = np.repeat(np.tile(np.arange(ways), 2), [*map(len, training), *map(len, held_out)])
    ids = np.array([clips.annotations[row].id for row in rows])
    training_count, sizes = sum(map(len, training)), [len(each) for each in training]
    shots = min(shots, min(sizes) - 1)
    clips_per_class = min(shots + _MAX_QUERIES_PER_CLASS, *sizes)
    members = np.split(np.arange(training_count), np.cumsum(sizes)[:-1])

    inputs = clips.embeddings[rows] - clips.embeddings[rows[:training_count]].mean(0)
    inputs /= inputs[:training_count].square().sum(1).mean().sqrt().clamp(min=1e-6)
    weights = torch.from_numpy(rng.normal(0, _INITIAL_WEIGHT_STD, (inputs.shape[1], 2))).float()
    steps = []
    for step_index in range(_STEP_COUNT):
        episode = np.stack([rng.permutation(each)[:clips_per_class] for each in members])
        with torch.enable_grad():
            points = inputs @ weights.requires_grad_()
            loss = compute_episode_loss(points[torch.from_numpy(episode)], shots)
            (gradient,) = torch.autograd.grad(loss, weights)
        steps.append(_record_step(ids, points.detach(), classes, training_count, loss.item()))
        clipping = min(1.0, _MAX_GRADIENT_NORM / max(1e-9, float(gradient.norm())))
        weights = weights.detach() - _LEARNING_RATE * clipping * gradient
        yield Progress("Training", step_index + 1, _STEP_COUNT)
    return TrainingRun([clips.classes[index] for index in class_indices], classes, steps)


def _record_step(
    ids: np.ndarray, points: Tensor, classes: np.ndarray, training_count: int, loss: float
) -> TrainingStep:
    class_count = int(classes.max()) + 1
    training_classes = torch.from_numpy(classes[:training_count])
    prototypes = compute_class_means(points[:training_count], training_classes, class_count)
    predicted = compute_squared_distances(points[training_count:], prototypes).argmin(1).numpy()
    regions = compute_decision_regions(prototypes.numpy(), range(class_count))
    return TrainingStep(
        EmbeddingProjection(ids, points.numpy(), training_count, prototypes.numpy(), None, regions),
        loss,
        int((predicted == classes[training_count:]).sum()),
    )


def _split_classes(
    clips: LabelledClips,
    class_indices: Sequence[int] | np.ndarray,
    shots: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return support rows [ways * shots], query rows, and each query's index in `class_indices`."""
    shuffled = [rng.permutation(clips.class_rows[index]) for index in class_indices]
    queries = [rows[shots : shots + _MAX_QUERIES_PER_CLASS] for rows in shuffled]
    return (
        np.concatenate([rows[:shots] for rows in shuffled]),
        np.concatenate(queries),
        np.repeat(np.arange(len(queries)), list(map(len, queries))),
    )
