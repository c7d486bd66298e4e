import errno
import os
from unittest import mock

import pytest

from protolab.common.jobs import run_job
from protolab.storage import library
from tests.support.documents import add_example, read_records


@pytest.fixture
def records(document):
    add_example(document, "a")
    return read_records(document.directory)


def test_refused_rename_leaves_the_project_whole(document, records, tmp_path):
    document.close()
    with (
        mock.patch.object(os, "rename", side_effect=PermissionError(errno.EACCES, "In use")),
        pytest.raises(PermissionError),
    ):
        run_job(library.move_project(document.directory, tmp_path / "moved"))
    assert read_records(document.directory) == records and not (tmp_path / "moved").exists()


def test_move_to_another_disk_copies_and_removes(document, records, tmp_path):
    document.close()
    with mock.patch.object(os, "rename", side_effect=OSError(errno.EXDEV, "Cross-device link")):
        run_job(library.move_project(document.directory, tmp_path / "moved"))
    assert read_records(tmp_path / "moved") == records and not document.directory.exists()


def test_copy_holds_the_given_snapshot(document, records, tmp_path):
    snapshot = document.snapshot
    add_example(document, "later", 1)
    run_job(library.copy_project(document, snapshot, tmp_path / "copy"))
    assert read_records(tmp_path / "copy") == records


def test_copy_fails_if_stored_audio_is_missing(document, records, tmp_path):
    next((document.directory / "audio").iterdir()).unlink()
    with pytest.raises(FileNotFoundError):
        run_job(library.copy_project(document, document.snapshot, tmp_path / "copy"))
    assert not (tmp_path / "copy").exists()
