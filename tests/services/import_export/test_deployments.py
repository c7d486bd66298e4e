from datetime import datetime

import pytest

from protolab import ProtoLabError
from tests.support import sounds


@pytest.fixture
def write_file(tmp_path, rng):
    return lambda name: sounds.write_wav(
        tmp_path / "survey" / name, sounds.make_room_noise(rng, 0.2)
    )


def list_metadata(project):
    return [(each.site, each.start_time) for each in project.snapshot().timeline_recordings]


def test_site_and_start_time_come_from_the_path(project, tmp_path, write_file):
    for name in ("north/20260412_050000.WAV", "pond/Data/S4A_20260413_060000.wav", "pond/x.wav"):
        write_file(name)
    added = project.add_recordings(tmp_path / "survey")
    assert [(site, time[:19]) for site, time in sorted(list_metadata(project))] == [
        ("north", "2026-04-12T05:00:00"),
        ("pond", ""),
        ("pond", "2026-04-13T06:00:00"),
    ]
    assert len(added) == 3 and "x.wav" in added.notes[0]


def test_identical_files_of_two_sites_stay_distinct(project, tmp_path, write_file):
    (tmp_path / "survey/pond").mkdir(parents=True)
    write_file("north/a.wav").copy(tmp_path / "survey/pond/a.wav")
    assert len(project.add_recordings(tmp_path / "survey")) == 2


def test_unreadable_file_is_named_and_stops_nothing(project, tmp_path, write_file):
    write_file("north/a.wav").with_name("empty.wav").touch()
    added = project.add_recordings(tmp_path / "survey")
    assert len(added) == 1 and added.failures[0].path.endswith("empty.wav")


def test_adding_again_links_only_new_files_and_keeps_corrections(project, tmp_path, write_file):
    project.add_recordings(write_file("north/a.wav"), site="Ridge")
    write_file("north/b.wav")
    assert len(project.add_recordings(tmp_path / "survey")) == 1
    assert list_metadata(project) == [("Ridge", ""), ("north", "")]


def test_adding_a_changed_labelled_file_is_refused(project, tmp_path, write_file):
    (tmp_path / "a.txt").write_text("0\t0.1\tnoise\n")
    project.import_labels(tmp_path / "a.txt", write_file("north/a.wav"))
    added = project.add_recordings(write_file("north/a.wav"))
    assert not added and "has changed" in added.failures[0].cause


def test_bulk_edit_shifts_known_times_and_leaves_unknown_ones(project, tmp_path, write_file):
    project.add_recordings([write_file("north/S_20260412_050000.wav"), write_file("north/x.wav")])
    count = project.configure_recordings(
        tmp_path / "survey", site="Ridge", shift_seconds=-90, utc_offset_hours=2
    )
    assert count == 2
    assert list_metadata(project) == [("Ridge", "2026-04-12T04:58:30+02:00"), ("Ridge", "")]


def test_edit_of_an_unlinked_path_is_an_error(project, tmp_path):
    with pytest.raises(ProtoLabError, match="No linked recording"):
        project.configure_recordings(tmp_path, start_time=datetime(2026, 1, 1))
