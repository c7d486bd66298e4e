import pytest
import torch

from protolab.fewshot.geometry import SupportSet
from protolab.fewshot.prototypical import compute_class_means
from tests.support.embeddings import make_clusters


@pytest.mark.parametrize("index", [0, 7, 14])
def test_leave_one_out_equals_refitting_without_the_example(index):
    embeddings, classes = make_clusters()
    support_set = SupportSet(embeddings, classes, 3, {})
    comparison = support_set.compare_leave_one_out(torch.arange(15))
    is_kept = torch.arange(15) != index
    means = compute_class_means(embeddings[is_kept], classes[is_kept], 3)
    residuals = embeddings[is_kept] - means[classes[is_kept]]
    precision = torch.linalg.inv(residuals.T @ residuals / support_set.whiten.ridge + torch.eye(32))

    def compute_distances(points):
        offsets = embeddings[index] - points
        return (offsets @ precision * offsets).sum(1)

    example_distances = comparison.compute_example_distances()[index, is_kept]
    assert torch.allclose(
        comparison.prototype_distances[index], compute_distances(means), atol=1e-4
    )
    assert torch.allclose(example_distances, compute_distances(embeddings[is_kept]), atol=1e-4)
    assert torch.allclose(comparison.get_raw_prototypes()[index], means, atol=1e-6)
