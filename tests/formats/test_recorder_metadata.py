import struct

import av
import numpy as np
import pytest

from protolab.formats.recorder_metadata import read_recorder_metadata

AUDIOMOTH_COMMENT = b"Recorded at 05:00:00 12/04/2024 (UTC%s) by AudioMoth 24F3 at 9.1\xb0C."


def build_chunk(chunk_id, data):
    return chunk_id + struct.pack("<I", len(data)) + data + b"\0" * (len(data) % 2)


def build_comment_chunk(offset=b""):
    return build_chunk(b"LIST", b"INFO" + build_chunk(b"ICMT", AUDIOMOTH_COMMENT % offset))


def build_bext_chunk(date_time):
    return build_chunk(b"bext", bytes(320) + date_time + bytes(264))


def build_guano_chunk(*lines):
    return build_chunk(b"guan", "\n".join(["GUANO|Version: 1.0", *lines]).encode())


@pytest.fixture
def read_metadata(tmp_path):
    def write_and_read(*chunks, name="a.wav", sample_rate=38400):
        format_fields = struct.pack("<HHIIHH", 1, 1, sample_rate, sample_rate, 1, 8)
        audio_chunks = build_chunk(b"fmt ", format_fields) + build_chunk(b"data", bytes(101))
        (tmp_path / name).write_bytes(
            build_chunk(b"RIFF", b"".join([b"WAVE", audio_chunks, *chunks]))
        )
        return read_recorder_metadata(tmp_path / name)

    return write_and_read


@pytest.mark.parametrize(
    ("chunk", "expected"),
    [
        (build_guano_chunk("Timestamp: 2024-04-12T05:00:00-03:30"), "2024-04-12T05:00:00-03:30"),
        (build_guano_chunk("junk", "Timestamp: 2024-04-12 05:00:00"), "2024-04-12T05:00:00"),
        (build_comment_chunk(), "2024-04-12T05:00:00+00:00"),
        (build_comment_chunk(b"+10"), "2024-04-12T05:00:00+10:00"),
        (build_comment_chunk(b"-3:30"), "2024-04-12T05:00:00-03:30"),
        (build_bext_chunk(b"2024:04:1205-00-00"), "2024-04-12T05:00:00"),
    ],
    ids=range(6),
)
def test_header_time_takes_precedence_over_file_name(read_metadata, chunk, expected):
    assert read_metadata(chunk, name="20200101_000000.wav").start_time.isoformat() == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("20240412_050000.WAV", "2024-04-12T05:00:00"),
        ("24F3190361DA3578_20240412_050000T.WAV", "2024-04-12T05:00:00"),
        ("5CB01AD0.WAV", "2019-04-12T04:57:52+00:00"),
        ("S4A01234_20240412_050000.wav", "2024-04-12T05:00:00"),
        ("POND_0+1_20240412$050000_000.wav", "2024-04-12T05:00:00"),
        ("pond 2024-04-12 05.00.00.wav", "2024-04-12T05:00:00"),
        ("2024-04-12T05-00-00Z.wav", "2024-04-12T05:00:00+00:00"),
        ("2024-04-12T05-00.wav", "2024-04-12T05:00:00"),
        ("20240412T050000-0330_pond.wav", "2024-04-12T05:00:00-03:30"),
        ("20240412_050000+1000.wav", "2024-04-12T05:00:00+10:00"),
        ("20240412_050000-0100.wav", "2024-04-12T05:00:00"),
    ],
)
def test_file_name_time_is_parsed(read_metadata, name, expected):
    assert read_metadata(name=name).start_time.isoformat() == expected


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("take 7.wav", "neither"),
        ("20240412.wav", "neither"),
        ("20240412_0012.wav", "neither"),
        ("12-04-2024 05.00.00.wav", "neither"),
        ("5cb01ad0.wav", "neither"),
        ("20241304_050000.wav", "invalid"),
        ("19700101_000512.WAV", "clock was not set"),
        ("20240412_050000-20240412_060000.wav", "2 different times"),
    ],
)
def test_unreadable_time_is_empty_with_reason(read_metadata, name, reason):
    metadata = read_metadata(name=name)
    assert metadata.start_time is None
    assert reason in metadata.start_time_error


def test_invalid_header_time_falls_back_to_next_source(read_metadata):
    metadata = read_metadata(build_guano_chunk("Timestamp: soon"), build_comment_chunk())
    assert metadata.start_time_source == "AudioMoth comment"


def test_site_is_read_from_guano(read_metadata):
    assert read_metadata(build_guano_chunk("NABat|Site Name: Nørd")).site == "Nørd"


@pytest.mark.parametrize(
    ("factor", "sample_rate", "expected"),
    [("10", 38400, 10), ("10.0", 38400, 10), ("10", 384000, 1), ("0", 38400, 1), ("x", 38400, 1)],
)
def test_time_expansion_is_read_from_guano(read_metadata, factor, sample_rate, expected):
    chunk = build_guano_chunk(f"TE: {factor}", "Samplerate: 384000")
    assert read_metadata(chunk, sample_rate=sample_rate).time_expansion == expected


def test_audiomoth_comment_is_read_from_flac(tmp_path):
    with av.open(tmp_path / "a.flac", "w") as container:
        container.metadata["comment"] = (AUDIOMOTH_COMMENT % b"").decode("latin-1")
        stream = container.add_stream("flac", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    data = (tmp_path / "a.flac").read_bytes()
    (tmp_path / "a.flac").write_bytes(data.replace("°".encode(), b" \xb0"))
    assert read_recorder_metadata(tmp_path / "a.flac").start_time_source == "AudioMoth comment"


@pytest.mark.parametrize(
    "data", [b"", b"RIFF", b"fLaC\1\2\3", b"RIFF\0\0\0\0WAVEguan\xff\xff\xff\xffTE"]
)
def test_damaged_header_falls_back_to_file_name(tmp_path, data):
    (tmp_path / "20240412_050000.wav").write_bytes(data)
    assert read_recorder_metadata(tmp_path / "20240412_050000.wav").start_time_source == "file name"


def test_missing_file_has_reason(tmp_path):
    assert "cannot be read" in read_recorder_metadata(tmp_path / "a.wav").start_time_error
