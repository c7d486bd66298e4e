"""The format-independent label type that readers return and writers accept."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from heapq import nsmallest

from msgspec import Struct

from protolab.common.errors import LabelError

_MAX_TIME = 1e12
_MAX_LISTED_LOCATIONS = 5
_NO_DETECTION = re.compile(r"no[ _-]?(call|detection|bird|event)s?", re.IGNORECASE)
# "NA" is case-sensitive: "na" and "Na" are syllables and drum strokes.
_MISSING_VALUE = re.compile(
    r"NA|(?i:#?n/a|n\.a\.|<na>|nan|null|none|#(name\?|ref!|value!|div/0!|num!))|[-–—?.]+"
)
_UNIDENTIFIED = re.compile(
    r"no[ _]?id|unk|unknown|unidentified|unlabell?ed|tbd|todo", re.IGNORECASE
)


class LabelStatus(StrEnum):
    """Who vouches for a label. The values are written to label files."""

    CONFIRMED = "confirmed"
    BULK_ACCEPTED = "bulk-accepted"  # Accepted by score, without a person listening to it.
    PREDICTED = "predicted"
    REJECTED = "rejected"


class Label(Struct, frozen=True, gc=False):
    """One labelled span. Times are seconds from the start of the audio file.

    Attributes:
        end: `None` extends the span to the end of the file.
        audio_path: The audio file as the label file names it, or "" if it names none.
        channel: Channel number from 1, or `None` for the mix of all channels.
        origin: The action or model that produced the label.
        extra_columns: Values of the columns that have no field here, by header.
        is_in_samples: `start` and `end` are sample indexes. Only readers set this.
        location: Position in the label file for messages, such as "line 4".
    """

    start: float
    end: float | None
    text: str
    audio_path: str = ""
    status: LabelStatus = LabelStatus.CONFIRMED
    confidence: float | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    channel: int | None = None
    origin: str = ""
    annotator: str = ""
    notes: str = ""
    peak_hz: float | None = None
    bandwidth_hz: float | None = None
    extra_columns: Mapping[str, str] = {}
    is_in_samples: bool = False
    location: str = ""

    def __post_init__(self) -> None:
        if not 0 <= self.start < _MAX_TIME:
            raise LabelError(f"start must be a time in the recording, got {self.start:g}")
        if self.end is not None and not self.start <= self.end < _MAX_TIME:
            raise LabelError(f"end must be after start ({self.start:g}), got {self.end:g}")
        if self.confidence is not None and not 0 <= self.confidence <= 1:
            raise LabelError(f"confidence must be between 0 and 1, got {self.confidence:g}")
        if self.low_hz is not None and self.high_hz is not None and self.low_hz > self.high_hz:
            raise LabelError(
                f"low frequency ({self.low_hz:g} Hz) exceeds high frequency ({self.high_hz:g} Hz)"
            )


@dataclass(frozen=True, slots=True)
class AudioProperties:
    """What writers need to know about an audio file."""

    duration_seconds: float
    sample_rate: int
    channel_count: int = 1


@dataclass
class ParseResult:
    """The labels of one file, and an account of every row that is not among them.

    Attributes:
        errors: One message for each invalid row, prefixed with its location.
        may_have_cumulative_times: The table covers several audio files and does not state
            whether its times restart in each file.
    """

    labels: list[Label] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    may_have_cumulative_times: bool = False
    _locations_by_note: dict[str, list[str]] = field(default_factory=dict)

    def add_error(self, location: str, error: object) -> None:
        self.errors.append(f"{location}: {error}")

    def add_note(self, message: str, location: str = "") -> None:
        """Record how input was interpreted. Equal messages are merged into one note."""
        locations = self._locations_by_note.setdefault(message, [])
        if location:
            locations.append(location)

    @property
    def notes(self) -> list[str]:
        return [
            f"{format_locations(locations)}: {message}" if locations else message
            for message, locations in self._locations_by_note.items()
        ]

    def resolve_class_name(self, text: str, location: str) -> str | None:
        """Return the class name in `text`: "" for an unidentified sound, `None` for no sound."""
        text = " ".join(text.split())
        if not is_placeholder(text):
            return text
        if _NO_DETECTION.fullmatch(text):
            self.add_note(f"skipped, because “{text}” marks the absence of a sound", location)
            return None
        self.add_note(f"“{text}” is a placeholder, so the span has no class", location)
        return ""


def format_locations(locations: list[str]) -> str:
    first = nsmallest(_MAX_LISTED_LOCATIONS, locations, key=lambda text: (len(text), text))
    listed = ", ".join(first)
    remaining_count = len(locations) - _MAX_LISTED_LOCATIONS
    return f"{listed} and {remaining_count:,} more" if remaining_count > 0 else listed


@lru_cache(maxsize=4096)
def is_missing_value(text: str) -> bool:
    """Return whether `text` is empty, or is how a person, R or a spreadsheet writes "no value"."""
    return not text or _MISSING_VALUE.fullmatch(text) is not None


@lru_cache(maxsize=4096)
def is_placeholder(text: str) -> bool:
    """Return whether a label's text stands in for a class name."""
    return any(p.fullmatch(text) for p in (_MISSING_VALUE, _UNIDENTIFIED, _NO_DETECTION))
