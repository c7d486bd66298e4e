import json

from protolab.formats.label import Label, LabelStatus
from protolab.formats.label_studio import format_labels
from protolab.formats.registry import parse_labels
from tests.formats.helpers import parse_error_locations, parse_fields, parse_spans

REGION = {"id": "r", "value": {"start": 1, "end": 2, "labels": ["dog"]}}


def build_export(*results, data=None, key="annotations", **entry):
    task = {"data": data or {"n": 1, "clip": "a.wav"}, key: [{"result": results, **entry}]}
    return json.dumps([task], indent=1)


def test_region_yields_one_label_for_each_class():
    region = {"value": {"start": 1, "end": 2, "labels": ["dog", "cat"]}}
    assert parse_spans(build_export(region, {"type": "relation"})) == [(1, 2, "dog"), (1, 2, "cat")]


def test_choice_labels_whole_file():
    assert parse_spans(build_export({"value": {"choices": ["rain"]}})) == [(0, None, "rain")]


def test_url_is_read_as_path():
    text = build_export(REGION, data={"url": "https://example.invalid/b%20c.mp3?key=1"})
    assert parse_fields(text, "audio_path") == ["/b c.mp3"]


def test_prediction_has_score_of_its_entry():
    text = build_export(REGION, key="predictions", score=0.7)
    assert parse_fields(text, "status", "confidence") == [("predicted", 0.7)]


def test_choice_on_region_can_reject_it():
    verdict = {"id": "r", "value": {"start": 1, "end": 2, "choices": ["False positive"]}}
    assert parse_fields(build_export(REGION, verdict), "text", "status") == [("dog", "rejected")]


def test_cancelled_annotation_is_skipped_with_note():
    result = parse_labels(build_export(REGION, was_cancelled=True))
    assert result.labels == []
    assert "cancelled" in result.notes[0]


def test_task_without_audio_is_reported():
    assert parse_error_locations(build_export(REGION, data={"text": "x"})) == ["task 1"]


def test_export_uses_local_files_url():
    (task,) = json.loads(format_labels([Label(1, 2, "dog", "/field/a b.wav")]))
    assert task["data"]["audio"] == "/data/local-files/?d=field/a%20b.wav"


def test_exported_prediction_has_score_and_model_version():
    (task,) = json.loads(format_labels([Label(1, 2, "dog", "a.wav", LabelStatus.PREDICTED, 0.5)]))
    (prediction,) = task["predictions"]
    assert (prediction["score"], prediction["model_version"]) == (0.5, "ProtoLab")


def test_region_that_ends_before_its_start_is_reported():
    region = {"value": {"start": 2, "end": 1, "labels": ["dog"]}}
    assert parse_error_locations(build_export(region)) == ["task 1, result 1"]
