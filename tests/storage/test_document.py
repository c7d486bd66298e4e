import sqlite3
from contextlib import closing, suppress
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protolab.common.errors import ProjectError, ProjectNotFoundError
from protolab.domain.snapshot import Snapshot
from protolab.storage.database import Database
from protolab.storage.document import Document
from tests.support.documents import add_example, read_records

EDIT_KINDS = ["add", "add", "rename", "merge", "delete class", "move", "unlabel", "segment"]
EDIT_KINDS += ["delete annotation", "configure", "validate", "review"]
EDITS = st.tuples(st.sampled_from(EDIT_KINDS), st.integers(0, 9), st.integers(0, 9))


def get_indexes(snapshot):
    return (
        snapshot._annotation_ids,
        snapshot._validation_ids,
        snapshot._recording_ids,
        snapshot.timeline_recordings,
    )


def apply_edit(document, kind, first, second):
    classes = list(document.snapshot.classes.values())
    annotations = list(document.snapshot.annotations.values())
    if kind == "add" or not classes or not annotations:
        add_example(document, f"'; DROP TABLE annotations; -- {first % 4}", second)
        return
    one, other = (classes[index % len(classes)] for index in (first, second))
    annotation = annotations[first % len(annotations)]
    region = (document.snapshot.recordings[annotation.recording_id], 0, 0.01)
    with document.edit(kind) as transaction:
        {
            "rename": lambda: transaction.rename_class(one, f"name {second % 3}"),
            "merge": lambda: transaction.merge_class(one, other),
            "delete class": lambda: transaction.delete_class(one),
            "move": lambda: transaction.assign_class([annotation], other),
            "unlabel": lambda: transaction.assign_class([annotation], None),
            "segment": lambda: transaction.replace_segments(
                [annotation], [(0, 0.005), (0.006, 0.01)]
            ),
            "delete annotation": lambda: transaction.delete_annotations([annotation]),
            "configure": lambda: transaction.update_settings(sensitivity=first / 9),
            "validate": lambda: transaction.add_validation(
                *region, class_id=one.id, is_correct=False
            ),
            "review": lambda: transaction.add_reviewed_interval(*region, class_id=one.id),
        }[kind]()


@settings(max_examples=25)
@given(st.lists(EDITS, min_size=5, max_size=20))
def test_random_edits_are_saved_undone_and_redone(tmp_path_factory, edits):
    with closing(Document(tmp_path_factory.mktemp("edits"), create=True)) as document:
        document.lock()
        states = [list(document.snapshot.iter_records())]
        for edit in edits:
            with suppress(ProjectError):
                apply_edit(document, *edit)
            records = list(document.snapshot.iter_records())
            assert get_indexes(document.snapshot) == get_indexes(Snapshot.from_records(records))
            states[len(document.undo_steps) :] = [records]
        assert read_records(document.directory) == states[-1]
        for state in reversed(states[:-1]):
            list(document.undo())
            assert list(document.snapshot.iter_records()) == state
            assert get_indexes(document.snapshot) == get_indexes(Snapshot.from_records(state))
        assert read_records(document.directory) == states[0]
        while document.redo_steps:
            list(document.redo())
        assert read_records(document.directory) == states[-1]
        assert not any(map(document.media.is_missing, document.snapshot.recordings.values()))


def test_partly_failed_undo_can_be_completed_and_redone(document):
    for name in "abc":
        with document.edit("Add", undo_group="import") as transaction:
            transaction.add_class(name)
    change_sets = document.undo()
    next(change_sets)
    with (
        mock.patch.object(Database, "write", side_effect=sqlite3.OperationalError("full")),
        pytest.raises(ProjectError, match="not saved"),
    ):
        next(change_sets)
    assert list(document.snapshot.classes_by_name) == ["a", "b"]
    list(document.undo())
    assert not document.snapshot.classes
    while document.redo_steps:
        list(document.redo())
    assert [record.name for record in read_records(document.directory)[1:]] == ["a", "b", "c"]


def test_refused_edit_changes_nothing(document):
    add_example(document, "a")
    before = read_records(document.directory)
    with pytest.raises(ProjectError, match="already a class"), document.edit("Two") as transaction:
        transaction.add_class("b")
        transaction.add_class("a")
    assert read_records(document.directory) == before == list(document.snapshot.iter_records())


def test_second_instance_cannot_write_while_locked(document):
    with closing(Document(document.directory)) as second:
        with pytest.raises(ProjectError, match="another ProtoLab"):
            second.lock()
        with pytest.raises(ProjectError, match="reading only"), second.edit("Add") as transaction:
            transaction.add_class()


def test_locking_reads_the_edits_of_the_previous_holder(document):
    with closing(Document(document.directory)) as second:
        add_example(document, "a")
        document.unlock()
        second.lock()
        assert list(second.snapshot.classes_by_name) == ["a"]


def test_audio_is_deleted_only_after_the_undo_history(document):
    add_example(document, "a")
    add_example(document, "b", 1)
    with document.edit("Delete") as transaction:
        transaction.delete_class(transaction.get_or_add_class("a"))
    assert len(list((document.directory / "audio").iterdir())) == 2
    document.unlock()
    assert len(list((document.directory / "audio").iterdir())) == 1


def test_imported_detections_survive_undo_until_the_lock_is_released(document):
    annotation = add_example(document, "a")
    clip = document.snapshot.recordings[annotation.recording_id]
    with document.edit("Import") as transaction:
        run = transaction.add_imported_run("birdnet.csv")
        detection = transaction.add_detection(
            run, clip, 0, 0.01, class_id=None, score=0.5, label="x"
        )
    list(document.undo())
    assert not document.snapshot.imported_runs
    assert document.detections.list_detections([run.id], clip.id) == [detection]
    document.unlock()
    assert document.detections.list_detections([run.id], clip.id) == []


def test_directory_of_other_files_is_not_made_a_project(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(ProjectNotFoundError, match="contains other files"):
        Document(tmp_path, create=True)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_file_manager_files_do_not_prevent_creating_a_project(tmp_path):
    for name in ("desktop.ini", "Thumbs.db", ".DS_Store"):
        (tmp_path / name).touch()
    Document(tmp_path, create=True).close()
    assert (tmp_path / "project.sqlite").is_file()
