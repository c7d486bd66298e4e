"""Per-frame level of a stream above its noise floor, measured in frequency bands."""

import numpy as np

from protolab.audio.sound import Samples

_BAND_EDGES_HZ = (50, 250, 500, 800, 1200, 1800, 2600, 3700, 5200, 7300, 10_000, 13_000, 16_000)
_MIN_BAND_POWER = 1e-10  # Relative to full scale
_MIN_FLOOR_RATIO = 1e-5  # To the loudest band, so that an empty band does not amplify leakage
_FRAMES_PER_BLOCK = 12
_REFERENCE_FRAME_COUNT = 9
_ATTACK_FRAME_COUNT = 3
_FRAME_BATCH_SIZE = 96  # One batch stays in the processor's cache.


class BandLevelTracker:
    """Results are independent of the input block size.

    A band's noise floor is its lowest block mean within the last `history_seconds`.
    """

    def __init__(self, sample_rate: int, frame_seconds: float, history_seconds: float) -> None:
        self.hop_length = max(1, round(frame_seconds * sample_rate / 4))
        self.frame_length = 4 * self.hop_length
        self._window = np.hanning(self.frame_length + 1)[:-1].astype(np.float32)
        self._window /= self._window.mean()
        bin_hz = np.fft.rfftfreq(self.frame_length, 1 / sample_rate)
        # Indices into interleaved real and imaginary parts
        self._band_edges = 2 * np.unique(np.searchsorted(bin_hz, _BAND_EDGES_HZ))
        band_count = len(self._band_edges) - 1
        block_count = max(
            2, round(history_seconds * sample_rate / self.hop_length / _FRAMES_PER_BLOCK)
        )
        recent_count = _REFERENCE_FRAME_COUNT + _ATTACK_FRAME_COUNT - 1
        self._block_history: Samples = np.full((block_count, band_count), np.inf, np.float32)
        self._partial_block: Samples = np.zeros((0, band_count), np.float32)
        self._recent_power: Samples = np.zeros((recent_count, band_count), np.float32)
        self._pending_samples: Samples = np.zeros(0, np.float32)
        self._fixed_floor: Samples | None = None

    def initialize_noise_floor(self, samples: Samples, is_fixed: bool = False) -> None:
        """Estimate the floor from audio yet to be processed. With `is_fixed` it never adapts."""
        means = _compute_block_means(self._compute_band_power(samples))
        if is_fixed:
            zeros = np.zeros(means.shape[1], np.float32)
            self._fixed_floor = np.quantile(means, 0.05, 0) if len(means) else zeros
        elif len(means):
            self._block_history[-1] = means.min(0)

    def process_block(self, samples: Samples) -> tuple[Samples, Samples]:
        """Return, for each new frame, dB above the noise floor and dB above the recent frames."""
        samples = np.concatenate([self._pending_samples, samples])
        power = self._compute_band_power(samples)
        frame_count = len(power)
        self._pending_samples = samples[frame_count * self.hop_length :]
        if not frame_count:
            return power[:, 0], power[:, 0]
        floor = self._update_floor(power) if self._fixed_floor is None else self._fixed_floor[None]
        floor = np.maximum(floor, floor.max(1, keepdims=True) * _MIN_FLOOR_RATIO) + _MIN_BAND_POWER
        history = np.concatenate([self._recent_power, power])
        self._recent_power = history[frame_count:]
        reference = _view_windows(history, frame_count)[:_REFERENCE_FRAME_COUNT].max(0)
        reference = np.maximum(reference, reference.max(1, keepdims=True) * 1e-3)
        return _compute_mean_db(power / floor), _compute_mean_db(power / (reference + 2 * floor))

    def _compute_band_power(self, samples: Samples) -> Samples:
        """[sample] to [frame, band]."""
        if len(samples) < self.frame_length:
            return self._partial_block[:0]
        frames = _view_windows(np.ascontiguousarray(samples), self.frame_length)[:: self.hop_length]
        starts = range(0, len(frames), _FRAME_BATCH_SIZE)
        return np.concatenate(
            [self._sum_bands(frames[start : start + _FRAME_BATCH_SIZE]) for start in starts]
        )

    def _sum_bands(self, frames: Samples) -> Samples:
        # With the default norm NumPy computes in double precision, at a third of the speed.
        parts = np.fft.rfft(frames * self._window, norm="forward").view(np.float32)
        squares = np.square(parts, out=parts)[:, : self._band_edges[-1]]
        # A matrix product would start NumPy's BLAS threads, which contend with torch's.
        return np.add.reduceat(squares, self._band_edges[:-1], 1)

    def _update_floor(self, power: Samples) -> Samples:
        """Return the floor for each frame of `power`, [frame or 1, band]."""
        carried_count = len(self._partial_block)
        frames = np.concatenate([self._partial_block, power])
        if len(frames) < _FRAMES_PER_BLOCK:  # As for most blocks of a microphone
            self._partial_block = frames
            return self._block_history.min(0, keepdims=True, initial=1e20)
        means = _compute_block_means(frames)
        history = np.concatenate([self._block_history, means])
        floors = _view_windows(history, len(means) + 1).min(0)
        self._block_history = history[len(means) :]
        self._partial_block = frames[len(means) * _FRAMES_PER_BLOCK :]
        # Before the first complete block the floor is infinite, so no frame exceeds it.
        return np.minimum(floors, 1e20).repeat(_FRAMES_PER_BLOCK, 0)[carried_count : len(frames)]


def _view_windows(values: Samples, length: int) -> Samples:
    """View contiguous [item, ...] as [start, length, ...], faster than `sliding_window_view`."""
    shape = (len(values) - length + 1, length, *values.shape[1:])
    return np.ndarray(shape, values.dtype, values, strides=(values.strides[0], *values.strides))


def _compute_block_means(power: Samples) -> Samples:
    block_count = len(power) // _FRAMES_PER_BLOCK
    complete_frames = power[: block_count * _FRAMES_PER_BLOCK]
    return np.asarray(
        complete_frames.reshape(block_count, _FRAMES_PER_BLOCK, power.shape[1]).mean(1)
    )


def _compute_mean_db(power_ratios: Samples) -> Samples:
    return np.asarray(10 * np.log10(power_ratios.sum(1) / power_ratios.shape[1] + 1e-6))
