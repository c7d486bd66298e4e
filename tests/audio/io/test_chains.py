import pytest

from protolab.audio.io import chains
from protolab.audio.io.decode import decode_file, decode_span, probe_audio
from tests.support.recordings import (
    assert_one_timeline,
    make_sweep,
    make_tone,
    measure_peak_frequency,
)
from tests.support.sounds import encode_audio

CODECS = {"a.opus": "libopus", "a.flac": "flac", "a.oga": "flac", "a.mp3": "libmp3lame"}


@pytest.mark.parametrize("name", CODECS)
def test_joined_files_are_read_end_to_end(tmp_path, name):
    path = encode_audio(tmp_path / name, make_sweep(3), CODECS[name])
    path.write_bytes(path.read_bytes() * 3)
    assert assert_one_timeline(path).duration_seconds == pytest.approx(9, abs=0.2)


@pytest.mark.parametrize("name", ["a.flac", "a.oga", "a.mp3"])
def test_later_part_may_have_another_format(tmp_path, name):
    path = tmp_path / name
    first = encode_audio(path, make_tone(440, 2), CODECS[name]).read_bytes()
    second = encode_audio(path, [make_tone(880, 3, 32_000)] * 2, CODECS[name], 32_000).read_bytes()
    path.write_bytes(first + second)
    assert probe_audio(path).duration_seconds == decode_file(path).duration_seconds
    assert probe_audio(path).duration_seconds == pytest.approx(5, abs=0.15)
    assert measure_peak_frequency(decode_span(path, 3.5, 4.5)) == pytest.approx(880, abs=1)


def test_last_link_without_audio_is_ignored(tmp_path):
    path = encode_audio(tmp_path / "a.opus", make_sweep(2), "libopus")
    path.write_bytes(path.read_bytes() + path.read_bytes()[:60])
    assert assert_one_timeline(path).duration_seconds == 2


@pytest.mark.parametrize("copy_count", [1, 2])
@pytest.mark.parametrize("name", ["a.flac", "a.oga"])
def test_large_file_is_scanned_only_if_chained(tmp_path, monkeypatch, rng, name, copy_count):
    path = encode_audio(tmp_path / name, 0.1 * rng.standard_normal(20 * 48_000), "flac")
    path.write_bytes(path.read_bytes() * copy_count)
    monkeypatch.setattr(chains, "_MAX_UNCONDITIONAL_SCAN_BYTES", 0)
    if copy_count == 1:
        monkeypatch.delattr(chains, "_find_marker_offsets")
    assert probe_audio(path).duration_seconds == 20 * copy_count
