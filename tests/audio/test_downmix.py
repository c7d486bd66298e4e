import numpy as np
import pytest

from protolab.audio.downmix import StreamDownmixer, downmix
from tests.support.recordings import SAMPLE_RATE, make_tone

HUM = make_tone(50)
CALL = 0.1 * make_tone(3000) * np.pad(np.hanning(SAMPLE_RATE // 10), SAMPLE_RATE * 9 // 20)


def measure_gain(mix, signal):
    return mix @ signal / (signal @ signal)


def test_uncorrelated_channels_are_averaged(rng):
    channels = rng.standard_normal((2, 10 * SAMPLE_RATE), np.float32)
    np.testing.assert_array_equal(downmix(channels), channels.mean(0))


def test_opposite_polarity_gives_one_channel():
    channels = np.float32([make_tone(), -make_tone()])
    np.testing.assert_array_equal(downmix(channels), channels[0])


@pytest.mark.parametrize("interference", ["hum", "tone", "noise"])
def test_opposed_call_survives_louder_in_phase_audio(rng, interference):
    common = {"hum": HUM, "tone": make_tone(700), "noise": rng.normal(0, 0.01, SAMPLE_RATE)}
    mix = downmix(np.float32([common[interference] + CALL, common[interference] - CALL]))
    assert abs(measure_gain(mix, CALL)) == pytest.approx(1, abs=0.1)


def test_restoring_a_band_keeps_the_other_channels_content():
    left, right = 0.2 * make_tone(700), 0.2 * make_tone(9000)
    mix = downmix(np.float32([left + CALL, right - CALL]))
    assert [measure_gain(mix, left), measure_gain(mix, right)] == pytest.approx([0.5] * 2, abs=0.02)


def test_live_stream_keeps_opposed_calls_after_the_first():
    calls, hum, downmixer = np.tile(CALL, 2), np.tile(HUM, 2), StreamDownmixer()
    blocks = np.split(np.float32([hum + calls, hum - calls]), 250, axis=1)
    mix = np.concatenate([downmixer.process_block(block) for block in blocks])
    assert abs(measure_gain(mix[SAMPLE_RATE:], CALL)) == pytest.approx(1, abs=0.01)
