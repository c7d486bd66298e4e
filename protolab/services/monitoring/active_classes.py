"""The classes that are sounding now, for the probability stream and the displays."""

import math

from protolab.services.monitoring.events import LiveEvent, MonitoringUpdate

_MIN_SUSTAINED_SECONDS = 0.5


class ActiveClasses:
    """Holds each class's latest event for `hold_seconds` after its end, or until a later sound.

    Events that overlap are held together. `now` is seconds on any one clock.
    """

    def __init__(self, hold_seconds: float) -> None:
        self._hold_seconds = hold_seconds
        self._entries: dict[int | None, tuple[LiveEvent, float]] = {}  # With the time of expiry

    def apply_update(self, update: MonitoringUpdate, now: float) -> None:
        for event in update.begun:
            self._entries = {
                class_id: (held, expiry)
                for class_id, (held, expiry) in self._entries.items()
                if held.end > event.start
                or (expiry == math.inf and held.end - held.start >= _MIN_SUSTAINED_SECONDS)
            }
            self._entries[event.class_id] = (event, math.inf)
        for event in update.ended:
            if self._is_held(event):
                self._entries[event.class_id] = (event, now + self._hold_seconds)
        for event in update.retracted:
            if self._is_held(event):
                del self._entries[event.class_id]

    def get_events(self, now: float) -> list[LiveEvent]:
        return [event for event, expiry in self._entries.values() if now < expiry]

    def get_open_events(self) -> list[LiveEvent]:
        return [event for event, expiry in self._entries.values() if expiry == math.inf]

    def _is_held(self, event: LiveEvent) -> bool:
        """Whether the held event of its class is this sound, and not a later one."""
        entry = self._entries.get(event.class_id)
        return entry is not None and entry[0].start <= event.end
