"""Reverberation, microphone responses, interference and truncation, applied to waveforms."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from protolab.backbones.network import FRAME_COUNT, HOP_LENGTH, SAMPLE_RATE
from protolab.training.refinement.random_values import RandomValues
from protolab.training.refinement.waveforms import WaveformStore, normalize_peaks

_FFT_SIZE = 49_152
_ROOM_COUNT = 1024
_INTERFERENCE_WEIGHTS = {"noise": 0.8, "speech": 0.1, "music": 0.1}
_FOREGROUND_MARGIN_DB = 7.0  # Speech and music stay this much quieter than other interference.


@dataclass(frozen=True)
class Severity:
    room_probability: float
    filter_probability: float
    noise_probability: float
    snr_range_db: tuple[float, float]  # Relative to the frames within 20 dB of the loudest
    truncation_probability: float


MILD = Severity(0.12, 0.35, 0.25, (22, 50), 0.15)
SEVERE = Severity(0.35, 0.55, 0.85, (0, 22), 0.5)
NOISE_AT_10_DB = Severity(0.0, 0.0, 1.0, (10, 10), 0.5)


class WaveformDegradation:
    def __init__(self, store: WaveformStore, room_count: int = _ROOM_COUNT) -> None:
        self._store, self._device = store, store.device
        self._frequencies = torch.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE).to(store.device) + 1
        self._times = torch.arange(SAMPLE_RATE, device=store.device)
        self._room_spectra = self._synthesize_rooms(room_count)
        kinds = [item.kind for item in store.classes for _ in item.clip_spans]
        lengths = store.clip_ends - store.clip_starts
        self._interference_weights = torch.zeros(len(kinds), device=store.device)
        for kind, weight in _INTERFERENCE_WEIGHTS.items():
            mask = torch.tensor([name == kind for name in kinds], device=store.device)
            scores = lengths.sqrt() * (mask & (lengths > SAMPLE_RATE))
            self._interference_weights += weight * scores / scores.sum().clamp(min=1)
        self._has_interference = bool(self._interference_weights.any())
        self._is_foreground = torch.tensor([kind != "noise" for kind in kinds], device=store.device)

    def degrade(self, windows: Tensor, severity: Severity) -> Tensor:
        """Return degraded, peak-normalised copies of `windows` [n, SAMPLE_RATE]."""
        random = RandomValues(len(windows), self._device)
        is_noisy = random.sample_mask(severity.noise_probability)
        has_room = random.sample_mask(severity.room_probability)
        spectra = torch.fft.rfft(windows, _FFT_SIZE)
        spectra *= self._sample_microphones(spectra, severity.filter_probability, random)
        rooms = self._room_spectra[random.sample_indices(len(self._room_spectra))[:, 0]]
        signals = torch.fft.irfft(torch.where(has_room, spectra * rooms, spectra))

        # In noise, `split_into_windows` keeps up to 100 ms before the onset.
        delays = random.sample_uniform(0, 0.11) * random.sample_mask(0.15 + 0.5 * is_noisy)
        delays = torch.where(random.sample_mask(0.08), random.sample_uniform(0, 0.3), delays)
        sources = self._times - (delays * SAMPLE_RATE).long()
        signals = normalize_peaks(signals.gather(1, sources.clamp(min=0)) * (sources >= 0))

        energies = signals.view(-1, FRAME_COUNT, HOP_LENGTH).square().mean(2)
        relative = energies / (energies.amax(1, keepdim=True) + 1e-20)
        is_loud = relative >= 0.01
        level = (energies * is_loud).sum(1, keepdim=True) / is_loud.sum(1, keepdim=True).clamp(
            min=1
        )
        noise = self._sample_noise(len(windows), random)
        gain = level.sqrt() * 10 ** (-random.sample_uniform(*severity.snr_range_db) / 20)
        mixtures = torch.addcmul(signals, noise, gain * is_noisy)
        ends = self._sample_ends(relative, is_noisy, severity, random)
        mixtures = normalize_peaks(mixtures * (self._times < ends * HOP_LENGTH))
        drive = torch.where(random.sample_mask(0.04), random.sample_uniform(1, 3), 0.01)
        return normalize_peaks(torch.tanh(mixtures * drive))

    def _sample_ends(
        self, relative_energies: Tensor, is_noisy: Tensor, severity: Severity, random: RandomValues
    ) -> Tensor:
        """Return the frame [n, 1] at which each recording stops."""
        is_truncated = random.sample_mask(severity.truncation_probability)
        range_db = torch.where(is_truncated, random.sample_uniform(12, 35), 50)
        frames = torch.arange(1, FRAME_COUNT + 1, device=self._device)
        last = (frames * (relative_energies >= 10 ** (-range_db / 10))).amax(1, keepdim=True)
        margin = torch.where(is_noisy, random.sample_uniform(2, 24), random.sample_uniform(2, 7))
        fills_window = is_noisy & ~is_truncated & random.sample_mask(0.5)
        return torch.where(fills_window, FRAME_COUNT, last + margin)

    def _sample_microphones(
        self, spectra: Tensor, probability: float, random: RandomValues
    ) -> Tensor:
        """Return amplitude responses [n, bins]: band limits and smooth equalisation."""
        # Recordings at 8, 16 and 22.05 kHz are the commonest band limits.
        common = torch.tensor([3900.0, 7800.0, 7800.0, 10_800.0], device=self._device)
        high = common[random.sample_indices(len(common))]
        high = torch.where(random.sample_mask(0.6), high, random.sample_uniform(3500, 15_000))
        high = torch.where(random.sample_mask(0.7 * probability), high, 1e6)
        low = random.sample_uniform(50, 350) * random.sample_mask(0.5 * probability)
        order = torch.where(random.sample_mask(0.6), 100.0, 3.0)
        response = torch.sigmoid(order * (high / self._frequencies).log())
        response = response * (1 + (low / self._frequencies) ** 4).rsqrt()
        # A filter that removes the sound itself would make its faint residue the class.
        power = spectra.abs().square()
        retained = (power * response.square()).sum(1, keepdim=True)
        response = torch.where(retained > 0.05 * power.sum(1, keepdim=True), response, 1.0)
        return response * self._sample_equalizers(3.0 * random.sample_mask(probability))

    def _sample_equalizers(self, deviations_db: Tensor, knot_count: int = 9) -> Tensor:
        """Return gains [n, bins] that are piecewise linear in dB over log frequency."""
        knots = torch.randn(len(deviations_db), knot_count, device=self._device) * deviations_db
        positions = (self._frequencies / 50).log2().clamp(min=0) * (knot_count - 1) / 8.4
        distances = positions - torch.arange(knot_count, device=self._device)[:, None]
        return 10 ** (knots @ (1 - distances.abs()).clamp(min=0) / 20)

    def _sample_noise(self, count: int, random: RandomValues) -> Tensor:
        """Return recorded or synthetic interference [count, SAMPLE_RATE], of RMS up to 1."""
        noise = torch.randn(count, SAMPLE_RATE, device=self._device)
        slopes = random.sample_uniform(-0.9, 0.25)
        gains = torch.ones_like(slopes)
        if self._has_interference:
            store = self._store
            clips = torch.multinomial(self._interference_weights, count, True)[:, None]
            slack = store.clip_ends[clips] - store.clip_starts[clips] - SAMPLE_RATE
            starts = store.clip_starts[clips] + (slack * random.sample_uniform(0, 1)).long()
            indices = (starts + self._times).clamp(max=len(store.samples) - 1)
            is_recorded = random.sample_mask(0.7)
            noise = torch.where(is_recorded, store.samples[indices].float(), noise)
            slopes = torch.where(is_recorded, random.sample_uniform(-0.15, 0.7), slopes)
            gains = 10 ** (-_FOREGROUND_MARGIN_DB / 20 * (is_recorded & self._is_foreground[clips]))
        response = self._frequencies.maximum(random.sample_uniform(30, 300)) ** slopes
        response = response * self._sample_equalizers(random.sample_uniform(0, 6))
        response = response * ((self._frequencies < 7900) | random.sample_mask(0.7))
        noise = torch.fft.irfft(torch.fft.rfft(noise, _FFT_SIZE) * response)[:, :SAMPLE_RATE]
        return noise * gains / (noise.std(1, keepdim=True) + 1e-12)

    def _synthesize_rooms(self, count: int) -> Tensor:
        """Return the spectra [count, bins] of a direct path, reflections and a decaying tail."""
        random = RandomValues(count, self._device)
        length = _FFT_SIZE - SAMPLE_RATE
        seconds = torch.arange(length, device=self._device) / SAMPLE_RATE
        envelope = 10 ** (-3 * seconds / random.sample_uniform(0.12, 0.9))
        bright = torch.randn(count, length, device=self._device)
        dull = functional.avg_pool1d(bright[:, None], 7, 1, 3)[:, 0]
        tail = envelope * (dull + (bright - dull) * envelope ** random.sample_uniform(0, 1.5))
        tail *= seconds >= random.sample_uniform(0.001, 0.015)
        responses = functional.normalize(tail) * 10 ** (random.sample_uniform(-16, 2) / 20)
        responses[:, 0] = 1
        for _ in range(4):
            responses.scatter_add_(
                1, 30 + random.sample_indices(570), random.sample_uniform(-0.3, 0.3)
            )
        spectra: Tensor = torch.fft.rfft(responses, _FFT_SIZE)
        return spectra


def stretch_frames(power: Tensor) -> Tensor:
    """Change the tempo, and not the pitch, of some mel spectrograms [n, bands, frames]."""
    random = RandomValues(len(power), power.device)
    tempo = torch.where(random.sample_mask(0.4), random.sample_uniform(0.84, 1.19), 1.0)
    sources = (torch.arange(FRAME_COUNT, device=power.device) * tempo).round().long()[:, None]
    return power.gather(2, sources.clamp(max=FRAME_COUNT - 1).expand_as(power)) * (
        sources < FRAME_COUNT
    )
