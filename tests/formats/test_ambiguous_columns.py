import json

import pytest

from protolab.common.errors import LabelError
from protolab.formats import audacity
from protolab.formats.label import Label
from protolab.formats.registry import parse_labels
from tests.formats.helpers import parse_fields

OFFSET_HEADER = "Begin Time (s)\tEnd Time (s)\tFile Offset (s)\tSpecies\n"


@pytest.mark.parametrize(
    ("text", "column_name"),
    [
        (f"{OFFSET_HEADER}1\t2\t1\twren\n63\t64\t3\towl", "File Offset"),
        ("start,end,label,unit\n1000,2000,wren,ms", "unit"),
        ("file,start,end,wren\na.wav,0,3,True\na.wav,3,6,False", "wren"),
        ("start,end,label,date\n05:30:01,05:30:04,wren,2024-04-12", "start"),
    ],
)
def test_table_is_refused_by_column_name(text, column_name):
    with pytest.raises(LabelError, match=f"“{column_name}"):
        parse_labels(text)


def test_file_offsets_within_one_file_need_no_file_column():
    assert parse_fields(f"{OFFSET_HEADER}61\t62\t1\twren\n63\t64\t3\towl", "start") == [1, 3]


@pytest.mark.parametrize(
    ("header", "cell", "expected"),
    [
        ("match", "no", "rejected"),
        ("right?", "no", "rejected"),
        ("richtig", "nein", "rejected"),
        ("notes", "false positive (car)", "rejected"),
        ("notes", "wrong species", "rejected"),
        ("notes", '"good, no overlap"', "confirmed"),
        ("accuracy", "91", "predicted"),
        ("verified_by", "JS", "confirmed"),
        ("validation date", "2024-04-12", "confirmed"),
    ],
)
def test_status_of_a_row(header, cell, expected):
    assert parse_fields(f"start,end,label,{header}\n1,2,wren,{cell}", "status") == [expected]


def test_unknown_review_status_is_reported():
    assert not parse_labels("start,end,label,review status\n1,2,wren,needs work").labels


def test_unknown_yes_or_no_column_gets_a_note():
    assert "is_noise" in parse_labels("start,end,label,is_noise\n1,2,wren,1").notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "path,start,end,label,status,confidence,low_hz,high_hz\na.wav,1,2,NA,confirmed,NA,NA,NA",
        "path,start,end,label,confidence,status\na.wav,1,2,?,0.4,confirmed",
    ],
)
def test_placeholder_in_a_table_like_an_export_is_no_class(text):
    assert parse_fields(text, "text") == [""]


@pytest.mark.parametrize("text", ["wren (0.93)", "wren: 0.93", "wren 93%", "wren [0.93]"])
def test_track_with_scores_in_its_texts_holds_predictions(text):
    fields = parse_fields(f"1\t2\t{text}", "text", "status", "confidence")
    assert fields == [("wren", "predicted", 0.93)]


def test_exported_class_that_ends_in_a_number_stays_confirmed():
    text = audacity.format_labels([Label(1, 2, "gain 0.5")])
    assert parse_fields(text, "text", "status") == [("gain 0.5", "confirmed")]


def test_label_studio_annotation_that_a_reviewer_rejected_is_skipped():
    region = {"value": {"start": 1, "end": 2, "labels": ["wren"]}}
    annotation = {"last_action": "rejected", "result": [region]}
    result = parse_labels(json.dumps([{"data": {"audio": "a.wav"}, "annotations": [annotation]}]))
    assert (result.labels, len(result.notes)) == ([], 1)
