"""Announcing each sound of a live stream once, before its event is final."""

import math
from collections.abc import Iterable

from protolab.detection.interface import Event, StreamOutput
from protolab.detection.scoring import Candidate
from protolab.detection.selection import ClassRule, EventSelector, is_same_sound

# Rival classes place the end of one sound within about this time of each other.
_RIVAL_WAIT_SECONDS = 0.03
_ONSET_TOLERANCE_SECONDS = 0.065
_EXCLUSIVE_RIVAL_WEIGHT = 0.5
_CONFIRMATION_TIMEOUT_SECONDS = 0.3
_HISTORY_SECONDS = 10.0


class EventTracker:
    """Adds provisional announcements to the final events of an `EventSelector`."""

    def __init__(self, rules: Iterable[ClassRule]) -> None:
        self._selector = EventSelector(rules)
        self._unevaluated: list[Candidate] = []
        self._unconfirmed: list[tuple[Event, float]] = []  # With the time of expiry
        self._onset_events: list[Event] = []
        self._last_announced: dict[int | None, Event] = {}

    def replace_rules(self, rules: Iterable[ClassRule], output: StreamOutput) -> None:
        self._selector.replace_rules(rules)
        class_ids = self._selector.rules
        self._unevaluated = [item for item in self._unevaluated if item.class_id in class_ids]
        self._retract_events(
            [event for event, _ in self._unconfirmed if event.class_id not in class_ids], output
        )

    def add_onset_event(self, event: Event, duration_seconds: float, output: StreamOutput) -> None:
        """Announce a hit from its onset. Its candidate is due within `duration_seconds`."""
        if not self._is_held_off(event):
            self._onset_events.append(event)
            self._announce_event(event, event.start + duration_seconds, output)

    def process_candidates(
        self,
        candidates: list[Candidate],
        horizon_seconds: float,
        output: StreamOutput,
        frame_horizon_seconds: float | None = None,
    ) -> list[Event]:
        """Append transitions to `output`, and return the newly scored candidates as events.

        All candidates are known up to `horizon_seconds`, and those of the frame network, if it is
        ahead, up to `frame_horizon_seconds`.
        """
        rival_horizon = max(horizon_seconds, frame_horizon_seconds or 0.0) - _RIVAL_WAIT_SECONDS
        selector = self._selector
        selector.add_candidates(candidates)
        due: list[Candidate] = []
        waiting: list[Candidate] = []
        for candidate in sorted(self._unevaluated + candidates):
            is_contested = any(selector.rules[candidate.class_id].rival_weights.values())
            is_due = candidate.is_excerpt or not is_contested or candidate.end <= rival_horizon
            (due if is_due else waiting).append(candidate)
        self._unevaluated = waiting
        scored = [event for item in due if (event := selector.evaluate_candidate(item))]
        final_events = selector.select_events(horizon_seconds).events
        for event in sorted(final_events, key=lambda event: event.end):
            if not self._is_announced(event):
                output.begun.append(event)
            self._last_announced[event.class_id] = event
            self._confirm_event(event)
            output.ended.append(event)
        for event in scored:
            rule = self._get_rule(event)
            is_undecided = event.end + rule.wait_seconds >= horizon_seconds
            is_due = is_undecided and not rule.merge and event.confidence >= rule.info.threshold
            if is_due and not self._is_announced(event) and not self._is_held_off(event):
                self._announce_event(event, event.end, output)
        for event in selector.get_open_events():
            if not self._is_announced(event):
                self._announce_event(event, math.inf, output)
        self._retract_events(
            [event for event, expiry in self._unconfirmed if expiry <= horizon_seconds], output
        )
        self._onset_events = [
            event
            for event in self._onset_events
            if event.start > horizon_seconds - _HISTORY_SECONDS
        ]
        return scored

    def _get_rule(self, event: Event) -> ClassRule:
        assert event.class_id is not None
        return self._selector.rules[event.class_id]

    def _is_held_off(self, event: Event) -> bool:
        last = self._last_announced.get(event.class_id)
        hold_off = self._get_rule(event).info.hold_off
        return last is not None and hold_off > 0 and event.start - last.start < hold_off

    def _is_match(self, announced: Event, event: Event) -> bool:
        if announced.class_id != event.class_id:
            return False
        if announced in self._onset_events:
            return abs(announced.start - event.start) < _ONSET_TOLERANCE_SECONDS
        return is_same_sound(announced, event)

    def _is_announced(self, event: Event) -> bool:
        """Whether the sound was announced; a hit counts under the label of an exclusive rival."""
        last = self._last_announced.get(event.class_id)
        announced = [item for item, _ in self._unconfirmed] + ([last] if last else [])
        if any(self._is_match(item, event) for item in announced):
            return True
        rival_weights = self._get_rule(event).rival_weights
        return any(
            abs(onset.start - event.start) < _ONSET_TOLERANCE_SECONDS
            and onset.class_id is not None
            and (
                onset.class_id == event.class_id
                or rival_weights.get(onset.class_id, 0) > _EXCLUSIVE_RIVAL_WEIGHT
            )
            for onset in self._onset_events
        )

    def _announce_event(self, event: Event, expected_end: float, output: StreamOutput) -> None:
        timeout = self._get_rule(event).wait_seconds + _CONFIRMATION_TIMEOUT_SECONDS
        self._unconfirmed.append((event, expected_end + timeout))
        self._last_announced[event.class_id] = event
        output.begun.append(event)

    def _confirm_event(self, event: Event) -> None:
        self._unconfirmed = [
            item for item in self._unconfirmed if not self._is_match(item[0], event)
        ]

    def _retract_events(self, events: list[Event], output: StreamOutput) -> None:
        output.retracted.extend(events)
        self._unconfirmed = [item for item in self._unconfirmed if item[0] not in events]
        for event in events:
            if self._last_announced.get(event.class_id) is event:
                del self._last_announced[event.class_id]
