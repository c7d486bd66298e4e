from dataclasses import astuple
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protolab.training.event_evaluation import (
    EvaluationProtocol,
    LabelledEvent,
    build_tasks,
    match_events,
    score_task,
)

PATH = Path("a.wav")


def make_events(count, label="call", path=PATH):
    """Half-second events that start at 1 s, 2 s and so on."""
    return [LabelledEvent(path, start, start + 0.5, label) for start in range(1, count + 1)]


@pytest.mark.parametrize(
    ("detection", "is_match"),
    [
        (LabelledEvent(PATH, 1.5, 2.5, "call"), True),
        (LabelledEvent(PATH, 1.6, 2.6, "call"), False),
        (LabelledEvent(PATH, 1.04, 9.0, "call"), True),
        (LabelledEvent(PATH, 1.06, 9.0, "call"), False),
        (LabelledEvent(PATH, 1.0, 2.0, "song"), False),
        (LabelledEvent(Path("b.wav"), 1.0, 2.0, "call"), False),
    ],
    ids=["IoU 0.33", "IoU 0.25", "in collar", "outside collar", "other class", "other file"],
)
def test_a_match_needs_overlap_or_a_close_onset(detection, is_match):
    reference = LabelledEvent(PATH, 1.0, 2.0, "call")
    assert match_events([detection], [reference], 0.05) == [reference if is_match else None]


@given(st.sets(st.tuples(st.integers(0, 50), st.integers(1, 20)), max_size=8))
def test_each_reference_matches_exactly_one_of_its_duplicates(spans):
    references = [LabelledEvent(PATH, start, start + length, "call") for start, length in spans]
    matches = match_events(references * 2, references, 0.05)
    assert sorted(match for match in matches if match is not None) == sorted(references)


def test_the_first_five_events_are_the_examples():
    (task,) = build_tasks({PATH: make_events(9)}, EvaluationProtocol())
    assert (task.examples, task.query_paths) == (make_events(5), [PATH])


@pytest.mark.parametrize("events", [make_events(8), make_events(20, "other")])
def test_rare_and_ignored_classes_make_no_task(events):
    assert build_tasks({PATH: events}, EvaluationProtocol()) == []


def test_across_recordings_the_example_recordings_are_not_queries():
    paths = [Path(f"{index}.wav") for index in range(7)]
    recordings = {path: make_events(2, path=path) for path in paths}
    (task,) = build_tasks(recordings, EvaluationProtocol(across_recordings=True))
    assert task.examples == [recordings[path][0] for path in paths[:5]]
    assert task.query_paths == paths[5:]


def test_point_labels_are_expanded_to_spans():
    points = [LabelledEvent(PATH, time, time, "hit") for time in range(1, 10)]
    (task,) = build_tasks({PATH: points}, EvaluationProtocol())
    assert (task.examples[0].start, task.examples[0].end) == pytest.approx((0.99, 1.1))


def test_only_detections_after_the_last_example_are_scored():
    (task,) = build_tasks({PATH: make_events(9)}, EvaluationProtocol())
    false_positives = [LabelledEvent(PATH, 0, 0.2, "call"), LabelledEvent(PATH, 20, 21, "call")]
    (result,) = score_task(task, make_events(7) + false_positives)
    assert astuple(result.metrics) == pytest.approx((2 / 3, 2 / 4, 4 / 7))
