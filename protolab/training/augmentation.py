"""Data augmentation: rooms, microphones, noise and truncation."""

from types import ModuleType

import torch
from torch import Tensor
from torch.nn import functional

from protolab.backbones.network import FFT_SIZE, FRAME_COUNT, MEL_BAND_COUNT, SAMPLE_RATE, MelPower
from protolab.common.errors import ModelError

_MIN_FREQUENCY_HZ = 30.0
_RESPONSE_LENGTH = 49_153 - SAMPLE_RATE  # Gives a one-second window a fast FFT size, 3 * 2**14
_COMMON_BANDWIDTHS_HZ = (3900.0, 7800.0, 7800.0, 10_800.0)  # Of 8, 16 and 22 kHz recordings


def import_torchaudio_functional() -> ModuleType:
    """Import torchaudio on demand, since its default wheel fails beside a CPU-only torch."""
    try:
        import torchaudio.functional
    except (ImportError, OSError, RuntimeError) as error:
        raise ModelError(
            f"This needs torchaudio, which failed to load ({error}). Install a matching pair: "
            "pip install --force-reinstall torch torchaudio "
            "--index-url https://download.pytorch.org/whl/cpu"
        ) from error
    module: ModuleType = torchaudio.functional
    return module


def create_mel_frontend() -> MelPower:
    mel = MelPower()
    filters = import_torchaudio_functional().melscale_fbanks(
        FFT_SIZE // 2 + 1, _MIN_FREQUENCY_HZ, SAMPLE_RATE / 2, MEL_BAND_COUNT, SAMPLE_RATE
    )
    mel.filters.copy_(filters.half())  # The precision of a saved model
    return mel


def compute_band_frequencies(mel: MelPower) -> Tensor:
    """Return each band's centroid in Hz, [bands]."""
    frequencies = torch.linspace(0, SAMPLE_RATE / 2, len(mel.filters), device=mel.filters.device)
    return frequencies @ mel.filters / mel.filters.sum(0)


class RoomAugmentation:
    """Applies synthetic reverberation, microphone colouring, noise and clipping to waveforms."""

    def __init__(self, response_count: int = 200) -> None:
        self._audio = import_torchaudio_functional()
        self._responses = torch.stack([self._synthesize_response() for _ in range(response_count)])

    def __call__(self, windows: Tensor) -> Tensor:
        """Augment [batch, samples]."""
        count, length = windows.shape
        responses = self._responses[torch.randint(len(self._responses), (count,))]
        samples = self._audio.fftconvolve(windows, responses)[:, :length]
        samples = samples + 1e-9  # `add_noise` divides by the signal's energy.
        noise, snr_db = torch.randn_like(samples), _sample_uniform(25, 70, count)
        samples = self._audio.add_noise(samples, noise, snr_db)
        samples = samples / samples.abs().amax(1, keepdim=True)
        drive = torch.where(_sample_mask(0.15, count), _sample_uniform(1, 3, count), 0.1)
        distorted: Tensor = torch.tanh(samples * drive[:, None])
        return distorted

    def _synthesize_response(self) -> Tensor:
        def sample_scalar(low: float, high: float) -> float:
            return float(_sample_uniform(low, high, 1))

        times = torch.arange(_RESPONSE_LENGTH) / SAMPLE_RATE
        decay_seconds = sample_scalar(0.12, 0.8)
        noise = torch.randn(len(times))
        # torchaudio's filters clip at ±1, so their inputs are scaled by 0.1.
        low_band = self._audio.lowpass_biquad(noise * 0.1, SAMPLE_RATE, sample_scalar(1500, 6000))
        decay = 10 ** (-3 * times / decay_seconds)
        tail = 10 * low_band * decay + 0.5 * noise * decay.square()
        tail[: int(sample_scalar(0.002, 0.015) * SAMPLE_RATE)] = 0
        response = tail / tail.norm() * 10 ** (sample_scalar(-16, 3) / 20)
        response[0] = 1
        response[torch.randint(30, 600, (4,))] += _sample_uniform(-0.35, 0.35, 4)  # Reflections
        response = self._audio.highpass_biquad(response * 0.1, SAMPLE_RATE, sample_scalar(30, 250))
        peak_hz, gain_db = sample_scalar(800, 7000), sample_scalar(-4, 7)
        equalized: Tensor = self._audio.equalizer_biquad(response, SAMPLE_RATE, peak_hz, gain_db)
        return equalized


class SpectralAugmentation:
    """Randomises the timing, equalisation, noise and length of mel power [batch, bands, frames].

    Args:
        ambiences: Recorded noise to mix in, [windows, bands, frames], besides synthetic noise.
    """

    def __init__(self, mel: MelPower, ambiences: Tensor | None = None) -> None:
        self._frequencies = compute_band_frequencies(mel)[None, :, None]
        self._ambiences = ambiences
        self._white_noise = mel(torch.randn(64, SAMPLE_RATE))

    def __call__(self, power: Tensor) -> Tensor:
        power = self._apply_filters(_warp_time(power))
        frame_mask = _sample_truncation_mask(power)
        return (power + self._sample_noise(power)) * frame_mask

    def _sample_noise(self, power: Tensor) -> Tensor:
        count = len(power)
        snr_db = _sample_uniform(3, 45, count)
        tilt = (self._frequencies / 1000) ** _sample_uniform(-3, 0, count)[:, None, None]
        noise: Tensor = self._white_noise[torch.randint(len(self._white_noise), (count,))]
        noise = noise * (tilt * _sample_equalization(count, std_db=5))
        if self._ambiences is not None and len(self._ambiences):
            is_recorded = _sample_mask(0.5, count)
            indices = torch.randint(len(self._ambiences), (int(is_recorded.sum()),))
            noise[is_recorded] = self._ambiences[indices]
        frame_power = power.sum(1)
        is_active = frame_power >= frame_power.amax(1, keepdim=True) * 0.01
        signal_power = (frame_power * is_active).sum(1) / is_active.sum(1)
        gain: Tensor = signal_power / noise.sum(1).mean(1) * 10 ** (-snr_db / 10)
        return noise * (gain * _sample_mask(0.6, count))[:, None, None]

    def _apply_filters(self, power: Tensor) -> Tensor:
        count = len(power)
        common_hz = torch.tensor(_COMMON_BANDWIDTHS_HZ)[torch.randint(4, (count,))]
        high_hz = torch.where(
            _sample_mask(0.6, count), common_hz, _sample_uniform(3500, 15_000, count)
        )
        high_hz = torch.where(_sample_mask(0.4, count), high_hz, 1e6)[:, None, None]
        low_hz = torch.where(_sample_mask(0.25, count), _sample_uniform(60, 400, count), 1.0)
        slope = torch.where(_sample_mask(0.7, count), 200.0, 8.0)[:, None, None]
        gains = torch.sigmoid(slope * (high_hz / self._frequencies).log())
        gains = gains / (1 + (low_hz[:, None, None] / self._frequencies) ** 4)
        # A filter that removes nearly all of a sound's energy would make its label wrong.
        spectrum = power.sum(2, keepdim=True)
        passed_energy = (spectrum * gains).sum(1, keepdim=True)
        keeps_signal = passed_energy > 0.05 * spectrum.sum(1, keepdim=True)
        is_equalized = _sample_mask(0.6, count)[:, None, None]
        equalization = torch.where(is_equalized, _sample_equalization(count, std_db=3), 1.0)
        return power * (torch.where(keeps_signal, gains, 1.0) * equalization)


def _warp_time(power: Tensor) -> Tensor:
    count = len(power)
    delay = torch.where(
        _sample_mask(0.3, count), _sample_uniform(0, 30, count), _sample_uniform(-1, 4, count)
    )
    speed = torch.where(_sample_mask(0.5, count), _sample_uniform(0.85, 1.18, count), 1.0)
    source_frames = ((torch.arange(FRAME_COUNT) - delay[:, None]) * speed[:, None]).round().long()
    is_in_range = (source_frames >= 0) & (source_frames < FRAME_COUNT)
    indices = source_frames.clamp(0, FRAME_COUNT - 1)[:, None].expand_as(power)
    return power.gather(2, indices) * is_in_range[:, None]


def _sample_truncation_mask(power: Tensor) -> Tensor:
    """Return [batch, 1, frames], false after a sound has decayed, as in a tightly cut clip."""
    count = len(power)
    cumulative_energy = power.sum(1).cumsum(1)
    kept_energy = cumulative_energy[:, -1] * (1 - 10 ** _sample_uniform(-3.5, -1, count))
    end_frames = (cumulative_energy < kept_energy[:, None]).sum(1) + torch.randint(3, 8, (count,))
    end_frames = torch.where(_sample_mask(0.45, count), end_frames, FRAME_COUNT)
    return (torch.arange(FRAME_COUNT) < end_frames[:, None])[:, None]


def _sample_uniform(low: float, high: float, count: int) -> Tensor:
    return low + (high - low) * torch.rand(count)


def _sample_mask(probability: float, count: int) -> Tensor:
    return torch.rand(count) < probability


def _sample_equalization(count: int, std_db: float) -> Tensor:
    """Return smooth random power gains [count, bands, 1]."""
    knots = torch.randn(count, 1, 7) * std_db
    gains_db = functional.interpolate(knots, MEL_BAND_COUNT, mode="linear", align_corners=True)
    return torch.pow(10, gains_db.mT / 10)
