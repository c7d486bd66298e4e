import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from protolab.audio.dsp.segmenter import Segmenter, segment_sound
from protolab.audio.dsp.time_scales import HITS, WORDS
from tests.support import sounds
from tests.support.sounds import SAMPLE_RATE, make_sequence, make_sound


def test_rise_in_noise_does_not_merge_two_words(rng):
    samples, onsets = make_sequence(rng, [sounds.make_buzz(rng), sounds.make_buzz(rng)], 0.4)
    start, end = (round(onset * SAMPLE_RATE) for onset in onsets)
    samples[start:end] += sounds.make_room_noise(rng, 0.9, 0.005)
    assert len(segment_sound(make_sound(samples), WORDS)) == 2


@settings(max_examples=10)
@given(st.lists(st.integers(1, 4 * SAMPLE_RATE), max_size=30))
def test_segmentation_is_independent_of_block_size(split_indices):
    rng = np.random.default_rng(0)
    samples, _ = make_sequence(rng, [sounds.make_clap(rng) for _ in range(4)])

    def find_bounds(blocks):
        segmenter = Segmenter(SAMPLE_RATE, HITS)
        segments = [segment for block in blocks for segment in segmenter.process_block(block)]
        return [(segment.start, segment.end) for segment in segments + segmenter.flush()]

    expected = find_bounds([samples])
    assert len(expected) == 4
    assert find_bounds(np.split(samples, sorted(split_indices))) == expected
