"""The frame encoder: a vector for every 20 ms, from a finite and nearly causal receptive field."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from protolab.detection.network.frontend import (
    FEATURE_CHANNELS,
    FRONT_END_CONTEXT_FRAMES,
    MEL_BAND_COUNT,
    SPECTRUM_SIZE,
    FrontEnd,
)

EMBEDDING_SIZE = 128
FRAME_SIZE = EMBEDDING_SIZE + SPECTRUM_SIZE

_WIDTH = 256
_DILATIONS = (1, 2, 4, 6)
_CONVOLUTION_CHANNELS = (32, 40, 64)
_NETWORK_CONTEXT_FRAMES = len(_CONVOLUTION_CHANNELS) + 2 * sum(_DILATIONS)
_QUANTIZATION_SCALE = 127

ENCODER_CONTEXT_FRAMES = FRONT_END_CONTEXT_FRAMES + _NETWORK_CONTEXT_FRAMES
# One frame for each 2-D convolution. The analysis window adds `WINDOW_MARGIN` samples.
ENCODER_LOOKAHEAD_FRAMES = len(_CONVOLUTION_CHANNELS)


def quantize_frames(frames: Tensor) -> Tensor:
    """Convert frames, whose values are between -1 and 1, to int8."""
    return (frames * _QUANTIZATION_SCALE).round().to(torch.int8)


def dequantize_frames(frames: Tensor) -> Tensor:
    return frames.float() / _QUANTIZATION_SCALE


class _CausalBlock(nn.Module):
    """A pre-norm residual convolution of width 3 on [batch, frames, channels]."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(_WIDTH)
        self.expand = nn.Linear(3 * _WIDTH, _WIDTH)
        self.project = nn.Linear(_WIDTH, _WIDTH)

    def forward(self, hidden: Tensor) -> Tensor:
        current = self.norm(hidden).to(hidden.dtype)
        padded = F.pad(current, (0, 0, 2 * self.dilation, 0))
        taps = [padded[:, : -2 * self.dilation], padded[:, self.dilation : -self.dilation], current]
        update: Tensor = self.project(F.gelu(self.expand(torch.cat(taps, 2))))
        return hidden + update


class FrameEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.front_end = FrontEnd()
        layers: list[nn.Module] = []
        input_channels = FEATURE_CHANNELS
        for index, channels in enumerate(_CONVOLUTION_CHANNELS):
            height = 3 if index else 5
            convolution = nn.Conv2d(
                input_channels, channels, (3, height), (1, 2), (1, height // 2), bias=False
            )
            layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
            input_channels = channels
        self.convolutions = nn.Sequential(*layers)
        band_count = MEL_BAND_COUNT >> len(_CONVOLUTION_CHANNELS)
        self.projection = nn.Linear(input_channels * band_count, _WIDTH)
        self.shortcut = nn.Linear(FEATURE_CHANNELS * MEL_BAND_COUNT, _WIDTH)
        self.blocks = nn.Sequential(*(_CausalBlock(dilation) for dilation in _DILATIONS))
        self.norm = nn.LayerNorm(_WIDTH)
        self.output = nn.Linear(_WIDTH, EMBEDDING_SIZE)

    def forward(self, samples: Tensor, first_frame: int = 0) -> Tensor:
        """Map [batch, samples] to [batch, frames, `FRAME_SIZE`]: embedding, then spectrum.

        Frames before `first_frame` are context only: they are not returned and cost little.
        """
        return self.encode_mel_power(self.front_end.compute_mel_power(samples), first_frame)

    def encode_mel_power(self, mel_power: Tensor, first_frame: int = 0) -> Tensor:
        """The part of `forward` that follows `FrontEnd.compute_mel_power`."""
        features, spectrum = self.front_end(mel_power)
        skipped = max(0, first_frame - _NETWORK_CONTEXT_FRAMES)
        features = features[:, :, skipped:]
        maps = self.convolutions(features.contiguous(memory_format=torch.channels_last))
        hidden = self.projection(maps.permute(0, 2, 3, 1).flatten(2))
        hidden = self.blocks(hidden + self.shortcut(features.transpose(1, 2).flatten(2)))
        embeddings = self.output(self.norm(hidden[:, first_frame - skipped :])).float().tanh()
        return torch.cat([embeddings, spectrum[:, first_frame:]], 2)
