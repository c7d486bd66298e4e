import pytest
import torch

from protolab.training.detector.muon import orthogonalize_matrix


@pytest.mark.parametrize("shape", [(8, 32), (32, 8)])
def test_singular_values_move_near_one(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 1e-3
    singular_values = torch.linalg.svdvals(orthogonalize_matrix(matrix).float())
    assert singular_values.tolist() == pytest.approx([1] * 8, abs=0.4)
