"""Labelling spans and annotations, and confirming predicted labels."""

from collections.abc import Callable, Iterable

from protolab.domain.records import Annotation, SoundClass
from protolab.domain.selection import Span
from protolab.domain.transaction import Transaction

# Returns a clip's predicted class ID and whether that prediction is accepted, or None.
type ClipPredictor = Callable[[int], tuple[int, bool] | None]


def annotate_span(
    transaction: Transaction,
    span: Span,
    sound_class: SoundClass,
    *,
    is_example: bool = True,
    origin: str = "marked",
    **values: object,
) -> Annotation:
    """Add an annotation with the span's bounds, band and channel."""
    return transaction.add_annotation(
        transaction.snapshot.recordings[span.recording_id],
        span.start,
        span.end,
        class_id=sound_class.id,
        is_example=is_example,
        origin=origin,
        low_hz=span.low_hz,
        high_hz=span.high_hz,
        channel=span.channel,
        **values,
    )


def label_annotations(
    transaction: Transaction,
    annotations: Iterable[Annotation],
    sound_class: SoundClass,
    is_example: bool | None = None,
) -> None:
    """With `is_example=None`, a clip keeps its role. A span of a recording becomes an example."""
    for annotation in annotations:
        on_timeline = transaction.snapshot.recordings[annotation.recording_id].on_timeline
        transaction.assign_class([annotation], sound_class, True if on_timeline else is_example)
        if annotation.detection_score is not None and annotation.class_id != sound_class.id:
            transaction.update(annotation, detection_score=None, origin="reviewed")


def confirm_annotations(
    transaction: Transaction,
    annotations: Iterable[Annotation],
    predict_clip: ClipPredictor,
    as_examples: bool = False,
) -> None:
    """Confirm each annotation's label or, if it has none, its predicted one."""
    for annotation in annotations:
        sound_class = None
        if annotation.class_id is not None:
            sound_class = transaction.classes[annotation.class_id]
        elif prediction := predict_clip(annotation.id):
            class_id, is_accepted = prediction
            sound_class = (
                transaction.classes.get(class_id)
                if is_accepted
                else transaction.get_or_add_background_class()
            )
        if sound_class:
            role = as_examples or annotation.is_example
            transaction.assign_class([annotation], sound_class, role)
            if annotation.origin == "bulk":
                transaction.update(annotation, origin="reviewed")
