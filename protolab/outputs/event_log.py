"""A CSV of all events, and the audio of the newest ones within a disk limit."""

import re
from collections import deque
from datetime import datetime, timedelta
from pathlib import Path

from protolab.audio.io.wav import encode_wav
from protolab.common.atomic import write_atomically
from protolab.common.errors import OutputError
from protolab.formats.tables import format_csv
from protolab.outputs.base import Output, Trigger

EVENTS_DIRECTORY_NAME = "events"
_COLUMN_NAMES = ("time", "seconds", "label", "confidence", "audio")
_AUDIO_NAME_PATTERN = re.compile(r"\d{8}-\d{6}-\d{6}\.wav")


class EventLog(Output):
    """Rows are kept and retried while `events.csv` is locked, as Excel locks it on Windows."""

    def __init__(self, project_directory: Path, max_megabytes: float) -> None:
        self._directory = project_directory / EVENTS_DIRECTORY_NAME
        self._max_bytes = max_megabytes * 10**6
        self._audio_files: deque[tuple[Path, int]] | None = None  # With sizes, oldest first
        self._used_bytes = 0
        self._pending_rows: list[tuple[object, ...]] = []

    def send_event_end(self, trigger: Trigger) -> bool:
        audio_name = ""
        try:
            audio_name = self._save_audio(trigger)
        except OSError as error:
            raise OutputError(f"An event's audio could not be saved: {error.strerror}.") from error
        finally:
            message = trigger.to_message()
            duration_seconds = round(trigger.end_seconds - trigger.start_seconds, 3)
            self._pending_rows.append(
                (
                    message["time"],
                    duration_seconds,
                    message["label"],
                    message["confidence"],
                    audio_name,
                )
            )
            self._append_pending_rows("events.csv")
        return True

    def poll_status(self) -> bool:
        return self._append_pending_rows("events.csv")

    def close(self) -> None:
        """Rows that still cannot be appended go to a file of their own."""
        try:
            self._append_pending_rows("events.csv")
        except OutputError:
            self._append_pending_rows(f"events-{datetime.now():%Y%m%d-%H%M%S}.csv")

    def _append_pending_rows(self, file_name: str) -> bool:
        """Return whether there were any."""
        if not self._pending_rows:
            return False
        rows = self._pending_rows
        try:
            self._directory.mkdir(exist_ok=True)
            with (self._directory / file_name).open("a", encoding="utf-8-sig", newline="") as file:
                file.write(format_csv(rows if file.tell() else [_COLUMN_NAMES, *rows]))
        except OSError as error:
            raise OutputError(
                f"The event log could not be written to {file_name}: {error.strerror}. "
                "Close any program that has it open."
            ) from error
        self._pending_rows = []
        return True

    def _save_audio(self, trigger: Trigger) -> str:
        """Delete the oldest audio as needed. Return the file name, or "" if over the limit."""
        data = encode_wav(trigger.sound)
        if len(data) > self._max_bytes:
            return ""
        self._directory.mkdir(exist_ok=True)
        if self._audio_files is None:
            paths = (p for p in self._directory.iterdir() if _AUDIO_NAME_PATTERN.fullmatch(p.name))
            self._audio_files = deque((path, path.stat().st_size) for path in sorted(paths))
            self._used_bytes = sum(size for _, size in self._audio_files)
        if not self._evict_audio(self._audio_files, len(data)):
            return ""
        name_time = trigger.time
        while (path := self._directory / f"{name_time:%Y%m%d-%H%M%S-%f}.wav").exists():
            name_time += timedelta(microseconds=1)  # Overlapping events can start together.
        write_atomically(path, data)
        self._audio_files.append((path, len(data)))
        self._used_bytes += len(data)
        return path.name

    def _evict_audio(self, audio_files: deque[tuple[Path, int]], required_bytes: int) -> bool:
        """Return whether `required_bytes` now fit. Files that are open elsewhere are skipped."""
        locked_files = []
        while audio_files and self._used_bytes + required_bytes > self._max_bytes:
            path, size = audio_files.popleft()
            try:
                path.unlink(missing_ok=True)
                self._used_bytes -= size
            except OSError:
                locked_files.append((path, size))
        audio_files.extendleft(reversed(locked_files))
        return self._used_bytes + required_bytes <= self._max_bytes
