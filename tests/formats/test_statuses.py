import pytest

from protolab.formats.registry import parse_labels
from tests.formats.helpers import parse_fields


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("status", "Confirmed", "confirmed"),
        ("status", "rejected", "rejected"),
        ("status", "unverified", "predicted"),
        ("Review status", "false positive", "rejected"),
        ("verified", "yes", "confirmed"),
        ("verified", "no", "predicted"),
        ("verified", "", "predicted"),
        ("is_correct", "FALSE", "rejected"),
        ("manually_validated", "0", "predicted"),
        ("exclude", "x", "rejected"),
        ("exclude", "", "confirmed"),
        ("false_positive", "1", "rejected"),
        ("uncertain", "y", "predicted"),
        ("is_predicted", "true", "predicted"),
        ("tila", "rejected", "rejected"),
        ("breeding status", "resident", "confirmed"),
        ("reviewed,correct", "yes,no", "rejected"),
        ("score,status", "0.4,confirmed", "confirmed"),
        ("score", "0.4", "predicted"),
        ("score", "NA", "predicted"),
        ("score", "", "confirmed"),
        ("det_prob,class_prob", "0.3,0.1", "predicted"),
        ("cnn_confidence", "0.3", "predicted"),
        ("accuracy", "83%", "predicted"),
        ("match", "0.83", "predicted"),
        ("amplitude", "0.83", "confirmed"),
        ("Real?", "no", "rejected"),
        ("notes", "false positive", "rejected"),
        ("notes", "bad", "confirmed"),
        ("logit", "-2.5", "predicted"),
        ("confidence", "85", "predicted"),
        ("confidence", "high", "confirmed"),
        ("confidence", "3", "confirmed"),
        ("confidence", "unsure", "predicted"),
        ("annotator", "BirdNET 2.4", "predicted"),
        ("source", "model", "predicted"),
        ("model_version", "v3", "predicted"),
        ("annotator", "A. Observer", "confirmed"),
        ("verified_species", "", "predicted"),
    ],
)
def test_columns_determine_status(header, cells, expected):
    assert parse_fields(f"start,end,label,{header}\n1,2,wren,{cells}", "status") == [expected]


@pytest.mark.parametrize("header", ["predicted_label", "prediction", "AUTO ID*", "top1_species"])
def test_predicted_label_column_is_not_confirmed(header):
    assert parse_fields(f"start,end,{header}\n1,2,wren", "text", "status") == [
        ("wren", "predicted")
    ]


def test_unknown_status_is_reported_with_column_and_value():
    result = parse_labels("start,end,label,status\n1,2,wren,amber")
    assert result.labels == []
    assert "“status”" in result.errors[0] and "“amber”" in result.errors[0]


def test_missing_score_among_scores_is_not_confirmed():
    text = "start,end,label,score\n1,2,a,0.5\n3,4,a,"
    assert parse_fields(text, "status") == ["predicted", "predicted"]


def test_row_added_by_hand_to_an_export_is_confirmed():
    text = "path,start,end,label,status,confidence\na.wav,1,2,a,predicted,0.5\na.wav,3,4,a"
    assert parse_fields(text, "status") == ["predicted", "confirmed"]


@pytest.mark.parametrize("placeholder", ["N/A", "NA", "?", "-", "#NAME?", "unknown", "NoID"])
def test_placeholder_is_not_a_class(placeholder):
    result = parse_labels(f"start,end,label\n1,2,{placeholder}")
    assert [label.text for label in result.labels] == [""]
    assert placeholder in result.notes[0]


def test_syllable_that_resembles_placeholder_is_a_class():
    assert parse_fields("start,end,label\n1,2,na", "text") == ["na"]


def test_nocall_row_is_skipped_with_note():
    result = parse_labels("start,end,label,confidence\n0,3,nocall,1.0")
    assert result.labels == []
    assert result.notes[0].startswith("line 2: skipped")
