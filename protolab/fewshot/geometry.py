"""The whitened support set, and its distances to queries. `raw` means before whitening."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from protolab.fewshot.prototypical import (
    compute_class_means,
    compute_squared_distances,
    compute_squared_norms,
)
from protolab.fewshot.sequence_gain import fit_dimension_gains
from protolab.fewshot.whitening import Whitening
from protolab.fewshot.zero_shot import interpolate_prototype

MASKED_DISTANCE = 1e4  # Greater than any squared distance between embeddings


class SupportSet:
    """Examples, class means and prototypes, before and after whitening.

    Args:
        raw_examples: [examples, dimensions].
        classes: Class indices, [examples].
        metadata_prototypes: Zero-shot prototypes [dimensions], by class index.
        sequence_size: See `EmbeddingSpace`.
    """

    def __init__(
        self,
        raw_examples: Tensor,
        classes: Tensor,
        class_count: int,
        metadata_prototypes: Mapping[int, Tensor],
        sequence_size: int = 0,
    ) -> None:
        self.raw_examples, self.classes, self.class_count = raw_examples, classes, class_count
        self.class_sizes = torch.bincount(classes, minlength=class_count)
        self.raw_means = compute_class_means(raw_examples, classes, class_count)
        gains = fit_dimension_gains(raw_examples, classes, self.raw_means, sequence_size)
        self.whiten = Whitening(self.raw_means[classes].sub_(raw_examples), gains)
        self.raw_prototypes = self.raw_means.clone()
        for index, metadata_prototype in metadata_prototypes.items():
            self.raw_prototypes[index] = interpolate_prototype(
                self.raw_means[index], int(self.class_sizes[index]), metadata_prototype
            )
        self.examples = self.whiten(raw_examples)
        self.means = self.whiten(self.raw_means)
        self.prototypes = self.whiten(self.raw_prototypes)

    def compare_queries(
        self, raw_queries: Tensor, whitened: Tensor | None = None
    ) -> QueryComparison:
        """Compare `raw_queries` [queries, dimensions] with the prototypes."""
        queries = self.whiten(raw_queries) if whitened is None else whitened
        return QueryComparison(
            support_set=self,
            raw_queries=raw_queries,
            queries=queries,
            prototype_distances=compute_squared_distances(queries, self.prototypes),
            query_norms=compute_squared_norms(queries)[:, None],
            prototype_norms=compute_squared_norms(self.prototypes)[None],
        )

    def compare_leave_one_out(self, example_indices: Tensor) -> LeaveOneOutComparison:
        """Compare examples of non-singleton classes with a fit that excludes each in turn.

        Removing an example x is a rank-one downdate of the scatter, so the Sherman-Morrison
        formula gives the refitted metric: ‖v‖² + gain · (r · v)², where r = x − mean is the
        example's residual. Only dot products are needed, so memory is O(examples · classes).
        """
        raw_queries, queries = self.raw_examples, self.examples
        if not torch.equal(example_indices, torch.arange(len(queries))):  # Indexing copies.
            raw_queries, queries = raw_queries[example_indices], queries[example_indices]
        classes = self.classes[example_indices]
        query_norms = compute_squared_norms(queries)[:, None]
        mean_norms = compute_squared_norms(self.means)[classes, None]
        query_dot_mean = (queries @ self.means.T).gather(1, classes[:, None])
        query_dot_prototypes = queries @ self.prototypes.T
        residual_dot_query = query_norms - query_dot_mean
        residual_dot_mean = query_dot_mean - mean_norms
        residual_dot_prototypes = query_dot_prototypes - (self.means @ self.prototypes.T)[classes]
        residual_norms = (residual_dot_query - residual_dot_mean).clamp(min=0)

        mean_shift = 1 / (self.class_sizes[classes, None] - 1)  # The mean moves by −mean_shift · r.
        downdate_weight = (1 + mean_shift) / self.whiten.ridge
        gain = downdate_weight / (1 - downdate_weight * residual_norms).clamp(min=1e-4)
        target_distances = (1 + mean_shift).square() * (
            residual_norms + gain * residual_norms.square()
        )
        target_norms = (
            mean_norms
            - 2 * mean_shift * residual_dot_mean
            + mean_shift.square() * residual_norms
            + gain * (residual_dot_mean - mean_shift * residual_norms).square()
        )
        distances = compute_squared_distances(queries, self.prototypes, query_dot_prototypes)
        distances += gain * (residual_dot_query - residual_dot_prototypes).square()
        norms = compute_squared_norms(self.prototypes) + gain * residual_dot_prototypes.square()
        is_target = one_hot(classes, self.class_count).bool()
        return LeaveOneOutComparison(
            support_set=self,
            raw_queries=raw_queries,
            queries=queries,
            prototype_distances=torch.where(is_target, target_distances, distances),
            query_norms=query_norms + gain * residual_dot_query.square(),
            prototype_norms=torch.where(is_target, target_norms, norms),
            example_indices=example_indices,
            residual_gain=gain,
        )

    def find_non_singleton_examples(self) -> Tensor:
        """Return the indices of the examples whose class has at least two."""
        return torch.nonzero(self.class_sizes[self.classes] > 1)[:, 0]


@dataclass(frozen=True, eq=False)
class QueryComparison:
    """The input of a similarity metric. All distances and norms are squared."""

    support_set: SupportSet
    raw_queries: Tensor  # [queries, dimensions]
    queries: Tensor  # [queries, dimensions]
    prototype_distances: Tensor  # [queries, classes]
    query_norms: Tensor  # [queries, 1]
    prototype_norms: Tensor  # [queries or 1, classes]

    @cached_property
    def cosine_similarity(self) -> Tensor:
        """[queries, classes], with each prototype."""
        products = (self.query_norms + self.prototype_norms - self.prototype_distances) / 2
        return products / (self.query_norms * self.prototype_norms).clamp(min=1e-12).sqrt()

    def compute_example_distances(self) -> Tensor:
        """Return [queries, examples]."""
        return compute_squared_distances(self.queries, self.support_set.examples)

    def get_class_sizes(self) -> Tensor:
        """Return the example counts for each query, [queries or 1, classes]."""
        return self.support_set.class_sizes[None]

    def get_raw_prototypes(self) -> Tensor:
        """Return [queries or 1, classes, dimensions]."""
        return self.support_set.raw_prototypes[None]


@dataclass(frozen=True, eq=False)
class LeaveOneOutComparison(QueryComparison):
    """Each query is an example, compared with the support set that excludes it."""

    example_indices: Tensor  # [queries]
    residual_gain: Tensor  # [queries, 1]; see `SupportSet.compare_leave_one_out`.

    @property
    def classes(self) -> Tensor:
        return self.support_set.classes[self.example_indices]

    def compute_example_distances(self) -> Tensor:
        residuals = self.queries - self.support_set.means[self.classes]
        residual_dot_query = (self.queries * residuals).sum(1, keepdim=True)
        projections = residual_dot_query - residuals @ self.support_set.examples.T
        distances = super().compute_example_distances() + self.residual_gain * projections.square()
        return distances.scatter(1, self.example_indices[:, None], MASKED_DISTANCE)

    def get_class_sizes(self) -> Tensor:
        return super().get_class_sizes() - one_hot(self.classes, self.support_set.class_count)

    def get_raw_prototypes(self) -> Tensor:
        classes = self.classes
        sizes = self.support_set.class_sizes[classes, None]
        prototypes = super().get_raw_prototypes().repeat(len(classes), 1, 1)
        sums = self.support_set.raw_means[classes] * sizes
        prototypes[torch.arange(len(classes)), classes] = (sums - self.raw_queries) / (sizes - 1)
        return prototypes
