"""The optimisers of the built-in architecture."""

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from protolab.backbones.devices import has_fast_bfloat16


class OptimizerGroup:
    """AdamW, with Muon for the convolutions where bfloat16, which Muon computes in, is fast."""

    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self._network = network
        parameters = list(network.parameters())
        kernels = [each for each in parameters if each.ndim == 4 and min(each.shape[:2]) > 1]
        self._muon_kernels = kernels if has_fast_bfloat16(device) else []
        self._muon_matrices = [_view_as_matrix(kernel.detach()) for kernel in self._muon_kernels]
        muon_ids = set(map(id, self._muon_kernels))
        others = [each for each in parameters if id(each) not in muon_ids]
        parameter_groups = [
            {"params": [each for each in others if each.ndim > 1], "weight_decay": 0.1},
            {"params": [each for each in others if each.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizers: list[Optimizer] = [
            torch.optim.AdamW(parameter_groups, lr=1.5e-3, betas=(0.9, 0.98))
        ]
        if self._muon_matrices:
            self.optimizers.append(
                torch.optim.Muon(
                    self._muon_matrices,
                    lr=3e-3,
                    weight_decay=0.1,
                    ns_steps=4,
                    adjust_lr_fn="match_rms_adamw",
                )
            )
        self._peak_learning_rates = [optimizer.defaults["lr"] for optimizer in self.optimizers]

    def apply_step(self, loss: Tensor, learning_rate_factor: float) -> None:
        self._network.zero_grad()
        torch.autograd.backward(loss)
        for kernel, matrix in zip(self._muon_kernels, self._muon_matrices, strict=True):
            assert kernel.grad is not None
            matrix.grad = _view_as_matrix(kernel.grad)
        for optimizer, peak in zip(self.optimizers, self._peak_learning_rates, strict=True):
            for parameter_group in optimizer.param_groups:
                parameter_group["lr"] = peak * learning_rate_factor
            optimizer.step()


def _view_as_matrix(kernel: Tensor) -> Tensor:
    """View a channels-last kernel as [output channels, inputs], sharing its memory."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
