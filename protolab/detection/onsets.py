"""Naming a hit from its first milliseconds, so that a trigger need not wait for its end.

The spectrogram after an onset is compared with each example's, scaled and added to the spectrum
before the onset. Music and the decay of an earlier hit are therefore part of the prediction.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np

from protolab.audio.sound import Samples, Sound
from protolab.detection.interface import DetectorClass

WINDOW_SECONDS = 0.016
# Starts of the analysis windows relative to the onset. The first two precede it.
_WINDOW_STARTS = np.array([-0.036, -0.024, -0.006, 0.002, 0.010, 0.022, 0.034, 0.046, 0.058])
_BACKGROUND_WINDOW_COUNT = 2
_BAND_EDGES_HZ = np.array(
    [50, 150, 280, 450, 700, 1000, 1400, 1900, 2500, 3200, 4000, 5000, 6200, 7600, 9500, 12e3, 15e3]
)
_TEMPLATE_SHIFTS_SECONDS = (-0.004, 0.0, 0.004)
_GAIN_STEPS = 10 ** np.array([-0.6, -0.3, 0, 0.3, 0.6])  # Around the ratio of the total powers
_MIN_GAIN = 10**-2.2
_DYNAMIC_RANGE = 1e-3
_ATTACK_LEVEL_RATIO = 0.05

# The audio that an example needs before and after its start
PRE_ROLL_SECONDS = 0.06
POST_ROLL_SECONDS = 0.25


@dataclass(frozen=True)
class _Stage:
    """Errors are mean squared differences of log10 power."""

    window_count: int
    max_error_ratio: float  # To the examples' own leave-one-out error
    min_rival_ratio: float  # Of the best rival's error to the best class's
    max_residual_ratio: float  # To the error of the background alone

    @property
    def duration_seconds(self) -> float:
        return (
            float(_WINDOW_STARTS[_BACKGROUND_WINDOW_COUNT + self.window_count - 1]) + WINDOW_SECONDS
        )


STAGES = (_Stage(3, 2.5, 1.5, 0.16), _Stage(7, 2.5, 1.4, 0.2))
_ERROR_RANGE = (0.08, 0.2)


def _compute_band_power(
    samples: Samples, sample_rate: int, onset_index: int, window_count: int
) -> np.ndarray:
    """Return the power [windows, bands] around `onset_index`; absent samples count as zeros."""
    length = round(WINDOW_SECONDS * sample_rate)
    starts = onset_index + (_WINDOW_STARTS[:window_count] * sample_rate).round().astype(int)
    indices = starts[:, None] + np.arange(length)
    is_present = (indices >= 0) & (indices < len(samples))
    windows = samples[indices.clip(0, len(samples) - 1)] * is_present
    windows = (windows - windows.mean(1, keepdims=True)) * np.hanning(length)
    totals = np.square(np.abs(np.fft.rfft(windows, norm="forward"))).cumsum(1)
    edges = (_BAND_EDGES_HZ * WINDOW_SECONDS).astype(int).clip(max=totals.shape[1] - 1)
    return np.diff(totals[:, edges], axis=1) + 1e-14


def _split_background(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return power[:_BACKGROUND_WINDOW_COUNT].mean(0), power[_BACKGROUND_WINDOW_COUNT:]


def _compute_errors(power: np.ndarray, templates: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the least error of each template [templates, windows, bands], and that of none."""
    background, observed = _split_background(power[:, : templates.shape[2]])
    floor = observed.max() * _DYNAMIC_RANGE + 0.5 * background
    target = np.log10(observed + floor)
    templates = templates[:, : len(observed)]
    gains = (observed - background).clip(min=0).sum() / (templates.sum((1, 2)) + 1e-20)
    scaled = np.outer(_GAIN_STEPS, gains).clip(min=_MIN_GAIN)[..., None, None] * templates
    predicted = np.log10((scaled + (background + floor)).astype(np.float32))
    errors = np.square(predicted - target).mean((2, 3)).min(0)
    return errors, float(np.square(np.log10(background + floor) - target).mean())


def _count_bands(sample_rate: int) -> int:
    return max(1, int(np.searchsorted(_BAND_EDGES_HZ, sample_rate / 2)) - 1)


@dataclass(frozen=True, eq=False)
class OnsetExample:
    """`power` is [shifts, windows, bands], without the bands above the Nyquist frequency.

    The attack comes `delay_seconds` after the start of the sound, as a stomp's follows the heel.
    """

    power: np.ndarray
    delay_seconds: float

    @classmethod
    def from_sound(cls, sound: Sound, start_seconds: float) -> OnsetExample:
        """Describe the hit that starts at `start_seconds` of `sound`."""
        samples, sample_rate = sound.samples - np.median(sound.samples), sound.sample_rate
        hop_length = max(1, sample_rate // 1000)
        levels = np.abs(np.diff(samples, prepend=samples[:1]) * samples)
        levels = np.add.reduceat(levels, np.arange(0, len(levels), hop_length))
        levels[: max(0, round((start_seconds - WINDOW_SECONDS) * 1000))] = 0
        onset_index = int(np.argmax(levels > _ATTACK_LEVEL_RATIO * levels.max())) * hop_length
        power = [
            _compute_band_power(
                samples, sample_rate, onset_index + round(shift * sample_rate), len(_WINDOW_STARTS)
            )
            for shift in _TEMPLATE_SHIFTS_SECONDS
        ]
        delay_seconds = max(0.0, onset_index / sample_rate - start_seconds)
        return cls(np.stack(power)[..., : _count_bands(sample_rate)], delay_seconds)

    def subtract_background(self) -> np.ndarray:
        background = self.power[:, :_BACKGROUND_WINDOW_COUNT].mean(1, keepdims=True)
        return (self.power[:, _BACKGROUND_WINDOW_COUNT:] - background).clip(min=0)


@dataclass(frozen=True, eq=False)
class HitClass:
    info: DetectorClass
    examples: Sequence[OnsetExample]
    duration_seconds: float
    frequency_range: tuple[float, float]

    @cached_property
    def delay_seconds(self) -> float:
        return median(example.delay_seconds for example in self.examples)


class OnsetClassifier:
    """A hit that resembles one of `negatives`, the onsets of other sounds, is not named."""

    def __init__(self, classes: Sequence[HitClass], negatives: Sequence[OnsetExample]) -> None:
        self.classes: Mapping[int, HitClass] = {item.info.class_id: item for item in classes}
        examples = [example for item in classes for example in item.examples]
        band_count = min(example.power.shape[2] for example in examples)
        negatives = [item for item in negatives if item.power.shape[2] >= band_count]
        owners = [item.info.class_id for item in classes for _ in item.examples]
        shift_count = len(_TEMPLATE_SHIFTS_SECONDS)
        self._owners = np.repeat([*owners, *[-1] * len(negatives)], shift_count)
        self._templates = np.concatenate(
            [example.subtract_background()[..., :band_count] for example in (*examples, *negatives)]
        )
        self._typical_errors = [
            {key: self._measure_typical_error(item, stage) for key, item in self.classes.items()}
            for stage in STAGES
        ]

    def _measure_typical_error(self, hit_class: HitClass, stage: _Stage) -> float:
        templates = self._templates[self._owners == hit_class.info.class_id]
        errors = []
        for index, example in enumerate(hit_class.examples):
            power = example.power[1, : _BACKGROUND_WINDOW_COUNT + stage.window_count]
            by_example = _compute_errors(power, templates)[0].reshape(len(hit_class.examples), -1)
            errors.append(np.delete(by_example, index, 0).min(initial=_ERROR_RANGE[1]))
        return float(np.clip(np.mean(errors), *_ERROR_RANGE))

    def classify_onset(
        self,
        samples: Samples,
        sample_rate: int,
        onset_index: int,
        stage_index: int,
        tolerance: float,
    ) -> HitClass | None:
        """Return `None` unless one class is clearly the best, and about as good as its examples."""
        stage = STAGES[stage_index]
        window_count = _BACKGROUND_WINDOW_COUNT + stage.window_count
        power = _compute_band_power(samples, sample_rate, onset_index, window_count)
        templates = self._templates[..., : _count_bands(sample_rate)]
        errors, background_error = _compute_errors(power, templates)
        error, class_id = float(errors.min()), int(self._owners[errors.argmin()])
        if class_id not in self.classes:
            return None
        max_error = stage.max_error_ratio * self._typical_errors[stage_index][class_id]
        max_error = min(max_error, stage.max_residual_ratio * background_error) * tolerance
        rival_error = errors[self._owners != class_id].min(initial=np.inf)
        is_clear = error <= max_error and rival_error >= stage.min_rival_ratio * error
        return self.classes[class_id] if is_clear else None
