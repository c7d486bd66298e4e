"""Scanning from start to finish on one thread: outside files, the project, and for an export."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

from protolab.common.errors import AudioError, ProjectError, UsageError
from protolab.common.jobs import Job
from protolab.common.report import Failure, Report, format_count
from protolab.detection.interface import Event, ScanResult
from protolab.domain.snapshot import Snapshot
from protolab.services.audio_files import format_damage_note
from protolab.services.classification.classifier import FittedClassifier
from protolab.services.scanning.detector_factory import build_detector
from protolab.services.scanning.recording_scan import scan_recordings
from protolab.services.scanning.results import DetectionFilter, DetectionReader
from protolab.services.scanning.runs import RunWriter, find_replaced_recordings
from protolab.services.session import Session
from protolab.storage.detections import DetectionStore, PrivateDatabaseAccess
from protolab.storage.export_paths import build_export_paths
from protolab.storage.library import copy_database

_RECORDING_BATCH_SIZE = 500
_MAX_NAMED_FAILURES = 5


@dataclass(frozen=True, slots=True)
class FileEvent(Event):
    path: str


def scan_files(
    session: Session,
    files: Sequence[Path],
    report: Report[FileEvent],
    on_event: Callable[[FileEvent], None],
    scheduler: str | None = None,
) -> Job[None]:
    """Add the events of `files` to `report`. Nothing is stored."""

    def add_result(path: Path, result: ScanResult | AudioError) -> None:
        if isinstance(result, AudioError):
            report.add_failure(path, result)
            return
        if result.damaged_seconds:
            report.add_note(format_damage_note(path, result.damaged_seconds))
        for event in result.events:
            report.append(convert_to_file_event(event, str(path)))
            on_event(report[-1])

    detector = yield from build_detector(session, (yield from session.fit_classifier(None, report)))
    yield from scan_recordings(session, detector, files, add_result, scheduler)


def scan_project(
    session: Session,
    report: Report[FileEvent],
    on_event: Callable[[FileEvent], None],
    scheduler: str | None = None,
) -> Job[None]:
    """Bring the stored run up to date, and add all of its events to `report`."""
    document = session.document
    if not session.snapshot.timeline_recordings:
        raise UsageError("The project has no recordings. Add some, or name the files to scan.")
    with document.hold_write_lock():
        with document.edit("Relink") as transaction:
            replaced = yield from find_replaced_recordings(session, transaction.snapshot)
            transaction.relink_recordings(replaced)
        classifier = yield from session.fit_classifier(None, report)
        writer = RunWriter(session, classifier, (yield from build_detector(session, classifier)))
        yield from writer.scan_all(report, scheduler=scheduler)
    snapshot = classifier.snapshot
    paths = build_export_paths(snapshot, session.media)
    reader = DetectionReader(session, snapshot)
    for recording_id, event in _iter_current_events(reader, include_answered=True):
        report.append(convert_to_file_event(event, paths[recording_id]))
        on_event(report[-1])


def collect_predictions(session: Session, snapshot: Snapshot) -> Job[dict[int, list[Event]]]:
    """Return the pending scanned events and the predictions of unlabelled clips, by recording ID.

    Raises an error that names what is missing if they would be incomplete. Recordings without
    current results are scanned into a temporary copy of the database, so the project is not
    modified and may be read-only.
    """
    classifier = yield from session.fit_classifier(snapshot)
    if classifier.model is None and snapshot.imported_runs and not classifier.examples.failures:
        return {}
    events: dict[int, list[Event]] = {}
    for annotation_id, event in (yield from _predict_clips(session, classifier)).items():
        events.setdefault(snapshot.annotations[annotation_id].recording_id, []).append(event)
    if not snapshot.timeline_recordings:
        return events
    detector = yield from build_detector(session, classifier)
    report: Report[Any] = Report()
    with closing((yield from copy_database(session.document, snapshot))) as database:
        store = DetectionStore(PrivateDatabaseAccess(database))
        yield from RunWriter(session, classifier, detector, store).scan_all(report)
        _raise_failures(report.failures)
        reader = DetectionReader(session, snapshot, store)
        for recording_id, event in _iter_current_events(reader, include_answered=False):
            events.setdefault(recording_id, []).append(event)
    return events


def predict_clip_labels(session: Session, snapshot: Snapshot) -> Job[dict[int, str]]:
    """Return the predicted class name of each unlabelled clip that has one, by annotation ID."""
    classifier = yield from session.fit_classifier(snapshot)
    events = yield from _predict_clips(session, classifier)
    return {annotation_id: event.label for annotation_id, event in events.items()}


def _predict_clips(session: Session, classifier: FittedClassifier) -> Job[dict[int, Event]]:
    model, snapshot = classifier.require_model(), classifier.snapshot
    unlabelled = [item for item in snapshot.queries if item.class_id is None]
    queries = yield from session.embedding_service.embed_annotations(snapshot, unlabelled)
    # A silent clip merely has no prediction.
    _raise_failures(
        Failure(recording.path, cause)
        for annotation_id, cause in (classifier.examples.failures | queries.failures).items()
        for recording in [snapshot.recordings[snapshot.annotations[annotation_id].recording_id]]
        if session.media.is_missing(recording)
    )
    if not queries.annotations:
        return {}
    scores, events = model.score_embeddings(queries.embeddings), {}
    for row, clip in enumerate(queries.annotations):
        if scores.is_accepted[row]:
            best, confidence = classifier.classes[scores.best_class[row]], scores.confidence[row]
            events[clip.id] = Event(
                clip.start, clip.end, best.name, float(confidence), class_id=best.id
            )
    return events


def _raise_failures(all_failures: Iterable[Failure]) -> None:
    if failures := list(dict.fromkeys(all_failures)):
        details = "; ".join(map(str, failures[:_MAX_NAMED_FAILURES]))
        suffix = "; …" if len(failures) > _MAX_NAMED_FAILURES else "."
        raise ProjectError(
            f"The predictions would be incomplete: {format_count(len(failures), 'file')} cannot "
            f"be read. {details}{suffix}"
        )


def _iter_current_events(
    reader: DetectionReader, include_answered: bool
) -> Iterator[tuple[int, Event]]:
    """Yield the events of the latest run, each with its recording's ID."""
    status = reader.get_status()
    scanned_ids = [key for key in status.coverage if status.get_state(key) == "scanned"]
    for ids in batched(scanned_ids, _RECORDING_BATCH_SIZE, strict=False):
        criteria = DetectionFilter(
            recording_ids=ids, source="scan", include_answered=include_answered
        )
        for item in reader.list_detections(criteria):
            yield item.recording_id, reader.convert_to_event(item)


def convert_to_file_event(event: Event, path: str) -> FileEvent:
    return FileEvent(
        event.start,
        event.end,
        event.label,
        event.confidence,
        path,
        class_id=event.class_id,
        low_hz=event.low_hz,
        high_hz=event.high_hz,
    )
