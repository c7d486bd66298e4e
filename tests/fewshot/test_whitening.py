import numpy as np
import pytest
import torch

from protolab.fewshot.whitening import Whitening
from tests.support.embeddings import make_clusters


@pytest.mark.parametrize("example_count", [4, 40], ids=["low rank", "full rank"])
def test_whitening_inverts_the_regularized_scatter(example_count):
    residuals = 0.2 * make_clusters(1, example_count)[0]
    whiten = Whitening(residuals)
    matrix = whiten(torch.eye(32))
    scatter = residuals.T @ residuals / whiten.ridge + torch.eye(32)
    assert (matrix @ matrix.T @ scatter).numpy() == pytest.approx(np.eye(32), abs=1e-4)


def test_whitening_is_the_identity_with_one_example_per_class():
    assert torch.equal(Whitening(torch.zeros(3, 32))(torch.eye(32)), torch.eye(32))
