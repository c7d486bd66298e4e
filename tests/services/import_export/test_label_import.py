import json

import pytest

from protolab.common.errors import LabelError
from tests.services.import_export.label_project import open_label_project

RAVEN_HEADER = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tBegin File\tSpecies"


@pytest.fixture
def labels(tmp_path):
    with open_label_project(tmp_path) as opened:
        opened.write_recording()
        yield opened


def test_only_confirmed_rows_become_examples(labels):
    statuses = ["confirmed", "rejected", "unverified", "bulk-accepted"]
    rows = [f"{index},{index + 0.5},wren,{status}\n" for index, status in enumerate(statuses)]
    labels.import_text("start,end,label,status\n" + "".join(rows))
    assert labels.project.classes == {"wren": 1}
    assert labels.export_fields("status") == [
        ("confirmed",),
        ("rejected",),
        ("predicted",),
        ("bulk-accepted",),
    ]


def test_prediction_creates_no_class(labels):
    report = labels.import_text("start,end,label,score\n1,2,wren,0.9")
    assert [(detection.label, detection.score) for detection in report] == [("wren", 0.9)]
    assert labels.project.classes == {}


def test_rejection_creates_no_class(labels):
    labels.import_text("start,end,label,status\n1,2,wren,rejected")
    assert labels.project.classes == {}
    assert labels.export_fields("label", "status") == [("wren", "rejected")]


@pytest.mark.parametrize("status", ["confirmed", "predicted", "rejected", "bulk-accepted"])
def test_repeated_import_changes_nothing(labels, status):
    text = f"start,end,label,status\n1,2,wren,confirmed\n3,4,wren,{status}"
    labels.import_text(text)
    revision = labels.project.snapshot().revision
    assert labels.import_text(text).notes == ["a.csv: line 2, line 3: already in the project."]
    assert labels.project.snapshot().revision == revision


def test_labels_that_differ_only_in_band_are_both_kept(labels):
    labels.import_text("start,end,label,low_hz,high_hz\n1,2,wren,500,900\n1,2,wren,2000,3000")
    assert labels.project.classes == {"wren": 2}


@pytest.mark.parametrize(
    ("corrected_row", "expected"),
    [
        ("1,2,owl,confirmed", ("1.0", "owl", "confirmed")),
        ("1.1,2,wren,confirmed", ("1.1", "wren", "confirmed")),
        ("1,2,wren,rejected", ("1.0", "wren", "rejected")),
        ("1,2,wren,unverified", ("1.0", "wren", "predicted")),
    ],
)
def test_corrected_row_replaces_label(labels, corrected_row, expected):
    labels.import_text("start,end,label\n1,2,wren")
    report = labels.import_text(f"start,end,label,status\n{corrected_row}")
    assert labels.export_fields("start", "label", "status") == [expected]
    assert report.notes


def test_renamed_copy_that_repeats_most_rows_corrects_the_others(labels):
    labels.import_text("start,end,label\n1,2,wren\n3,4,wren")
    labels.import_text("start,end,label\n1,2,wren\n3,4,owl", "a.v2.csv")
    assert labels.project.classes == {"wren": 1, "owl": 1}


def test_another_file_adds_second_class_to_span(labels):
    labels.import_text("start,end,label\n1,2,wren")
    report = labels.import_text("start,end,label\n1,2,owl", "a.owls.csv")
    assert labels.project.classes == {"wren": 1, "owl": 1}
    assert "another label" in report.notes[0]


def test_row_deleted_from_file_is_kept_with_note(labels):
    labels.import_text("start,end,label\n1,2,wren\n5,6,wren")
    assert "match no row" in labels.import_text("start,end,label\n1,2,wren").notes[0]


def test_sample_indexes_are_converted_at_file_rate(labels):
    (annotation,) = labels.import_text("onset_sample,offset_sample,label\n8000,12000,wren")
    assert (annotation.start, annotation.end) == (1, 1.5)


def test_end_after_audio_is_clamped_with_note(labels):
    report = labels.import_text("start,end,label\n8,25,wren")
    assert report[0].end == 10
    assert "clamped" in report.notes[0]


@pytest.mark.parametrize("row", ["90,93,wren,1", "0,1500,wren,1", "1,2,wren,2"])
def test_row_outside_audio_is_reported(labels, row):
    report = labels.import_text(f"start,end,label,channel\n{row}")
    assert report == []
    assert report.failures[0].cause.startswith("line 2")


def test_label_keeps_its_channel(labels):
    labels.write_recording("b.wav", tones_hz=(500, 3000))
    (annotation,) = labels.import_text("file,start,end,label,channel\nb.wav,1,2,wren,2")
    assert annotation.channel == 2


def test_raven_times_without_file_offset_are_relative_if_they_restart(labels):
    labels.write_recording("b.wav")
    labels.import_text(f"{RAVEN_HEADER}\n1\tS\t1\t1\t4\ta.wav\twren\n2\tS\t1\t5\t8\tb.wav\towl")
    assert labels.export_fields("path", "start") == [("a.wav", "1.0"), ("b.wav", "5.0")]


def test_raven_times_that_may_be_cumulative_are_refused(labels):
    labels.write_recording("b.wav", duration_seconds=20)
    with pytest.raises(LabelError, match="File Offset"):
        labels.import_text(f"{RAVEN_HEADER}\n1\tS\t1\t1\t4\ta.wav\tx\n2\tS\t1\t12\t13\tb.wav\tx")


def test_short_file_labelled_as_a_whole_is_stored_as_clip(labels):
    labels.import_text("file,label\na.wav,wren")
    assert labels.project.snapshot().timeline_recordings == []


def test_prediction_for_whole_clip_leaves_it_to_classify(labels):
    labels.import_text("file,label,score\na.wav,wren,0.5")
    assert len(labels.project.snapshot().queries) == 1
    assert labels.export_fields("label", "status") == [("wren", "predicted")]


def test_changed_recording_is_reported(labels):
    labels.import_text("start,end,label\n1,2,wren")
    labels.write_recording(duration_seconds=11)
    assert "changed" in labels.import_text("start,end,label\n3,4,wren").failures[0].cause


def test_missing_audio_names_the_option(labels):
    with pytest.raises(LabelError, match="--audio"):
        labels.import_text("1\t2\tx\n", "b.txt")


@pytest.mark.parametrize(
    ("header", "cells"),
    [("file", "D:\\cards\\south\\b.wav"), ("site,file", "south,b.wav"), ("file", "south/b")],
)
def test_equally_named_files_are_told_apart(labels, header, cells):
    for site in ("north", "south"):
        labels.write_recording(f"{site}/b.wav")
    labels.import_text(f"{header},start,end,label\n{cells},1,2,wren")
    assert labels.export_fields("path") == [("south/b.wav",)]


def test_unknown_column_of_file_stems_names_the_audio(labels):
    labels.write_recording("ridge.wav")
    labels.import_text("source,start,end,label\na,1,2,wren\nridge,3,4,owl")
    assert labels.export_fields("path", "label") == [("a.wav", "wren"), ("ridge.wav", "owl")]


def test_equal_matches_are_not_guessed(labels):
    for site in ("north", "south"):
        labels.write_recording(f"{site}/b.wav")
    with pytest.raises(LabelError, match="could be"):
        labels.import_text("file,start,end,label\nb.wav,1,2,wren")


@pytest.mark.parametrize("is_audio_given", [False, True])
def test_rows_of_missing_file_do_not_move_to_its_namesake(labels, is_audio_given):
    path = labels.write_recording("north/b.wav")
    text = "file,start,end,label\n/x/north/b.wav,1,2,wren\n/x/south/b.wav,3,4,owl"
    report = labels.import_text(text, audio=path if is_audio_given else None)
    assert labels.project.classes == {"wren": 1}
    assert "south" in report.failures[0].cause


def test_label_studio_upload_name_finds_original(labels):
    labels.write_recording("dawn chorus (1).wav")
    task = {
        "data": {"audio": "/data/upload/1/0a1b2c3d-dawn_chorus_1.wav"},
        "annotations": [{"result": [{"value": {"start": 1, "end": 2, "labels": ["wren"]}}]}],
    }
    labels.import_text(json.dumps([task]), "export.json")
    assert labels.export_fields("path") == [("dawn chorus (1).wav",)]


def test_file_of_the_same_name_keeps_an_overlapping_label_of_another_class(labels):
    labels.import_text("1\t2\twren", "a.txt")
    labels.import_text("1.1\t2.1\trobin", "a.txt")
    assert labels.project.classes == {"wren": 1, "robin": 1}
