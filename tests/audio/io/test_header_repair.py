import struct

import numpy as np
import pytest

from protolab.audio.io.decode import decode_file
from tests.support.recordings import assert_one_timeline, make_sweep, make_tone, overwrite_bytes
from tests.support.sounds import encode_audio, write_wav

FORMATS = {
    "a.wav": ("pcm_s16le", {}),
    "rf64.wav": ("pcm_s16le", {"rf64": "always"}),
    "a.w64": ("pcm_s16le", {}),
    "a.aiff": ("pcm_s16be", {}),
    "a.caf": ("pcm_s16be", {}),
}


def make_chunk(chunk_id, payload):
    return chunk_id + struct.pack("<I", len(payload)) + payload + bytes(len(payload) % 2)


def add_chunks(path, before=b"", after=b""):
    data = path.read_bytes()
    body = data[8:36] + before + data[36:] + after
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    return path


@pytest.mark.parametrize("name", FORMATS)
def test_samples_after_a_stale_size_are_read(tmp_path, name):
    codec, options = FORMATS[name]
    samples = make_sweep(3)
    path = encode_audio(tmp_path / name, samples[:1000], codec, options=options)
    appended = (samples[1000:] * 32768).astype("<i2" if codec.endswith("le") else ">i2")
    path.write_bytes(path.read_bytes() + appended.tobytes())
    np.testing.assert_allclose(assert_one_timeline(path).samples, samples, atol=1e-4)


def test_rf64_with_zero_sizes(tmp_path):
    path = encode_audio(tmp_path / "a.wav", make_sweep(3), "pcm_s16le", options={"rf64": "always"})
    assert assert_one_timeline(overwrite_bytes(path, 20, bytes(24))).duration_seconds == 3


@pytest.mark.parametrize("declared_size", [0, 4000, 10**8, 2**32 - 1])
@pytest.mark.parametrize("offsets", [(4,), (40,), (4, 40)], ids=["riff", "data", "both"])
def test_wav_with_wrong_sizes_is_read_to_its_real_end(tmp_path, offsets, declared_size):
    path = write_wav(tmp_path / "a.wav", make_tone(seconds=2))
    for offset in offsets:
        overwrite_bytes(path, offset, struct.pack("<I", declared_size))
    assert assert_one_timeline(path).duration_seconds == 2


@pytest.mark.parametrize(
    "trailer",
    [
        make_chunk(b"guan", b"GUANO|Version:1.0"),
        make_chunk(b"iXML", b"<x/>.") + make_chunk(b"cue ", bytes(4)),
        make_chunk(b"wamd", b"abc") + bytes(400),
        b"TAG" + bytes(125),
        b"ID3\4" + bytes(200),
    ],
    ids=["guano", "two chunks", "padding", "id3v1", "id3v2"],
)
def test_trailing_metadata_is_not_audio(tmp_path, trailer):
    path = write_wav(tmp_path / "a.wav", make_tone())
    path.write_bytes(path.read_bytes() + trailer)
    assert decode_file(path).duration_seconds == 1


def test_audiomoth_comment_that_is_not_utf8(tmp_path):
    comment = make_chunk(b"LIST", b"INFO" + make_chunk(b"ICMT", b"Recorded at 21\xb0C\0"))
    path = write_wav(tmp_path / "a.wav", make_tone())
    add_chunks(path, before=comment, after=make_chunk(b"guan", b"GUANO|Version:1.0"))
    assert assert_one_timeline(path).duration_seconds == 1


def test_broadcast_float_wav_keeps_peaks_above_full_scale(tmp_path):
    samples = 6 * make_tone(sample_rate=96_000).astype(np.float32)
    chunks = [(b"bext", bytes(602)), (b"iXML", b"<x/>."), (b"PAD ", bytes(1000))]
    path = write_wav(tmp_path / "a.wav", samples, 96_000)
    add_chunks(path, before=b"".join(make_chunk(*chunk) for chunk in chunks))
    np.testing.assert_array_equal(assert_one_timeline(path).samples, samples)
