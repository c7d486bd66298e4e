"""The interface of an output, and the thread that keeps a slow one from delaying listening."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from protolab.audio.sound import Sound
from protolab.common.errors import OutputError
from protolab.domain.records import SoundClass

_MAX_QUEUE_LENGTH = 64
_POLL_INTERVAL_SECONDS = 1.0
_ERROR_REPEAT_SECONDS = 60.0
_MIN_LOUDNESS_DB = -50
QUEUE_FULL_MESSAGE = "An output is not keeping up, so some events were not sent to it."


@dataclass(frozen=True, eq=False)
class Trigger:
    sound_class: SoundClass
    confidence: float
    start_seconds: float  # Since listening began
    end_seconds: float
    time: datetime
    sound: Sound

    @property
    def loudness(self) -> float:
        return compute_loudness(self.sound.peak_amplitude)

    def to_message(self) -> dict[str, str | float]:
        """Return the JSON object that network outputs send. It holds no audio."""
        return {
            "label": self.sound_class.name,
            "confidence": round(float(self.confidence), 4),
            "time": self.time.isoformat(timespec="milliseconds"),
        }


def compute_loudness(peak_amplitude: float) -> float:
    """Map a peak of -50 to 0 dBFS linearly onto 0 to 1."""
    peak_db = 20 * math.log10(max(peak_amplitude, 1e-9))
    return max(0.0, min(1.0, 1 - peak_db / _MIN_LOUDNESS_DB))


def format_endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Output:
    """A destination. Constructors do no I/O; the methods run on the output's worker thread.

    `send_*` return whether anything was sent. Any method may raise `OutputError`.
    """

    def open(self) -> None:
        """Connect. After a failure, the other methods are still called, and may retry."""

    def send_event_start(self, trigger: Trigger) -> bool:
        """Called as soon as an event is recognised."""
        return False

    def send_event_end(self, trigger: Trigger) -> bool:
        """Called when the event's duration is known."""
        return False

    def send_probabilities(self, probabilities: Sequence[float]) -> bool:
        return False

    def poll_status(self) -> bool:
        """Called about once a second. Return `True` if the destination is known to be healthy."""
        return False

    def close(self) -> None:
        """Release the connection."""


class OutputWorker:
    """Runs one output on its own thread.

    A view may read `error` (empty while healthy) and `last_sent_at` (`time.monotonic()`, or 0)
    from any thread. `on_error` receives each distinct error once, and again only if it recurs
    after a recovery and at least a minute.
    """

    def __init__(self, output: Output, on_error: Callable[[str], None]) -> None:
        self.output = output
        self.last_sent_at = 0.0
        self.error = ""
        self._on_error = on_error
        self._reported_at: dict[str, float] = {}
        self._tasks: queue.SimpleQueue[Callable[[], bool] | None] = queue.SimpleQueue()
        self._is_closing = False
        self._thread = threading.Thread(target=self._run_tasks, name="output", daemon=True)
        self._thread.start()

    def submit(self, task: Callable[[], bool]) -> None:
        """Queue a `send_*` call without blocking. It is dropped if the queue is full."""
        if self._tasks.qsize() < _MAX_QUEUE_LENGTH:
            self._tasks.put(task)
        else:
            self._report_error(QUEUE_FULL_MESSAGE)

    def close(self, timeout_seconds: float = 0) -> None:
        """Close the output after the queued tasks, waiting for at most `timeout_seconds`."""
        self._is_closing = True
        self._tasks.put(None)
        self._thread.join(timeout_seconds)

    def _run_tasks(self) -> None:
        self._call_safely(self.output.open)
        next_poll_at = time.monotonic() + _POLL_INTERVAL_SECONDS
        while True:
            try:
                task = self._tasks.get(timeout=max(0.0, next_poll_at - time.monotonic()))
            except queue.Empty:
                if self._call_safely(self.output.poll_status):
                    self.error = ""
                next_poll_at = time.monotonic() + _POLL_INTERVAL_SECONDS
                continue
            if task is None:
                break
            started_at = time.monotonic()
            if self._call_safely(task):
                self.last_sent_at, self.error = time.monotonic(), ""
            elif self._is_closing and time.monotonic() - started_at > _POLL_INTERVAL_SECONDS:
                break  # Each remaining task would also run into the timeout.
        self._call_safely(self.output.close)

    def _call_safely(self, function: Callable[[], bool | None]) -> bool:
        try:
            return bool(function())
        except OutputError as error:
            self._report_error(str(error))
        except Exception as error:  # No exception from a driver may end the thread.
            logging.getLogger(__name__).debug("An output failed", exc_info=True)
            self._report_error(f"An output failed: {error}")
        return False

    def _report_error(self, message: str) -> None:
        is_new, self.error, now = message != self.error, message, time.monotonic()
        if is_new and now - self._reported_at.get(message, -math.inf) > _ERROR_REPEAT_SECONDS:
            self._reported_at[message] = now
            self._on_error(message)
