"""Decoding many short, consecutive spans of a file without opening it for each."""

import math
import threading
from pathlib import Path

from protolab.audio.io.decode import decode_span
from protolab.audio.sound import Sound

_MAX_GAP_SECONDS = 2
_MAX_WINDOW_SECONDS = 32
_MAX_WINDOW_SAMPLES = 2_000_000


class ReadAheadDecoder(threading.local):
    """Returns the samples of `decode_span`. Each thread has its own window of decoded audio.

    The window doubles while each span starts shortly after the previous one.
    """

    def __init__(self) -> None:
        self._key: tuple[Path, str, int | None] | None = None
        self._window: Sound | None = None
        self._window_start = 0  # Whole seconds, so that sample indexes stay exact
        self._previous_span = (0.0, 0.0)

    def read_span(
        self, path: Path, digest: str, start: float, end: float, channel: int | None
    ) -> Sound:
        key, (previous_start, previous_end) = (path, digest, channel), self._previous_span
        self._previous_span = (start, end)
        is_sequential = (
            key == self._key and previous_start < start <= previous_end + _MAX_GAP_SECONDS
        )
        if not is_sequential or end - start > _MAX_GAP_SECONDS:
            self._key, self._window = key, None
            return decode_span(path, start, end, channel=channel)
        window = self._window
        if window is None or end > self._window_start + window.duration_seconds:
            seconds = 0.0
            if window:
                max_seconds = min(_MAX_WINDOW_SECONDS, _MAX_WINDOW_SAMPLES / window.sample_rate)
                seconds = min(2 * window.duration_seconds, max_seconds)
            self._window_start = math.floor(start)
            window_end = max(math.ceil(end), self._window_start + seconds)
            window = decode_span(path, self._window_start, window_end, channel=channel)
            self._window = window
        if window.lost_seconds:
            return decode_span(path, start, end, channel=channel)
        offset = self._window_start * window.sample_rate
        first, last = (round(time * window.sample_rate) - offset for time in (start, end))
        return Sound(window.samples[first:last].copy(), window.sample_rate)
