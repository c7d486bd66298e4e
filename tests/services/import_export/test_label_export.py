import shutil
from pathlib import Path

import pytest

from protolab import Project, ProtoLabError
from protolab.audio.dsp.frequency_band import measure_spectrum
from protolab.audio.io.decode import decode_file
from protolab.detection.interface import Event
from protolab.formats.registry import FORMAT_SUFFIXES
from protolab.services.import_export.label_export import export_events
from tests.services.import_export.label_project import LabelProject, open_label_project
from tests.support import sounds

TABLE = """path,start,end,label,status,confidence,low_hz,high_hz,channel,annotator,notes,Sex
nørd/a.wav,1,2,"=clap, 鳥",confirmed,,500,900,2,AB,"faint, far",m
nørd/a.wav,3,4,007,rejected,0.6,,,,CD,wind,
syd/a.wav,1,2,007,confirmed,,,,,,,
syd/a.wav,3,4,007,bulk-accepted,0.95,,,,,,
syd/a.wav,5,6,owl,predicted,0.4,,,,,check,f
"""
COMMON_HEADERS = ("path", "start", "end", "label", "status", "confidence", "low_hz", "high_hz")


@pytest.fixture
def labels(tmp_path):
    """Two stereo recordings of one name, with a label of each status."""
    with open_label_project(tmp_path) as opened:
        for site in ("nørd", "syd"):
            opened.write_recording(f"{site}/a.wav", tones_hz=(3000, 700))
        assert not opened.import_text(TABLE).failures
        yield opened


def reimport_labels(labels, format_name, *headers):
    paths = labels.project.export_labels(labels.directory / "out", format_name)
    with open_label_project(labels.directory, "copy") as copy:
        for path in reversed(paths):
            assert not copy.project.import_labels(path, labels.directory).failures
        return sorted(copy.export_fields(*headers))


@pytest.mark.parametrize("format_name", FORMAT_SUFFIXES)
def test_round_trip_keeps_files_times_text_status_and_band(labels, format_name):
    expected = sorted(labels.export_fields(*COMMON_HEADERS))
    assert len(expected) == 5
    assert reimport_labels(labels, format_name, *COMMON_HEADERS) == expected


@pytest.mark.parametrize("format_name", ["csv", "raven"])
def test_table_round_trip_keeps_channel_notes_and_unknown_columns(labels, format_name):
    rows = reimport_labels(labels, format_name, "channel", "annotator", "notes", "Sex")
    assert rows[2:] == [
        ("", "", "check", "f"),
        ("", "CD", "wind", ""),
        ("2", "AB", "faint, far", "m"),
    ]


@pytest.mark.parametrize("format_name", FORMAT_SUFFIXES)
def test_importing_own_export_changes_nothing(labels, format_name):
    revision = labels.project.snapshot().revision
    for path in labels.project.export_labels(labels.directory / "out", format_name):
        assert not labels.project.import_labels(path).failures
    assert labels.project.snapshot().revision == revision


def test_label_hides_only_predictions_of_its_class(labels):
    rows = "".join(f"syd/a.wav,1.1,1.9,{name},0.8\n" for name in ("007", "wren"))
    labels.import_text(f"path,start,end,label,score\n{rows}", "guesses.csv")
    rows = labels.export_fields("label", "origin")
    assert [text for text, origin in rows if origin == "imported from guesses.csv"] == ["wren"]


def test_measurement_uses_channel_of_label(labels):
    peak_hz, bandwidth_hz = labels.export_fields("peak_hz", "bandwidth_hz", measure=True)[0]
    assert float(peak_hz) == pytest.approx(700, abs=10)
    assert float(bandwidth_hz) < 150


@pytest.mark.parametrize("name", ["syd/a.wav", "project/project.sqlite"])
def test_recording_or_project_file_is_not_overwritten(labels, name):
    path = labels.directory / name
    content = path.read_bytes()
    with pytest.raises(ProtoLabError):
        labels.project.export_labels(path)
    assert path.read_bytes() == content


def test_existing_track_stops_export_before_any_file_is_written(labels):
    track = labels.directory / "syd/a.txt"
    track.write_text("9\t9.5\tby hand\n")
    with pytest.raises(ProtoLabError, match="would be overwritten"):
        labels.project.export_labels(labels.directory, "audacity")
    assert list(labels.directory.glob("*/a.txt")) == [track]
    assert "by hand" in track.read_text()


@pytest.mark.parametrize("format_name", ["csv", "audacity"])
def test_unwritable_output_raises_protolab_error(labels, format_name):
    with pytest.raises(ProtoLabError):
        labels.project.export_labels(labels.directory / "a.csv" / "out", format_name)


@pytest.mark.parametrize("has_recordings", [True, False])
def test_unpacked_archive_exports_distinct_paths_with_original_name(labels, has_recordings):
    directory = labels.directory
    labels.project.export(directory / "a.protolab", recordings=has_recordings)
    with Project.unpack(directory / "a.protolab", directory / "unpacked") as project:
        paths = {path for (path,) in LabelProject(directory, project).export_fields("path")}
    assert [Path(path).name for path in paths] == ["a.wav", "a.wav"]


def test_relinked_recordings_export_their_new_paths(labels):
    (labels.directory / "moved").mkdir()
    for site in ("nørd", "syd"):
        shutil.move(labels.directory / site, labels.directory / "moved")
    labels.project.relink(labels.directory / "moved")
    assert set(labels.export_fields("path")) == {("moved/nørd/a.wav",), ("moved/syd/a.wav",)}


def test_scanned_file_without_events_gets_empty_track(labels):
    first, second = labels.directory / "nørd/a.wav", labels.directory / "syd/a.wav"
    events = {first: [Event(1, 2, "owl", 0.5)], second: []}
    paths = export_events(events, labels.directory / "out", "audacity", labels.project.snapshot())
    assert [len(path.read_text().splitlines()) for path in paths] == [1, 0]


def test_failed_scan_gets_no_track(labels):
    valid, missing = labels.directory / "syd/a.wav", labels.directory / "missing.wav"
    output_path, snapshot = labels.directory / "out", labels.project.snapshot()
    paths = export_events({valid: [], missing: []}, output_path, "audacity", snapshot, {missing})
    assert paths == [output_path / "a.txt"]


def test_exported_clip_has_channel_of_label(labels):
    paths = labels.project.export_clips(labels.directory / "clips")
    assert measure_spectrum(decode_file(paths[0])).peak_hz == pytest.approx(700, abs=10)


def test_bulk_accepted_clips_have_own_directory(labels):
    paths = labels.project.export_clips(labels.directory / "clips")
    assert [path.parent.name for path in paths] == ["=clap, 鳥", "007", "007 (bulk-accepted)"]


def test_clip_export_keeps_existing_file_and_adds_no_duplicate(labels):
    path = labels.project.export_clips(labels.directory / "clips")[0]
    path.write_bytes(b"edited")
    for _ in range(2):
        labels.project.export_clips(labels.directory / "clips")
    assert path.read_bytes() == b"edited"
    assert len(list(path.parent.iterdir())) == 2


def test_scanned_events_are_exported_as_predictions(tmp_path, rng):
    samples, starts = sounds.make_sequence(
        rng, [sounds.make_whistle(rng) for _ in range(6)], gap_seconds=2
    )
    sounds.write_wav(tmp_path / "a.wav", samples)
    with open_label_project(tmp_path) as labels:
        labels.import_text("".join(f"{x}\t{x + 0.4}\twhistle\n" for x in starts[:5]), "a.txt")
        rows = labels.export_fields("status", "origin", predictions=True)
    assert set(rows) == {("confirmed", "imported from a.txt"), ("predicted", "ProtoLab")}
