"""Whisper's encoder on one unpadded second, pooled over time at several layers."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from protolab.backbones.pretrained import load_pretrained

SAMPLE_RATE = 16_000
_FFT_SIZE = 400
_HOP_LENGTH = 160
_MAX_POOLED_LAYER_COUNT = 6


class PooledWhisperEncoder(nn.Module):
    """Maps [batch, 16000] samples to [batch, features].

    Middle layers encode general sounds best and late layers words, so several are concatenated.
    """

    filters: Tensor
    window: Tensor

    def __init__(self, directory: Path) -> None:
        super().__init__()
        model = load_pretrained("WhisperModel", directory)
        from transformers.audio_utils import mel_filter_bank

        self.encoder = model.encoder
        filters = mel_filter_bank(
            num_frequency_bins=_FFT_SIZE // 2 + 1,
            num_mel_filters=model.config.num_mel_bins,
            min_frequency=0,
            max_frequency=SAMPLE_RATE / 2,
            sampling_rate=SAMPLE_RATE,
            norm="slaney",
            mel_scale="slaney",
        )
        self.register_buffer("filters", torch.from_numpy(filters).float())
        self.register_buffer("window", torch.hann_window(_FFT_SIZE))

    def compute_log_mel(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """Return Whisper's input [batch, bands, frames] and the energies [batch, frames]."""
        spectrum = torch.stft(
            windows, _FFT_SIZE, _HOP_LENGTH, window=self.window, return_complex=True
        )
        power = self.filters.T @ (spectrum.real.square() + spectrum.imag.square())[..., :-1]
        log_mel = power.clamp(min=1e-10).log10()
        log_mel = torch.maximum(log_mel, log_mel.amax((1, 2), keepdim=True) - 8)
        return (log_mel + 4) / 4, power.sum(1)

    def compute_hidden_states(self, log_mel: Tensor) -> list[Tensor]:
        """Return the output of the stem and of every layer, each [batch, frames / 2, width]."""
        encoder = self.encoder
        state = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(log_mel)))).mT
        states = [state]
        state = state + encoder.embed_positions.weight[: state.shape[1]].to(state.dtype)
        for layer in encoder.layers:
            state = layer(state, None)
            states.append(state)
        return states

    def forward(self, windows: Tensor) -> Tensor:
        with torch.autocast(windows.device.type, enabled=False):
            log_mel, energies = self.compute_log_mel(windows)
        weights = (functional.avg_pool1d(energies[:, None], 2) + 1e-12) ** 0.25
        weights = (weights / weights.sum(2, keepdim=True)).mT
        states = self.compute_hidden_states(log_mel)
        stride = max(1, (len(states) - 1) // _MAX_POOLED_LAYER_COUNT)
        normalized = (functional.layer_norm(state, state.shape[2:]) for state in states[::stride])
        return torch.cat([(state * weights).sum(1) for state in normalized], 1)
