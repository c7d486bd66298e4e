"""Mono audio in memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from protolab.audio.downmix import downmix
from protolab.common.errors import AudioError

Samples = NDArray[np.float32]

MIN_SAMPLE_RATE = 1_000
MAX_SAMPLE_RATE = 768_000
MAX_CHANNEL_COUNT = 64
MAX_CLIP_SECONDS = 600
SILENCE_PEAK = 1e-5  # -100 dBFS, below one step of 16-bit audio
_MAX_SAMPLE_VALUE = 1e10  # Float files may exceed 1; the square of this still fits float32.


@dataclass(frozen=True, eq=False)
class Sound:
    samples: Samples
    sample_rate: int
    lost_seconds: float = 0.0  # Damage and gaps in the file, replaced by silence

    @classmethod
    def from_array(cls, samples: ArrayLike, sample_rate: float) -> Sound:
        """Copy integer or float `samples`, mono or with channels on the shorter axis."""
        array = np.asarray(samples)
        if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
            raise AudioError(
                "samples must be a 1-D or 2-D array of numbers, "
                f"got {array.ndim}-D of {array.dtype}"
            )
        if array.size == 0:
            raise AudioError("it holds no samples")
        channels = np.atleast_2d(array)
        if channels.shape[0] > channels.shape[1]:
            channels = channels.T
        check_format(sample_rate, len(channels))
        check_length(channels.shape[1], sample_rate)
        return cls(downmix(convert_to_float(channels)).copy(), round(sample_rate))

    @property
    def duration_seconds(self) -> float:
        return len(self.samples) / self.sample_rate

    @property
    def peak_amplitude(self) -> float:
        """Half the peak-to-peak amplitude, which is independent of a DC offset."""
        return float(np.ptp(self.samples)) / 2 if len(self.samples) else 0.0

    @property
    def is_silent(self) -> bool:
        return self.peak_amplitude < SILENCE_PEAK

    def slice_seconds(self, start_seconds: float, end_seconds: float) -> Sound:
        """Return a view of the samples, clamped to the sound's bounds."""
        start_index = max(0, round(start_seconds * self.sample_rate))
        end_index = max(start_index, round(end_seconds * self.sample_rate))
        return Sound(self.samples[start_index:end_index], self.sample_rate)

    def change_speed(self, speed: float) -> Sound:
        """Scale the sample rate, and so pitch and tempo, by `speed`. Samples are shared."""
        return self if speed == 1 else Sound(self.samples, round(self.sample_rate * speed))

    def resample(self, sample_rate: int) -> Samples:
        """Return the samples at `sample_rate`; at least one unless the sound is empty."""
        if sample_rate == self.sample_rate:
            return self.samples
        samples = np.asarray(soxr.resample(self.samples, self.sample_rate, sample_rate), np.float32)
        return samples if len(samples) else self.samples[:1]


def batch_sounds[Key](
    sounds: Iterable[tuple[Key, Sound]], window_count: int
) -> Iterator[tuple[list[Key], list[Sound]]]:
    """Group keyed sounds into batches of about `window_count` half-overlapping 1 s windows."""
    keys: list[Key] = []
    batch: list[Sound] = []
    batch_window_count = 0.0
    for key, sound in sounds:
        keys.append(key)
        batch.append(sound)
        batch_window_count += max(1.0, 2 * sound.duration_seconds - 1)
        if batch_window_count >= window_count:
            yield keys, batch
            keys, batch, batch_window_count = [], [], 0.0
    if batch:
        yield keys, batch


def check_format(sample_rate: float, channel_count: int) -> None:
    """Raise `AudioError` if either value is outside the supported range."""
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise AudioError(
            f"its sample rate, {sample_rate:g} Hz, is outside "
            f"{MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz"
        )
    if channel_count > MAX_CHANNEL_COUNT:
        raise AudioError(f"it has {channel_count} channels, and the limit is {MAX_CHANNEL_COUNT}")


def check_length(
    sample_count: int, sample_rate: float, max_seconds: float = MAX_CLIP_SECONDS
) -> None:
    """Raise `AudioError` if `sample_count` samples last longer than `max_seconds`."""
    if sample_count > max_seconds * sample_rate:
        raise AudioError(f"it is longer than {max_seconds / 60:g} minutes, the limit for a clip")


def convert_to_float(samples: NDArray[np.number]) -> Samples:
    """Scale integers to ±1, and replace the NaNs and infinities of float input with 0."""
    if samples.dtype.kind == "f":
        is_valid = np.abs(samples) < _MAX_SAMPLE_VALUE
        return np.asarray(samples if is_valid.all() else np.where(is_valid, samples, 0), np.float32)
    scaled = samples.astype(np.float32)
    scaled /= np.float32(2 ** (8 * samples.dtype.itemsize - 1))
    return scaled - np.float32(1) if samples.dtype.kind == "u" else scaled
