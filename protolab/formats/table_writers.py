"""Writers for CSV and Raven selection tables."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import PureWindowsPath

from protolab.formats.headers import IMPORTED_SUFFIX, Role, classify_header
from protolab.formats.label import AudioProperties, Label
from protolab.formats.tables import format_csv, format_tsv_cell

_CSV_HEADERS = (
    "path", "start", "end", "label", "status", "confidence", "low_hz", "high_hz",
    "channel", "origin", "annotator", "notes", "duration",
)  # fmt: skip
_RAVEN_HEADERS = (
    "Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)",
    "High Freq (Hz)", "Begin Path", "Begin File", "File Offset (s)", "Annotation", "Status",
    "Confidence", "Origin", "Annotator", "Notes", "Delta Time (s)", "Mixed Channels",
)  # fmt: skip
_CSV_MEASUREMENT_HEADERS = ("peak_hz", "bandwidth_hz")
_RAVEN_MEASUREMENT_HEADERS = ("Peak Freq (Hz)", "Bandwidth (Hz)")
# A reader would let columns with these roles override the exported ones.
_OVERRIDING_ROLES = (Role.MANUAL_LABEL, Role.OFFSET, Role.CHANNEL)


def format_csv_labels(labels: Sequence[Label]) -> str:
    """Format a CSV table. Channels are numbered from 1; an empty channel is the mix."""
    headers, optional_rows = _build_optional_columns(labels, _CSV_HEADERS, _CSV_MEASUREMENT_HEADERS)
    rows: list[Sequence[object]] = [headers]
    for label, optional_cells in zip(labels, optional_rows, strict=True):
        end = label.start if label.end is None else label.end
        cells = [
            label.audio_path,
            round(label.start, 6),
            round(end, 6),
            label.text,
            label.status,
            None if label.confidence is None else round(label.confidence, 4),
            label.low_hz,
            label.high_hz,
            label.channel,
            label.origin,
            label.annotator,
            label.notes,
            round(end - label.start, 6),
        ]
        rows.append((*cells, *optional_cells))
    return format_csv(rows)


def format_raven_labels(labels: Sequence[Label], files: Mapping[str, AudioProperties]) -> str:
    """Format a selection table whose times run across `files`, in their order."""
    durations = (properties.duration_seconds for properties in files.values())
    file_starts = dict(zip(files, accumulate(durations, initial=0.0), strict=False))
    file_names = {path: PureWindowsPath(path).name for path in files}
    headers, optional_rows = _build_optional_columns(
        labels, _RAVEN_HEADERS, _RAVEN_MEASUREMENT_HEADERS
    )
    lines = ["\t".join(map(format_tsv_cell, headers))]
    for number, (label, optional_cells) in enumerate(zip(labels, optional_rows, strict=True), 1):
        properties, file_start = files[label.audio_path], file_starts[label.audio_path]
        end = properties.duration_seconds if label.end is None else label.end
        high_hz = properties.sample_rate / 2 if label.high_hz is None else label.high_hz
        cells = [
            str(number),
            "Spectrogram 1",
            str(1 if label.channel is None else label.channel),
            f"{file_start + label.start:.9f}",
            f"{file_start + end:.9f}",
            f"{0 if label.low_hz is None else label.low_hz:.3f}",
            f"{high_hz:.3f}",
            format_tsv_cell(label.audio_path),
            format_tsv_cell(file_names[label.audio_path]),
            f"{label.start:.9f}",
            format_tsv_cell(label.text),
            label.status,
            "" if label.confidence is None else f"{label.confidence:.4f}",
            *map(format_tsv_cell, (label.origin, label.annotator, label.notes)),
            f"{end - label.start:.9f}",
            # Raven has no channel number for the mix.
            "yes" if label.channel is None and properties.channel_count > 1 else "",
        ]
        lines.append("\t".join([*cells, *map(format_tsv_cell, optional_cells)]))
    return "\n".join(lines) + "\n"


def _build_optional_columns(
    labels: Sequence[Label], fixed_headers: Sequence[str], measurement_headers: Sequence[str]
) -> tuple[list[str], list[list[str]]]:
    """Return all headers, and each label's measurement and passed-through cells."""
    is_measured = any(label.peak_hz is not None for label in labels)
    headers = [*fixed_headers, *(measurement_headers if is_measured else ())]
    names = list(dict.fromkeys(name for label in labels for name in label.extra_columns))
    reserved_keys = {classify_header(name).key for name in headers}
    for name in names:
        header = classify_header(name)
        is_reserved = header.key in reserved_keys or header.role in _OVERRIDING_ROLES
        headers.append(name + IMPORTED_SUFFIX if is_reserved else name)
    if len(headers) == len(fixed_headers):
        return headers, [[]] * len(labels)
    rows = []
    for label in labels:
        measurements = (label.peak_hz, label.bandwidth_hz) if is_measured else ()
        cells = ["" if hertz is None else f"{hertz:.1f}" for hertz in measurements]
        rows.append(cells + [label.extra_columns.get(name, "") for name in names])
    return headers, rows
