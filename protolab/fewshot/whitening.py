"""Whitening by the support set's within-class scatter, which adapts the metric to a project."""

import torch
from torch import Tensor

from protolab.fewshot.prototypical import compute_squared_norms

_RELATIVE_RIDGE = 0.5
_MIN_RESIDUAL_VARIANCE = 0.05  # Limits the weight of differences between near-identical examples


class Whitening:
    """A linear map that shrinks the directions in which examples of one class differ.

    It whitens RᵀR / ridge + I, so it has no effect while each class has one example.

    Args:
        residuals: R, each example's difference from its class mean, [examples, dimensions].
        gains: Factors [dimensions] that are applied first, to the residuals too.
    """

    def __init__(self, residuals: Tensor, gains: Tensor | None = None) -> None:
        self._gains = gains
        residuals = self._apply_gains(residuals)
        example_count, dimensions = residuals.shape
        norms = compute_squared_norms(residuals)
        variance = float(norms.sum()) / max(1, int((norms > 1e-9).sum()))
        self.ridge = _RELATIVE_RIDGE * max(variance, _MIN_RESIDUAL_VARIANCE)
        self._is_low_rank = example_count < dimensions // 3
        if self._is_low_rank:  # The map is I − MMᵀ, with M of shape [dimensions, examples].
            scaled = residuals / self.ridge**0.5
            eigenvalues, eigenvectors = torch.linalg.eigh(scaled @ scaled.T)
            roots = (1 + eigenvalues.clamp(min=0)).sqrt()
            self._matrix = scaled.T @ (eigenvectors / (roots * (1 + roots)).sqrt())
        else:
            identity = torch.eye(dimensions)
            scatter = identity.addmm(residuals.T, residuals, alpha=1 / self.ridge)
            factor = torch.linalg.cholesky(scatter)
            self._matrix = torch.linalg.solve_triangular(factor, identity, upper=False).T

    def __call__(self, vectors: Tensor) -> Tensor:
        vectors = self._apply_gains(vectors)
        projected: Tensor = vectors @ self._matrix
        return vectors - projected @ self._matrix.T if self._is_low_rank else projected

    def _apply_gains(self, vectors: Tensor) -> Tensor:
        return vectors if self._gains is None else vectors * self._gains
