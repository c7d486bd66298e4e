"""Regression targets for the student, computed from clean windows and from labels."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from protolab.backbones import whisper_encoder
from protolab.backbones.devices import autocast_bfloat16
from protolab.backbones.network import SoundNet
from protolab.training.refinement.sampling import WaveformEpisode
from protolab.training.refinement.waveforms import normalize_peaks


class DistillationTargets:
    def __init__(self, reference: SoundNet, teacher: nn.Module | None, sentences: Tensor) -> None:
        """`reference` has the initial weights, and `teacher` embeds one second at 16 kHz.

        `sentences` [classes, d] is zero for classes without a description.
        """
        self.reference, self._teacher = reference, teacher
        is_described = sentences.any(1, keepdim=True)
        mean = sentences.sum(0) / is_described.sum().clamp(min=1)
        self._sentences = normalize(sentences - mean) * is_described

    @torch.no_grad()
    def compute(self, episode: WaveformEpisode) -> dict[str, Tensor]:
        """Return targets [windows, d] by head name. The norm of a target is its weight."""
        windows = episode.windows
        text = self._sentences[episode.classes] * episode.is_original[:, None]
        targets = {
            "reference": self.reference(windows),
            "text": text.repeat_interleave(len(windows) // len(text), 0),
        }
        if self._teacher is not None:
            spectra = torch.fft.rfft(windows)
            passband = spectra[:, : whisper_encoder.SAMPLE_RATE // 2 + 1]
            # The teacher is uninformative for a sound that lies above its 8 kHz limit.
            fraction = passband.abs().square().sum(1) / (spectra.abs().square().sum(1) + 1e-12)
            with autocast_bfloat16(windows.device):
                vectors = self._teacher(normalize_peaks(torch.fft.irfft(passband)))
            targets["teacher"] = vectors.float() * (3 * fraction).clamp(max=1)[:, None]
        return targets
