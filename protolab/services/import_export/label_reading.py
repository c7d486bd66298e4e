"""The first phase of a label import: reading a file and resolving its rows, without editing."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from msgspec import Struct
from msgspec.structs import replace

from protolab.audio.io.decode import decode_file, probe_audio
from protolab.audio.io.files import normalize_file_name
from protolab.common.errors import AudioError, LabelError
from protolab.common.jobs import Job, Progress
from protolab.common.report import format_count
from protolab.domain.records import Recording
from protolab.domain.snapshot import Snapshot
from protolab.domain.transaction import check_capacity
from protolab.formats.label import Label, LabelStatus, ParseResult
from protolab.formats.numeric import is_numeric
from protolab.formats.registry import read_labels
from protolab.services.import_export.deployments import link_recording
from protolab.services.import_export.label_audio import AudioIndex, AudioLocator, AudioNotFoundError
from protolab.services.import_export.label_matching import get_region_key, match_annotations
from protolab.services.import_export.relinking import find_earlier_record
from protolab.services.session import Session
from protolab.storage.media import get_display_name

MIN_TIMELINE_SECONDS = 30  # A longer file is linked and shown on the timeline.
_END_TOLERANCE_SECONDS = 0.05
_WHOLE_FILE_TOLERANCE_SECONDS = 0.002
_MAX_END_TO_DURATION_RATIO = 10
_SITE_HEADERS = ("site", "Site", "SITE")
DUPLICATE_NOTE = "already in the project"


@dataclass(frozen=True, eq=False)
class LabelFile:
    """`result` collects the errors and notes of all phases."""

    path: Path
    result: ParseResult

    @property
    def name(self) -> str:
        return normalize_file_name(self.path.name)

    @property
    def origin(self) -> str:
        """The origin of the annotations that are imported from this file."""
        return format_import_origin(self.name)


class ResolvedLabel(Struct, frozen=True, gc=False):
    """A label that fits its recording. `annotation_id` is what it repeats or corrects."""

    file: LabelFile
    label: Label
    recording: Recording
    annotation_id: int | None


def format_import_origin(file_name: str) -> str:
    return f"imported from {file_name}"


def read_label_file(
    session: Session,
    audio_index: AudioIndex,
    path: Path,
    audio_path: Path | None,
    label_column: str,
) -> Job[tuple[LabelFile, list[ResolvedLabel]]]:
    """Read `path` and find each row's recording. Invalid rows become errors of the `LabelFile`.

    Raises:
        AudioNotFoundError: None of the audio was found.
        LabelError: The file is unreadable, or ambiguous as a whole.
    """
    snapshot, file = audio_index.snapshot, LabelFile(path, read_labels(path, label_column))
    annotated = [x for x in file.result.labels if x.status is not LabelStatus.PREDICTED]
    class_names = (x.text for x in annotated if x.status is not LabelStatus.REJECTED)
    check_capacity(snapshot, len(annotated), class_names)
    locator = AudioLocator(path, audio_path, audio_index)
    stem_header = _find_stem_header(file.result, locator)
    labels_by_name: dict[str, list[Label]] = {}
    for label in file.result.labels:
        name = label.extra_columns[stem_header] if stem_header else _get_audio_name(label)
        labels_by_name.setdefault(name, []).append(label)
    labels_by_path = _locate_audio(file, labels_by_name, locator)

    groups: list[tuple[Recording, list[Label]]] = []
    for index, (resolved_path, labels) in enumerate(labels_by_path.items()):
        yield Progress("Finding the audio", index, len(labels_by_path))
        try:
            recording = audio_index.get_recording(resolved_path)
            recording = recording or _link_audio(session, snapshot, Path(resolved_path), labels)
            session.media.get_content_hash(recording)  # Raises if the audio has changed.
            groups.append((_ensure_channel_count(session, recording, labels), labels))
        except AudioError as error:
            _add_group_error(file.result, labels, f"{resolved_path}: {error}")
    if file.result.may_have_cumulative_times and _fit_cumulative_times(groups):
        raise LabelError(
            f"{path.name}: its times may run across several files. "
            "Add the measurement “File Offset (s)” in Raven."
        )
    resolved: list[ResolvedLabel] = []
    for index, (recording, labels) in enumerate(groups):
        yield Progress("Reading labels", index, len(groups))
        resolved += _resolve_labels(session, snapshot, file, recording, labels)
    return file, resolved


def _find_stem_header(result: ParseResult, locator: AudioLocator) -> str | None:
    """In a table without a file column, return the header of one whose values name audio files."""
    if not result.labels or result.labels[0].audio_path:
        return None
    for header in result.labels[0].extra_columns:
        values = {label.extra_columns.get(header, "") for label in result.labels}
        is_text = all(value and not is_numeric(value) for value in values)
        if is_text and locator.are_file_stems(values):
            result.add_note(f"“{header}” is read as the name of each row's audio file")
            return header
    return None


def _get_audio_name(label: Label) -> str:
    """A site column tells files of one name apart, as their directory would."""
    site = next(filter(None, map(label.extra_columns.get, _SITE_HEADERS)), "")
    if site and label.audio_path and label.audio_path == PureWindowsPath(label.audio_path).name:
        return f"{site}/{label.audio_path}"
    return label.audio_path


def _locate_audio(
    file: LabelFile, labels_by_name: dict[str, list[Label]], locator: AudioLocator
) -> dict[str, list[Label]]:
    labels_by_path: dict[str, list[Label]] = {}
    messages = []
    for name, path in locator.resolve_paths(labels_by_name).items():
        if isinstance(path, str):
            labels_by_path.setdefault(path, []).extend(labels_by_name[name])
        else:
            messages.append(f"{name or 'its audio'}: {path}")
            _add_group_error(file.result, labels_by_name[name], messages[-1])
    if messages and not labels_by_path:
        raise AudioNotFoundError(
            f"{file.path.name}: {messages[0]}. Specify the audio file or its directory (--audio)."
        )
    return labels_by_path


def _add_group_error(result: ParseResult, labels: list[Label], message: str) -> None:
    result.add_error(labels[0].location, f"{message} ({format_count(len(labels), 'row')})")


def _link_audio(session: Session, snapshot: Snapshot, path: Path, labels: list[Label]) -> Recording:
    """Return a stored clip for a short file that is labelled as a whole, otherwise a link."""
    recording = link_recording(session.media, path)
    if earlier := find_earlier_record(session.media, snapshot, recording):
        return earlier if earlier.stored_name else replace(recording, id=earlier.id)
    first, duration = labels[0], recording.duration_seconds
    is_whole_file = (
        len(labels) == 1
        and first.start == 0
        and (first.end is None or abs(first.end - duration) < _WHOLE_FILE_TOLERANCE_SECONDS)
        and (first.channel is None or recording.channel_count == 1)
    )
    if not is_whole_file or duration > MIN_TIMELINE_SECONDS:
        return recording
    clip = session.media.store_sound(decode_file(path), recording.path, path)
    stored = (each for each in snapshot.find_recordings(clip.digest) if not each.on_timeline)
    return next(stored, clip)


def _ensure_channel_count(session: Session, recording: Recording, labels: list[Label]) -> Recording:
    if recording.channel_count or session.media.is_missing(recording):
        return recording
    if all(label.channel is None for label in labels):
        return recording
    channel_count = probe_audio(session.media.get_path(recording)).channel_count
    return replace(recording, channel_count=channel_count)


def _fit_cumulative_times(groups: list[tuple[Recording, list[Label]]]) -> bool:
    """Return whether the labels of each file start after the total length of those before it."""
    elapsed_seconds = 0.0
    starts = [(min(x.start for x in labels), each.duration_seconds) for each, labels in groups]
    for start, duration_seconds in sorted(starts):
        if start < elapsed_seconds - _END_TOLERANCE_SECONDS:
            return False
        elapsed_seconds += duration_seconds
    return bool(groups)


def _resolve_labels(
    session: Session, snapshot: Snapshot, file: LabelFile, recording: Recording, rows: list[Label]
) -> Iterator[ResolvedLabel]:
    labels = []
    for row in rows:
        try:
            labels.append(_fit_label(row, recording, file.result))
        except LabelError as error:
            file.result.add_error(row.location, error)
    annotations = snapshot.get_annotations(recording.id)
    matches = match_annotations(labels, annotations, snapshot, file.origin)
    matched_ids = {annotation.id for annotation in matches.values()}
    if stale := [a for a in annotations if a.origin == file.origin and a.id not in matched_ids]:
        file.result.add_note(
            f"{format_count(len(stale), 'label')} of an earlier import of this file on "
            f"{get_display_name(recording)}, from {stale[0].start:.2f} s on, match no row and "
            "were kept"
        )
    detections = session.document.detections.list_detections(snapshot.imported_runs, recording.id)
    detection_keys = {(get_region_key(each), each.label) for each in detections}
    for index, label in enumerate(labels):
        if label.status is LabelStatus.PREDICTED:
            if (key := (get_region_key(label), label.text)) in detection_keys:
                file.result.add_note(DUPLICATE_NOTE, label.location)
                continue
            detection_keys.add(key)
        yield ResolvedLabel(file, label, recording, matches[index].id if index in matches else None)


def _fit_label(label: Label, recording: Recording, result: ParseResult) -> Label:
    """Return `label` in seconds, within the recording, without a redundant channel or band."""
    duration, channel_count = recording.duration_seconds, recording.channel_count
    divisor = recording.sample_rate if label.is_in_samples else 1
    start, end = label.start / divisor, duration if label.end is None else label.end / divisor
    if start > duration + _END_TOLERANCE_SECONDS or end > _MAX_END_TO_DURATION_RATIO * duration + 3:
        raise LabelError(
            f"{start:g} to {end:g} s is beyond the end of the audio, at {duration:.2f} s"
        )
    if end > duration + _END_TOLERANCE_SECONDS:
        result.add_note("the end is clamped to the end of the audio", label.location)
        start, end = min(start, duration), duration
    if label.channel is not None and 0 < channel_count < label.channel:
        raise LabelError(
            f"channel must be at most {channel_count}, got {label.channel}; rename the column if "
            "it is not the audio channel"
        )
    low_hz, high_hz, nyquist_hz = label.low_hz, label.high_hz, recording.sample_rate / 2
    if low_hz is not None and low_hz >= nyquist_hz:
        message = f"the band starts above the audio's highest frequency, {nyquist_hz:g} Hz"
        result.add_note(message, label.location)
    # Raven has no notation for an absent band, so it is written as the whole range or as empty.
    if low_hz == high_hz or (not low_hz and high_hz is not None and abs(high_hz - nyquist_hz) < 1):
        low_hz = high_hz = None
    channel = None if channel_count == 1 else label.channel
    return replace(
        label,
        start=start,
        end=end,
        low_hz=low_hz,
        high_hz=high_hz,
        channel=channel,
        is_in_samples=False,
    )
