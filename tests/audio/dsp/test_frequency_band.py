import numpy as np
import pytest

from protolab.audio.dsp.frequency_band import apply_band_pass, measure_spectrum
from protolab.common.errors import AudioError
from tests.support.recordings import make_tone
from tests.support.sounds import make_sound

CHORD = make_sound(make_tone(300) + 0.5 * make_tone(3000) + make_tone(12_000))


@pytest.mark.parametrize(
    ("low_hz", "high_hz", "expected_gains"),
    [
        (2000, 4000, [0, 1, 0]),
        (None, 6000, [1, 1, 0]),
        (1000, 96_000, [0, 1, 1]),
        (0, None, [1, 1, 1]),
        (30_000, 40_000, [0, 0, 0]),
    ],
)
def test_band_pass_keeps_only_the_band(low_hz, high_hz, expected_gains):
    sounds = (apply_band_pass(CHORD, low_hz, high_hz), CHORD)
    filtered, original = (np.abs(np.fft.rfft(s.samples))[[300, 3000, 12_000]] for s in sounds)
    assert filtered / original == pytest.approx(expected_gains, abs=0.01)


@pytest.mark.parametrize("sample_count", [0, 1, 2, 12])
def test_band_pass_preserves_the_length_of_a_short_selection(sample_count):
    sound = make_sound(CHORD.samples[:sample_count])
    assert len(apply_band_pass(sound, 1000, 2000).samples) == sample_count


def test_inverted_band_is_refused():
    with pytest.raises(AudioError, match="got 4000 and 2000"):
        apply_band_pass(CHORD, 4000, 2000)


@pytest.mark.parametrize(
    ("frequency_hz", "seconds", "sample_rate"), [(1234, 0.3, 48_000), (61_300, 0.004, 384_000)]
)
def test_peak_frequency_of_a_tone(frequency_hz, seconds, sample_rate):
    sound = make_sound(make_tone(frequency_hz, seconds, sample_rate), sample_rate)
    assert measure_spectrum(sound).peak_hz == pytest.approx(frequency_hz, rel=0.002)


def test_peak_frequency_ignores_louder_audio_outside_the_band():
    assert measure_spectrum(CHORD, 2000, 4000).peak_hz == pytest.approx(3000, abs=2)


def test_bandwidth_of_a_linear_sweep_is_90_percent_of_its_range():
    times = np.arange(48_000) / 48_000
    measurement = measure_spectrum(make_sound(np.sin(2 * np.pi * (2000 + 2000 * times) * times)))
    assert (measurement.lower_hz, measurement.bandwidth_hz) == pytest.approx((2200, 3600), abs=20)


def test_silence_has_no_measurement():
    assert measure_spectrum(make_sound(np.zeros(4800))) is None


def test_band_above_nyquist_has_no_measurement():
    assert measure_spectrum(CHORD, 30_000, 40_000) is None
