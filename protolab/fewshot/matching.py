"""Matching networks (Vinyals, Blundell, Lillicrap, Kavukcuoglu and Wierstra, 2016)."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from protolab.fewshot.geometry import QueryComparison


def compute_matching_logits(comparison: QueryComparison, inverse_temperature: float) -> Tensor:
    """Return logits [queries, classes]: attention over the examples, averaged within each class.

    The paper sums, which is equivalent for balanced classes and favours large ones otherwise.
    A class without examples is represented by its zero-shot prototype.
    """
    support_set = comparison.support_set
    distances = torch.cat(
        [comparison.compute_example_distances(), comparison.prototype_distances], 1
    )
    is_zero_shot = support_set.class_sizes == 0
    membership = torch.cat(
        [one_hot(support_set.classes, support_set.class_count), is_zero_shot.diag()]
    )
    mask = (membership.sum(1) - 1) * 1e9  # Excludes the prototypes of classes with examples
    attention = (mask - inverse_temperature * distances).softmax(1) @ membership.float()
    return (attention / comparison.get_class_sizes().clamp(min=1) + 1e-30).log()
