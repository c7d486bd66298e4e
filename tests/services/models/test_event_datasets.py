import json

import numpy as np
import pytest

from protolab.common.errors import LabelError
from protolab.services.models.event_datasets import (
    find_event_datasets,
    has_event_labels,
    read_event_dataset,
)
from protolab.training.event_evaluation import EvaluationProtocol
from tests.support.sounds import write_wav

RAVEN_TABLE = (
    "Selection\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\n"
    "1\t0.1\t0.2\t500\t900\tcall\n"
)


@pytest.fixture
def recording(tmp_path):
    return write_wav(tmp_path / "site/a.wav", np.zeros(48_000))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "0.1\t0.2\tcall\n"),
        ("a.csv", "start,end,label\n0.1,0.2,call\n"),
        ("a.Table.1.selections.txt", RAVEN_TABLE),
    ],
)
def test_labels_are_read_from_the_file_beside_the_recording(recording, name, text):
    recording.with_name(name).write_text(text)
    (event,) = read_event_dataset(recording.parent).recordings[recording]
    assert (event.start, event.end, event.label) == (0.1, 0.2, "call")


def test_each_directory_of_labelled_recordings_is_a_dataset(tmp_path, recording):
    recording.with_suffix(".txt").touch()
    write_wav(tmp_path / "unlabelled/b.wav", np.zeros(100))
    assert find_event_datasets(tmp_path) == [recording.parent]


def test_an_empty_label_file_differs_from_a_missing_one(recording):
    recording.with_suffix(".txt").touch()
    unlabelled = write_wav(recording.with_name("b.wav"), np.zeros(100))
    dataset = read_event_dataset(recording.parent)
    assert (dataset.recordings, dataset.unlabelled_paths) == ({recording: []}, [unlabelled])


def test_predictions_are_not_references(recording):
    recording.with_suffix(".txt").write_text("0.1\t0.2\tcall (predicted)\t0.9\n")
    assert read_event_dataset(recording.parent).recordings == {recording: []}


def test_an_invalid_row_raises_a_label_error(recording):
    recording.with_suffix(".txt").write_text("0.1\t0.2\tcall\n0.5\t0.4\tcall\n")
    with pytest.raises(LabelError, match="line 2"):
        read_event_dataset(recording.parent)


@pytest.mark.parametrize(("name", "text"), [("a.txt", "A transcript."), ("a.json", '{"id": 3}')])
def test_other_metadata_beside_a_clip_is_not_an_event_label(recording, name, text):
    recording.with_name(name).write_text(text)
    assert not has_event_labels(recording.parent)


def test_the_protocol_file_overrides_the_defaults(recording):
    document = {"speed": 0.125, "collar": 0.01, "labels": ["call"]}
    recording.with_name("protocol.json").write_text(json.dumps(document))
    expected = EvaluationProtocol(speed=0.125, collar_seconds=0.01, labels=frozenset({"call"}))
    assert read_event_dataset(recording.parent).protocol == expected


@pytest.mark.parametrize("text", ["{", "[]", '{"color": 1}', '{"speed": 0}', '{"collar": "1"}'])
def test_an_invalid_protocol_raises_a_label_error(recording, text):
    recording.with_name("protocol.json").write_text(text)
    with pytest.raises(LabelError, match=r"protocol\.json"):
        read_event_dataset(recording.parent)
