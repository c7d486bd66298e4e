"""A training run's state in one safetensors file, for resuming."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import nn
from torch.optim import Optimizer

from protolab.common.atomic import write_atomically

_MODEL_PREFIX = "model/"


def save_checkpoint(
    path: Path, step: int, model: nn.Module, optimizers: Sequence[Optimizer]
) -> None:
    tensors = {_MODEL_PREFIX + key: value for key, value in model.state_dict().items()}
    for optimizer_index, optimizer in enumerate(optimizers):
        for parameter_index, state in optimizer.state_dict()["state"].items():
            prefix = f"{optimizer_index}/{parameter_index}/"
            tensors |= {prefix + key: value for key, value in state.items()}
    tensors["step"] = torch.tensor(step)
    write_atomically(path, save({key: value.cpu().contiguous() for key, value in tensors.items()}))


def load_checkpoint(path: Path, model: nn.Module, optimizers: Sequence[Optimizer]) -> int:
    """Restore `model` and `optimizers` in place, and return the number of completed steps."""
    tensors = load_file(path)
    model.load_state_dict(_select_by_prefix(tensors, _MODEL_PREFIX))
    for optimizer_index, optimizer in enumerate(optimizers):
        state_dict = optimizer.state_dict()
        for key, value in _select_by_prefix(tensors, f"{optimizer_index}/").items():
            parameter_index, name = key.split("/")
            state_dict["state"].setdefault(int(parameter_index), {})[name] = value
        optimizer.load_state_dict(state_dict)
    return int(tensors["step"])


def _select_by_prefix(tensors: dict[str, torch.Tensor], prefix: str) -> dict[str, torch.Tensor]:
    return {
        key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)
    }
