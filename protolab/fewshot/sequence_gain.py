"""How much a project's metric weights the order of events.

An embedding may end in a sequence descriptor, scaled to be negligible. The metric amplifies it only
if some classes sound alike when pooled and differ consistently in order, since the order of events
in most sounds, such as a dog's barks, is noise.
"""

import torch
from torch import Tensor

from protolab.fewshot.prototypical import compute_squared_norms

SEQUENCE_SCALE = 0.01  # The norm of a descriptor inside a unit embedding
_MAX_SEQUENCE_NORM = 0.9  # After amplification
# Priors for a class of one example: the dot product of two examples, relative to a squared norm
_POOLED_CONSISTENCY, _SEQUENCE_CONSISTENCY = 0.95, 0.7
# The gain rises from none to full over these ranges.
_POOLED_COSINE_RANGE = (0.72, 0.85)
_SEQUENCE_DISTANCE_RANGE = (0.2, 0.4)


def fit_dimension_gains(
    examples: Tensor, classes: Tensor, means: Tensor, sequence_size: int
) -> Tensor | None:
    """Return a gain for each dimension, or None if the order of events separates no classes.

    Args:
        examples: [examples, dimensions], whose last `sequence_size` dimensions are descriptors.
        classes: Each example's index into `means` [classes, dimensions].
    """
    if not sequence_size:
        return None
    pooled, sequence = slice(None, -sequence_size), slice(-sequence_size, None)
    products = _estimate_products(
        examples[:, pooled], classes, means[:, pooled], _POOLED_CONSISTENCY
    )
    norms = products.diagonal().clamp(min=0.1).sqrt()
    confusion = _rescale(products / (norms[:, None] * norms), *_POOLED_COSINE_RANGE)
    products = _estimate_products(
        examples[:, sequence], classes, means[:, sequence], _SEQUENCE_CONSISTENCY
    )
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    separation = _rescale(distances / SEQUENCE_SCALE**2, *_SEQUENCE_DISTANCE_RANGE)
    evidence = float((confusion * separation).max())
    if evidence == 0:
        return None
    gains = torch.ones(examples.shape[1])
    gains[sequence] = evidence * _MAX_SEQUENCE_NORM / SEQUENCE_SCALE
    return gains


def _estimate_products(examples: Tensor, classes: Tensor, means: Tensor, prior: float) -> Tensor:
    """Return the mean dot product of two distinct examples, for each pair of classes."""
    sizes = classes.bincount(minlength=len(means))
    products = means @ means.T
    squares = torch.zeros(len(means)).index_add(0, classes, compute_squared_norms(examples))
    within = (sizes.square() * products.diagonal() - squares) / (sizes * (sizes - 1)).clamp(min=1)
    return products.diagonal_scatter(torch.where(sizes > 1, within, prior * squares))


def _rescale(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)
