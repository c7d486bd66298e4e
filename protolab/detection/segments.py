"""Segments and regular windows of a stream, for the models that embed whole clips.

Similarity search uses them too.
"""

from dataclasses import dataclass

import numpy as np

from protolab.audio.dsp.segmenter import Segment, Segmenter
from protolab.audio.dsp.time_scales import TimeScale
from protolab.audio.sound import Samples, Sound

WINDOW_SECONDS = 1.0
SPAN_SIZE = 5
_NOISE_FLOOR_LOOKAHEAD_SECONDS = 2
_SPECTRUM_SECONDS = 0.02
_ENERGY_QUANTILES = (0.02, 0.98)


@dataclass(frozen=True)
class Segmentation:
    """With `has_windows`, a window every half `WINDOW_SECONDS` is added to the segments."""

    time_scale: TimeScale
    speed: float
    has_windows: bool


@dataclass(frozen=True, eq=False)
class Excerpt:
    """`start` and `end` are stream seconds. `sound` has margins, and is at the analysis speed."""

    start: float
    end: float
    sound: Sound
    is_window: bool
    speed: float

    def estimate_frequency_range(self) -> tuple[float, float]:
        """Return the frequencies, in the original audio, that enclose most of the energy."""
        samples = self.sound.samples
        length = 1 << round(np.log2(_SPECTRUM_SECONDS * self.sound.sample_rate))
        frames = np.pad(samples - samples.mean(), (length // 2, length + -len(samples) % length))
        frames = frames[: len(frames) // length * length].reshape(-1, length)
        window = np.hanning(length).astype(np.float32)
        power = np.square(np.abs(np.fft.rfft(frames * window, norm="forward"))).sum(0)
        totals = (power * np.sqrt(np.arange(len(power)))).cumsum()  # Rumble counts less.
        first, last = np.searchsorted(totals, np.multiply(_ENERGY_QUANTILES, totals[-1])).tolist()
        bin_hz = self.sound.sample_rate / self.speed / length
        return round(max(0, first - 1) * bin_hz), round((last + 1) * bin_hz)


class ExcerptStream:
    def __init__(self, sample_rate: int, segmentation: Segmentation) -> None:
        time_scale, speed = segmentation.time_scale, segmentation.speed
        self._segmentation = segmentation
        self._sample_rate = sample_rate
        self._analysis_rate = round(sample_rate * speed)
        self._segmenter = Segmenter(self._analysis_rate, time_scale)
        self._pre_roll = round(time_scale.pre_roll_seconds * self._analysis_rate)
        self._post_roll = round(time_scale.post_roll_seconds * self._analysis_rate)
        self._window_length = round(WINDOW_SECONDS * self._analysis_rate)
        self._next_window_start = self._sample_count = 0
        self._samples = np.zeros(0, np.float32)

    @property
    def elapsed_seconds(self) -> float:
        return self._sample_count / self._sample_rate

    def initialize_noise_floor(self, samples: Samples) -> None:
        """Estimate the floor from the first `samples`, so that a sound at time 0 is a segment."""
        lookahead = samples[: _NOISE_FLOOR_LOOKAHEAD_SECONDS * self._analysis_rate]
        self._segmenter.level_tracker.initialize_noise_floor(lookahead)

    def process_block(self, samples: Samples) -> list[Excerpt]:
        open_start = self._segmenter.open_segment_start
        first_needed = min(
            self._next_window_start, self._sample_count if open_start is None else open_start
        )
        retained_count = self._sample_count - first_needed + self._pre_roll
        retained = self._samples[max(0, len(self._samples) - retained_count) :]
        self._samples = np.concatenate([retained, samples])
        self._sample_count += len(samples)
        excerpts = [self._slice_segment(item) for item in self._segmenter.process_block(samples)]
        while (end := self._next_window_start + self._window_length) <= self._sample_count:
            window = self._slice_excerpt(self._next_window_start, end, is_window=True)
            if self._segmentation.has_windows and not window.sound.is_silent:
                excerpts.append(window)
            self._next_window_start += self._window_length // 2
        return sorted(excerpts, key=lambda excerpt: excerpt.end)

    def flush(self) -> list[Excerpt]:
        return [self._slice_segment(segment) for segment in self._segmenter.flush()]

    def _slice_segment(self, segment: Segment) -> Excerpt:
        # The post-roll of an interrupted segment would hold the next sound's attack.
        post_roll = 0 if segment.is_interrupted else self._post_roll
        return self._slice_excerpt(
            segment.start, segment.end, is_window=False, margins=(self._pre_roll, post_roll)
        )

    def _slice_excerpt(
        self, start: int, end: int, is_window: bool, margins: tuple[int, int] = (0, 0)
    ) -> Excerpt:
        origin = self._sample_count - len(self._samples)
        samples = self._samples[max(0, start - margins[0] - origin) : end + margins[1] - origin]
        sound = Sound(samples, self._analysis_rate)
        return Excerpt(
            start / self._sample_rate,
            end / self._sample_rate,
            sound,
            is_window,
            self._segmentation.speed,
        )


def stack_spans(excerpts: list[Excerpt]) -> np.ndarray:
    """Return [excerpts, 5]: start, end, `is_window`, and low and high frequency."""
    rows = [
        (excerpt.start, excerpt.end, excerpt.is_window, *excerpt.estimate_frequency_range())
        for excerpt in excerpts
    ]
    return np.array(rows, np.float64).reshape(-1, SPAN_SIZE)
