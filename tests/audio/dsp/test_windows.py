import numpy as np
import pytest

from protolab.audio.dsp.windows import resample_without_offset, split_into_windows
from tests.support import sounds
from tests.support.recordings import make_tone
from tests.support.sounds import make_sound


def compute_windows(samples, sample_rate=48_000):
    resampled = resample_without_offset(make_sound(samples, sample_rate), 32_000)
    return split_into_windows(resampled, 32_000, 32_000)


@pytest.mark.parametrize(
    ("sample_count", "sample_rate"),
    [(1, 768_000), (2, 192_000), (12, 48_000), (960, 48_000), (32_001, 32_000)],
)
def test_clip_of_any_length_gives_finite_windows(rng, sample_count, sample_rate):
    windows, weights = compute_windows(rng.uniform(-1, 1, sample_count), sample_rate)
    assert windows.shape == (1, 32_000)
    assert np.isfinite(windows).all() and np.isfinite(weights).all()


def test_windows_are_independent_of_gain_and_dc_offset(rng):
    whistle = sounds.make_whistle(rng)
    expected, _ = compute_windows(whistle)
    np.testing.assert_allclose(compute_windows(whistle / 30 + 0.2)[0], expected, atol=0.01)


def test_only_the_event_at_the_end_of_a_long_clip_is_kept(rng):
    samples = sounds.make_room_noise(rng, 20)
    samples[-24_000:] += make_tone(1500, 0.5)
    windows, _ = compute_windows(samples)
    assert np.abs(np.fft.rfft(windows)).argmax(1).tolist() == [1500]


def test_silence_has_zero_weight():
    assert compute_windows(np.zeros(48_000))[1].sum() == 0
