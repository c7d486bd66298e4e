import numpy as np
import pytest

from protolab.audio.dsp.envelope import (
    choose_time_scale,
    compute_envelope_features,
    find_out_of_band_frequency,
)
from protolab.audio.dsp.time_scales import HITS, PHRASES, SYLLABLES, WORDS
from tests.support import sounds
from tests.support.recordings import make_tone
from tests.support.sounds import make_sound


def make_chirp(rng):
    return sounds.make_whistle(rng, 4000, 0.05)


def make_stomp(rng):
    return make_tone(35, 0.3, sounds.SAMPLE_RATE) * np.hanning(round(0.3 * sounds.SAMPLE_RATE))


def make_double_chirp(rng):
    return np.tile(np.pad(make_chirp(rng), 300), 2)


@pytest.mark.parametrize(
    ("generators", "expected"),
    [
        ([sounds.make_clap, sounds.make_thump], HITS),
        ([sounds.make_clap, make_stomp], HITS),
        ([sounds.make_clap, sounds.make_whistle], WORDS),
        ([make_chirp], SYLLABLES),
        ([make_chirp] * 4 + [make_double_chirp], SYLLABLES),
        ([sounds.make_rain], PHRASES),
    ],
)
def test_time_scale_is_chosen_from_the_examples(rng, generators, expected):
    examples_by_class = [
        [compute_envelope_features(make_sound(generate(rng))) for _ in range(5)]
        for generate in generators
    ]
    assert choose_time_scale(examples_by_class) is expected


@pytest.mark.parametrize(("frequency_hz", "expected"), [(40_000, 40_000), (4000, None)])
def test_only_ultrasound_is_out_of_band(frequency_hz, expected):
    sound = make_sound(make_tone(frequency_hz, 0.1, 256_000), 256_000)
    assert find_out_of_band_frequency(sound, 16_000) == pytest.approx(expected, abs=1000)
