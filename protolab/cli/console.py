"""Results on standard output; progress and messages on standard error."""

import io
import json
import logging
import re
import sys
from typing import Any

from tqdm import tqdm

from protolab.common.jobs import Progress
from protolab.detection.interface import Event

NONE_OF_THESE = "(none of these)"


class _LineStream(io.StringIO):
    """Writes each update of a progress bar as a separate line, for log files."""

    def write(self, text: str) -> int:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
        return len(text)


class Console(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self._bar: Any = None
        self._stage = ""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")

    def emit(self, record: logging.LogRecord) -> None:
        self.print_message(record.getMessage())

    def print_message(self, text: str) -> None:
        if sys.stderr.isatty():
            tqdm.write(_replace_control_characters(text), sys.stderr)
        else:
            print(_replace_control_characters(text), file=sys.stderr, flush=True)

    def print_row(self, *cells: object) -> None:
        self._print_line(
            "\t".join(_replace_control_characters(str(cell)).replace("\t", " ") for cell in cells)
        )

    def print_json(self, /, **values: object) -> None:
        self._print_line(json.dumps(values))

    def print_event(self, event: Event, as_json: bool, **leading_fields: str) -> None:
        start, end, confidence = (round(x, 4) for x in (event.start, event.end, event.confidence))
        if not as_json:
            times = f"{start:.3f}", f"{end:.3f}"
            self.print_row(*leading_fields.values(), *times, event.label, f"{confidence:.0%}")
            return
        self.print_json(
            **leading_fields,
            start=start,
            end=end,
            label=event.label,
            confidence=confidence,
            low_hz=event.low_hz and round(event.low_hz, 1),
            high_hz=event.high_hz and round(event.high_hz, 1),
        )

    def show_progress(self, show_progress: Progress) -> None:
        if show_progress.note:
            self.print_message(show_progress.note)
        if show_progress.stage != self._stage:
            self.end_progress()
            self._stage = show_progress.stage
            stream = sys.stderr if sys.stderr.isatty() else _LineStream()
            timing = {"delay": 0.5} if sys.stderr.isatty() else {"delay": 30, "mininterval": 30}
            self._bar = tqdm(desc=show_progress.stage, leave=False, file=stream, unit="", **timing)
        self._bar.total = show_progress.total or None
        if show_progress.loss is not None:
            self._bar.set_postfix_str(f"loss {show_progress.loss:.3f}", refresh=False)
        self._bar.update(show_progress.done - self._bar.n)

    def end_progress(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar, self._stage = None, ""

    def _print_line(self, line: str) -> None:
        if self._bar is not None and sys.stdout.isatty():
            tqdm.write(line, sys.stdout)
        else:
            print(line, flush=True)


def _replace_control_characters(text: str) -> str:
    """Keep escape sequences in file and class names from reaching the terminal."""
    return re.sub(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", "?", text)
