"""Damage, gaps and wrong headers never move audio to another time."""

import numpy as np
import pytest

from protolab.audio.io.decode import decode_file, decode_span
from tests.support.recordings import (
    assert_one_timeline,
    insert_timestamp_gap,
    make_sweep,
    measure_peak_frequency,
    overwrite_bytes,
)
from tests.support.sounds import encode_audio

CODECS = {
    "a.flac": "flac",
    "a.opus": "libopus",
    "a.m4a": "aac",
    "a.mp3": "libmp3lame",
    "a.aac": "aac",
    "a.ac3": "ac3",
    "a.wma": "wmav2",
}


@pytest.fixture(scope="module")
def encoded_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clean")
    return {
        name: encode_audio(directory / name, make_sweep(), codec) for name, codec in CODECS.items()
    }


def assert_audio_is_unshifted(damaged, clean):
    """Each 0.1 s is silent or equals the clean audio, apart from the edges of the damage."""
    length = min(len(damaged.samples), len(clean.samples)) // 4800 * 4800
    actual, expected = (sound.samples[:length].reshape(-1, 4800) for sound in (damaged, clean))
    is_wrong = np.square((actual - expected) * (actual != 0)).mean(1) > 0.002
    assert is_wrong.sum() <= 3


@pytest.mark.parametrize("is_random", [False, True], ids=["zeros", "random"])
@pytest.mark.parametrize("name", [name for name in CODECS if name != "a.wma"])
def test_damage_becomes_silence_of_the_same_duration(encoded_files, tmp_path, rng, name, is_random):
    path, clean = encoded_files[name].copy(tmp_path / name), decode_file(encoded_files[name])
    size = path.stat().st_size
    overwrite_bytes(path, size * 2 // 5, rng.bytes(size // 20) if is_random else bytes(size // 20))
    damaged = assert_one_timeline(path, tolerance=0.06)
    assert damaged.lost_seconds > 0.2
    assert damaged.duration_seconds == pytest.approx(clean.duration_seconds, abs=0.05)
    assert_audio_is_unshifted(damaged, clean)


@pytest.mark.parametrize(
    ("name", "fraction"), [("a.flac", 0.04), ("a.opus", 0.05), ("a.m4a", 0.001), ("a.opus", 0.82)]
)
def test_damage_near_either_end_does_not_shift_audio(encoded_files, tmp_path, name, fraction):
    path = encoded_files[name].copy(tmp_path / name)
    overwrite_bytes(path, round(path.stat().st_size * fraction), bytes(3000))
    assert_audio_is_unshifted(assert_one_timeline(path), decode_file(encoded_files[name]))


def test_damaged_wma_keeps_its_timeline_to_the_millisecond(encoded_files, tmp_path):
    path = encoded_files["a.wma"].copy(tmp_path / "a.wma")
    expected = decode_span(path, 6, 6.2).samples
    overwrite_bytes(path, path.stat().st_size * 2 // 5, bytes(8000))
    actual = assert_one_timeline(path).slice_seconds(5.9, 6.3).samples
    assert np.correlate(actual, expected).argmax() == pytest.approx(4800, abs=48)


def test_damaged_variable_bit_rate_mp3_keeps_its_timeline(tmp_path, rng):
    samples = make_sweep() + 0.1 * rng.standard_normal(8 * 48_000) * (make_sweep() > 0.39)
    samples[3 * 48_000 : 5 * 48_000] = make_sweep(2) / 100  # Frames far smaller than the mean
    path = encode_audio(tmp_path / "a.mp3", samples, "libmp3lame", codec_options={"abr": "1"})
    clean = decode_file(path)
    overwrite_bytes(path, path.stat().st_size // 2, bytes(4000))
    assert_audio_is_unshifted(assert_one_timeline(path), clean)


def test_variable_bit_rate_mp3_without_xing_header(tmp_path):
    samples = np.concatenate([np.zeros(3 * 48_000), make_sweep(3)])
    options = {"codec_options": {"abr": "1"}, "options": {"write_xing": "0"}}
    path = encode_audio(tmp_path / "a.mp3", samples, "libmp3lame", **options)
    assert assert_one_timeline(path).duration_seconds == pytest.approx(6, abs=0.06)


@pytest.mark.parametrize("name", ["a.flac", "a.opus", "a.mp3", "a.aac", "a.wma"])
def test_truncated_file_has_its_real_duration(encoded_files, tmp_path, name):
    data = encoded_files[name].read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) // 2])
    assert 2.5 < assert_one_timeline(tmp_path / name).duration_seconds < 5


@pytest.mark.parametrize("declared_seconds", [0, 0.5, 4, 16])
def test_flac_duration_comes_from_the_samples(encoded_files, tmp_path, declared_seconds):
    path = encoded_files["a.flac"].copy(tmp_path / "a.flac")
    overwrite_bytes(path, 22, round(declared_seconds * 48_000).to_bytes(4))
    assert assert_one_timeline(path).duration_seconds == 8


@pytest.mark.parametrize(
    ("source_name", "name"), [("a.m4a", "gap.m4a"), ("a.opus", "gap.webm"), ("a.m4a", "gap.mka")]
)
def test_timestamp_gap_becomes_silence(encoded_files, tmp_path, source_name, name):
    path = insert_timestamp_gap(encoded_files[source_name], tmp_path / name, 3, 5)
    sound = assert_one_timeline(path)
    assert sound.duration_seconds == pytest.approx(13, abs=0.05)
    assert sound.lost_seconds == pytest.approx(5, abs=0.01)
    assert measure_peak_frequency(decode_span(path, 10.5, 11.5)) == pytest.approx(680, abs=35)
