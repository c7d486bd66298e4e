import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protolab.common.errors import UsageError
from protolab.storage.paths import check_output_path, sanitize_file_name
from tests.support import sounds


@given(st.text())
def test_sanitized_name_is_one_visible_path_component(name):
    sanitized = sanitize_file_name(name)
    assert sanitized and not sanitized.startswith(".") and len(sanitized.encode()) <= 121
    assert not set(sanitized) & set('<>:"/\\|?*\0')


@pytest.mark.parametrize(
    "name", ["project.sqlite", "Backup.sqlite", "project.sqlite-journal", "audio/a.csv", "cache"]
)
def test_output_inside_a_project_s_own_files_is_refused(document, name):
    with pytest.raises(UsageError, match="part of the project"):
        check_output_path(document.directory / name)


@pytest.mark.parametrize("name", ["a.wav", "a.WAV", "a.dat"])
def test_output_onto_audio_is_refused(tmp_path, rng, name):
    sounds.write_wav(tmp_path / "new.wav", sounds.make_clap(rng)).rename(tmp_path / name)
    with pytest.raises(UsageError, match="is an audio file"):
        check_output_path(tmp_path / name)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_output_onto_a_link_to_an_input_is_refused(tmp_path, link):
    (tmp_path / "input.csv").write_text("data")
    link(tmp_path / "input.csv", tmp_path / "output.csv")
    with pytest.raises(UsageError, match="is an input"):
        check_output_path(tmp_path / "output.csv", inputs=[tmp_path / "input.csv"])


@pytest.mark.parametrize(("name", "data"), [("a.w4v", b"compressed"), ("memo", b"ID3\3\0\0")])
def test_recording_of_any_recognized_format_is_refused(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(UsageError, match="audio file"):
        check_output_path(tmp_path / name)
