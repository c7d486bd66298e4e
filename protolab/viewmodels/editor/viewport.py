"""The visible part of a recording, and edits of a box's bounds, in the file's seconds and hertz."""

from dataclasses import dataclass, replace
from enum import Flag, auto

from protolab.domain.records import Recording
from protolab.domain.selection import Span

_MIN_VIEW_SAMPLE_COUNT = 512
_MIN_VIEW_BAND_FRACTION = 1 / 200
_MIN_BOX_SAMPLE_COUNT = 16
_MIN_BOX_HZ = 1.0


class Edges(Flag):
    START = auto()
    END = auto()
    LOW = auto()
    HIGH = auto()
    ALL = START | END | LOW | HIGH


@dataclass(frozen=True)
class Viewport:
    recording: Recording
    start: float
    end: float
    low_hz: float
    high_hz: float

    @classmethod
    def from_recording(cls, recording: Recording) -> Viewport:
        viewport = cls(recording, 0, 1, 0, recording.sample_rate / 2)
        return viewport.with_interval(0, recording.duration_seconds)

    @property
    def duration(self) -> float:
        return self.end - self.start

    @property
    def bandwidth(self) -> float:
        return self.high_hz - self.low_hz

    @property
    def nyquist_hz(self) -> float:
        return self.recording.sample_rate / 2

    def with_interval(self, start: float, end: float) -> Viewport:
        """An interval that leaves the recording is shifted back into it."""
        min_seconds = _MIN_VIEW_SAMPLE_COUNT / self.recording.sample_rate
        limit = max(min_seconds, self.recording.duration_seconds)
        start, end = _fit_range(start, end, min_seconds, limit)
        return replace(self, start=start, end=end)

    def with_band(self, low_hz: float, high_hz: float) -> Viewport:
        min_hz = _MIN_VIEW_BAND_FRACTION * self.nyquist_hz
        low_hz, high_hz = _fit_range(low_hz, high_hz, min_hz, self.nyquist_hz)
        return replace(self, low_hz=low_hz, high_hz=high_hz)

    def pan(self, seconds: float, hz: float = 0) -> Viewport:
        viewport = self.with_interval(self.start + seconds, self.end + seconds)
        return viewport.with_band(self.low_hz + hz, self.high_hz + hz)

    def zoom_time(self, scale: float, anchor: float) -> Viewport:
        """Multiply the duration by `scale`, keeping the time `anchor` at its position."""
        scale = max(scale, _MIN_VIEW_SAMPLE_COUNT / self.recording.sample_rate / self.duration)
        return self.with_interval(*(anchor + scale * (t - anchor) for t in (self.start, self.end)))

    def zoom_frequency(self, scale: float, anchor_hz: float) -> Viewport:
        scale = max(scale, _MIN_VIEW_BAND_FRACTION * self.nyquist_hz / self.bandwidth)
        edges = (anchor_hz + scale * (hz - anchor_hz) for hz in (self.low_hz, self.high_hz))
        return self.with_band(*edges)

    def get_band(self, span: Span) -> tuple[float, float]:
        """Return the span's band, with open edges at 0 and at the Nyquist frequency."""
        high_hz = self.nyquist_hz if span.high_hz is None else min(self.nyquist_hz, span.high_hz)
        return min(max(0.0, span.low_hz or 0.0), high_hz), high_hz

    def move_edges(self, span: Span, edges: Edges, seconds: float, hz: float) -> Span:
        """Shift `edges` within the recording. An edge that passes its opposite swaps with it."""
        if seconds and edges & (Edges.START | Edges.END):
            start, end = _move_range(
                (span.start, span.end),
                (Edges.START in edges, Edges.END in edges),
                seconds,
                _MIN_BOX_SAMPLE_COUNT / self.recording.sample_rate,
                self.recording.duration_seconds,
            )
            span = replace(span, start=start, end=end)
        if hz and edges & (Edges.LOW | Edges.HIGH):
            is_moved = Edges.LOW in edges, Edges.HIGH in edges
            band = _move_range(self.get_band(span), is_moved, hz, _MIN_BOX_HZ, self.nyquist_hz)
            low_hz, high_hz = (None, None) if band == (0, self.nyquist_hz) else band
            span = replace(span, low_hz=low_hz, high_hz=high_hz)
        return span


def _fit_range(low: float, high: float, min_length: float, limit: float) -> tuple[float, float]:
    length = min(max(high - low, min_length), limit)
    low = min(max(0.0, low), limit - length)
    return low, min(limit, low + length)


def _move_range(
    bounds: tuple[float, float],
    is_moved: tuple[bool, bool],
    offset: float,
    min_length: float,
    limit: float,
) -> tuple[float, float]:
    if all(is_moved):
        return _fit_range(bounds[0] + offset, bounds[1] + offset, 0, limit)
    low, high = sorted(
        min(max(0.0, value + offset), limit) if is_edge_moved else value
        for value, is_edge_moved in zip(bounds, is_moved, strict=True)
    )
    return (low, high) if high - low >= min_length else _fit_range(low, high, min_length, limit)
