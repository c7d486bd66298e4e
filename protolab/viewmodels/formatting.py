"""Display text for records, times and settings."""

from pathlib import PurePath

from protolab.audio.dsp.time_scales import TIME_SCALES
from protolab.audio.io.files import AUDIO_SUFFIXES
from protolab.domain.records import SoundClass
from protolab.domain.selection import Span
from protolab.domain.snapshot import Snapshot
from protolab.services.audio_files import format_speed
from protolab.storage.media import get_display_name

__all__ = [
    "SPEEDS",
    "TIME_SCALE_OPTIONS",
    "format_short_span_name",
    "format_span_name",
    "format_speed",
    "format_time",
    "get_display_name",
    "list_numbered_classes",
]

SPEEDS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0, 2.0, 4.0)
TIME_SCALE_OPTIONS = [
    ("From the examples", ""),
    *(
        (f"{each.name.capitalize()}: {each.description}", each.name)
        for each in TIME_SCALES.values()
    ),
]
_MAX_SHORT_NAME_LENGTH = 20


def format_time(seconds: float, decimals: int = 0) -> str:
    """Return m:ss, or h:mm:ss from one hour."""
    minutes, remainder = divmod(round(max(0.0, seconds), decimals), 60)
    prefix = f"{minutes // 60:.0f}:{minutes % 60:02.0f}" if minutes >= 60 else f"{minutes:.0f}"
    return f"{prefix}:{remainder:0{2 + bool(decimals) + decimals}.{decimals}f}"


def format_span_name(snapshot: Snapshot, span: Span) -> str:
    """Return the file's name, with the start time unless the span is the whole file."""
    recording = snapshot.recordings.get(span.recording_id)
    if recording is None:
        return ""
    if span.start == 0 and span.end >= recording.duration_seconds:
        return get_display_name(recording)
    return f"{get_display_name(recording)} at {format_time(span.start, 1)}"


def format_short_span_name(snapshot: Snapshot, span: Span) -> str:
    """Return a name for a table cell. The end of a long name is kept, since numbering is there."""
    recording = snapshot.recordings.get(span.recording_id)
    if recording is None:
        return ""
    name = get_display_name(recording)
    if PurePath(name).suffix.lower() in AUDIO_SUFFIXES:
        name = PurePath(name).stem
    if len(name) > _MAX_SHORT_NAME_LENGTH:
        half = _MAX_SHORT_NAME_LENGTH // 2
        name = f"{name[: half - 1]}…{name[-half:]}"
    if span.start == 0 and span.end >= recording.duration_seconds:
        return name
    return f"{name} {format_time(span.start, 1)}"


def list_numbered_classes(snapshot: Snapshot) -> list[SoundClass]:
    """Return the classes in the order of the keys 1 to 9. Background classes have no key."""
    return [each for each in snapshot.classes.values() if not each.background]
