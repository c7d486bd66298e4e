import numpy as np
import pytest

from protolab.audio.dsp.time_scales import SYLLABLES
from protolab.detection.examples import analyze_example, infer_class_shape
from tests.support import sounds
from tests.support.sounds import make_sequence, make_sound


def infer_shape(clips, sample_rate=sounds.SAMPLE_RATE, speed=None, time_scale=None, exact=False):
    shapes = [
        analyze_example(
            make_sound(clip, sample_rate),
            has_exact_bounds=exact,
            is_isolated=True,
            high_hz=None,
            speed=speed,
            time_scale=time_scale,
        )
        for clip in clips
    ]
    return infer_class_shape(shapes, speed, time_scale)


def make_notes(rng, gap):
    return make_sequence(
        rng, [sounds.make_whistle(rng, seconds=0.3) for _ in range(3)], gap_seconds=gap
    )[0]


def test_sound_is_located_inside_silence(rng):
    shape = infer_shape(
        [make_sequence(rng, [sounds.make_whistle(rng, seconds=0.5)], gap_seconds=2)[0]]
    )
    assert shape.spans == ((pytest.approx((1.0, 1.5), abs=0.02),),)


def test_marked_bounds_are_kept(rng):
    clip = make_sequence(rng, [sounds.make_whistle(rng, seconds=0.5)], gap_seconds=0.5)[0]
    assert infer_shape([clip], exact=True).spans == (((0, 2.0),),)


def test_close_notes_are_one_event(rng):
    assert infer_shape([make_notes(rng, gap=0.3)]).duration_seconds == pytest.approx(1.5, abs=0.03)


def test_distant_sounds_are_separate_events(rng):
    assert len(infer_shape([make_notes(rng, gap=1.5)]).spans[0]) == 3


def test_time_scale_override_splits_a_pattern(rng):
    assert len(infer_shape([make_notes(rng, gap=0.1)], time_scale=SYLLABLES).spans[0]) == 3


@pytest.mark.parametrize(
    ("generate", "is_sustained", "is_hit"),
    [
        (sounds.make_rain, True, False),
        (sounds.make_clap, False, True),
        (sounds.make_thump, False, True),
        (sounds.make_whistle, False, False),
        (sounds.make_buzz, False, False),
    ],
)
def test_kind_of_ordinary_sound_at_normal_speed(rng, generate, is_sustained, is_hit):
    shape = infer_shape([generate(rng) for _ in range(3)])
    assert (shape.is_sustained, shape.is_hit, shape.speed) == (is_sustained, is_hit, 1.0)


def make_ultrasonic_call():
    times = np.arange(2000) / 250_000
    return np.pad(np.sin(2 * np.pi * 60_000 * times) * np.hanning(2000), 10_000)


def test_ultrasonic_example_lowers_speed():
    assert 60_000 * infer_shape([make_ultrasonic_call()], 250_000).speed < 16_000


def test_speed_setting_overrides_automatic_speed():
    assert infer_shape([make_ultrasonic_call()], 250_000, speed=0.1).speed == 0.1


def test_single_sample_is_accepted():
    assert infer_shape([np.ones(1)]).duration_seconds > 0
