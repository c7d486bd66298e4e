from contextlib import closing

import pytest

from protolab.services.scanning import runs
from protolab.viewmodels.scanning import ScanViewModel
from tests.support.sounds import make_clap, make_thump, make_whistle
from tests.support.surveys import link_recordings, write_recording
from tests.support.workspace import WorkspaceHarness


@pytest.fixture
def survey(project, tmp_path, rng):
    first, _ = write_recording(tmp_path / "first.wav", rng, make_clap, make_whistle)
    second, _ = write_recording(tmp_path / "second.wav", rng, make_thump)
    link_recordings(project.session, first, second)
    with closing(WorkspaceHarness(project.path)) as harness:
        yield harness


@pytest.fixture
def scanning(survey):
    scanning = ScanViewModel(survey.workspace)
    scanning.set_viewed_recording(survey.workspace.snapshot.timeline_recordings[1].id)
    scanning.start_scan()
    survey.wait_until_idle()
    return scanning


@pytest.fixture
def rescored_names(scanning, monkeypatch):
    names, scan_recordings = [], runs.scan_recordings

    def record_paths(session, detector, paths, *arguments):
        names.extend(path.name for path in paths)
        return scan_recordings(session, detector, paths, *arguments)

    monkeypatch.setattr(runs, "scan_recordings", record_paths)
    return names


def test_a_scan_shows_detections_and_scores_of_the_viewed_recording(survey, scanning):
    (detection,) = scanning.viewed.detections
    scores = scanning.viewed.scores
    assert detection.class_id == survey.get_class("thump").id
    assert scores.values.max() == pytest.approx(detection.score, abs=1e-3)
    assert "3 detections to review" in survey.messages[-1].text and not scanning.is_scanning


def test_a_new_colour_or_name_rescores_nothing(survey, scanning, rescored_names):
    with survey.workspace.edit("Class") as transaction:
        transaction.update(survey.get_class("clap"), colour="#123456", name="slap")
    survey.wait_until_idle()
    assert rescored_names == []


def test_a_changed_detector_rescores_the_viewed_recording_first(survey, scanning, rescored_names):
    (old_run_id,) = scanning.status.runs
    survey.workspace.update_settings("Sensitivity", sensitivity=0.6)
    survey.wait_until_idle()
    assert rescored_names == ["second.wav", "first.wav"]
    assert len(scanning.status.runs) == 1 and old_run_id not in scanning.status.runs


def test_an_edit_does_not_scan_unscanned_recordings(survey):
    scanning = ScanViewModel(survey.workspace)
    survey.workspace.update_settings("Sensitivity", sensitivity=0.6)
    survey.wait_until_idle()
    assert scanning.status.coverage == {}


def test_an_edit_during_a_scan_ends_in_one_complete_run(survey):
    scanning = ScanViewModel(survey.workspace)
    scanning.start_scan()
    survey.workspace.update_settings("Sensitivity", sensitivity=0.6)
    survey.wait_until_idle()
    (run,) = scanning.status.runs.values()
    assert run.settings["sensitivity"] == 0.6 and len(scanning.status.coverage) == 2


def test_a_replaced_file_is_scanned_again(survey, scanning, tmp_path, rng):
    write_recording(tmp_path / "second.wav", rng, make_clap, make_clap)
    scanning.start_scan()
    survey.wait_until_idle()
    assert [item.class_id for item in scanning.viewed.detections] == [
        survey.get_class("clap").id
    ] * 2
