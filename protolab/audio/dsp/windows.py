"""Splitting a clip of any length into the fixed-length input windows of a backbone.

The application runs this on NumPy arrays, and ONNX export traces it on tensors, so it uses only
operations that both libraries have. `array_module` is `numpy` or `torch`.
"""

from typing import Any

import numpy as np

from protolab.audio.sound import SILENCE_PEAK, Samples, Sound

type Array = Any  # A NumPy array or a tensor

_MARGIN_SECONDS = 0.02
_TRIM_AMPLITUDE_RATIO = 0.01  # Ends 40 dB below the peak are trimmed.
_MIN_WINDOW_ENERGY_RATIO = 1e-3  # Windows 30 dB below the loudest are dropped.
_MIN_PEAK_TO_FLOOR_RATIO = 10.0
_FRAME_SECONDS = 0.025


def resample_without_offset(sound: Sound, sample_rate: int) -> Samples:
    """Remove the DC offset before resampling, which would turn it into a click at each end."""
    if sound.sample_rate == sample_rate:
        return sound.samples
    return Sound(_remove_dc_offset(sound.samples, np), sound.sample_rate).resample(sample_rate)


def trim_silence(samples: Array, sample_rate: int, array_module: Any = np) -> Array:
    """Return the samples from 20 ms before the onset to 20 ms after the decay, zero-padded."""
    margin_length = round(_MARGIN_SECONDS * sample_rate)
    samples = _remove_dc_offset(samples, array_module)
    magnitudes = abs(samples)
    (active_indices,) = array_module.where(magnitudes >= magnitudes.max() * _TRIM_AMPLITUDE_RATIO)
    margin = array_module.zeros(margin_length, dtype=samples.dtype)
    padded = array_module.concatenate([margin, samples, margin])
    return padded[active_indices[0] : active_indices[-1] + 2 * margin_length]


def split_into_windows(
    samples: Array, sample_rate: int, window_length: int, array_module: Any = np
) -> tuple[Array, Array]:
    """Return half-overlapping, peak-normalised windows [w, window_length] and weights [w].

    The weights sum to 1, or to 0 for silence.
    """
    samples = trim_silence(samples, sample_rate, array_module)
    samples = _trim_stationary_noise(samples, sample_rate, array_module)
    excess_length = _clamp_non_negative(samples.shape[0] - window_length)
    hop_count = (excess_length + window_length // 4) // (window_length // 2)
    divisor = 1 + _clamp_non_negative(hop_count - 1)
    starts = array_module.arange(hop_count + 1) * excess_length // divisor
    if array_module is np:  # Gathering by an index per sample takes ten times as long.
        windows = np.empty((len(starts), window_length), np.float32)
        windows[:, len(samples) :] = 0
        for window, start in zip(windows, starts.tolist(), strict=True):
            window[: len(samples)] = samples[start : start + window_length]
    else:
        padded = array_module.concatenate([samples, array_module.zeros(window_length)])
        windows = padded[starts[:, None] + array_module.arange(window_length)]
    peaks = array_module.maximum(array_module.amax(windows, 1), -array_module.amin(windows, 1))
    energies = array_module.einsum("ij,ij->i", windows, windows) / window_length + 1e-30
    max_energy = energies.max()
    # Many windows of background noise must not outweigh the one that holds the event.
    noise_floor = energies[energies.argsort()[(hop_count + 1) // 4]]
    has_clear_event = max_energy > _MIN_PEAK_TO_FLOOR_RATIO * noise_floor
    threshold = array_module.maximum(
        max_energy * _MIN_WINDOW_ENERGY_RATIO, 2 * noise_floor * has_clear_event
    )
    (kept_indices,) = array_module.where(energies >= threshold)
    weights = (energies[kept_indices] / max_energy) ** 0.25
    weights = weights / weights.sum() * (peaks.max() >= SILENCE_PEAK)
    windows = windows[kept_indices]
    windows *= 1 / (peaks[kept_indices][:, None] + 1e-20)
    return windows, weights


def _remove_dc_offset(samples: Array, array_module: Any) -> Array:
    """Subtract the median of 255 samples, which, unlike the mean, padding does not change."""
    subsample = samples[array_module.arange(255) * samples.shape[0] // 255]
    return samples - subsample[subsample.argsort()[127]]


def _trim_stationary_noise(samples: Array, sample_rate: int, array_module: Any) -> Array:
    """Drop the ends that hold only stationary noise, if an event is clearly above it."""
    frame_length = round(_FRAME_SECONDS * sample_rate)
    frame_count = samples.shape[0] // frame_length
    frames = samples[: frame_count * frame_length].reshape(-1, frame_length)
    energies = array_module.einsum("ij,ij->i", frames, frames) / frame_length
    sorted_energies = energies[energies.argsort()]
    low_energy = sorted_energies[frame_count // 8]
    noise_floor, max_energy = sorted_energies[frame_count * 2 // 5], sorted_energies[-1]
    has_clear_event = (
        (noise_floor <= 2 * low_energy) & (max_energy >= 8 * noise_floor) & (frame_count >= 8)
    )
    threshold = array_module.maximum(2 * noise_floor, 0.6 * noise_floor**0.5 * max_energy**0.5)
    (active_frames,) = array_module.where(energies >= threshold * has_clear_event)
    # The margins keep the weak consonants of a word.
    start_frame, end_frame = _clamp_non_negative(active_frames[0] - 4), active_frames[-1] + 8
    return samples[start_frame * frame_length : end_frame * frame_length]


def _clamp_non_negative(value: Array) -> Array:
    """max(0, value) without a branch, which tracing would turn into a constant."""
    return value * (value > 0)
