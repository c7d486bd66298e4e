import math

import numpy as np

from protolab.detection.interface import DetectorClass, Event, StreamOutput
from protolab.detection.score_curves import ScoreCurveStream, build_score_curves
from protolab.detection.scoring import Candidate
from protolab.detection.selection import ClassRule
from protolab.detection.tracking import EventTracker

CLAP, SNAP, KICK = 1, 2, 3
RULES = [
    ClassRule(DetectorClass(CLAP, "clap", 0.5), 0.3, {SNAP: 1.0}),
    ClassRule(DetectorClass(SNAP, "snap", 0.5), 0.3, {CLAP: 1.0}),
    ClassRule(DetectorClass(KICK, "kick", 0.5), 0.3),
]
CLAP_ONSET = Event(1.0, 1.03, "clap", 0.9, class_id=CLAP)


def track_after_onset(*class_ids):
    tracker, output = EventTracker(RULES), StreamOutput()
    tracker.add_onset_event(CLAP_ONSET, 0.2, output)
    candidates = [Candidate(1.12, 1.02, class_id, 3.0, 0, 1) for class_id in class_ids]
    tracker.process_candidates(candidates, 1.2, output)
    tracker.process_candidates([], math.inf, output)
    return [[e.label for e in part] for part in (output.begun, output.ended, output.retracted)]


def test_confirmed_hit_is_announced_once():
    assert track_after_onset(CLAP) == [["clap"], ["clap"], []]


def test_unconfirmed_hit_is_retracted():
    assert track_after_onset() == [["clap"], [], ["clap"]]


def test_mislabelled_hit_is_corrected_without_second_announcement():
    assert track_after_onset(SNAP) == [["clap"], ["snap"], ["clap"]]


def test_simultaneous_hit_in_other_bands_is_announced_too():
    assert track_after_onset(CLAP, KICK)[0] == ["clap", "kick"]


def test_event_is_announced_before_it_is_final():
    tracker, output = EventTracker(RULES), StreamOutput()
    tracker.process_candidates([Candidate(1.5, 1.0, KICK, 3.0, 0, 1)], 1.5, output)
    assert (len(output.begun), output.ended) == (1, [])


def test_removing_a_class_retracts_its_announcements():
    tracker, output = EventTracker(RULES), StreamOutput()
    tracker.add_onset_event(CLAP_ONSET, 0.2, output)
    tracker.replace_rules(RULES[1:], output)
    assert output.retracted == [CLAP_ONSET]


def test_score_curve_takes_best_covering_event():
    events = [
        Event(0.02, 0.06, "", 0.75, class_id=SNAP),
        Event(0.04, 0.08, "", 0.25, class_id=SNAP),
    ]
    scores = build_score_curves(events, (CLAP, SNAP), 0.1)
    np.testing.assert_array_equal(scores.values.T, [[0] * 5, [0, 0.75, 0.75, 0.25, 0]])


def test_score_curve_of_long_recording_is_compact():
    scores = build_score_curves([Event(9e4, 9e4 + 0.02, "", 0.5, class_id=CLAP)], (CLAP,), 1e5)
    assert len(scores.values) <= 200_000 and scores.values.max() == 0.5


def test_late_candidate_appears_in_live_scores():
    curves = ScoreCurveStream()
    curves.emit_scores([], (CLAP,), 2.0)
    scores = curves.emit_scores([CLAP_ONSET], (CLAP,), 3.0)
    assert (scores.start, scores.end) == (2.0, 3.0)
    assert scores.values[0, 0] == np.float32(0.9) and scores.values[-1, 0] == 0
