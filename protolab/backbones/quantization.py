"""int8 convolutions for x86 CPUs.

Rounding the weights causes nearly all of the error of int8 inference. Training therefore rounds
them once, so that every device and the ONNX export use the same weights, and only activations are
quantised at run time.
"""

import torch
from torch import Tensor, nn

from protolab.backbones.network import ConvBlock, Trunk

# AVX2 adds pairs of products in 16 bits, which 2 * 255 * 63 fits.
_MAX_WEIGHT_LEVEL, _MAX_ACTIVATION_LEVEL = 63, 255
_MAX_ROUNDING_ERROR = 0.1  # In levels; storage as float16 causes up to 0.06.


@torch.no_grad()
def round_weights(trunk: Trunk) -> None:
    """Round the kernels to int8 levels in place, except the first, whose input is signed."""
    for block in trunk.list_blocks()[1:]:
        levels, scales = _scale_to_levels(block.conv.weight)
        block.conv.weight.copy_(levels.round() * scales)


def has_rounded_weights(block: ConvBlock) -> bool:
    levels, _ = _scale_to_levels(block.conv.weight)
    return float((levels - levels.round()).abs().max()) < _MAX_ROUNDING_ERROR


class QuantizedConvBlock(nn.Module):
    """A `ConvBlock` for non-negative inputs. Each window has its own activation scale."""

    def __init__(self, block: ConvBlock) -> None:
        super().__init__()
        conv, self._is_residual = block.conv, block.is_residual
        assert conv.bias is not None
        levels, scales = _scale_to_levels(conv.weight)
        self._levels, self._scales = levels.round().to(torch.int8).contiguous(), scales.flatten()
        self._zero_points = torch.zeros(len(levels), dtype=torch.int64)
        self._bias = conv.bias.detach()
        self._options = (conv.stride, conv.padding, conv.dilation, conv.groups)
        self._half = torch.tensor(0.5)
        self._packed_weights: Tensor | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        if self._packed_weights is None:
            self._packed_weights = torch.ops.onednn.qconv_prepack(
                self._levels, self._scales, 1.0, 0, *self._options, inputs.shape
            )
        if len(inputs) == 1:  # oneDNN applies a scalar scale, the bias and the ReLU itself.
            scale = (float(inputs.permute(0, 2, 3, 1).max()) + 1e-20) / _MAX_ACTIVATION_LEVEL
            levels = torch.add(self._half, inputs, alpha=1 / scale)
            outputs = self._convolve(levels, scale, self._bias, "relu")
        else:
            peaks = inputs.permute(0, 2, 3, 1).flatten(1).amax(1).view(-1, 1, 1, 1)
            scales = (peaks + 1e-20) / _MAX_ACTIVATION_LEVEL
            outputs = self._convolve((inputs / scales).add_(0.5), 1.0, None, "none")
            outputs.mul_(scales).add_(self._bias[:, None, None]).relu_()
        return outputs.add_(inputs) if self._is_residual else outputs

    def _convolve(
        self, levels: Tensor, scale: float, bias: Tensor | None, activation: str
    ) -> Tensor:
        weights = (self._packed_weights, self._scales, self._zero_points)
        output_options: tuple[object, ...] = (1.0, 0, torch.float32, activation, [], "")
        outputs: Tensor = torch.ops.onednn.qconv_pointwise.default(
            levels.to(torch.uint8), scale, 0, *weights, bias, *self._options, *output_options
        )
        return outputs


def _scale_to_levels(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return `weight` divided by a scale for each output channel, and those scales."""
    scales = (
        weight.detach().abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / _MAX_WEIGHT_LEVEL
    )
    return weight.detach() / scales, scales
