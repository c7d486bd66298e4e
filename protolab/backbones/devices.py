"""Selecting a compute device, and its floating-point precision."""

import logging
from functools import cache

import torch
from torch.nn.functional import conv2d

from protolab.fewshot.errors import ModelUsageError


def select_device(name: str | None = None) -> torch.device:
    """Return the device "cpu", "cuda" or "mps"; by default, the first GPU that works, or the CPU.

    Raises:
        ModelUsageError: The named device is absent or cannot run this build of torch.
    """
    if name == "cpu":
        return torch.device("cpu")
    for candidate, backend in (("cuda", torch.cuda), ("mps", torch.backends.mps)):
        if name in (None, candidate) and backend.is_available():
            failure = _probe_device(candidate)
            if failure is None:
                return torch.device(candidate)
            if name is not None:
                raise ModelUsageError(
                    f"The device “{name}” cannot run models ({failure}). Use cpu."
                )
            logging.getLogger(__name__).warning("Not using %s: %s", candidate, failure)
    if name is not None:
        raise ModelUsageError(f"The device “{name}” is not available. Use cpu.")
    return torch.device("cpu")


@cache
def _probe_device(name: str) -> str | None:
    """Run a small convolution, and return its error message if it fails.

    `is_available` is also true for GPUs for which the installed torch has no kernels.
    """
    try:
        ones = torch.ones(1, 1, 3, 3, device=name)
        conv2d(ones, ones).relu().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0]
    return None


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    return device.type.upper()


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def autocast_bfloat16(device: torch.device) -> torch.autocast:
    """Return an autocast context that is disabled where the hardware lacks bfloat16."""
    is_enabled = has_fast_bfloat16(device)
    return torch.autocast(device.type if is_enabled else "cpu", torch.bfloat16, enabled=is_enabled)
