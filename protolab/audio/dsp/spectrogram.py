"""Spectrograms for display."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from protolab.audio.sound import Samples, Sound

SILENCE_DB = -140.0
_BATCH_SAMPLE_COUNT = 1 << 17  # One batch of frames stays in the processor's cache.


def compute_power_spectrum(frames: Samples) -> Samples:
    """[frame, fft_size] to Hann-windowed power in [frame, fft_size / 2], without the DC bin.

    A full-scale sine has a power of 1.
    """
    window = np.hanning(frames.shape[1] + 1)[:-1].astype(np.float32)
    frames = frames - frames.mean(1, keepdims=True)
    frames *= 2 * window / window.mean()
    # With the default norm NumPy computes in double precision, at a third of the speed.
    spectrum = np.fft.rfft(frames, norm="forward")[:, 1:]
    return np.asarray(np.square(spectrum.real) + np.square(spectrum.imag), np.float32)


def compute_spectrum_db(frames: Samples) -> Samples:
    """`compute_power_spectrum` in dB, with a floor of `SILENCE_DB`."""
    return _convert_to_db(compute_power_spectrum(frames))


def compute_spectrogram(sound: Sound, column_count: int, fft_size: int = 512) -> Samples:
    """Return dB in [column_count, fft_size / 2], on a linear frequency axis.

    Each column is the maximum over frames that overlap by at least half, so every sample
    contributes at any zoom level.
    """
    sample_count = len(sound.samples)
    frames_per_column = max(1, math.ceil(sample_count / column_count / (fft_size // 2)))
    frame_count = column_count * frames_per_column
    frames = sliding_window_view(np.pad(sound.samples, fft_size // 2), fft_size)
    frame_indices = np.arange(frame_count).reshape(column_count, frames_per_column)
    centres = ((frame_indices + 0.5) * (sample_count / frame_count)).astype(int)
    batch_frame_count = max(1, _BATCH_SAMPLE_COUNT // fft_size)
    batch_column_count = max(1, batch_frame_count // frames_per_column)
    power = np.zeros((column_count, fft_size // 2), np.float32)
    for column_index in range(0, column_count, batch_column_count):
        columns = slice(column_index, column_index + batch_column_count)
        for frame_index in range(0, frames_per_column, batch_frame_count):
            batch = centres[columns, frame_index : frame_index + batch_frame_count]
            batch_power = compute_power_spectrum(frames[batch.ravel()]).reshape(*batch.shape, -1)
            np.maximum(power[columns], batch_power.max(1), out=power[columns])
    return _convert_to_db(power)


def pool_log_frequency_rows(levels_db: Samples, sample_rate: int, row_count: int) -> Samples:
    """Max-pool [column, bin] into [column, row_count] on a mel-like axis.

    The axis ends at 16 kHz, or at the Nyquist frequency for sample rates above 96 kHz.
    """
    bin_count = levels_db.shape[1]
    max_hz = sample_rate / 2 if sample_rate > 96_000 else 16_000
    edges_hz = 500 * ((1 + max_hz / 500) ** np.linspace(0, 1, row_count + 1) - 1)
    edge_bins = (edges_hz / (sample_rate / 2) * bin_count).astype(int).clip(max=bin_count)
    padded = np.pad(levels_db, ((0, 0), (0, 1)), constant_values=SILENCE_DB)
    return np.asarray(np.maximum.reduceat(padded, edge_bins, 1)[:, :row_count])


def _convert_to_db(power: Samples) -> Samples:
    return np.asarray(10 * np.log10(power + np.float32(10 ** (SILENCE_DB / 10))))
