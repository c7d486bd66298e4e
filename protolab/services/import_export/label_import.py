"""Import of label files into a project."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from protolab.common.errors import LabelError, ProjectError
from protolab.common.jobs import Job
from protolab.common.report import Report, format_count
from protolab.domain.records import Annotation, Detection, DetectionRun, Recording, Validation
from protolab.domain.transaction import Transaction
from protolab.formats.label import Label, LabelStatus
from protolab.services.import_export.label_audio import AudioIndex
from protolab.services.import_export.label_matching import RegionKey, get_region_key
from protolab.services.import_export.label_reading import (
    DUPLICATE_NOTE,
    LabelFile,
    ResolvedLabel,
    read_label_file,
)
from protolab.services.session import Session

type ImportReport = Report[Annotation | Detection]

_ANNOTATION_STATUSES = (LabelStatus.CONFIRMED, LabelStatus.BULK_ACCEPTED)


def import_labels(
    session: Session, path: Path, audio_path: Path | None = None, label_column: str = ""
) -> Job[ImportReport]:
    """Import one file as one edit. See `LabelImporter`."""
    importer = LabelImporter(session)
    labels = yield from importer.read_file(path, audio_path, label_column)
    with session.document.edit("Import labels") as transaction:
        importer.add_labels(transaction, labels)
    return importer.build_report()


def format_import_summary(report: ImportReport) -> str:
    suggestion_count = sum(isinstance(record, Detection) for record in report)
    summary = f"Imported {format_count(len(report) - suggestion_count, 'label')}"
    if suggestion_count:
        summary += f" and {format_count(suggestion_count, 'suggestion')}"
    return f"{summary}."


class LabelImporter:
    """One import: `read_file` on any thread, `add_labels` in batches, then `build_report`.

    Confirmed rows become examples, bulk-accepted rows plain labels, predicted rows detections,
    and rejected rows negative validations.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._audio_index: AudioIndex | None = None
        self._files: list[LabelFile] = []
        self._records: list[Annotation | Detection] = []
        self._runs: dict[LabelFile, DetectionRun] = {}
        self._rejections: dict[int, dict[tuple[RegionKey, str], Validation]] = {}  # By recording ID

    def read_file(
        self, path: Path, audio_path: Path | None = None, label_column: str = ""
    ) -> Job[list[ResolvedLabel]]:
        """Return the labels to pass to `add_labels`, in that order.

        Args:
            audio_path: The audio file, or a directory to search. By default it is searched nearby.
            label_column: Header of the column with the class names; "" to infer it.
        """
        session = self._session
        self._audio_index = index = self._audio_index or AudioIndex(session.snapshot, session.media)
        file, labels = yield from read_label_file(session, index, path, audio_path, label_column)
        self._files.append(file)
        # Annotations create the classes that the other rows refer to.
        return sorted(labels, key=lambda each: each.label.status not in _ANNOTATION_STATUSES)

    def add_labels(self, transaction: Transaction, labels: Iterable[ResolvedLabel]) -> None:
        class_ids = {each.name: each.id for each in transaction.classes.values()}
        recordings: dict[int, Recording] = {}
        for item in labels:
            label = item.label
            try:
                is_annotation = label.status in _ANNOTATION_STATUSES
                if is_annotation and label.text and label.text not in class_ids:
                    class_ids[label.text] = transaction.get_or_add_class(label.text).id
                if (key := item.recording.id) not in recordings:
                    existing = transaction.snapshot.recordings.get(key)
                    if existing and existing.path != item.recording.path:
                        transaction.relink_recordings({key: item.recording})
                    recordings[key] = existing or transaction.add_recording(item.recording)
                self._add_label(transaction, item, recordings[key], class_ids.get(label.text))
            except (LabelError, ProjectError) as error:
                item.file.result.add_error(label.location, error)

    def build_report(self) -> ImportReport:
        """Return the new and changed annotations and detections, with each file's messages."""
        report: ImportReport = Report()
        report.extend(self._records)
        for file in self._files:
            for error in file.result.errors:
                report.add_failure(file.path, error)
            for note in file.result.notes:
                report.add_note(f"{file.path.name}: {note}.")
        return report

    def _add_label(
        self,
        transaction: Transaction,
        item: ResolvedLabel,
        recording: Recording,
        class_id: int | None,
    ) -> None:
        label = item.label
        end, key = label.start if label.end is None else label.end, get_region_key(label)
        match = None
        if item.annotation_id is not None:
            match = transaction.snapshot.annotations.get(item.annotation_id)
        if label.status in _ANNOTATION_STATUSES:
            concurrent = (
                [] if match else transaction.find_annotations(recording.id, label.start, end)
            )
            equal = [annotation for annotation in concurrent if get_region_key(annotation) == key]
            if any(class_id in (None, each.class_id) for each in equal):
                _add_note(item, DUPLICATE_NOTE)
                return
            if any(each.origin != item.file.origin for each in equal):
                _add_note(item, "the same span already has another label, which was kept")
            self._save_annotation(transaction, item, recording, class_id, match)
            return
        if match and match.class_id is not None:
            is_rejected = label.status is LabelStatus.REJECTED
            if match.origin == item.file.origin or (is_rejected and label.origin):
                _add_note(item, f"no longer a label, because it is now {label.status}")
                transaction.remove_labels([match])
            elif is_rejected:
                raise LabelError(f"it rejects the project's label “{label.text}”, which was kept")
        if not recording.on_timeline and not transaction.get_annotations(recording.id):
            transaction.add_annotation(recording, label.start, end, origin=item.file.origin)
        values = _get_region_values(label)
        values.update(class_id=class_id, label=label.text, score=label.confidence)
        if label.status is LabelStatus.PREDICTED:
            if item.file not in self._runs:
                self._runs[item.file] = transaction.add_imported_run(item.file.name)
            run = self._runs[item.file]
            self._records.append(transaction.add_detection(run, recording, **values))
        else:
            rejections = self._get_rejections(transaction, recording)
            if (key, label.text) in rejections:
                _add_note(item, DUPLICATE_NOTE)
                return
            rejections[key, label.text] = transaction.add_validation(
                recording,
                is_correct=False,
                sampling="imported",
                annotator=label.annotator,
                **values,
            )
            _add_note(item, "stored as a rejection, not as a label")

    def _save_annotation(
        self,
        transaction: Transaction,
        item: ResolvedLabel,
        recording: Recording,
        class_id: int | None,
        match: Annotation | None,
    ) -> None:
        label = item.label
        is_bulk = label.status is LabelStatus.BULK_ACCEPTED
        details = _get_region_values(label)
        details.update(annotator=label.annotator)
        labelling: dict[str, Any] = {
            "class_id": class_id,
            "is_example": class_id is not None and not is_bulk,
            "origin": "bulk" if is_bulk else item.file.origin,
            "detection_score": label.confidence,
        }
        rejections = self._get_rejections(transaction, recording)
        if rejections and not is_bulk:
            rejection = rejections.pop((get_region_key(label), label.text), None)
            if rejection and rejection.sampling != "stratified":
                transaction.delete_record(rejection)
        if match is None:
            self._records.append(transaction.add_annotation(recording, **details, **labelling))
            return
        # A format that lacks a field, or rounds the times, must not alter the stored ones.
        changes = {name: value for name, value in details.items() if value not in (None, "", ())}
        if get_region_key(label)[:2] == get_region_key(match)[:2]:
            del changes["start"], changes["end"]
        is_relabelled = class_id is not None and class_id != match.class_id
        if is_relabelled or (class_id is not None and match.origin == "bulk" and not is_bulk):
            changes |= labelling
        if all(getattr(match, name) == value for name, value in changes.items()):
            _add_note(item, DUPLICATE_NOTE)
            return
        updated = transaction.update(match, **changes)
        self._records.append(updated)
        if is_relabelled and match.class_id is not None:
            previous_name = transaction.snapshot.get_label(match)
            _add_note(item, f"the label “{previous_name}” was corrected to “{label.text}”")
        elif get_region_key(updated) != get_region_key(match):
            _add_note(item, "the bounds of the existing label were corrected")

    def _get_rejections(
        self, transaction: Transaction, recording: Recording
    ) -> dict[tuple[RegionKey, str], Validation]:
        if recording.id not in self._rejections:
            snapshot = transaction.snapshot
            self._rejections[recording.id] = {
                (get_region_key(each), snapshot.get_label(each) or each.label): each
                for each in snapshot.get_validations(recording.id)
                if not each.is_correct
            }
        return self._rejections[recording.id]


def _get_region_values(label: Label) -> dict[str, Any]:
    return {
        "start": label.start,
        "end": label.end,
        "low_hz": label.low_hz,
        "high_hz": label.high_hz,
        "channel": label.channel,
        "notes": label.notes,
        "extra_columns": tuple(label.extra_columns.items()),
    }


def _add_note(item: ResolvedLabel, message: str) -> None:
    item.file.result.add_note(message, item.label.location)
