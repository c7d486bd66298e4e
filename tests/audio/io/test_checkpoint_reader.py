from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from protolab.audio.io.container import AudioTrack
from protolab.audio.io.decode import decode_file, decode_span
from tests.support.recordings import make_sweep
from tests.support.sounds import encode_audio

CODECS = {"a.wav": "adpcm_ima_wav", "a.wma": "wmav2", "a.mka": "flac", "a.mp3": "libmp3lame"}


@pytest.mark.parametrize("name", CODECS)
def test_spans_in_any_order_read_a_bounded_amount_each(tmp_path, monkeypatch, rng, name):
    samples = 0.1 * rng.standard_normal(120 * 8000)
    path = encode_audio(tmp_path / name, samples, CODECS[name], 8000)
    packet_sizes, read_packets = [], AudioTrack.read_packets

    def count_packets(track):
        for packet in read_packets(track):
            packet_sizes.append(packet.size)
            yield packet

    monkeypatch.setattr(AudioTrack, "read_packets", count_packets)
    for start in rng.permutation(np.arange(2, 120, 4)):
        assert decode_span(path, start, start + 0.25).duration_seconds == 0.25
    assert sum(packet_sizes) < 4 * path.stat().st_size  # Reading from the start each time gives 15.


def test_concurrent_spans_share_the_index_safely(tmp_path):
    path = encode_audio(tmp_path / "a.wav", make_sweep(30, 8000), "adpcm_ima_wav", 8000)
    starts = range(29, 0, -2)
    with ThreadPoolExecutor(4) as executor:
        spans = list(executor.map(lambda start: decode_span(path, start, start + 1), starts))
    whole = decode_file(path)
    for start, span in zip(starts, spans, strict=True):
        np.testing.assert_array_equal(span.samples, whole.slice_seconds(start, start + 1).samples)
