"""Long operations on the main thread, run in short time slices between its other events."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator

from protolab.common.worker import Dispatch

_SLICE_SECONDS = 0.01


class TimeSlicedQueue:
    """Exhausts iterators in FIFO order, and calls `on_slice_end` after each time slice."""

    def __init__(self, dispatch: Dispatch, on_slice_end: Callable[[], object]) -> None:
        self._dispatch, self._on_slice_end = dispatch, on_slice_end
        self._queue: deque[Iterator[None]] = deque()
        self._is_scheduled = False

    @property
    def is_busy(self) -> bool:
        return bool(self._queue)

    def enqueue(self, steps: Iterator[None]) -> None:
        """Add an iterator. If the queue was empty, its first slice runs before this returns."""
        self._queue.append(steps)
        if len(self._queue) == 1:
            self._run_slice(_SLICE_SECONDS)

    def drain(self) -> None:
        self._run_slice(math.inf)

    def _run_scheduled_slice(self) -> None:
        self._is_scheduled = False
        self._run_slice(_SLICE_SECONDS)

    def _run_slice(self, seconds: float) -> None:
        if not self._queue:
            return
        deadline = time.monotonic() + seconds
        try:
            while self._queue:
                steps = self._queue.popleft()  # Its last step may call `enqueue` or `drain`.
                if any(time.monotonic() >= deadline for _ in steps):
                    self._queue.appendleft(steps)
                    break
        finally:
            if self._queue and not self._is_scheduled:
                self._is_scheduled = True
                self._dispatch(self._run_scheduled_slice)
            self._on_slice_end()
