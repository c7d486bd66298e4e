"""Per-frame scores from scored candidates: each frame takes the best candidate that covers it."""

import math
from collections.abc import Iterable

import numpy as np

from protolab.detection.interface import SCORE_FRAME_SECONDS, Event, FrameScores

_MAX_FRAME_COUNT = 200_000
_MIN_PULSE_FRAMES = 10


def _get_frame_range(event: Event, frame_seconds: float) -> tuple[int, int]:
    first = math.floor(event.start / frame_seconds + 1e-6)
    return first, max(first + 1, math.ceil(event.end / frame_seconds - 1e-6))


def build_score_curves(
    events: Iterable[Event], class_ids: tuple[int, ...], duration_seconds: float
) -> FrameScores:
    """Return float16 scores for a whole recording, with longer frames for a long one."""
    stride = max(1, math.ceil(duration_seconds / SCORE_FRAME_SECONDS / _MAX_FRAME_COUNT))
    frame_seconds = stride * SCORE_FRAME_SECONDS
    values = np.zeros((math.ceil(duration_seconds / frame_seconds), len(class_ids)), np.float16)
    columns: dict[int | None, int] = {key: index for index, key in enumerate(class_ids)}
    for event in sorted(events, key=lambda event: event.confidence):
        first, end = _get_frame_range(event, frame_seconds)
        values[first:end, columns[event.class_id]] = event.confidence
    return FrameScores(class_ids, values, 0.0, frame_seconds)


class ScoreCurveStream:
    """A candidate is known only after its end, so one that is late is drawn when it arrives."""

    def __init__(self) -> None:
        self._frame_count = 0
        self._pulses: list[tuple[int, int, Event]] = []

    def emit_scores(
        self, events: Iterable[Event], class_ids: tuple[int, ...], until_seconds: float
    ) -> FrameScores:
        """Add `events`, and return the frames from the previous call's end to `until_seconds`."""
        origin = self._frame_count
        for event in events:
            first, end = _get_frame_range(event, SCORE_FRAME_SECONDS)
            if first < origin:
                length = min(max(end - first, _MIN_PULSE_FRAMES), 3 * _MIN_PULSE_FRAMES)
                first, end = origin, max(end, origin + length)
            self._pulses.append((first, end, event))
        self._frame_count = max(origin, math.floor(until_seconds / SCORE_FRAME_SECONDS + 1e-6))
        values = np.zeros((self._frame_count - origin, len(class_ids)), np.float32)
        for first, end, event in self._pulses:
            if event.class_id in class_ids:
                cells = values[
                    max(0, first - origin) : end - origin, class_ids.index(event.class_id)
                ]
                np.maximum(cells, event.confidence, out=cells)
        self._pulses = [pulse for pulse in self._pulses if pulse[1] > self._frame_count]
        return FrameScores(class_ids, values, origin * SCORE_FRAME_SECONDS)
