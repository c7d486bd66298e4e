"""Random tensors, created on the training device."""

import torch
from torch import Tensor


class RandomValues:
    """Draws from torch's global generator. Each result has one value per row: [count, 1]."""

    def __init__(self, count: int, device: torch.device) -> None:
        self._shape, self._device = (count, 1), device

    def sample_uniform(self, low: float, high: float) -> Tensor:
        return torch.empty(self._shape, device=self._device).uniform_(low, high)

    def sample_mask(self, probability: float | Tensor) -> Tensor:
        return self.sample_uniform(0, 1) < probability

    def sample_indices(self, size: int) -> Tensor:
        return torch.randint(size, self._shape, device=self._device)
