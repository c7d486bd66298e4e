"""The selection that the window's actions apply to."""

from dataclasses import dataclass
from functools import cached_property

from protolab.domain.records import Annotation
from protolab.domain.snapshot import Snapshot


@dataclass(frozen=True)
class Span:
    """A time interval of a recording in seconds, optionally limited to a band and a channel."""

    recording_id: int
    start: float
    end: float
    low_hz: float | None = None
    high_hz: float | None = None
    channel: int | None = None

    @classmethod
    def from_annotation(cls, annotation: Annotation) -> Span:
        return cls(
            annotation.recording_id,
            annotation.start,
            annotation.end,
            annotation.low_hz,
            annotation.high_hz,
            annotation.channel,
        )


@dataclass(frozen=True)
class Selection:
    """Either annotations, or a span that is not annotated yet."""

    annotation_ids: tuple[int, ...] = ()
    span: Span | None = None

    @cached_property
    def annotation_id_set(self) -> frozenset[int]:
        return frozenset(self.annotation_ids)

    def restrict_to(self, snapshot: Snapshot) -> Selection:
        """Return the part of the selection that exists in `snapshot`."""
        span = self.span if self.span and self.span.recording_id in snapshot.recordings else None
        annotation_ids = tuple(filter(snapshot.annotations.__contains__, self.annotation_ids))
        remaining = Selection(annotation_ids, span)
        return self if remaining == self else remaining
