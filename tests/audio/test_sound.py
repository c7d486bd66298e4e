import numpy as np
import pytest

from protolab.audio.sound import Sound
from protolab.common.errors import AudioError
from tests.support.recordings import SAMPLE_RATE, make_tone

TONE = make_tone(seconds=0.1)


@pytest.mark.parametrize(
    "array",
    [
        np.stack([TONE, TONE]),
        np.stack([TONE, TONE], 1),
        (TONE * 32768).astype(np.int16),
        (TONE * 128 + 128.5).astype(np.uint8),
        list(TONE),
    ],
    ids=["channels first", "channels last", "int16", "uint8", "list"],
)
def test_array_layouts_and_types_give_the_same_samples(array):
    np.testing.assert_allclose(Sound.from_array(array, SAMPLE_RATE).samples, TONE, atol=0.01)


def test_array_is_copied():
    array = TONE.astype(np.float32)
    assert not np.shares_memory(Sound.from_array(array, SAMPLE_RATE).samples, array)


def test_too_many_channels_are_refused():
    with pytest.raises(AudioError, match="65 channels"):
        Sound.from_array(np.zeros((1000, 65)), SAMPLE_RATE)


def test_dc_offset_is_silent():
    assert Sound.from_array(np.full(100, 0.2), SAMPLE_RATE).is_silent
