import pytest

from protolab.audio.io.decode import decode_file
from protolab.audio.io.files import count_common_suffix_parts, find_audio_files, find_class_files
from tests.support.recordings import make_tone
from tests.support.sounds import encode_audio


def create_empty_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def find_names(*paths):
    return [path.name for path in find_audio_files(paths)]


def test_files_are_in_natural_order(tmp_path):
    create_empty_files(tmp_path, "10.WAV", "2.mp3", "nested/twice/3.flac")
    assert find_names(tmp_path) == ["2.mp3", "10.WAV", "3.flac"]


def test_each_file_is_found_once(tmp_path):
    create_empty_files(tmp_path, "a.wav")
    (tmp_path / "cycle").symlink_to(tmp_path)
    assert find_names(tmp_path, tmp_path / "a.wav") == ["a.wav"]


def test_resource_forks_and_other_files_are_skipped(tmp_path):
    create_empty_files(tmp_path, "._a.mp3", "__MACOSX/a.wav")
    (tmp_path / "notes.txt").write_text("RIFF is a container", "utf-16")
    (tmp_path / "photo.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(20))
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8\xff\xe0" + bytes(20))
    assert find_names(tmp_path) == []


@pytest.mark.parametrize(
    ("name", "container_format", "codec"),
    [
        ("memo.qta", "mov", "aac"),
        ("REC001", "wav", "pcm_s16le"),
        ("take.dat", "flac", "flac"),
        ("note.audio", "mp3", "libmp3lame"),
        ("voice.bin", "ipod", "aac"),
    ],
)
def test_audio_with_an_unusual_suffix_is_read(tmp_path, name, container_format, codec):
    encode_audio(tmp_path / name, make_tone(), codec, format=container_format)
    (path,) = find_audio_files([tmp_path])
    assert decode_file(path).duration_seconds == pytest.approx(1, abs=0.05)


def test_unsupported_audio_format_is_found_so_that_it_is_reported(tmp_path):
    create_empty_files(tmp_path, "night.wac")
    assert find_names(tmp_path) == ["night.wac"]


def test_nested_class_directories_inside_a_wrapper_directory(tmp_path):
    create_empty_files(tmp_path, "zip/dog/2021/a.wav", "zip/dog/b.wav", "zip/鳥/c.wav")
    file_counts = {name: len(files) for name, files in find_class_files(tmp_path).items()}
    assert file_counts == {"dog": 2, "鳥": 1}


def test_common_suffix_ignores_case_and_separator_style():
    assert count_common_suffix_parts(r"D:\Survey\Pond\A.wav", "/data/pond/a.wav") == 2
