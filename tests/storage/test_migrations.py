import shutil
import sqlite3
from contextlib import closing

import pytest

from protolab import Project
from protolab.common.errors import ProjectError
from protolab.common.jobs import run_job
from protolab.services.scanning.runs import find_replaced_recordings
from protolab.services.session import Session
from protolab.storage import database
from protolab.storage.document import Document
from protolab.storage.hashing import hash_file
from tests.support import sounds
from tests.support.documents import FIXTURES, extract_format_1_survey, read_records


def read_version(directory):
    with closing(sqlite3.connect(directory / "project.sqlite")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture
def released(tmp_path):
    return extract_format_1_survey(tmp_path)


@pytest.fixture(params=["unmigrated", "migrated", "archive", "archived again"])
def survey(request, released):
    path = released / "project"
    if request.param.startswith("archive"):
        path = released / "unpacked"
        Project.unpack(released / "survey.protolab", path).close()
    with Project.open(path) as project:
        if request.param == "migrated":
            assert project.relink(released / "north") == 0
        if request.param == "archived again":
            project.export(released / "again.protolab")
            path = released / "again"
            Project.unpack(released / "again.protolab", path).close()
    with Project.open(path) as project:
        yield project


def test_settings_and_triggers_are_kept(survey):
    snapshot = survey.snapshot()
    settings, clap = snapshot.settings, snapshot.classes_by_name["clap"]
    assert (settings.osc, settings.osc_port, settings.log_megabytes) == (True, 9123, 5)
    assert (settings.sensitivity, settings.adapted_from, settings.time_scale) == (
        0.6,
        "built-in",
        "",
    )
    assert (clap.hold_off, clap.midi_note, clap.notify, clap.threshold) == (0.5, 40, True, 0.3)


def test_description_is_kept(survey):
    cymbal = survey.snapshot().classes_by_name["cymbal"]
    assert (cymbal.weighted_phrases, cymbal.attributes) == (
        (("a crash cymbal", 1),),
        {"pitch": "high"},
    )
    assert len(cymbal.sentence_embedding) == 384


def test_annotations_and_answers_are_kept(survey):
    snapshot = survey.snapshot()
    (recording,) = snapshot.timeline_recordings
    assert [
        (each.start, snapshot.get_label(each), each.is_example, each.low_hz, each.detection_score)
        for each in snapshot.get_annotations(recording.id)
    ] == [
        (0.5, "whistle", True, 1000, None),
        (1.3, "whistle", True, None, 0.9),
        (2.1, "Background", True, None, 0.6),
        (2.9, "whistle", False, None, 0.95),
    ]
    verdicts = [
        (snapshot.get_label(each), each.is_correct) for each in snapshot.validations.values()
    ]
    assert verdicts == [("whistle", True), ("clap", False)]


def test_imported_suggestion_becomes_a_detection(survey):
    snapshot = survey.snapshot()
    (detection,) = survey.session.document.detections.list_detections(
        snapshot.imported_runs, snapshot.timeline_recordings[0].id
    )
    assert (detection.start, detection.end, detection.label, detection.score) == (
        3.7,
        4.1,
        "Wren",
        0.75,
    )


def test_adapted_model_gives_the_released_probabilities(survey, released, monkeypatch):
    # The fixture's repeated weights give all classes similar pooled embeddings, which would enable
    # the sequence descriptor. Version 0.2.0 has none.
    monkeypatch.setattr("protolab.fewshot.geometry.fit_dimension_gains", lambda *_: None)
    survey.relink(released / "north")
    (prediction,) = survey.classify(released / "clap0.flac")
    expected = {"clap": 0.885, "whistle": 0.058, "Background": 0.057}
    assert prediction.probabilities == pytest.approx(expected, abs=0.02)


def test_reader_does_not_modify_the_database(released):
    before = (released / "project/project.sqlite").read_bytes()
    with Project.open(released / "project") as project:
        assert project.classify(released / "clap0.flac")
    assert (released / "project/project.sqlite").read_bytes() == before


def test_writer_migrates_to_the_records_that_readers_saw(released):
    with closing(Document(released / "project")) as reader:
        expected = list(reader.snapshot.iter_records())
        with closing(Document(released / "project")) as writer:
            writer.lock()
        reader.refresh()
        assert list(reader.snapshot.iter_records()) == expected
    assert read_version(released / "project") == 2
    assert read_records(released / "project") == expected


def test_failed_migration_is_rolled_back(released, monkeypatch):
    expected = read_records(released / "project")
    with closing(Document(released / "project")) as document, monkeypatch.context() as patch:
        first, second = database.MIGRATIONS
        patch.setattr(database, "MIGRATIONS", [first, f"{second}; SELECT * FROM absent"])
        with pytest.raises(ProjectError, match="could not be upgraded"):
            document.lock()
    assert read_version(released / "project") == 1
    assert read_records(released / "project") == expected


def test_damaged_format_1_database_is_restored_and_migrated(released):
    expected = read_records(released / "project")
    (released / "project/project.sqlite").write_bytes(b"damaged")
    with closing(Document(released / "project")) as document:
        document.lock()
    assert read_version(released / "project") == 2
    assert read_records(released / "project") == expected


@pytest.mark.parametrize("is_archive", [False, True])
def test_format_1_project_classifies_with_the_built_in_model(tmp_path, rng, is_archive):
    if is_archive:
        Project.unpack(FIXTURES / "format-1.protolab", tmp_path / "p").close()
    else:
        shutil.copytree(FIXTURES / "format-1", tmp_path / "p")
    with Project.open(tmp_path / "p") as project:
        assert project.classes == {"clap": 3, "thump 鳥": 2, "Background": 1}
        predictions = project.classify(sounds.write_wav(tmp_path / "a.wav", sounds.make_thump(rng)))
    assert [each.label for each in predictions] == ["thump 鳥"] and not predictions.failures


def test_recording_of_format_1_gets_a_hash_of_its_whole_content_before_a_scan(released):
    with closing(Document(released / "project")) as document:
        document.lock()
        with document.edit("Move") as transaction:
            (recording,) = document.snapshot.timeline_recordings
            transaction.update(recording, path=str(released / "north/dawn.flac"))
        replaced = run_job(find_replaced_recordings(Session(document), document.snapshot))
    assert replaced[recording.id].digest == hash_file(released / "north/dawn.flac")
