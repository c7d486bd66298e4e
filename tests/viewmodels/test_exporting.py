import csv
from contextlib import closing

import pytest

from protolab import Project
from protolab.formats.registry import FORMAT_SUFFIXES
from protolab.storage.document import Document
from protolab.viewmodels.exporting import ExportViewModel
from protolab.viewmodels.monitoring import MonitoringViewModel


@pytest.fixture
def exports(harness):
    workspace = harness.workspace
    return ExportViewModel(workspace, MonitoringViewModel(workspace))


@pytest.fixture
def query_ids(harness, tiny_batches):
    """The IDs of all queries, whose labelling as Cymbal has begun but not finished."""
    workspace, sound_class = harness.workspace, harness.get_class("Cymbal")
    queries = workspace.snapshot.queries
    workspace.edit_in_batches(
        "Label", queries, lambda transaction, batch: transaction.assign_class(batch, sound_class)
    )
    assert any(query.class_id is None for query in workspace.snapshot.queries)
    return [query.id for query in queries]


def read_label_column(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row["label"] for row in csv.DictReader(file)]


def test_query_table_waits_for_pending_edit(harness, exports, query_ids, tmp_path):
    exports.export_query_table(tmp_path / "table.csv", query_ids)
    harness.wait_until_idle()
    assert read_label_column(tmp_path / "table.csv") == ["Cymbal"] * len(query_ids)


def test_labels_and_clips_wait_for_pending_edit(harness, exports, query_ids, tmp_path):
    exports.export_labels(tmp_path / "labels.csv", "csv", include_predictions=False)
    exports.export_clips(tmp_path / "clips", include_predictions=False)
    harness.wait_until_idle()
    examples = harness.workspace.snapshot.examples[harness.get_class("Cymbal").id]
    expected_count = len(query_ids) + len(examples)
    assert read_label_column(tmp_path / "labels.csv").count("Cymbal") == expected_count
    assert len(list(tmp_path.glob("clips/Cymbal/*"))) == expected_count


def test_archive_and_copy_wait_for_pending_edit(harness, exports, query_ids, tmp_path):
    exports.export_archive(tmp_path / "all.protolab")
    exports.copy_project(tmp_path / "copy")
    harness.wait_until_idle()
    Project.unpack(tmp_path / "all.protolab", tmp_path / "unpacked").close()
    for name in ("copy", "unpacked"):
        with closing(Document(tmp_path / name)) as document:
            assert document.snapshot.annotations == harness.workspace.snapshot.annotations


def test_exported_predictions_follow_last_edit(harness, exports, tmp_path):
    with harness.workspace.edit("Rename") as transaction:
        transaction.rename_class(harness.get_class("Cymbal"), "Crash")
    exports.export_clips(tmp_path / "clips", include_predictions=True)
    harness.wait_until_idle()
    names = {path.name for path in (tmp_path / "clips").iterdir()}
    assert "Crash (predicted)" in names
    assert "Cymbal (predicted)" not in names


def test_window_and_api_export_equal_files(harness, exports, tmp_path):
    with Project.open(harness.workspace.document.directory) as project:
        for name in ("csv", "raven", "label-studio"):
            window_path, api_path = (tmp_path / f"{stem}{FORMAT_SUFFIXES[name]}" for stem in "ab")
            exports.export_labels(window_path, name, include_predictions=False)
            harness.wait_until_idle()
            project.export_labels(api_path, name)
            assert window_path.read_bytes() == api_path.read_bytes()


def test_query_table_does_not_overwrite_project_file(harness, exports):
    exports.export_query_table(harness.workspace.document.directory / "project.sqlite", [])
    harness.wait_until_idle()
    assert "part of the project" in harness.messages[-1].text
