"""The Muon optimiser. Unlike `torch.optim.Muon`, it takes convolution kernels and suits any CPU."""

from collections.abc import Iterable

import torch
from torch import Tensor

from protolab.backbones.devices import has_fast_bfloat16

_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.08
_ITERATION_COUNT = 5
_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_UPDATE_RMS = 0.2  # That of AdamW, so that both optimisers share a learning rate


def orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Move the singular values near 1 by a quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    linear, cubic, quintic = _COEFFICIENTS
    result: Tensor = matrix / (matrix.norm() + 1e-12)
    if has_fast_bfloat16(matrix.device):
        result = result.bfloat16()
    for _ in range(_ITERATION_COUNT):
        gram = result @ result.T
        result = result.addmm(
            gram.addmm(gram, gram, beta=cubic, alpha=quintic), result, beta=linear
        )
    return result


class Muon(torch.optim.Optimizer):
    """Orthogonalised Nesterov momentum, for parameters with two or more axes."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for parameter in group["params"]:
            momentum = self.state[parameter].setdefault("momentum", torch.zeros_like(parameter))
            momentum.lerp_(parameter.grad, 1 - _MOMENTUM)
            update = orthogonalize_matrix(parameter.grad.lerp(momentum, _MOMENTUM).flatten(1))
            step_size = group["lr"] * _UPDATE_RMS * max(update.shape) ** 0.5
            parameter.mul_(1 - group["lr"] * _WEIGHT_DECAY)
            parameter.add_(update.reshape(parameter.shape), alpha=-step_size)
