"""Entry points that read a label file of any format and render labels in a chosen one."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

from protolab.common.errors import LabelError
from protolab.formats import audacity, label_studio
from protolab.formats.headers import score_header_row
from protolab.formats.label import AudioProperties, Label, ParseResult
from protolab.formats.table_reader import parse_table
from protolab.formats.table_writers import format_csv_labels, format_raven_labels
from protolab.formats.tables import find_table, read_text

FORMAT_SUFFIXES = {
    "audacity": ".txt",
    "raven": ".selections.txt",
    "csv": ".csv",
    "label-studio": ".json",
}
LABEL_SUFFIXES = frozenset({".txt", ".csv", ".tsv", ".json"})
MAX_LINE_COUNT = 2_000_000
_JSON_START = re.compile(r"\s*(\{|\[\s*([\[\]{]|\Z))")
_BIRDNET_COMBINED_TRACK_NAME = "birdnet_audacitylabels"
_MAX_DIRECTORY_DEPTH = 40


def read_labels(path: Path, label_column: str = "") -> ParseResult:
    """Read a label file, whose content decides the format.

    Args:
        label_column: Header of the column with the class names; "" to infer it.

    Raises:
        LabelError: The file is unreadable, or ambiguous as a whole.
    """
    text = read_text(path)
    try:
        result = parse_labels(text, label_column)
    except LabelError as error:
        raise LabelError(f"{path.name}: {error}") from error
    if path.name.casefold().startswith(_BIRDNET_COMBINED_TRACK_NAME):
        message = (
            "BirdNET combines all recordings in this track without naming them; "
            "import its CSV or Raven table instead"
        )
        if audacity.has_restarting_times(result.labels):
            raise LabelError(f"{path.name}: {message}.")
        result.add_note(f"{message} if it analyzed more than one")
    return result


def parse_labels(text: str, label_column: str = "") -> ParseResult:
    """Parse the text of a label file, with line feeds as line endings."""
    if not text or text.isspace():
        raise LabelError("it is empty.")
    if _JSON_START.match(text):
        return label_studio.parse_labels(text)
    if text.count("\n") > MAX_LINE_COUNT:
        raise LabelError(f"it has more than the limit of {MAX_LINE_COUNT:,} lines. Split it.")
    if table := find_table(text, score_header_row):
        return parse_table(table, label_column)
    return audacity.parse_labels(text)


def resolve_format(path: Path, format_name: str | None = None) -> str:
    """Validate `format_name`, or infer it from the suffix of `path`. The default is CSV."""
    if not format_name:
        names = ("raven", "audacity", "label-studio")
        return next((n for n in names if path.name.lower().endswith(FORMAT_SUFFIXES[n])), "csv")
    if format_name not in FORMAT_SUFFIXES:
        choices = ", ".join(FORMAT_SUFFIXES)
        raise LabelError(f"format must be one of {choices}, got “{format_name}”.")
    return format_name


def render_label_files(
    labels: Sequence[Label],
    files: Mapping[str, AudioProperties],
    output_path: Path,
    format_name: str,
    *,
    is_directory: bool = False,
) -> dict[Path, str]:
    """Return the text of each file of an export, without writing anything.

    An Audacity track describes one audio file, so for several `output_path` is a directory.

    Args:
        files: Every audio file that the export covers, by path, including those without labels.
        is_directory: Treat `output_path` as a directory of tracks even for one audio file.
    """
    file_indexes = {path: index for index, path in enumerate(files)}
    labels = sorted(labels, key=lambda label: (file_indexes[label.audio_path], label.start))
    match resolve_format(output_path, format_name):
        case "raven":
            return {output_path: format_raven_labels(labels, files)}
        case "csv":
            return {output_path: format_csv_labels(labels)}
        case "label-studio":
            return {output_path: label_studio.format_labels(labels)}
    if len(files) <= 1 and not is_directory and not output_path.is_dir():
        return {output_path: audacity.format_labels(labels)}
    labels_by_file: dict[str, list[Label]] = {path: [] for path in files}
    for label in labels:
        labels_by_file[label.audio_path].append(label)
    return {
        output_path / track_path: audacity.format_labels(track)
        for track_path, track in zip(
            _build_track_paths(list(files)), labels_by_file.values(), strict=True
        )
    }


def encode_text(path: Path, text: str) -> bytes:
    """Encode as UTF-8. A non-ASCII CSV gets the byte order mark that Excel needs."""
    needs_mark = path.suffix.lower() == ".csv" and not text.isascii()
    return text.encode("utf-8-sig" if needs_mark else "utf-8", "replace")


def _build_track_paths(audio_paths: list[str]) -> list[Path]:
    """Return a unique relative path for each audio file, with as few directories as possible."""
    parts = [
        [part for part in path.parts[bool(path.anchor) :] if part != ".."]
        for path in map(PureWindowsPath, audio_paths)
    ]
    for keeps_suffix in (False, True):
        for depth in range(1, _MAX_DIRECTORY_DEPTH):
            paths = [Path(*path_parts[-depth:]) for path_parts in parts]
            paths = [p.with_name(f"{p.name if keeps_suffix else p.stem}.txt") for p in paths]
            if len({str(path).casefold() for path in paths}) == len(paths):
                return paths
    raise LabelError("Two audio files have paths that differ only in case. Export as CSV instead.")
