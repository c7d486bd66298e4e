"""Recording a person's answers to review items, one at a time or in bulk.

A verdict on a detection is a `Validation`. Confirming or correcting it also adds an `Annotation`,
which is an example unless the detection was sampled for validation.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from protolab.common.errors import ProjectError
from protolab.domain.records import Annotation, Detection, SoundClass, Validation
from protolab.domain.selection import Span
from protolab.domain.snapshot import Snapshot
from protolab.domain.transaction import Transaction
from protolab.services.annotation.labelling import annotate_span
from protolab.services.annotation.review_items import ReviewItem, get_detection_span, is_same_event


@dataclass(frozen=True)
class Answer:
    """`class_id` is the class that the person gave; None for a rejection."""

    class_id: int | None


def accept_item(transaction: Transaction, item: ReviewItem) -> Annotation | None:
    """Confirm the proposed class. An imported label without a class gets a new one."""
    if item.class_id is not None:
        if item.class_id not in transaction.classes:
            raise ProjectError("That class has been deleted.")
        return answer_item(transaction, item, transaction.classes[item.class_id])
    if item.detection and item.detection.label:
        return answer_item(transaction, item, transaction.get_or_add_class(item.detection.label))
    if item.detection or item.similarity is not None:
        raise ProjectError("No class is proposed for this sound. Press the number of its class.")
    return answer_item(transaction, item, None)


def answer_item(
    transaction: Transaction, item: ReviewItem, sound_class: SoundClass | None
) -> Annotation | None:
    """Give an item a class. None rejects a detection, and makes a clip a background example."""
    if item.span.recording_id not in transaction.snapshot.recordings:
        raise ProjectError("That recording has been removed.")
    if item.detection:
        return _answer_detection(transaction, item, item.detection, sound_class)
    sound_class = sound_class or transaction.get_or_add_background_class()
    if (annotation := _find_annotation(transaction.snapshot, item)) is None:
        if item.annotation_id is not None:
            raise ProjectError("That clip has been deleted.")
        return annotate_span(transaction, item.span, sound_class, origin="reviewed")
    values: dict[str, object] = {"class_id": sound_class.id, "is_example": True}
    if annotation.class_id != sound_class.id:
        score = item.score if item.class_id == sound_class.id else None
        values |= {"origin": "reviewed", "detection_score": score}
    elif annotation.origin == "bulk":
        values["origin"] = "reviewed"
    return transaction.update(annotation, **values)


def get_answer(snapshot: Snapshot, item: ReviewItem) -> Answer | None:
    """Return the item's verdict or label, if it has one."""
    if item.detection is None:
        annotation = _find_annotation(snapshot, item)
        return Answer(annotation.class_id) if annotation and annotation.class_id else None
    if (verdict := _find_verdict(snapshot, item, item.detection)) is None:
        return None
    if verdict.is_correct:
        return Answer(verdict.class_id)
    correction = _find_verdict_annotation(snapshot, item, verdict)
    return Answer(correction.class_id if correction else None)


def select_for_bulk(items: Iterable[ReviewItem]) -> list[ReviewItem]:
    """Drop the items without a class, and those that repeat an event from another run."""
    selected: list[ReviewItem] = []
    previous: dict[int, ReviewItem] = {}  # By class ID
    for item in sorted(items, key=attrgetter("span.recording_id", "span.start")):
        if item.class_id is None:
            continue
        other = previous.get(item.class_id)
        if not (item.detection and other and is_same_event(item.span, other.span)):
            selected.append(item)
            previous[item.class_id] = item
    return selected


def accept_in_bulk(transaction: Transaction, items: Sequence[ReviewItem]) -> None:
    """Label items that nobody has heard, so none becomes an example. No class is created."""
    snapshot = transaction.snapshot
    for item in items:
        if item.class_id not in transaction.classes:
            continue
        if item.detection and item.span.recording_id in snapshot.recordings:
            sound_class = transaction.classes[item.class_id]
            _annotate_detection(transaction, item, item.detection, sound_class, origin="bulk")
            if item.span != get_detection_span(item.detection):
                _add_verdict(transaction, item, item.detection, item.class_id, is_correct=True)
        elif (clip := _find_annotation(snapshot, item)) and clip.class_id is None:
            transaction.update(
                clip, class_id=item.class_id, origin="bulk", detection_score=item.score
            )


def _answer_detection(
    transaction: Transaction, item: ReviewItem, detection: Detection, sound_class: SoundClass | None
) -> Annotation | None:
    snapshot, class_id = transaction.snapshot, item.class_id
    if class_id is None and sound_class and sound_class.name == detection.label:
        class_id = sound_class.id
    is_correct = sound_class is not None and sound_class.id == class_id
    if earlier_verdict := _find_verdict(snapshot, item, detection):
        transaction.delete_record(earlier_verdict)
        earlier = _find_verdict_annotation(snapshot, item, earlier_verdict)
        if earlier and not (item.is_sampled and earlier.is_example):
            transaction.remove_labels([earlier])
    _add_verdict(transaction, item, detection, class_id, is_correct)
    overlapping = [
        annotation
        for annotation in transaction.get_annotations(detection.recording_id)
        if is_same_event(Span.from_annotation(annotation), item.span)
    ]
    if not is_correct:
        transaction.remove_labels(
            each for each in overlapping if each.class_id == class_id and each.origin == "bulk"
        )
    if sound_class is None:
        return None
    existing = next((each for each in overlapping if each.class_id == sound_class.id), None)
    if existing is None:
        return _annotate_detection(transaction, item, detection, sound_class, origin="reviewed")
    origin = "reviewed" if existing.origin == "bulk" else existing.origin
    is_example = existing.is_example or not item.is_sampled
    return transaction.update(existing, origin=origin, is_example=is_example)


def _annotate_detection(
    transaction: Transaction,
    item: ReviewItem,
    detection: Detection,
    sound_class: SoundClass,
    origin: str,
) -> Annotation:
    is_proposed = sound_class.id == item.class_id or sound_class.name == detection.label
    values: dict[str, Any] = {
        "is_example": origin == "reviewed" and not item.is_sampled,
        "origin": origin,
        "detection_score": detection.score if is_proposed else None,
        "notes": detection.notes,
        "extra_columns": detection.extra_columns,
    }
    span = item.span
    if not transaction.snapshot.recordings[span.recording_id].on_timeline:
        for clip in transaction.find_annotations(span.recording_id, span.start, span.end):
            if clip.class_id is None:
                return transaction.update(clip, class_id=sound_class.id, **values)
    return annotate_span(transaction, span, sound_class, **values)


def _add_verdict(
    transaction: Transaction,
    item: ReviewItem,
    detection: Detection,
    class_id: int | None,
    is_correct: bool,
) -> None:
    transaction.add_validation(
        transaction.snapshot.recordings[detection.recording_id],
        detection.start,
        detection.end,
        class_id=class_id,
        label=detection.label,
        is_correct=is_correct,
        score=detection.score,
        sampling="stratified" if item.is_sampled else "ranked",
        run_id=detection.run_id,
        detection_id=detection.id,
        low_hz=detection.low_hz,
        high_hz=detection.high_hz,
        channel=detection.channel,
        notes=detection.notes,
        extra_columns=detection.extra_columns,
    )


def _find_verdict(snapshot: Snapshot, item: ReviewItem, detection: Detection) -> Validation | None:
    """A verdict of a sample belongs to one row; any other also holds for that row rescored."""
    claim = (item.class_id, detection.start, detection.end, detection.channel)
    for verdict in snapshot.get_validations(detection.recording_id):
        if (verdict.sampling == "stratified") == item.is_sampled and (
            verdict.detection_id == detection.id
            or (
                not item.is_sampled
                and item.class_id is not None
                and (verdict.class_id, verdict.start, verdict.end, verdict.channel) == claim
            )
        ):
            return verdict
    return None


def _find_verdict_annotation(
    snapshot: Snapshot, item: ReviewItem, verdict: Validation
) -> Annotation | None:
    """Return the label that was given with `verdict`, not one for another class's detection."""
    recording_id = verdict.recording_id
    other_verdicts = [
        other
        for other in snapshot.get_validations(recording_id)
        if other.id != verdict.id and (other.start, other.end) == (verdict.start, verdict.end)
    ]
    confirmed_class_ids = {other.class_id for other in other_verdicts if other.is_correct}
    # A verdict and its label get consecutive IDs. A clip is older than its verdicts.
    next_id = min((other.id for other in other_verdicts if other.id > verdict.id), default=math.inf)
    is_clip = not snapshot.recordings[recording_id].on_timeline
    for annotation in snapshot.get_annotations(recording_id):
        if annotation.origin != "reviewed" or annotation.class_id is None:
            continue
        if verdict.is_correct:
            is_match = annotation.class_id == verdict.class_id
        elif is_clip:
            is_match = annotation.class_id not in confirmed_class_ids
        else:
            is_match = verdict.id < annotation.id < next_id
        if is_match and Span.from_annotation(annotation) == item.span:
            return annotation
    return None


def _find_annotation(snapshot: Snapshot, item: ReviewItem) -> Annotation | None:
    """Return the item's own annotation, or the one that an answer to it has added."""
    if item.annotation_id is not None:
        return snapshot.annotations.get(item.annotation_id)
    for annotation in reversed(snapshot.get_annotations(item.span.recording_id)):
        if annotation.origin == "reviewed" and Span.from_annotation(annotation) == item.span:
            return annotation
    return None
