"""What example audio implies for its class: the bounds of the sound, the speed and the kind."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, median

import numpy as np

from protolab.audio.dsp.envelope import (
    EnvelopeFeatures,
    compute_envelope_features,
    find_out_of_band_frequency,
)
from protolab.audio.dsp.segmenter import segment_sound
from protolab.audio.dsp.time_scales import TimeScale
from protolab.audio.sound import Sound
from protolab.detection.network.events import MAX_EVENT_FRAMES
from protolab.detection.network.frontend import FRAME_RATE, SAMPLE_RATE

type Span = tuple[float, float]

MAX_EVENT_SECONDS = MAX_EVENT_FRAMES / FRAME_RATE

_MAX_FREQUENCY_HZ = SAMPLE_RATE / 2
_MIN_SPEED = 1 / 32
# Durations are seconds at the analysis speed.
_HOP_SECONDS = 0.005
_MIN_EVENT_SECONDS = 0.016
_PIECE_GAP_SECONDS = 0.2
_MAX_PATTERN_GAP_SECONDS = 0.8
_MIN_PATTERN_DUTY_CYCLE = 0.25
_MIN_STEADY_SECONDS = 0.9
_ISOLATION_HOP_SECONDS = 0.03
_DECAY_SECONDS = 0.3
# Power ratios
_ISOLATION_RANGE = 10**2.2
_PEAK_RANGE = 10**-2.7
_PIECE_RANGE = 10**-2.0
_FLOOR_MARGIN = 10**0.8
_STEADY_RANGE = 10**1.0


@dataclass(frozen=True)
class ExampleShape:
    """`pieces` are the separate sounds of an example, in seconds from its start.

    `max_speed` is the highest speed at which the network receives the sound's frequencies.
    """

    pieces: tuple[Span, ...]
    max_speed: float
    is_steady: bool
    is_percussive: bool
    envelope: EnvelopeFeatures | None = None  # Only if the example was recorded alone

    @property
    def extent(self) -> Span:
        return self.pieces[0][0], self.pieces[-1][1]


@dataclass(frozen=True)
class ClassShape:
    """`spans` holds, for each example, its events in seconds from the example's start."""

    spans: tuple[tuple[Span, ...], ...]
    speed: float
    is_sustained: bool
    is_hit: bool
    is_isolated: bool  # Most examples were recorded alone.
    duration_seconds: float


def _round_speed_down(speed: float) -> float:
    return min(1.0, max(_MIN_SPEED, 2.0 ** math.floor(math.log2(speed))))


def find_max_speed(sound: Sound, high_hz: float | None) -> float:
    """`high_hz` is the top of the example's frequency box, if it has one."""
    peak_hz = find_out_of_band_frequency(sound, _MAX_FREQUENCY_HZ)
    if peak_hz is None or (high_hz is not None and high_hz <= _MAX_FREQUENCY_HZ):
        return 1.0
    return _round_speed_down(_MAX_FREQUENCY_HZ / peak_hz)


def _compute_energy(sound: Sound, hop_length: int, is_ultrasonic: bool) -> np.ndarray:
    """Return the energy of each hop, with low frequencies attenuated."""
    samples = sound.samples - sound.samples.mean()
    difference = np.diff(samples, prepend=samples[:1])
    powers = [
        np.square(np.pad(signal, (0, -len(signal) % hop_length))).reshape(-1, hop_length).mean(1)
        for signal in (difference, difference if is_ultrasonic else samples)
    ]
    energy = np.sqrt(powers[0].astype(np.float64) * powers[1])
    return np.asarray((energy + np.r_[energy[0], energy[:-1]]) / 2 + 1e-30)


def _find_pieces(energy: np.ndarray) -> list[tuple[int, int]]:
    """Return the first and end hops of each sound."""
    peak, floor = energy.max(), np.quantile(energy, 0.1)
    is_floor_steady = np.quantile(energy, 0.25) < 2 * floor and peak > floor * _FLOOR_MARGIN**1.5
    (loud,) = np.nonzero(energy >= max(peak * _PEAK_RANGE, floor * _FLOOR_MARGIN * is_floor_steady))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > _PIECE_GAP_SECONDS / _HOP_SECONDS) + 1)
    return [
        (int(run[0]), int(run[-1]) + 1) for run in runs if energy[run].max() >= peak * _PIECE_RANGE
    ]


def _is_steady(energy: np.ndarray) -> bool:
    """Whether the level is about constant from the first sample to the last."""
    if len(energy) * _HOP_SECONDS < _MIN_STEADY_SECONDS:
        return False
    block_count = round(len(energy) * _HOP_SECONDS / 0.15)
    levels = np.array([block.mean() for block in np.array_split(energy, block_count)])
    return bool(min(np.quantile(levels, 0.1), levels[0], levels[-1]) * _STEADY_RANGE > levels.max())


def is_sound_isolated(context: Sound, span: Span) -> bool:
    """Whether `context` is far quieter outside `span`, in its seconds, and its decay."""
    hop_length = max(1, round(_ISOLATION_HOP_SECONDS * context.sample_rate))
    energy = _compute_energy(context, hop_length, is_ultrasonic=False)
    times = (np.arange(len(energy)) + 0.5) * hop_length / context.sample_rate
    is_outside = (times < span[0] - _ISOLATION_HOP_SECONDS * 2) | (times > span[1] + _DECAY_SECONDS)
    if is_outside.all():
        return False
    return bool(energy[is_outside].max(initial=0) * _ISOLATION_RANGE < energy[~is_outside].max())


def analyze_example(
    sound: Sound,
    *,
    has_exact_bounds: bool,
    is_isolated: bool,
    high_hz: float | None,
    speed: float | None,
    time_scale: TimeScale | None,
) -> ExampleShape:
    """Describe one example. `speed` is `None` if it is chosen automatically.

    With `has_exact_bounds`, a person marked the sound, and `sound` is all of it. A `time_scale`
    overrides that, and splits the example into its segments.
    """
    max_speed = speed or find_max_speed(sound, high_hz)
    analyzed = sound.change_speed(max_speed)
    hop_length = max(1, round(_HOP_SECONDS * analyzed.sample_rate))
    energy = _compute_energy(sound, hop_length, is_ultrasonic=max_speed < 1)
    is_steady = not has_exact_bounds and _is_steady(energy)
    bounds = [(0, len(sound.samples))]
    if not has_exact_bounds and not is_steady:
        bounds = [(first * hop_length, end * hop_length) for first, end in _find_pieces(energy)]
    if time_scale and not is_steady:
        segments = segment_sound(analyzed, time_scale)
        if len(segments) > 1:
            bounds = [(segment.start, segment.end) for segment in segments]
    pieces = tuple(
        (first / sound.sample_rate, min(end / sound.sample_rate, sound.duration_seconds))
        for first, end in bounds
    )
    envelope = compute_envelope_features(analyzed)
    return ExampleShape(
        pieces, max_speed, is_steady, envelope.is_percussive, envelope if is_isolated else None
    )


def _is_pattern(shape: ExampleShape) -> bool:
    """Whether the pieces are close enough to be one sound, such as the notes of a doorbell."""
    start, end = shape.extent
    gaps = [
        later[0] - earlier[1]
        for earlier, later in zip(shape.pieces, shape.pieces[1:], strict=False)
    ]
    return max(gaps, default=0) <= _MAX_PATTERN_GAP_SECONDS * shape.max_speed and sum(gaps) <= (
        1 - _MIN_PATTERN_DUTY_CYCLE
    ) * (end - start)


def infer_class_shape(
    shapes: Sequence[ExampleShape], speed: float | None, time_scale: TimeScale | None
) -> ClassShape:
    """Combine a class's examples. `speed` and `time_scale` are the user's overrides, if any."""
    keeps_patterns = time_scale is None and mean(map(_is_pattern, shapes)) >= 0.5
    spans = tuple(
        (shape.extent,) if keeps_patterns and _is_pattern(shape) else shape.pieces
        for shape in shapes
    )
    duration = median(median(end - start for start, end in pieces) for pieces in spans)
    if speed is None:
        max_speed = sorted(shape.max_speed for shape in shapes)[(len(shapes) - 1) // 2]
        speed = min(max_speed, max(max_speed / 4, _round_speed_down(duration / _MIN_EVENT_SECONDS)))
    is_sustained = (
        duration / speed > MAX_EVENT_SECONDS or mean(shape.is_steady for shape in shapes) >= 0.6
    )
    is_hit = not is_sustained and mean(shape.is_percussive for shape in shapes) >= 0.6
    is_hit = is_hit and all(
        len(shape.pieces) == len(item) for shape, item in zip(shapes, spans, strict=True)
    )
    is_isolated = mean(shape.envelope is not None for shape in shapes) >= 0.5
    return ClassShape(spans, speed, is_sustained, is_hit, is_isolated, duration)
