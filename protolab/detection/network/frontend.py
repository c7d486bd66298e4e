"""Gain-invariant log-mel features with a finite, causal background estimate."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

SAMPLE_RATE = 32_000
HOP_LENGTH = 320
FRAME_LENGTH = 2 * HOP_LENGTH
FRAME_RATE = SAMPLE_RATE // FRAME_LENGTH
MEL_BAND_COUNT = 128
SPECTRUM_SIZE = MEL_BAND_COUNT // 2
FEATURE_CHANNELS = 4

_FFT_SIZE = 1024
_SMOOTHING_FRAMES = 5
_BACKGROUND_FRAMES = 128
_PEAK_FRAMES = 16
# Levels are log10 of power. Audio that peaks below this level counts as digital silence.
_MIN_PEAK_LEVEL = -11.0

WINDOW_MARGIN = (_FFT_SIZE - HOP_LENGTH) // 2
FRONT_END_CONTEXT_FRAMES = _BACKGROUND_FRAMES + _SMOOTHING_FRAMES - 1


def compute_mel_edges() -> Tensor:
    """Return the `MEL_BAND_COUNT + 2` filter edges in Hz: linear to 1 kHz, then logarithmic."""
    log_step = math.log(6.4) / 27
    highest_mel = 15 + math.log(SAMPLE_RATE / 2000) / log_step
    mels = torch.linspace(0.6, highest_mel, MEL_BAND_COUNT + 2)
    return torch.where(mels < 15, mels * 200 / 3, 1000 * ((mels - 15) * log_step).exp())


def compute_spectrum_edges() -> Tensor:
    """Return the `SPECTRUM_SIZE + 1` band edges, in Hz, of the spectrum part of a frame."""
    edges = compute_mel_edges()
    return (edges[:-1:2] + edges[1::2]) / 2


def _build_mel_filters() -> Tensor:
    edges = compute_mel_edges()
    frequencies = torch.linspace(0, SAMPLE_RATE / 2, _FFT_SIZE // 2 + 1)[:, None]
    rising = (frequencies - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - frequencies) / (edges[2:] - edges[1:-1])
    rumble_attenuation = frequencies / (frequencies + 400)
    filters = rising.minimum(falling).clamp(min=0) * rumble_attenuation
    filters[:2] = 0  # The Hann window spreads a DC offset over these two bins.
    return filters


def _repeat_first_frame(values: Tensor, count: int) -> Tensor:
    return torch.cat([values[:, :1].expand(-1, count, -1), values], 1)


def _compute_running_maximum(values: Tensor, frame_count: int) -> Tensor:
    """Maximum of [batch, frames, d] over the last `frame_count` frames, a power of two."""
    values = _repeat_first_frame(values, frame_count - 1)
    for exponent in range(frame_count.bit_length() - 1):
        shift = 1 << exponent
        values = values[:, shift:].maximum(values[:, :-shift])
    return values


class FrontEnd(nn.Module):
    """Levels relative to the recent peak and to each band's recent minimum."""

    filters: Tensor
    window: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("filters", _build_mel_filters(), persistent=False)
        self.register_buffer("window", torch.hann_window(_FFT_SIZE), persistent=False)

    def compute_mel_power(self, samples: Tensor) -> Tensor:
        """Map [batch, samples] to [batch, hops, bands]; the last frame is padded with zeros."""
        padding = (WINDOW_MARGIN, WINDOW_MARGIN + -samples.shape[1] % FRAME_LENGTH)
        windows = F.pad(samples, padding).unfold(1, _FFT_SIZE, HOP_LENGTH)
        spectrum = torch.view_as_real(torch.fft.rfft(windows * self.window))
        real, imaginary = spectrum.unbind(-1)
        return (real * real).addcmul_(imaginary, imaginary) @ self.filters

    def forward(self, mel_power: Tensor) -> tuple[Tensor, Tensor]:
        """Return features [batch, channels, frames, bands] and the spectrum [batch, frames, d].

        The spectrum is the level above the background, with 1 for 50 dB.
        """
        power = mel_power.unflatten(1, (-1, 2)) + 1e-20
        frame_power = power.mean(2)
        padded = _repeat_first_frame(frame_power, _SMOOTHING_FRAMES - 1)
        smoothed = F.avg_pool2d(padded[:, None], (_SMOOTHING_FRAMES, 1), 1)[:, 0]
        background = -_compute_running_maximum(-smoothed.log10(), _BACKGROUND_FRAMES)
        peak = _compute_running_maximum(frame_power.amax(2, keepdim=True), _PEAK_FRAMES)
        peak = peak.log10().clamp(min=_MIN_PEAK_LEVEL)
        floor = (background + 0.3).maximum(peak - 5)
        levels = power.log10()
        relative = (levels - peak[:, :, None]).clamp(min=-7) * 0.5 + 1.5
        contrast = (levels - floor[:, :, None]).clamp(min=-0.5)
        features = torch.cat([relative, contrast * 0.7], 2).transpose(1, 2)
        spectrum = (frame_power.log10() - floor).clamp(0, 5) / 5
        return features, (spectrum[..., ::2] + spectrum[..., 1::2]) / 2
