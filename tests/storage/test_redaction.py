import json
import zipfile

import pytest

from protolab import Project
from protolab.domain.records import DetectionRun, ScanCoverage, generate_id
from protolab.formats.tables import format_csv
from tests.services.import_export.label_project import open_label_project


@pytest.fixture
def labels(tmp_path):
    with open_label_project(tmp_path) as opened:
        opened.write_recording()
        yield opened


def export_archive_text(labels):
    labels.project.export(labels.directory / "a.protolab")
    with zipfile.ZipFile(labels.directory / "a.protolab") as archive:
        return (archive.read("project.json") + archive.read("detections.jsonl")).decode()


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("End Path", r"C:\Users\Ann Secret\a.wav"),
        ("End Path", "secret/a.wav"),
        ("OUTDIR", "secret"),
        ("species_list", "/home/secret/list.txt"),
        ("copy", r"\\nas\secret"),
        ("notes", "compare /home/ann/my secret/b.wav and ~/secret"),
        ("notes", r"copied from D:\secret"),
    ],
)
def test_archive_has_no_directories_from_imported_cells(labels, header, cell):
    statuses = enumerate(["confirmed", "rejected", "predicted"])
    rows = [["a.wav", start, start + 0.5, "wren", status, cell] for start, status in statuses]
    labels.import_text(format_csv([["file", "start", "end", "label", "status", header], *rows]))
    assert "secret" in str(labels.project.snapshot().annotations).lower()
    assert "secret" not in export_archive_text(labels).lower()


@pytest.mark.parametrize(
    "text", ["wren / robin / tit", "3/4/2026", "N/A", "5 m/s", "https://example.org/a/b", "/a/"]
)
def test_archive_keeps_other_text_with_slashes(labels, text):
    labels.import_text(f"start,end,label,notes,wind dir\n1,2,wren,{text},NE")
    export_archive_text(labels)
    with Project.unpack(labels.directory / "a.protolab", labels.directory / "copy") as copy:
        (annotation,) = copy.snapshot().annotations.values()
    assert (annotation.notes, annotation.extra_columns) == (text, (("wind dir", "NE"),))


def test_archive_has_no_directories_from_runs(labels):
    labels.import_text("start,end,label\n1,2,wren")
    document = labels.project.session.document
    (recording,) = document.snapshot.timeline_recordings
    run = DetectionRun(generate_id(), settings={"backbone": "built-in+/secret/a.onnx@8000"})
    coverage = ScanCoverage(run.id, recording.id, "", 0, False, error="'/home/secret/a.wav' is cut")
    with document.hold_write_lock():
        document.detections.save_scans(run, [(coverage, [])])
    text = export_archive_text(labels)
    assert "secret" not in text
    assert json.dumps("built-in+a.onnx@8000") in text
