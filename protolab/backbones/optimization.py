"""Inference-only variants of the built-in network.

On a CPU, convolution weights are packed once into oneDNN's layout, which torch otherwise repeats at
every call. Convolutions run in half precision on CUDA, and on CPUs with bfloat16 instructions.
On other x86 CPUs they run in int8, if the weights were rounded for it.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from protolab.backbones.devices import has_fast_bfloat16
from protolab.backbones.network import MEL_BAND_COUNT, SAMPLE_RATE, ConvBlock, MelPower, SoundNet
from protolab.backbones.quantization import QuantizedConvBlock, has_rounded_weights

_BAND_GROUP_COUNT = 6
_MAX_SMALL_BATCH_SIZE = 2
_LARGE_BATCH_SIZE = 32


def optimize_network(network: SoundNet, device: torch.device) -> nn.Module:
    """Return the fastest equivalent of `network` on `device`, which may be `network` itself."""
    if device.type == "cuda":
        return HalfPrecisionNetwork(network)
    if device.type == "cpu":
        if has_fast_bfloat16(device):
            return pack_network(network, torch.bfloat16)
        has_fast_int8 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        return pack_network(network, torch.int8 if has_fast_int8 else torch.float32)
    return network


class HalfPrecisionNetwork(nn.Module):
    """Runs the trunk in float16. The spectrum needs float32's range, and the head its precision."""

    def __init__(self, network: SoundNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, windows: Tensor) -> Tensor:
        power = self.network.mel(windows)
        with torch.autocast(windows.device.type, torch.float16):
            features = self.network.trunk(power)
        embeddings: Tensor = self.network.head(features)
        return embeddings


@torch.no_grad()
def pack_network(network: SoundNet, dtype: torch.dtype) -> SoundNet:
    """Return a copy with packed convolutions, or `network` if torch lacks the oneDNN operators."""
    replacements: dict[int, Any] = {
        id(network.mel): _BandedMelPower(network.mel),
        id(network.head): network.head,
    }
    for depth, block in enumerate(network.trunk.list_blocks()):
        # The first block's log-mel input needs more precision than bfloat16 or int8 has.
        replacements[id(block)] = _pack_block(block, dtype if depth else torch.float32)
    packed_network = copy.deepcopy(network, memo=replacements)
    try:
        packed_network(torch.zeros(1, SAMPLE_RATE))
    except AttributeError, RuntimeError:
        return network
    return packed_network


def _pack_block(block: ConvBlock, dtype: torch.dtype) -> nn.Module:
    if dtype != torch.int8:
        return _PackedConvBlock(block, dtype)
    if has_rounded_weights(block):
        return QuantizedConvBlock(block)
    return _PackedConvBlock(block, torch.float32)


class _BandedMelPower(MelPower):
    """Multiplies only the non-zero blocks of the filter matrix, which is banded."""

    def __init__(self, mel: MelPower) -> None:
        super().__init__()
        self._blocks = []
        # Each FFT bin has two rows, for its real and its imaginary part.
        for filters in mel.filters.repeat_interleave(2, 0).chunk(_BAND_GROUP_COUNT, 1):
            nonzero_rows = filters.any(1).nonzero()[:, 0].tolist() or [0]
            rows = slice(nonzero_rows[0], nonzero_rows[-1] + 1)
            self._blocks.append((rows, filters[rows].clone()))

    def apply_filters(self, spectrum: Tensor) -> Tensor:
        squares = torch.view_as_real(spectrum).square_().view(-1, 2 * spectrum.shape[2])
        band_groups = [squares[:, rows] @ filters for rows, filters in self._blocks]
        return torch.cat(band_groups, 1).view(len(spectrum), -1, MEL_BAND_COUNT)


class _PackedConvBlock(nn.Module):
    """Packs weights for each batch size class and thread count, on which the layout depends."""

    def __init__(self, block: ConvBlock, dtype: torch.dtype) -> None:
        super().__init__()
        conv, self._is_residual, self._dtype = block.conv, block.is_residual, dtype
        assert conv.bias is not None
        self._weight, self._bias = conv.weight.detach(), conv.bias.detach().to(dtype)
        self._options = (conv.padding, conv.stride, conv.dilation, conv.groups)
        self._packed_weights: dict[tuple[int, int], Tensor] = {}

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs if inputs.dtype == self._dtype else inputs.to(self._dtype)
        batch_size = len(inputs) if len(inputs) <= _MAX_SMALL_BATCH_SIZE else _LARGE_BATCH_SIZE
        key = (batch_size, torch.get_num_threads())
        if key not in self._packed_weights:
            self._packed_weights[key] = torch.ops.mkldnn._reorder_convolution_weight(
                self._weight.to(self._dtype), *self._options, [batch_size, *inputs.shape[1:]]
            )
        outputs: Tensor = torch.ops.mkldnn._convolution_pointwise.default(
            inputs, self._packed_weights[key], self._bias, *self._options, "relu", [], ""
        )
        return outputs.add_(inputs) if self._is_residual else outputs
