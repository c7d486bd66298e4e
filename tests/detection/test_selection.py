import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from protolab.detection.interface import DetectorClass, StreamOutput, resolve_threshold
from protolab.detection.rules import estimate_logit_offset
from protolab.detection.scoring import Candidate
from protolab.detection.selection import ClassRule, EventSelector, MergeRule, clip_candidates
from protolab.detection.tensor_selection import filter_events, select_class_events
from protolab.detection.tracking import EventTracker


def make_rule(class_id=1, hold_off=0.0, **options):
    return ClassRule(DetectorClass(class_id, f"class {class_id}", 0.5, hold_off), 0.2, **options)


def make_candidate(start, end, logit=3.0, class_id=1):
    return Candidate(end, start, class_id, logit, 100.0, 1000.0)


def select_all(rules, candidates):
    selector = EventSelector(rules)
    selector.add_candidates(candidates)
    return selector.select_events(math.inf)


def list_spans(events):
    return [(event.start, event.end) for event in events]


def test_best_of_overlapping_candidates_is_selected():
    candidates = [make_candidate(1, 1.4, 2), make_candidate(1, 1.5, 4), make_candidate(1.1, 1.6, 1)]
    assert list_spans(select_all([make_rule()], candidates).events) == [(1, 1.5)]


def test_adjacent_candidates_are_separate_events():
    candidates = [make_candidate(1, 1.1), make_candidate(1.1, 1.2)]
    assert len(select_all([make_rule()], candidates).events) == 2


@pytest.mark.parametrize(("weight", "expected_ids"), [(0.0, [1, 2]), (1.0, [2])])
def test_only_exclusive_rivals_suppress_each_other(weight, expected_ids):
    rules = [make_rule(1, rival_weights={2: weight}), make_rule(2, rival_weights={1: weight})]
    candidates = [make_candidate(1, 1.5, 2, class_id=1), make_candidate(1, 1.5, 4, class_id=2)]
    assert [event.class_id for event in select_all(rules, candidates).events] == expected_ids


def test_candidate_below_threshold_is_kept_for_review():
    selection = select_all([make_rule()], [make_candidate(1, 2, logit=-1)])
    assert selection.events == []
    assert selection.below_threshold[0].confidence == pytest.approx(0.269, abs=1e-3)


def test_hold_off_counts_from_last_reported_start():
    candidates = [make_candidate(start, start + 0.1) for start in (0, 0.6, 1.2, 1.8, 2.4)]
    events = select_all([make_rule(hold_off=1.0)], candidates).events
    assert [event.start for event in events] == [0, 1.2, 2.4]


def test_merge_rule_joins_windows_and_drops_short_runs():
    rule = make_rule(merge=MergeRule(gap_seconds=0.5, min_seconds=1.5))
    candidates = [make_candidate(start, start + 1) for start in (0, 0.5, 1.8, 10)]
    assert list_spans(select_all([rule], candidates).events) == [(0, 2.8)]


def test_candidates_are_limited_to_duration_and_nyquist_frequency():
    (clipped,) = clip_candidates([make_candidate(1, 3), make_candidate(2, 3)], 2.0, 1000)
    assert (clipped.end, clipped.high_hz) == (2.0, 500)


def test_class_threshold_overrides_sensitivity():
    assert (resolve_threshold(0, 0.8), resolve_threshold(0.1, 0.5)) == (0.2, 0.1)


RANDOM_CANDIDATES = st.lists(
    st.builds(
        lambda end, length, logit, class_id: make_candidate(
            (end - length) * 0.02, end * 0.02, logit, class_id
        ),
        st.integers(50, 400),
        st.integers(1, 50),
        st.integers(-6, 12).map(lambda value: value / 2 + 0.1),
        st.integers(1, 3),
    ),
    max_size=30,
    unique_by=lambda candidate: (candidate.end, candidate.class_id),
)
RULES = [
    make_rule(1, rival_weights={2: 1.0}),
    make_rule(2, hold_off=0.5, rival_weights={1: 1.0}),
    make_rule(3, merge=MergeRule(0.3)),
]


def track_in_steps(candidates, step_frames):
    tracker, output = EventTracker(RULES), StreamOutput()
    for frame in range(0, 400, step_frames):
        first, last = frame * 0.02, (frame + step_frames) * 0.02
        tracker.process_candidates([c for c in candidates if first < c.end <= last], last, output)
    tracker.process_candidates([], math.inf, output)
    return output


@given(RANDOM_CANDIDATES, st.integers(2, 60))
def test_final_events_are_independent_of_step_size(candidates, step_frames):
    assert set(track_in_steps(candidates, step_frames).ended) == set(
        select_all(RULES, candidates).events
    )


@given(RANDOM_CANDIDATES, st.integers(2, 60))
def test_every_announcement_is_ended_or_retracted(candidates, step_frames):
    output = track_in_steps(candidates, step_frames)
    assert len(output.begun) == len(output.ended) + len(output.retracted)


@given(RANDOM_CANDIDATES)
def test_tensor_selection_matches_event_selector(candidates):
    rows = {
        class_id: torch.tensor(
            [(c.end, c.start, *c[3:6]) for c in sorted(candidates) if c.class_id == class_id],
            dtype=torch.float64,
        ).reshape(-1, 5)
        for class_id in (1, 2)
    }
    rows = {key: filter_events(value, value[:, 0] > 0) for key, value in rows.items()}
    expected = select_all(RULES[:2], [c for c in candidates if c.class_id in rows]).events
    events = torch.cat([select_class_events(rule, rows)[:-1] for rule in RULES[:2]])
    assert list(map(tuple, events[:, [1, 0]].round(decimals=6).tolist())) == list_spans(expected)


@pytest.mark.parametrize(("is_correct", "expected"), [(True, 1.25), (False, -0.8)])
def test_verdicts_shift_logit_offset_within_limits(is_correct, expected):
    assert estimate_logit_offset([(0.5, is_correct)] * 10) == expected


def test_verdicts_that_match_confidence_leave_offset_at_zero():
    assert estimate_logit_offset([(0.75, True)] * 3 + [(0.75, False)]) == 0


def test_logit_offset_moves_candidate_above_threshold():
    assert select_all([make_rule(logit_offset=1.0)], [make_candidate(1, 2, logit=-0.5)]).events
