"""Leave-one-out diagnostics of a support set: confusions, label errors and weak classes."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from protolab.fewshot.classifier import FewShotClassifier, get_similarity_metrics
from protolab.fewshot.prototypical import compute_squared_distances

RECOMMENDED_EXAMPLE_COUNT = 5
_LABEL_ERROR_MIN_PROBABILITY = 0.75
_MAX_EVALUATED_EXAMPLE_COUNT = 1000
_QUERY_BATCH_SIZE = 512


@dataclass(frozen=True, eq=False)
class SupportSetDiagnostics:
    """Distances are in the space of `FewShotClassifier.transform`."""

    prototype_distances: np.ndarray  # [classes, classes]
    class_spreads: np.ndarray  # [classes], RMS leave-one-out distance; NaN below two examples
    example_indices: np.ndarray  # [evaluated], the examples of classes that have several
    true_classes: np.ndarray  # [evaluated]
    predicted_classes: np.ndarray  # [evaluated], by leave-one-out
    suspected_label_errors: np.ndarray  # Indices into `example_indices`, the most probable first
    weakest_class: int | None  # The class that would gain most from more examples

    @property
    def confusion(self) -> np.ndarray:
        class_count = len(self.class_spreads)
        return compute_confusion_matrix(self.true_classes, self.predicted_classes, class_count)


def compute_confusion_matrix(
    true_classes: np.ndarray, predicted_classes: np.ndarray, class_count: int
) -> np.ndarray:
    """Return counts [true, predicted], without the start-up cost of importing scikit-learn."""
    cells = true_classes * class_count + predicted_classes
    return np.bincount(cells, minlength=class_count**2).reshape(class_count, class_count)


def compute_diagnostics(classifier: FewShotClassifier) -> SupportSetDiagnostics:
    support_set, leave_one_out = classifier.support_set, classifier.leave_one_out
    example_indices, true_classes = leave_one_out.example_indices, leave_one_out.classes
    class_count, inverse_temperature = support_set.class_count, classifier.inverse_temperature
    if classifier.method == "prototypical":
        logits = -inverse_temperature * leave_one_out.prototype_distances
    else:
        logits = compute_leave_one_out_logits(classifier, classifier.method, example_indices)
    probabilities, predicted_classes = logits.softmax(1).max(1)
    is_error = predicted_classes != true_classes
    is_confident = probabilities > _LABEL_ERROR_MIN_PROBABILITY
    suspects = torch.nonzero(is_error & is_confident & ~classifier.background[true_classes])[:, 0]

    evaluated_counts = true_classes.bincount(minlength=class_count)
    target_distances = leave_one_out.prototype_distances.gather(1, true_classes[:, None])[:, 0]
    spreads = torch.zeros(class_count).index_add(0, true_classes, target_distances)
    error_rates = true_classes[is_error].bincount(minlength=class_count)
    error_rates = error_rates / evaluated_counts.clamp(min=1)
    missing_counts = (RECOMMENDED_EXAMPLE_COUNT - support_set.class_sizes).clamp(min=0)
    weakness = (error_rates + missing_counts / RECOMMENDED_EXAMPLE_COUNT) * ~classifier.background
    distances = compute_squared_distances(support_set.prototypes, support_set.prototypes)
    return SupportSetDiagnostics(
        prototype_distances=(distances.fill_diagonal_(0) * inverse_temperature).sqrt().numpy(),
        class_spreads=(spreads / evaluated_counts * inverse_temperature).sqrt().numpy(),
        example_indices=example_indices.numpy(),
        true_classes=true_classes.numpy(),
        predicted_classes=predicted_classes.numpy(),
        suspected_label_errors=suspects[probabilities[suspects].argsort(descending=True)].numpy(),
        weakest_class=int(weakness.argmax()) if weakness.max() > 0 else None,
    )


@torch.no_grad()
def compute_leave_one_out_logits(
    classifier: FewShotClassifier, method: str, example_indices: Tensor
) -> Tensor:
    """Return logits [examples, classes], each row from a fit without that example."""
    metric = get_similarity_metrics(classifier.space)[method]
    batches = example_indices.split(classifier.get_query_batch_size(method))
    comparisons = map(classifier.support_set.compare_leave_one_out, batches)
    return torch.cat([metric(each, classifier.inverse_temperature) for each in comparisons])


def compute_leave_one_out_accuracy(classifier: FewShotClassifier, method: str) -> float | None:
    """Evaluate up to 1,000 examples. Return `None` with one class or only single examples."""
    indices = classifier.support_set.find_non_singleton_examples()
    if len(indices) == 0 or len(classifier.names) < 2:
        return None
    indices = indices[:: (len(indices) - 1) // _MAX_EVALUATED_EXAMPLE_COUNT + 1]
    predicted_classes = compute_leave_one_out_logits(classifier, method, indices).argmax(1)
    return float((predicted_classes == classifier.support_set.classes[indices]).float().mean())


def find_nearest_examples(
    classifier: FewShotClassifier, queries: Tensor, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the nearest example of class `classes[i]` to each whitened query `queries[i]`.

    Returns:
        Example indices, −1 for a class without examples, and distances; both [queries].
    """
    support_set = classifier.support_set
    indices, distances = torch.full((len(queries),), -1), torch.zeros(len(queries))
    for class_index in np.unique(classes):
        members = torch.nonzero(support_set.classes == class_index)[:, 0]
        if len(members) == 0:
            continue
        query_indices = torch.from_numpy(np.flatnonzero(classes == class_index))
        for batch in query_indices.split(_QUERY_BATCH_SIZE):
            nearest = compute_squared_distances(queries[batch], support_set.examples[members])
            distances[batch], member_indices = nearest.min(1)
            indices[batch] = members[member_indices]
    return indices.numpy(), (distances * classifier.inverse_temperature).sqrt().numpy()
