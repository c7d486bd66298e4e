import shutil
from contextlib import closing

import pytest

import protolab
from protolab.common.errors import ProjectError, UsageError
from protolab.common.jobs import run_job
from protolab.common.report import Report
from protolab.services.scanning import runs
from protolab.services.scanning.project_scan import collect_predictions, scan_files, scan_project
from protolab.services.scanning.results import DetectionReader
from protolab.storage.document import Document
from tests.support.sounds import make_clap, make_thump, make_whistle
from tests.support.surveys import link_recordings, run_scan, write_recording


@pytest.fixture
def paths(tmp_path, rng):
    return [
        write_recording(tmp_path / "first.wav", rng, make_clap, make_whistle)[0],
        write_recording(tmp_path / "second.wav", rng, make_thump)[0],
    ]


@pytest.fixture
def session(project, paths):
    link_recordings(project.session, *paths)
    return project.session


@pytest.fixture
def scanned_names(monkeypatch):
    """The names of the files that runs have scanned."""
    names, scan_recordings = [], runs.scan_recordings

    def record_paths(session, detector, paths, *arguments):
        names.extend(path.name for path in paths)
        return scan_recordings(session, detector, paths, *arguments)

    monkeypatch.setattr(runs, "scan_recordings", record_paths)
    return names


def list_states(session):
    status = DetectionReader(session).get_status()
    return [status.get_state(item.id) for item in session.snapshot.timeline_recordings]


def predict(session):
    return run_job(collect_predictions(session, session.snapshot))


def test_a_stored_scan_equals_a_scan_of_the_files(session, paths):
    expected = Report()
    run_job(scan_files(session, paths, expected, lambda _: None))
    assert list_states(session) == ["unscanned"] * 2
    assert [event.label for event in expected] == ["clap", "whistle", "thump"]
    assert run_scan(session) == expected
    assert list_states(session) == ["scanned"] * 2


def test_a_later_scan_takes_only_new_and_changed_files(session, paths, rng, scanned_names):
    run_scan(session)
    scanned_names.clear()
    write_recording(paths[1], rng, make_whistle, make_whistle)
    link_recordings(session, write_recording(paths[0].with_name("new.wav"), rng, make_clap)[0])
    labels = [event.label for event in run_scan(session)]
    assert scanned_names == ["second.wav", "new.wav"]
    assert labels == ["clap", "whistle", "whistle", "whistle", "clap"]
    assert len(session.document.detections.list_scan_runs()) == 1


def test_a_stopped_scan_resumes(session, scanned_names):
    with closing(scan_project(session, Report(), lambda _: None)) as job:
        while len(scanned_names) < 2:
            next(job)
    assert list_states(session) == ["scanned", "unscanned"]
    scanned_names.clear()
    assert len(run_scan(session)) == 3 and scanned_names == ["second.wav"]


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_an_unreadable_file_is_named_and_counts_as_no_effort(session, paths, damage):
    damage(paths[0])
    report = run_scan(session)
    assert [failure.path for failure in report.failures] == [str(paths[0])]
    assert [event.label for event in report] == ["thump"]
    first, _ = DetectionReader(session).get_status().coverage.values()
    assert first.scanned_seconds == 0 and list_states(session) == ["failed", "scanned"]


def test_a_changed_file_with_labels_is_not_scanned(session, paths, rng):
    with session.document.hold_write_lock(), session.document.edit("Mark") as transaction:
        transaction.add_annotation(session.snapshot.timeline_recordings[0], 1, 1.2)
    run_scan(session)
    write_recording(paths[0], rng, make_thump)
    report = run_scan(session)
    assert "has changed" in report.failures[0].cause and len(report) == 1


def test_a_missing_file_keeps_its_results_when_the_detector_changes(project, session, paths):
    run_scan(session)
    paths[0].unlink()
    project.configure(sensitivity=0.6)
    assert len(run_scan(session).failures) == 1
    assert list_states(session) == ["outdated", "scanned"]
    with pytest.raises(ProjectError, match=r"incomplete.*first\.wav.*missing"):
        predict(session)


def test_predictions_survive_the_loss_of_the_cache_and_the_audio(project, session, paths):
    run_scan(session)
    expected = predict(session)
    project.close()
    shutil.rmtree(project.path / "cache")
    paths[0].unlink()
    with protolab.Project.open(project.path) as reopened:
        assert predict(reopened.session) == expected
    assert sum(map(len, expected.values())) == 3


def test_predictions_are_complete_while_another_process_holds_the_lock(session):
    with closing(Document(session.document.directory)) as other:
        other.lock()
        assert sum(map(len, predict(session).values())) == 3
    assert list_states(session) == ["unscanned"] * 2


def test_a_project_without_recordings_cannot_be_scanned(project):
    with pytest.raises(UsageError, match="no recordings"):
        run_scan(project.session)


def test_a_stored_scan_on_a_cluster_equals_a_local_one(session, paths):
    from distributed import LocalCluster

    paths[0].with_name("empty.wav").write_bytes(paths[0].read_bytes())
    link_recordings(session, paths[0].with_name("empty.wav"))
    paths[0].with_name("empty.wav").write_bytes(b"")
    report, expected = Report(), Report()
    options = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(protocol="tcp", **options) as cluster:
        run_job(scan_project(session, report, lambda _: None, cluster.scheduler_address))
        assert cluster.scheduler.n_tasks >= 2
    run_job(scan_files(session, paths, expected, lambda _: None))
    assert report == expected and list_states(session) == ["scanned", "scanned", "failed"]
