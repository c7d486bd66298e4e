"""Projection heads fitted in closed form on a trunk's features."""

import torch
from torch import Tensor

from protolab.backbones.network import ProjectionHead


def compute_standardization(features: Tensor) -> Tensor:
    """Return a diagonal matrix that scales `features` [samples, size] to a total variance near 1.

    The gain of near-constant columns is bounded.
    """
    std = features.std(0)
    return torch.diag(1 / (std + 0.1 * std.median() + 1e-8) / features.shape[1] ** 0.5)


def fit_projection_head(
    features: Tensor, classes: Tensor, dimensions: int, ridge: float, basis: Tensor | None = None
) -> ProjectionHead:
    """Whiten by the within-class covariance, then keep the principal `dimensions`.

    Args:
        features: [samples, size].
        ridge: Added to the covariance's eigenvalues, as a multiple of their mean.
        basis: A map [size, any] that is applied first; by default, standardisation.
    """
    mean = features.mean(0)
    basis = compute_standardization(features) if basis is None else basis
    centred = features - mean
    classes = classes.unique(return_inverse=True)[1]
    class_sizes = torch.bincount(classes)
    class_sums = torch.zeros(len(class_sizes), len(mean)).index_add_(0, classes, centred)
    total_scatter = centred.T @ centred
    within_scatter = total_scatter - class_sums.T @ (class_sums / class_sizes[:, None])
    eigenvalues, eigenvectors = torch.linalg.eigh(basis.T @ within_scatter @ basis)
    eigenvalues = eigenvalues.clamp(min=0)
    whitening = basis @ eigenvectors / (eigenvalues + ridge * eigenvalues.mean() + 1e-12).sqrt()
    components = torch.linalg.eigh(whitening.T @ total_scatter @ whitening).eigenvectors
    weight = whitening @ components[:, -dimensions:].flip(1)
    # Entries of unit scale keep their precision in float16.
    return ProjectionHead(mean, weight / weight.square().mean().sqrt()).requires_grad_(False)
