import os
import shutil

import pytest

from tests.support import sounds


@pytest.fixture
def recording(project, tmp_path, rng):
    samples = sounds.make_sequence(rng, [sounds.make_buzz(rng)] * 2)[0]
    path = sounds.write_wav(tmp_path / "site/a.wav", samples)
    (tmp_path / "labels.txt").write_text("1\t1.3\tbuzz\n")
    project.import_labels(tmp_path / "labels.txt", path)
    assert "buzz" in project.model.names
    return path


def change_one_sample(path):
    data = bytearray(path.read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)


def test_changed_recording_is_reported_and_not_used(project, recording, class_directory):
    change_one_sample(recording)
    (failure,) = project.classify(class_directory / "clap").failures
    assert str(recording) in failure.path and "has changed" in failure.cause
    assert "buzz" not in project.model.names


def test_new_modification_time_alone_is_no_change(project, recording, class_directory):
    os.utime(recording, (0, 0))
    assert not project.classify(class_directory / "clap").failures


def test_moved_and_renamed_recording_is_found_by_content(project, recording, tmp_path):
    (tmp_path / "moved").mkdir()
    change_one_sample(shutil.copy(recording, tmp_path / "moved/a.wav"))
    recording.rename(tmp_path / "moved/renamed.wav")
    assert project.relink(tmp_path / "moved") == 0
    assert project.snapshot().timeline_recordings[0].path.endswith("renamed.wav")


def test_changed_recording_is_used_only_once_accepted(project, recording):
    change_one_sample(recording)
    assert project.relink(recording.parent) == 1
    assert project.relink(recording.parent, accept_changed=True) == 0
    assert "buzz" in project.model.names
