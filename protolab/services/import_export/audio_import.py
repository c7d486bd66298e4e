"""Copying audio files into a project, as examples or as clips to classify."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from protolab.audio.dsp.takes import TimeSpan, find_event_spans
from protolab.audio.io.files import BACKGROUND_NAMES, find_class_files
from protolab.audio.sound import Sound, batch_sounds
from protolab.common.errors import AudioError, ModelError, ProjectError, UsageError
from protolab.common.jobs import Job, Progress
from protolab.common.report import Report
from protolab.domain.records import Annotation, Recording, SoundClass
from protolab.domain.snapshot import Snapshot
from protolab.domain.transaction import Transaction, check_capacity
from protolab.services.audio_files import (
    format_speed_note,
    list_audio_files,
    read_sounds,
    suggest_speed,
)
from protolab.services.session import Session

if TYPE_CHECKING:
    from protolab.services.classification.embedding_service import SpanKey

_COMMIT_BATCH_SIZE = 200
_MAX_SEGMENTED_FILES = 20  # In a larger import, files are segmented only on request.
_MIN_EXAMPLE_SECONDS = 0.005


@dataclass(frozen=True)
class ImportRequest:
    path: Path
    label: str = ""  # Empty for a clip to classify
    background: bool = False


@dataclass(frozen=True)
class ImportedFile:
    """A file that has been decoded and stored, but is not in the snapshot yet."""

    request: ImportRequest
    recording: Recording
    segments: list[TimeSpan]  # If it contains several sounds
    suggested_speed: float | None  # If it exceeds the backbone's band


def list_class_requests(
    paths: Iterable[Path], label: str, background: bool, report: Report[Any]
) -> list[ImportRequest]:
    return [ImportRequest(file, label, background) for file in list_audio_files(paths, report)]


def list_directory_requests(paths: Iterable[Path], report: Report[Any]) -> list[ImportRequest]:
    """Each subdirectory names a class."""
    requests = []
    for path in paths:
        if not path.is_dir():
            cause = "name its class with --class" if path.exists() else "no such file or folder"
            report.add_failure(path, cause)
        elif files_by_label := find_class_files(path):
            for label, files in files_by_label.items():
                background = label.casefold() in BACKGROUND_NAMES
                requests += [ImportRequest(file, label, background) for file in files]
        else:
            report.add_failure(path, "it contains no audio files")
    return requests


def resolve_background_label(snapshot: Snapshot, label: str | None) -> str:
    """Return the class that background examples go to. It must not be an ordinary class."""
    if label is None:
        backgrounds = (each.name for each in snapshot.classes.values() if each.background)
        label = next(backgrounds, "Background")
    if (sound_class := snapshot.classes_by_name.get(label)) and not sound_class.background:
        raise UsageError(
            f"“{label}” is not a background class, so these files would become its examples. "
            "Name another class, or make that one a background class first."
        )
    return label


def import_audio_files(
    session: Session,
    snapshot: Snapshot,
    requests: Sequence[ImportRequest],
    report: Report[Any],
    on_batch: Callable[[list[ImportedFile]], None],
    cut: bool = False,
) -> Job[None]:
    """Decode, store and embed files. `on_batch` is to pass each batch to `add_imported_files`."""
    check_capacity(snapshot, len(requests), (request.label for request in requests))
    service, backbone = session.embedding_service, None
    with suppress(ModelError):  # Examples can be collected while their model is unavailable.
        backbone = service.get_backbone(snapshot)
    speed = service.resolve_settings(snapshot).speed
    may_segment = cut or len(requests) <= _MAX_SEGMENTED_FILES
    requests_by_digest: dict[str, ImportRequest] = {}

    def store_file(request: ImportRequest, sound: Sound) -> ImportedFile:
        if request.label:
            _check_example(sound)
        recording = session.media.store_sound(sound, os.path.abspath(request.path), request.path)
        first = requests_by_digest.setdefault(recording.digest, request)
        if first.label != request.label:
            raise AudioError(f"it is the same sound as {first.path}, which is in “{first.label}”")
        should_segment = may_segment and request.label and sound.duration_seconds > 1
        segments = find_event_spans(sound) if should_segment else []
        new_speed = suggest_speed(sound, backbone.max_frequency_hz, speed) if backbone else None
        if new_speed:
            report.add_note(format_speed_note(request.path, new_speed))
        return ImportedFile(request, recording, segments if len(segments) > 1 else [], new_speed)

    def iter_batches() -> Iterator[tuple[tuple[int, list[ImportedFile]], dict[SpanKey, Sound]]]:
        decoded = read_sounds([request.path for request in requests], report)
        for indices, sounds in batch_sounds(decoded, backbone.batch_size if backbone else 1):
            files: list[ImportedFile] = []
            whole_sounds: dict[SpanKey, Sound] = {}
            for index, sound in zip(indices, sounds, strict=True):
                try:
                    files.append(file := store_file(requests[index], sound))
                except AudioError as error:
                    report.add_failure(requests[index].path, error)
                    continue
                if not (cut and file.segments):
                    whole_sounds[file.recording.digest, 0.0, sound.duration_seconds, None] = sound
            yield (indices[-1] + 1, files), whole_sounds

    pending: list[ImportedFile] = []
    if backbone:
        embedded = service.cache_embeddings(snapshot, iter_batches())
    else:
        embedded = (tag for tag, _ in iter_batches())
    with closing(embedded):  # An error in `on_batch` must stop the embedding threads.
        for read_count, files in embedded:
            pending += files
            if len(pending) >= _COMMIT_BATCH_SIZE:
                on_batch(pending)
                pending = []
            yield Progress("Adding", read_count, len(requests))
    on_batch(pending)


def add_imported_files(
    transaction: Transaction,
    files: Iterable[ImportedFile],
    cut: bool = False,
    target_class: SoundClass | None = None,
) -> list[Annotation]:
    """Return the annotations that are new or have changed class. Duplicates are added once."""
    if target_class and target_class.id not in transaction.classes:
        raise ProjectError(
            f"“{target_class.name}” was deleted while its examples were being added."
        )
    changed = []
    for file in files:
        request, sound_class = file.request, target_class
        if sound_class is None and request.label:
            sound_class = transaction.get_or_add_class(request.label, request.background)
        class_id = sound_class.id if sound_class else None
        recording = transaction.add_recording(file.recording)
        if existing := transaction.get_annotations(recording.id):
            if sound_class and not any(a.is_example and a.class_id == class_id for a in existing):
                transaction.assign_class(existing, sound_class, is_example=True)
                changed += transaction.get_annotations(recording.id)
            continue
        segments = file.segments if cut and file.segments else [(0.0, recording.duration_seconds)]
        changed += [
            transaction.add_annotation(
                recording, start, end, class_id=class_id, is_example=class_id is not None
            )
            for start, end in segments
        ]
    return changed


def _check_example(sound: Sound) -> None:
    if sound.is_silent:
        raise AudioError("it is silent")
    if sound.duration_seconds < _MIN_EXAMPLE_SECONDS:
        raise AudioError(f"it is too short for an example ({len(sound.samples)} samples)")
