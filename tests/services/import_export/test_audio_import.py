import shutil
from pathlib import Path

import numpy as np
import pytest

from protolab import Project, ProtoLabError
from tests.support import sounds


def test_unusable_files_are_named_and_the_rest_are_added(tmp_path, rng):
    directory = (
        sounds.write_class_directories(tmp_path / "in", rng, 20, clap=sounds.make_clap) / "clap"
    )
    (directory / "empty.wav").touch()
    (directory / "truncated.wav").write_bytes((directory / "clap0.wav").read_bytes()[:30])
    (directory / "._clap0.wav").write_bytes(b"\0\5\x16\7")
    sounds.write_wav(directory / "silent.wav", np.zeros(9000))
    with Project.open(tmp_path / "p") as project:
        added = project.add(directory, "clap")
    assert len(added) == 20
    names = {Path(failure.path).name for failure in added.failures}
    assert names == {"truncated.wav", "empty.wav", "silent.wav"}


def test_duplicate_file_is_added_once(project, class_directory, tmp_path):
    copy = shutil.copy(class_directory / "clap/clap0.wav", tmp_path / "again.wav")
    assert project.add([copy, class_directory / "clap"], "clap") == []
    assert project.classes == {"clap": 5, "thump": 5, "whistle": 5}
    assert len(list((project.path / "audio").iterdir())) == 15


def test_directory_named_noise_is_the_background(project, tmp_path, rng):
    project.add(sounds.write_class_directories(tmp_path / "in", rng, 3, Noise=sounds.make_rain))
    assert project.snapshot().classes_by_name["Noise"].background
    (prediction,) = project.classify(sounds.write_wav(tmp_path / "q.wav", sounds.make_rain(rng)))
    assert prediction.label is None


def test_background_files_never_become_examples_of_an_ordinary_class(project, tmp_path, rng):
    file = sounds.write_wav(tmp_path / "a.wav", sounds.make_rain(rng))
    with pytest.raises(ProtoLabError, match="not a background class"):
        project.add(file, "clap", True)
    assert project.classes["clap"] == 5


def test_file_of_several_sounds_is_cut(project, tmp_path, rng):
    samples = sounds.make_sequence(rng, [sounds.make_buzz(rng) for _ in range(4)])[0]
    assert len(project.add(sounds.write_wav(tmp_path / "take.wav", samples), "buzz", cut=True)) == 4
