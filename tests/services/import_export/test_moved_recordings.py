import shutil

import pytest

from protolab import Project
from protolab.detection.interface import Event
from protolab.services.import_export.label_export import export_events
from protolab.storage import hashing
from tests.services.import_export.label_project import open_label_project


@pytest.fixture
def labels(tmp_path):
    with open_label_project(tmp_path) as opened:
        opened.write_recording("old/a.wav")
        opened.import_text("1\t2\twren", "old/a.txt")
        yield opened


def list_paths(project):
    return [each.path for each in project.snapshot().timeline_recordings]


def test_adding_a_moved_recording_relinks_it(labels, tmp_path):
    (tmp_path / "old").rename(tmp_path / "new")
    assert not labels.project.add_recordings(tmp_path / "new")
    assert list_paths(labels.project) == [str(tmp_path / "new/a.wav")]


def test_second_copy_of_a_moved_recording_is_new(labels, tmp_path):
    shutil.copytree(tmp_path / "old", tmp_path / "new/north")
    (tmp_path / "old").rename(tmp_path / "new/south")
    labels.project.add_recordings(tmp_path / "new")
    assert len(set(list_paths(labels.project))) == 2


def test_importing_beside_a_moved_recording_relinks_it(labels, tmp_path):
    (tmp_path / "old").rename(tmp_path / "new")
    labels.import_text("1\t2\twren\n3\t4\twren", "new/a.txt")
    assert labels.export_fields("path", "start") == [("new/a.wav", "1.0"), ("new/a.wav", "3.0")]


@pytest.mark.parametrize("recordings", [True, False])
def test_adding_the_originals_to_an_unpacked_project_adds_nothing(labels, tmp_path, recordings):
    labels.project.export(tmp_path / "a.protolab", recordings=recordings)
    with Project.unpack(tmp_path / "a.protolab", tmp_path / "copy") as copy:
        copy.add_recordings(tmp_path / "old")
        (recording,) = copy.snapshot().timeline_recordings
        assert not copy.session.media.is_missing(recording)


def test_adding_a_changed_recording_does_not_shift_imported_detections(labels, tmp_path):
    labels.write_recording("b.wav")
    labels.import_text("start,end,label,score\n1,2,wren,0.5", "b.csv")
    expected = labels.project.snapshot().recordings
    labels.project.add_recordings(labels.write_recording("b.wav", 12))
    assert labels.project.snapshot().recordings == expected


def test_labels_of_an_overwritten_clip_go_to_its_new_audio(labels):
    for name in ("robin", "owl"):
        labels.write_recording("clip.wav", 1)
        labels.import_text(f"path,label\nclip.wav,{name}")
    robin, owl = list(labels.project.snapshot().annotations.values())[1:]
    assert robin.recording_id != owl.recording_id


def test_label_export_names_a_changed_recording(labels, tmp_path):
    labels.write_recording("old/a.wav", 12)
    (note,) = labels.project.export_labels(tmp_path / "out.csv").notes
    assert "a.wav: it has changed" in note


def test_stored_events_of_a_missing_recording_are_exported(labels, tmp_path):
    (path := tmp_path / "old/a.wav").unlink()
    events, snapshot = {path: [Event(3, 4, "wren", 0.9)]}, labels.project.snapshot()
    (output_path,) = export_events(events, tmp_path / "out.csv", None, snapshot, {path})
    assert f"{path},3,4,wren" in output_path.read_text()


def test_relinking_checks_each_file_of_equal_size_a_few_times(labels, tmp_path, monkeypatch):
    for index in range(20):
        labels.write_recording(f"lost/{index}.wav", 0.1)
        labels.write_recording(f"other/b{index}.wav", 0.1)
    labels.project.add_recordings(tmp_path / "lost")
    shutil.rmtree(tmp_path / "lost")
    paths, get_file_status = [], hashing.get_file_status
    monkeypatch.setattr(hashing, "get_file_status", lambda p: paths.append(p) or get_file_status(p))
    assert labels.project.relink(tmp_path / "other") == 20
    assert len(paths) < 60


def test_recordings_are_listed_in_the_order_of_their_files(labels, tmp_path):
    durations = enumerate([120, 0.1, 0.1, 0.1])
    paths = [labels.write_recording(f"new/{index}.wav", seconds) for index, seconds in durations]
    labels.project.add_recordings(tmp_path / "new")
    assert list_paths(labels.project)[1:] == [*map(str, paths)]
