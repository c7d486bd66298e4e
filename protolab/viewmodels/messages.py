"""Messages for the window's banner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from protolab.common.errors import AudioError, ProtoLabError
from protolab.common.report import Report

type MessageAction = tuple[str, Callable[[], object]]  # A button's text and callback

EXPECTED_ERRORS = (ProtoLabError, OSError)


@dataclass(frozen=True)
class Message:
    text: str
    is_error: bool = False
    action: MessageAction | None = None
    details: Sequence[str] = ()


def build_report_message(text: str, report: Report[Any], action: MessageAction | None) -> Message:
    """Append the failures of an import or export to its summary, `text`."""
    if len(report.failures) == 1:
        failure = report.failures[0]
        text += f" Skipped {Path(failure.path).name}: {failure.cause.rstrip('.')}."
    elif report.failures:
        text += f" {len(report.failures)} were skipped."
    details = [*map(str, report.failures), *report.notes]
    return Message(text.strip() or "No sounds were found.", bool(report.failures), action, details)


def format_error(error: Exception) -> str:
    """Return the message for one of `EXPECTED_ERRORS`. Any other error is raised again."""
    if isinstance(error, AudioError):
        return f"That sound cannot be used: {error}."
    if isinstance(error, ProtoLabError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'The disk'}: {error.strerror or error}."
    raise error
