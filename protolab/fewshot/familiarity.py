"""Open-set rejection: a score for whether a query resembles a class at all."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from protolab.fewshot.geometry import LeaveOneOutComparison, QueryComparison

DEFAULT_SENSITIVITY = 0.5
_PRIOR_POSITIVE_SIMILARITY = 0.55
_PRIOR_ZERO_SHOT_SIMILARITY = 0.2
_MAX_POSITIVE_SIMILARITY = 0.85  # Near-identical examples understate the variation between rooms.
_NEGATIVE_QUANTILE = 0.95
_DEFAULT_NEGATIVE_SIMILARITY = 0.2  # For a space without negative embeddings
_MIN_SIMILARITY_MARGIN = 0.12
_SIGMOID_SLOPE = 7.0
_SIGMOID_MIDPOINT = 0.36


def sensitivity_to_threshold(sensitivity: float) -> float:
    """Return the minimum familiarity of an accepted query."""
    return 1 - min(0.98, max(0.02, sensitivity))


class FamiliarityEstimator:
    """Rescales cosine similarity to a prototype between that of negatives and that of examples.

    Args:
        negative_embeddings: Unrelated sounds, [sounds, dimensions].
        is_background: Marks the classes whose examples are negatives, [classes].
    """

    def __init__(
        self,
        leave_one_out: LeaveOneOutComparison,
        negative_embeddings: Tensor | None,
        is_background: Tensor,
    ) -> None:
        support_set, classes = leave_one_out.support_set, leave_one_out.classes
        target_similarities = leave_one_out.cosine_similarity.gather(1, classes[:, None])[:, 0]
        sums = torch.zeros(support_set.class_count).index_add(0, classes, target_similarities)
        prior = torch.where(
            support_set.class_sizes > 0, _PRIOR_POSITIVE_SIMILARITY, _PRIOR_ZERO_SHOT_SIMILARITY
        )
        positive = (sums + prior) / (classes.bincount(minlength=support_set.class_count) + 1)
        negative = torch.full_like(positive, _DEFAULT_NEGATIVE_SIMILARITY)
        if negative_embeddings is not None:
            similarities = support_set.compare_queries(negative_embeddings).cosine_similarity
            negative = similarities.quantile(_NEGATIVE_QUANTILE, 0)
        # One class's quantile is noisy, so it is shrunk towards the mean over classes.
        self._negative_similarity = (negative + negative.mean()) / 2
        self._positive_similarity = torch.maximum(
            positive.clamp(max=_MAX_POSITIVE_SIMILARITY),
            self._negative_similarity + _MIN_SIMILARITY_MARGIN,
        )
        # A background class is multimodal, so its examples are compared individually.
        self._background_examples = normalize(
            support_set.examples[is_background[support_set.classes]]
        )

    def __call__(self, comparison: QueryComparison) -> Tensor:
        """Return familiarities [queries, classes] from 0 to 1. Silence scores 0."""
        similarity = comparison.cosine_similarity
        span = self._positive_similarity - self._negative_similarity
        margin = (similarity - self._negative_similarity) / span - _SIGMOID_MIDPOINT
        if len(self._background_examples):
            to_background = normalize(comparison.queries) @ self._background_examples.T
            margin = torch.minimum(margin, 2 * (similarity - to_background.amax(1, keepdim=True)))
        is_audible = comparison.raw_queries.abs().amax(1, keepdim=True) > 0
        return torch.sigmoid(_SIGMOID_SLOPE * margin) * is_audible
