from unittest import mock

import numpy as np
import pytest

from protolab.audio.io.decode import decode_span
from protolab.storage import read_ahead
from tests.support import sounds


@pytest.fixture
def path(tmp_path, rng):
    return sounds.write_wav(tmp_path / "a.wav", sounds.make_rain(rng, 20))


@pytest.mark.parametrize("is_sorted", [True, False])
def test_spans_equal_those_decoded_alone(path, rng, is_sorted):
    decoder, starts = read_ahead.ReadAheadDecoder(), rng.uniform(0, 21, 80)
    for start in np.sort(starts) if is_sorted else starts:
        end = start + rng.uniform(0, 2.5)
        actual = decoder.read_span(path, "digest", start, end, None)
        np.testing.assert_array_equal(actual.samples, decode_span(path, start, end).samples)


def test_consecutive_spans_share_decoded_windows(path):
    decoder = read_ahead.ReadAheadDecoder()
    with mock.patch.object(read_ahead, "decode_span", wraps=decode_span) as decode:
        for start in np.arange(0, 19, 0.1):
            decoder.read_span(path, "digest", start, start + 0.05, None)
    assert decode.call_count <= 7
