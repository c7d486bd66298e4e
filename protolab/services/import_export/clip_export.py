"""Export of labelled audio as one directory of clips for each class."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

from protolab.audio.io.wav import encode_wav
from protolab.common.atomic import write_atomically
from protolab.common.errors import AudioError, translate_os_errors
from protolab.common.jobs import Job, Progress
from protolab.common.report import Report
from protolab.domain.records import Annotation, Recording
from protolab.domain.snapshot import Snapshot
from protolab.formats.label import LabelStatus
from protolab.services.import_export.label_conversion import get_annotation_status
from protolab.services.session import Session
from protolab.storage.media import MediaStore, get_display_name
from protolab.storage.paths import check_output_path, sanitize_file_name


def export_clips(
    session: Session,
    snapshot: Snapshot,
    output_directory: Path,
    *,
    include_predictions: bool = False,
) -> Job[Report[Path]]:
    """Write each labelled annotation's audio. No existing file is overwritten.

    Clips that no person confirmed go in directories of their own, such as "Wren (predicted)".

    Args:
        include_predictions: Run the classifier, and also write the unlabelled clips.
    """
    report: Report[Path] = Report()
    names: dict[int, str] = {}  # Directory names by annotation ID
    if include_predictions:
        from protolab.services.scanning.project_scan import predict_clip_labels  # Imports torch.

        predictions = yield from predict_clip_labels(session, snapshot)
        names = {key: f"{name} ({LabelStatus.PREDICTED})" for key, name in predictions.items()}
    for annotation in snapshot.annotations.values():
        if name := snapshot.get_label(annotation):
            status = get_annotation_status(annotation)
            names[annotation.id] = name if status is LabelStatus.CONFIRMED else f"{name} ({status})"
    annotations = [each for each in snapshot.annotations.values() if each.id in names]
    annotations.sort(key=lambda each: (each.recording_id, each.start))  # For sequential decoding
    directories: dict[str, Path] = {}
    numbers: dict[Path, Iterator[int]] = defaultdict(lambda: count(1))
    with translate_os_errors():
        check_output_path(output_directory, snapshot)
        for index, annotation in enumerate(annotations):
            yield Progress("Exporting", index, len(annotations))
            recording, name = snapshot.recordings[annotation.recording_id], names[annotation.id]
            try:
                file_name, data = _encode_clip(session.media, recording, annotation)
            except AudioError as error:
                report.add_failure(recording.path, error)
                continue
            if name not in directories:
                directories[name] = _create_class_directory(output_directory, name, directories)
            path = directories[name] / file_name
            report.append(_write_new_file(path, data, numbers[path]))
    return report


def _encode_clip(
    media: MediaStore, recording: Recording, annotation: Annotation
) -> tuple[str, bytes]:
    """Return a file name and its content: a copy of a whole stored file, or else a WAV."""
    stem = sanitize_file_name(Path(get_display_name(recording)).stem)
    start, end, channel = annotation.start, annotation.end, annotation.channel
    if (
        recording.stored_name
        and channel is None
        and start == 0
        and end >= recording.duration_seconds
    ):
        path = media.get_verified_path(recording)
        return stem + path.suffix, path.read_bytes()
    channel_suffix = "" if channel is None else f"_ch{channel}"
    data = encode_wav(media.read_span(recording, start, end, channel))
    return f"{stem}__{start:.3f}{channel_suffix}.wav", data


def _create_class_directory(parent: Path, name: str, existing: Mapping[str, Path]) -> Path:
    used_names = {path.name.casefold() for path in existing.values()}
    candidates = (_append_number(sanitize_file_name(name), number) for number in count(1))
    directory = parent / next(each for each in candidates if each.casefold() not in used_names)
    check_output_path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def _write_new_file(path: Path, data: bytes, numbers: Iterator[int]) -> Path:
    """Write to `path` or a numbered variant of it, unless one already has this content."""
    candidates = (path.with_stem(_append_number(path.stem, number)) for number in numbers)
    while (candidate := next(candidates)).exists(follow_symlinks=False):
        is_same_size = candidate.is_file() and candidate.stat().st_size == len(data)
        if is_same_size and candidate.read_bytes() == data:
            return candidate
    write_atomically(candidate, data, durable=False)  # A flush would cost more than the rest.
    return candidate


def _append_number(name: str, number: int) -> str:
    return name if number == 1 else f"{name} {number}"
