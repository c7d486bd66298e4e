"""Candidates to events: competition between classes, overlap suppression, merging and hold-off.

A decision on a candidate uses only the candidates that end at most `ClassRule.wait_seconds` after
it, so a stream and a whole recording give the same events.
"""

import math
from bisect import bisect_right, insort
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from protolab.detection.interface import DetectorClass, Event
from protolab.detection.scoring import Candidate

# Two spans are the same sound if they share this fraction of the shorter one.
MAX_OVERLAP_RATIO = 0.4
MIN_RIVAL_OVERLAP_RATIO = 0.5
TIME_TOLERANCE = 1e-6  # Frame times that are equal may differ by rounding.
_MAX_CANDIDATE_SECONDS = 6.0  # At speed 1


@dataclass(frozen=True)
class MergeRule:
    """Joins detections up to `gap_seconds` apart, within the limits on the event's duration."""

    gap_seconds: float
    min_seconds: float = 0.0
    max_seconds: float = math.inf
    # The longest detection, which is how long a gap must be observed before it is certain
    piece_seconds: float = 1.0


@dataclass(frozen=True)
class ClassRule:
    """How the candidates of one class become events.

    `rival_weights` maps a class ID to how far the two classes exclude each other, from 0 to 1.
    """

    info: DetectorClass
    wait_seconds: float
    rival_weights: Mapping[int, float] = field(default_factory=dict)
    merge: MergeRule | None = None
    logit_offset: float = 0.0  # Added to a candidate's logit after its competition


@dataclass
class Selection:
    events: list[Event] = field(default_factory=list)
    below_threshold: list[Event] = field(default_factory=list)


def compute_overlap_ratio(first: Candidate | Event, second: Candidate | Event) -> float:
    """Return the shared duration as a fraction of the shorter span; negative for a gap."""
    shared = min(first.end, second.end) - max(first.start, second.start)
    return shared / max(TIME_TOLERANCE, min(first.end - first.start, second.end - second.start))


def is_same_sound(first: Candidate | Event, second: Candidate | Event) -> bool:
    return compute_overlap_ratio(first, second) > MAX_OVERLAP_RATIO + TIME_TOLERANCE


def clip_candidates(
    candidates: Iterable[Candidate], duration_seconds: float, sample_rate: int
) -> list[Candidate]:
    """Limit `candidates` to the audio's duration and Nyquist frequency."""
    nyquist_hz = sample_rate / 2
    return [
        item
        if item.end <= duration_seconds and item.high_hz <= nyquist_hz
        else item._replace(
            end=min(item.end, duration_seconds),
            low_hz=item.low_hz if item.low_hz < nyquist_hz else 0.0,
            high_hz=min(item.high_hz, nyquist_hz),
        )
        for item in candidates
        if item.start < duration_seconds
    ]


def convert_to_confidence(logit: float) -> float:
    return round(0.5 + 0.5 * math.tanh(logit / 2), 4)


@dataclass
class _ClassState:
    undecided: list[Candidate] = field(default_factory=list)
    last_selected: Event | None = None
    last_accepted: Event | None = None
    last_event_start: float = -math.inf
    last_event_end: float = -math.inf
    open_event: Event | None = None  # Still being merged
    merged_count: int = 0


class EventSelector:
    def __init__(self, rules: Iterable[ClassRule]) -> None:
        self.rules: dict[int, ClassRule] = {}
        self._states: dict[int, _ClassState] = {}
        self._candidates: list[Candidate] = []
        self.replace_rules(rules)

    def replace_rules(self, rules: Iterable[ClassRule]) -> None:
        """Undecided candidates of the classes that `rules` lack are discarded."""
        self.rules = {rule.info.class_id: rule for rule in rules}
        self._states = {key: self._states.get(key) or _ClassState() for key in self.rules}

    def add_candidates(self, candidates: Iterable[Candidate]) -> None:
        candidates = sorted(candidates)
        self._candidates = sorted(self._candidates + candidates)
        for candidate in candidates:
            insort(self._states[candidate.class_id].undecided, candidate)

    def get_open_events(self) -> list[Event]:
        """Return the merged events that may still grow but are certain to be reported."""
        return [
            event
            for class_id, state in self._states.items()
            if (event := state.open_event) and self._is_reportable(self.rules[class_id], event)
        ]

    def evaluate_candidate(self, candidate: Candidate) -> Event | None:
        """Score `candidate` against the candidates known so far.

        Return `None` if a better candidate of its class covers the same sound.
        """
        rule = self.rules[candidate.class_id]
        first = bisect_right(self._candidates, (candidate.start, math.inf))
        last = bisect_right(self._candidates, (candidate.end + rule.wait_seconds + TIME_TOLERANCE,))
        penalty = 0.0
        for other in self._candidates[first:last]:
            if other.logit <= candidate.logit:
                continue
            if other.class_id == candidate.class_id:
                if not rule.merge and other.end > candidate.end and is_same_sound(candidate, other):
                    return None
            elif compute_overlap_ratio(candidate, other) > MIN_RIVAL_OVERLAP_RATIO:
                # The log-odds of a class that excludes its rival fall by softplus(rival's logit).
                softplus = max(other.logit, 0) + math.log1p(math.exp(-abs(other.logit)))
                penalty = max(penalty, rule.rival_weights.get(other.class_id, 0.0) * softplus)
        return Event(
            round(candidate.start, 6),
            round(candidate.end, 6),
            rule.info.label,
            convert_to_confidence(candidate.logit - penalty + rule.logit_offset),
            class_id=candidate.class_id,
            low_hz=candidate.low_hz,
            high_hz=candidate.high_hz,
        )

    def select_events(self, horizon_seconds: float) -> Selection:
        """Make the decisions that the candidates ending by `horizon_seconds` allow."""
        selection, earliest_needed = Selection(), horizon_seconds
        for class_id, state in self._states.items():
            rule = self.rules[class_id]
            decided_until = horizon_seconds - rule.wait_seconds
            decided_count = bisect_right(state.undecided, (decided_until,))
            for candidate in state.undecided[:decided_count]:
                if event := self.evaluate_candidate(candidate):
                    self._select_event(rule, state, event, selection)
            del state.undecided[:decided_count]
            if state.open_event:
                delay = rule.merge.gap_seconds + rule.merge.piece_seconds if rule.merge else 0
                if state.open_event.end + delay < decided_until:
                    self._close_event(rule, state, selection)
            longest = _MAX_CANDIDATE_SECONDS * rule.info.speed
            earliest_needed = min(earliest_needed, decided_until - longest)
        del self._candidates[: bisect_right(self._candidates, (earliest_needed,))]
        return selection

    def _select_event(
        self, rule: ClassRule, state: _ClassState, event: Event, selection: Selection
    ) -> None:
        if event.confidence < rule.info.threshold:
            previous = state.last_selected
            if not (previous and is_same_sound(previous, event)):
                state.last_selected = event
                selection.below_threshold.append(event)
        elif rule.merge:
            state.last_selected = event
            self._merge_event(rule, rule.merge, state, event, selection)
        elif not (state.last_accepted and is_same_sound(state.last_accepted, event)):
            state.last_selected = state.last_accepted = event
            self._close_event(rule, state, selection)
            state.open_event = event
            self._close_event(rule, state, selection)

    def _merge_event(
        self,
        rule: ClassRule,
        merge: MergeRule,
        state: _ClassState,
        event: Event,
        selection: Selection,
    ) -> None:
        current = state.open_event
        if current is None or not (
            event.start <= current.end + merge.gap_seconds + TIME_TOLERANCE
            and event.end <= current.end + merge.gap_seconds + merge.piece_seconds + TIME_TOLERANCE
            and event.end - current.start <= merge.max_seconds
        ):
            self._close_event(rule, state, selection)
            if event.end > state.last_event_end:
                state.open_event = replace(event, start=max(event.start, state.last_event_end))
                state.merged_count = 1
            return
        state.merged_count += 1
        confidence_change = (event.confidence - current.confidence) / state.merged_count
        state.open_event = replace(
            current,
            start=max(min(current.start, event.start), state.last_event_end),
            end=max(current.end, event.end),
            confidence=round(current.confidence + confidence_change, 4),
            low_hz=min(current.low_hz or 0.0, event.low_hz or 0.0),
            high_hz=max(current.high_hz or 0.0, event.high_hz or 0.0),
        )

    def _is_reportable(self, rule: ClassRule, event: Event) -> bool:
        min_seconds = rule.merge.min_seconds if rule.merge else 0.0
        last_start = self._states[rule.info.class_id].last_event_start
        is_held_off = event.start - last_start < rule.info.hold_off - TIME_TOLERANCE
        is_held_off = is_held_off and rule.info.hold_off > 0
        return event.end - event.start >= min_seconds - TIME_TOLERANCE and not is_held_off

    def _close_event(self, rule: ClassRule, state: _ClassState, selection: Selection) -> None:
        event, state.open_event = state.open_event, None
        if event and self._is_reportable(rule, event):
            state.last_event_start, state.last_event_end = event.start, event.end
            selection.events.append(event)
