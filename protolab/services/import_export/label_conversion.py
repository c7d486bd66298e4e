"""Conversion of a recording's records into labels that state who or what made them."""

from collections.abc import Iterable

from protolab.detection.interface import Event
from protolab.domain.records import Annotation, Detection, Recording, Validation
from protolab.domain.snapshot import Snapshot
from protolab.formats.label import Label, LabelStatus
from protolab.services.import_export.label_reading import format_import_origin


def get_annotation_status(annotation: Annotation) -> LabelStatus:
    is_bulk = annotation.origin == "bulk" and not annotation.is_example
    return LabelStatus.BULK_ACCEPTED if is_bulk else LabelStatus.CONFIRMED


def convert_records(
    snapshot: Snapshot, recording: Recording, detections: Iterable[Detection], audio_path: str
) -> list[Label]:
    """Return labels for a recording's annotations and rejections, and for imported `detections`."""
    annotations = (
        _convert_annotation(annotation, snapshot, audio_path)
        for annotation in snapshot.get_annotations(recording.id)
        if annotation.class_id is not None or recording.on_timeline
    )
    # A confirmed detection is already among the annotations.
    rejections = (
        _convert_rejection(validation, snapshot, audio_path)
        for validation in snapshot.get_validations(recording.id)
        if not validation.is_correct
    )
    predictions = (_convert_detection(each, snapshot, audio_path) for each in detections)
    return [*annotations, *rejections, *predictions]


def convert_event(event: Event, audio_path: str) -> Label:
    return Label(
        event.start,
        event.end,
        event.label,
        audio_path,
        LabelStatus.PREDICTED,
        confidence=_get_probability(event.confidence),
        low_hz=event.low_hz,
        high_hz=event.high_hz,
        origin="ProtoLab",
    )


def _convert_annotation(annotation: Annotation, snapshot: Snapshot, audio_path: str) -> Label:
    status = get_annotation_status(annotation)
    has_score = status is LabelStatus.BULK_ACCEPTED or annotation.origin.startswith("imported")
    return _convert_region(
        annotation,
        snapshot.get_label(annotation),
        audio_path,
        status=status,
        score=annotation.detection_score if has_score else None,
        origin=annotation.origin,
    )


def _convert_rejection(validation: Validation, snapshot: Snapshot, audio_path: str) -> Label:
    origins = {"ranked": "reviewed", "stratified": "validated", "imported": "imported"}
    return _convert_region(
        validation,
        snapshot.get_label(validation) or validation.label,
        audio_path,
        status=LabelStatus.REJECTED,
        score=validation.score,
        origin=origins[validation.sampling],
    )


def _convert_detection(detection: Detection, snapshot: Snapshot, audio_path: str) -> Label:
    sound_class = None if detection.class_id is None else snapshot.classes.get(detection.class_id)
    return _convert_region(
        detection,
        sound_class.name if sound_class else detection.label,
        audio_path,
        status=LabelStatus.PREDICTED,
        score=detection.score,
        origin=format_import_origin(snapshot.imported_runs[detection.run_id].name),
    )


def _convert_region(
    region: Annotation | Validation | Detection,
    text: str,
    audio_path: str,
    *,
    status: LabelStatus,
    score: float | None,
    origin: str,
) -> Label:
    low_hz, high_hz = region.low_hz, region.high_hz
    if low_hz is not None and high_hz is not None and low_hz > high_hz:
        low_hz, high_hz = high_hz, low_hz
    return Label(
        region.start,
        region.end,
        text,
        audio_path,
        status,
        confidence=_get_probability(score),
        low_hz=low_hz,
        high_hz=high_hz,
        channel=region.channel,
        origin=origin,
        annotator="" if isinstance(region, Detection) else region.annotator,
        notes=region.notes,
        extra_columns=dict(region.extra_columns),
    )


def _get_probability(score: float | None) -> float | None:
    return score if score is not None and 0 <= score <= 1 else None
