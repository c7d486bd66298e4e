import numpy as np
import pytest

from protolab.audio.dsp.takes import segment_take
from tests.support import sounds
from tests.support.sounds import SAMPLE_RATE, make_sequence, make_sound


@pytest.mark.parametrize(
    "generate", [sounds.make_clap, sounds.make_thump, sounds.make_whistle, sounds.make_shaker]
)
def test_each_event_gets_a_span_that_starts_before_its_onset(rng, generate):
    samples, onsets = make_sequence(rng, [generate(rng) for _ in range(5)])
    for (start, end), onset in zip(segment_take(make_sound(samples)), onsets, strict=True):
        assert onset - 0.1 < start < onset + 0.01 and end > onset + 0.08


@pytest.mark.parametrize("noise_amplitude", [0, 0.003])
def test_zero_padding_does_not_lower_the_noise_floor(rng, noise_amplitude):
    events = [sounds.make_buzz(rng) for _ in range(5)]
    samples, _ = make_sequence(rng, events, 0.6, 1.0, noise_amplitude)
    assert len(segment_take(make_sound(np.pad(samples, SAMPLE_RATE)))) == 5


def test_rapid_claps_are_separated(rng):
    samples, _ = make_sequence(rng, [sounds.make_clap(rng) for _ in range(5)], 0.02)
    assert len(segment_take(make_sound(samples))) == 5


def test_button_clicks_are_excluded(rng):
    samples, _ = make_sequence(rng, [sounds.make_whistle(rng) for _ in range(5)], 0.8)
    click = sounds.make_clap(rng)[:1500]
    samples[2000:3500] += click
    samples[-6000:-4500] += click
    assert len(segment_take(make_sound(samples), has_button_clicks=True)) == 5


def test_stationary_sound_is_split_into_windows(rng):
    assert len(segment_take(make_sound(sounds.make_rain(rng, 8)))) == 5


@pytest.mark.parametrize("dc_offset", [0, 0.2])
def test_silence_gives_no_spans(dc_offset):
    assert segment_take(make_sound(np.full(SAMPLE_RATE, dc_offset))) == []
