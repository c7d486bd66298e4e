"""The recent live events, and the user's corrections to them."""

from collections import deque
from dataclasses import replace

from protolab.domain.records import SoundClass
from protolab.services.monitoring import corrections
from protolab.services.monitoring.events import EventExcerpt, LiveEvent, MonitoringUpdate
from protolab.viewmodels.workspace import Workspace

__all__ = ["LiveEvent", "LiveLog"]

_MAX_EVENT_COUNT = 200
_MAX_UNKNOWN_COUNT = 30
# For each of the two lists: 32 MB for the events' own audio, and as much for their surroundings
_MAX_SAMPLE_COUNT = 8_000_000


class LiveLog:
    """Audio stays in memory unless the user corrects its event. `revision` counts changes."""

    def __init__(self, workspace: Workspace) -> None:
        self.events: deque[LiveEvent] = deque(maxlen=_MAX_EVENT_COUNT)  # Oldest first
        self.unknown_sounds: deque[LiveEvent] = deque(maxlen=_MAX_UNKNOWN_COUNT)
        self.class_filter: int | None = None
        self.is_unknown_shown = False
        self.revision = 0
        self._workspace = workspace
        self._corrected_recording_ids: dict[LiveEvent, int] = {}

    def add_events(self, update: MonitoringUpdate) -> None:
        for events, added in ((self.events, update.ended), (self.unknown_sounds, update.unknown)):
            if added:
                events.extend(added)
                _limit_memory(events)
                self.revision += 1

    def set_filter(self, class_id: int | None, is_unknown_shown: bool) -> None:
        self.class_filter, self.is_unknown_shown = class_id, is_unknown_shown
        self.revision += 1

    def list_visible_events(self) -> list[LiveEvent]:
        """Return the events that pass the filter, newest first."""
        events = [each for each in self.events if self.class_filter in (None, each.class_id)]
        events += self.unknown_sounds if self.is_unknown_shown else ()
        return sorted(events, key=lambda event: event.time, reverse=True)

    def get_class(self, event: LiveEvent) -> SoundClass | None:
        classes = self._workspace.snapshot.classes
        return None if event.class_id is None else classes.get(event.class_id)

    def is_rejected(self, event: LiveEvent) -> bool:
        if (recording_id := self._corrected_recording_ids.get(event)) is None:
            return False
        validations = self._workspace.snapshot.get_validations(recording_id)
        return any(validation.class_id == event.class_id for validation in validations)

    def play_event(self, event: LiveEvent) -> None:
        self._workspace.player.play(lambda: event.sound)

    def reject_event(self, event: LiveEvent) -> None:
        """Save a false alarm as a negative of its class."""
        workspace, sound_class = self._workspace, self.get_class(event)
        if sound_class is None or self.is_rejected(event) or not workspace.check_writable():
            return
        with workspace.edit("Correct a false alarm") as transaction:
            recording = corrections.store_excerpt(
                transaction, workspace.media, *_describe_event(event)
            )
            corrections.add_false_alarm(
                transaction, recording, _get_excerpt(event), sound_class.id, event.confidence
            )
        self._corrected_recording_ids[event] = recording.id
        self.revision += 1
        workspace.offer_undo(f"Saved as a sound that is not “{sound_class.name}”.")

    def add_example(self, event: LiveEvent, sound_class: SoundClass | None) -> None:
        """Save the event as an example of `sound_class`, or with `None` of the background."""
        workspace, before = self._workspace, self._workspace.snapshot
        if not workspace.check_writable():
            return
        with workspace.edit("Add example") as transaction:
            sound_class = sound_class or transaction.get_or_add_background_class()
            recording = corrections.store_excerpt(
                transaction, workspace.media, *_describe_event(event)
            )
            corrections.add_example(transaction, recording, _get_excerpt(event), sound_class)
        if workspace.snapshot is not before:
            workspace.offer_undo(f"Added to “{sound_class.name}”.")


def _get_excerpt(event: LiveEvent) -> EventExcerpt:
    return event.excerpt or EventExcerpt(event.sound, 0.0, event.sound.duration_seconds)


def _describe_event(event: LiveEvent) -> tuple[EventExcerpt, str]:
    return _get_excerpt(event), f"Heard {event.time:%Y-%m-%d %H.%M.%S}"


def _limit_memory(events: deque[LiveEvent]) -> None:
    """Drop the oldest events' excerpts, and then the oldest events, but never the newest."""
    excerpt_sample_count = 0
    for index in reversed(range(len(events))):
        if (excerpt := events[index].excerpt) is None:
            break
        if excerpt_sample_count > _MAX_SAMPLE_COUNT:
            events[index] = replace(events[index], excerpt=None)
        excerpt_sample_count += len(excerpt.sound.samples)
    while len(events) > 1 and sum(len(each.sound.samples) for each in events) > _MAX_SAMPLE_COUNT:
        events.popleft()
