"""The immutable messages that the monitoring pipeline emits. Imports no torch."""

from dataclasses import dataclass, field
from datetime import datetime

from protolab.audio.devices.ring_buffer import RingBuffer
from protolab.audio.sound import Sound
from protolab.detection.interface import Event, FrameScores

_PRE_ROLL_SECONDS = 0.03
_MAX_SOUND_SECONDS = 10
_CONTEXT_SECONDS = 4.0  # The detector's receptive field
_POST_ROLL_SECONDS = 0.25


@dataclass(frozen=True, eq=False)
class EventExcerpt:
    """An event's audio with its surroundings. `start` and `end` are seconds within `sound`."""

    sound: Sound
    start: float
    end: float

    @property
    def event_sound(self) -> Sound:
        return self.sound.slice_seconds(self.start - _PRE_ROLL_SECONDS, self.end)


@dataclass(frozen=True, eq=False)
class LiveEvent(Event):
    """An event with at most the last 10 s of its audio. An empty `label` is “none of these”.

    `start` and `end` are seconds since listening began, and `time` is the local time of `start`.
    `excerpt` is present only in interactive monitoring.
    """

    time: datetime
    sound: Sound
    excerpt: EventExcerpt | None = None


@dataclass(frozen=True, eq=False)
class MonitoringUpdate:
    """`begun`, `ended` and `scores` are as in `StreamOutput`.

    `unknown` holds distinct sounds that no class matched, about two seconds after their end.
    """

    begun: tuple[LiveEvent, ...] = ()
    ended: tuple[LiveEvent, ...] = ()
    retracted: tuple[LiveEvent, ...] = ()
    unknown: tuple[LiveEvent, ...] = ()
    scores: FrameScores = field(default_factory=FrameScores)

    @property
    def has_events(self) -> bool:
        return bool(self.begun or self.ended or self.retracted or self.unknown)


def read_excerpt(
    ring_buffer: RingBuffer, first_index: int, event: Event, has_context: bool = True
) -> EventExcerpt:
    """Read an event of the stream that started at sample `first_index` of `ring_buffer`."""
    sample_rate = ring_buffer.sample_rate
    start = max(event.start, event.end - _MAX_SOUND_SECONDS)
    before, after = (
        (_CONTEXT_SECONDS, _POST_ROLL_SECONDS) if has_context else (_PRE_ROLL_SECONDS, 0)
    )
    origin_index = max(0, round((start - before) * sample_rate))
    end_index = round((event.end + after) * sample_rate)
    sound = Sound(
        ring_buffer.read(first_index + origin_index, first_index + end_index), sample_rate
    )
    origin = origin_index / sample_rate
    return EventExcerpt(sound, start - origin, min(event.end - origin, sound.duration_seconds))
