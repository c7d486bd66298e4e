import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protolab.audio.dsp.spectrogram import SILENCE_DB, compute_spectrogram, pool_log_frequency_rows
from tests.support.recordings import make_tone
from tests.support.sounds import make_sound


def test_full_scale_sine_is_0_db_in_its_bin():
    levels_db = compute_spectrogram(make_sound(2 * make_tone(3000)), 10)
    assert levels_db.shape == (10, 256)
    assert (levels_db.argmax(1) + 1).tolist() == [32] * 10
    np.testing.assert_allclose(levels_db.max(1), 0, atol=0.1)


@settings(max_examples=15)
@given(st.integers(0, 400_000 - 240))
def test_5_ms_call_is_visible_at_any_position_in_an_overview(start_index):
    samples = np.zeros(400_000)  # Columns as long as in an overview of 19 hours
    samples[start_index : start_index + 240] = make_tone(6000, 0.005)
    assert compute_spectrogram(make_sound(samples), 2)[start_index // 200_000].max() > -20


def test_empty_sound_is_silent():
    np.testing.assert_allclose(compute_spectrogram(make_sound([]), 3), SILENCE_DB, atol=1e-3)


@pytest.mark.parametrize("frequency_hz", [40_000, 60_000])
def test_ultrasound_is_visible_in_log_frequency_rows(frequency_hz):
    levels_db = compute_spectrogram(make_sound(make_tone(frequency_hz, 0.1, 256_000), 256_000), 4)
    assert pool_log_frequency_rows(levels_db, 256_000, 64).max() == pytest.approx(-6, abs=1.5)
