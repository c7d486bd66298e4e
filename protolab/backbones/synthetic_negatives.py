"""Varied synthetic sounds, for backbones that ship without negative embeddings."""

from collections.abc import Iterator

import numpy as np

from protolab.audio.sound import Sound

_SAMPLE_RATE = 32_000


def generate_synthetic_negatives(count: int = 48) -> Iterator[Sound]:
    """Yield one-second band noises and harmonic glides. The sequence is deterministic."""
    rng = np.random.default_rng(0)
    times = np.arange(_SAMPLE_RATE) / _SAMPLE_RATE
    for index in range(count):
        source = _synthesize_glide(times, rng) if index % 2 else _synthesize_band_noise(rng)
        decaying = np.exp(-times * rng.uniform(5, 60))
        pulsing = np.sin(times * rng.uniform(5, 40)) ** 4
        samples = source * (1, decaying, pulsing)[index % 3]
        yield Sound((samples / np.abs(samples).max()).astype(np.float32), _SAMPLE_RATE)


def _synthesize_glide(times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    frequencies = 80 * 2 ** (rng.uniform(0, 5) + rng.uniform(-1, 1) * times)
    phase = 2 * np.pi * np.cumsum(frequencies) / _SAMPLE_RATE
    harmonics = range(1, rng.integers(2, 5))
    return np.asarray(sum(np.sin(order * phase) * rng.random() / order for order in harmonics))


def _synthesize_band_noise(rng: np.random.Generator) -> np.ndarray:
    frequencies = np.fft.rfftfreq(_SAMPLE_RATE, 1 / _SAMPLE_RATE) + 20
    centre_hz, width_octaves = 100 * 2 ** rng.uniform(0, 7), rng.uniform(0.5, 3)
    gains = np.exp(-((np.log2(frequencies / centre_hz) / width_octaves) ** 2))
    return np.fft.irfft(np.fft.rfft(rng.standard_normal(_SAMPLE_RATE)) * gains)
