"""The few-shot classifier: fitting on a support set, and scoring queries."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from protolab.common.errors import ModelError
from protolab.fewshot.calibration import fit_inverse_temperature
from protolab.fewshot.errors import ModelUsageError
from protolab.fewshot.familiarity import (
    DEFAULT_SENSITIVITY,
    FamiliarityEstimator,
    sensitivity_to_threshold,
)
from protolab.fewshot.geometry import QueryComparison, SupportSet
from protolab.fewshot.matching import compute_matching_logits
from protolab.fewshot.space import EmbeddingSpace, stack_embeddings

# Maps a comparison and an inverse temperature to logits [queries, classes].
type SimilarityMetric = Callable[[QueryComparison, float], Tensor]
_MAX_BATCH_ELEMENT_COUNT = 1 << 21
_MIN_BATCH_SIZE = 16


@dataclass(frozen=True)
class Prediction:
    label: str | None  # None if the query is rejected ("none of these")
    probabilities: dict[str, float]
    familiarity: float
    confidence: float  # The highest probability; with one class, the familiarity


@dataclass(frozen=True, eq=False)
class Scores:
    """The predictions for a batch of queries, as arrays."""

    probabilities: np.ndarray  # [queries, classes]
    familiarities: np.ndarray  # [queries, classes]
    best_class: np.ndarray  # [queries], the index of the most probable class
    familiarity: np.ndarray  # [queries], of the best class
    confidence: np.ndarray  # [queries]
    is_accepted: np.ndarray  # [queries], false where open-set rejection applies

    @property
    def detection_scores(self) -> np.ndarray:
        """[queries, classes]: high only for a class that is both probable and familiar."""
        return np.asarray(self.probabilities * self.familiarities)


def get_similarity_metrics(space: EmbeddingSpace) -> dict[str, SimilarityMetric]:
    """Return the metrics available in `space`, by method name."""
    metrics: dict[str, SimilarityMetric] = {
        "prototypical": _compute_prototypical_logits,
        "matching": compute_matching_logits,
    }
    if space.relation_module is not None:
        metrics["relation"] = space.relation_module
    return metrics


def _compute_prototypical_logits(comparison: QueryComparison, inverse_temperature: float) -> Tensor:
    return -inverse_temperature * comparison.prototype_distances


class FewShotClassifier:
    """A classifier fitted in closed form. It is immutable, so threads can share it.

    Args:
        embeddings: The support set, [examples, dimensions].
        classes: Each example's index into `names`, [examples].
        background: Names of the classes whose queries are rejected.
        metadata_prototypes: Zero-shot prototypes [dimensions], by class index.
    """

    def __init__(
        self,
        embeddings: Tensor,
        classes: Tensor,
        names: Sequence[str],
        space: EmbeddingSpace,
        method: str = "prototypical",
        background: Collection[str] = (),
        sensitivity: float = DEFAULT_SENSITIVITY,
        metadata_prototypes: Mapping[int, Tensor] | None = None,
    ) -> None:
        metrics = get_similarity_metrics(space)
        if method not in metrics:
            raise ModelUsageError(
                "This model has no relation module. Use the prototypical or matching method."
                if method == "relation"
                else f"method must be prototypical, matching or relation, got “{method}”."
            )
        self.names, self.space, self.method = list(names), space, method
        self.background = torch.tensor([name in background for name in names])
        self.is_single_class = int((~self.background).sum()) == 1
        self.threshold = sensitivity_to_threshold(sensitivity)
        self.support_set = SupportSet(
            embeddings, classes, len(names), metadata_prototypes or {}, space.sequence_size
        )
        self.leave_one_out = self.support_set.compare_leave_one_out(
            self.support_set.find_non_singleton_examples()
        )
        self.inverse_temperature = fit_inverse_temperature(self.leave_one_out)
        self._metric = metrics[method]
        self._estimate_familiarity = FamiliarityEstimator(
            self.leave_one_out, space.negative_embeddings, self.background
        )

    @property
    def prototypes(self) -> np.ndarray:
        """[classes, dimensions], in the order of `names` and the space of `transform`."""
        return self._scale_by_temperature(self.support_set.prototypes)

    def transform(self, clips: Sequence[ArrayLike]) -> np.ndarray:
        """Return f(x), for which p(k | x) is the softmax of −‖f(x) − prototype‖²."""
        return self._scale_by_temperature(self.support_set.whiten(self._stack_queries(clips)))

    def predict(self, clips: Sequence[ArrayLike]) -> list[Prediction]:
        """Classify embeddings from the backbone that embedded the examples."""
        return self.build_predictions(self.score_embeddings(self._stack_queries(clips)))

    def build_predictions(self, scores: Scores) -> list[Prediction]:
        probabilities = scores.probabilities.astype(np.float64)
        probabilities /= probabilities.sum(1, keepdims=True)
        return [
            Prediction(
                label=self.names[scores.best_class[row]] if scores.is_accepted[row] else None,
                probabilities=dict(zip(self.names, probabilities[row].tolist(), strict=True)),
                familiarity=float(scores.familiarity[row]),
                confidence=float(scores.confidence[row]),
            )
            for row in range(len(probabilities))
        ]

    @torch.inference_mode()
    def score_embeddings(self, embeddings: Tensor, whitened: Tensor | None = None) -> Scores:
        """Score `embeddings` [queries, dimensions]. Pass `whitened` if it is already computed."""
        batch_size = self.get_query_batch_size(self.method)
        whitened_batches = repeat(None) if whitened is None else whitened.split(batch_size)
        batch_scores = [
            self.compute_scores(self.support_set.compare_queries(raw_batch, whitened_batch))
            for raw_batch, whitened_batch in zip(
                embeddings.split(batch_size), whitened_batches, strict=False
            )
        ]
        return Scores(*(torch.cat(field).numpy() for field in zip(*batch_scores, strict=True)))

    def compute_scores(self, comparison: QueryComparison) -> tuple[Tensor, ...]:
        """Return the fields of `Scores` as tensors. The ONNX export traces this method."""
        probabilities = self._metric(comparison, self.inverse_temperature).softmax(1)
        familiarities = self._estimate_familiarity(comparison)
        probability, best_class = probabilities.max(1)
        is_foreground = ~self.background[best_class]
        familiarity = familiarities.gather(1, best_class[:, None])[:, 0] * is_foreground
        confidence = familiarity if self.is_single_class else probability
        is_accepted = familiarity >= self.threshold
        return probabilities, familiarities, best_class, familiarity, confidence, is_accepted

    def get_query_batch_size(self, method: str) -> int:
        """Return the number of queries that `method` can score in a few megabytes."""
        example_count, dimensions = self.support_set.raw_examples.shape
        element_counts = {"matching": example_count, "relation": dimensions * len(self.names)}
        elements_per_query = element_counts.get(method, 0) + dimensions
        return max(_MIN_BATCH_SIZE, _MAX_BATCH_ELEMENT_COUNT // elements_per_query)

    def _scale_by_temperature(self, whitened: Tensor) -> np.ndarray:
        scaled: Tensor = whitened * self.inverse_temperature**0.5
        return scaled.numpy()

    def _stack_queries(self, clips: Sequence[ArrayLike]) -> Tensor:
        dimensions = self.support_set.raw_examples.shape[1]
        if len(clips) == 0:
            return torch.zeros(0, dimensions)
        embeddings, _ = stack_embeddings(clips, self.space)
        if embeddings.shape[1] != dimensions:
            raise ModelError(
                f"clips must be embeddings of length {dimensions}, like the examples, "
                f"got length {embeddings.shape[1]}."
            )
        return embeddings


def fit(
    clips: Sequence[ArrayLike],
    labels: Sequence[str],
    method: str = "prototypical",
    *,
    background: str | Collection[str] = (),
    sensitivity: float = DEFAULT_SENSITIVITY,
) -> FewShotClassifier:
    """Fit a classifier on embeddings and their labels.

    Args:
        clips: The examples' embeddings, from `Backbone.embed`.
        method: "prototypical", "matching" or "relation".
        background: One or more labels whose queries are rejected as "none of these".
        sensitivity: From 0 to 1; a higher value rejects fewer queries.
    """
    if len(clips) != len(labels):
        raise ModelError(
            f"clips and labels must have equal lengths, got {len(clips)} and {len(labels)}."
        )
    if len(clips) == 0:
        raise ModelError("clips must hold at least one example.")
    embeddings, space = stack_embeddings(clips)
    class_indices = {name: index for index, name in enumerate(dict.fromkeys(labels))}
    background = {background} if isinstance(background, str) else background
    if space.fingerprint:  # Only a backbone's zero vectors denote silence.
        for index in torch.nonzero(~embeddings.any(1))[:, 0].tolist():
            if labels[index] not in background:
                raise ModelError(f"clips[{index}], an example of “{labels[index]}”, is silent.")
    return FewShotClassifier(
        embeddings,
        torch.tensor([class_indices[label] for label in labels]),
        names=list(class_indices),
        space=space,
        method=method,
        background=background,
        sensitivity=sensitivity,
    )
