"""Teaching the detector from audio that it has heard."""

from protolab.domain.records import Recording, SoundClass
from protolab.domain.transaction import Transaction
from protolab.services.monitoring.events import EventExcerpt
from protolab.storage.media import MediaStore

_EXAMPLE_MARGIN_SECONDS = 0.03


def store_excerpt(
    transaction: Transaction, media: MediaStore, excerpt: EventExcerpt, name: str
) -> Recording:
    """Copy the excerpt's audio into the project, as the `recording` of the other functions."""
    return transaction.add_recording(media.store_sound(excerpt.sound, name))


def add_example(
    transaction: Transaction,
    recording: Recording,
    excerpt: EventExcerpt,
    sound_class: SoundClass,
) -> None:
    """Make the excerpt's event an example, replacing any earlier correction that contradicts it."""
    for validation in transaction.snapshot.get_validations(recording.id):
        if validation.class_id == sound_class.id:
            transaction.delete_record(validation)
    if not transaction.get_annotations(recording.id):
        start = max(0.0, excerpt.start - _EXAMPLE_MARGIN_SECONDS)
        end = min(recording.duration_seconds, excerpt.end + _EXAMPLE_MARGIN_SECONDS)
        transaction.add_annotation(recording, start, end, origin="heard")
    annotations = transaction.get_annotations(recording.id)
    transaction.assign_class(annotations, sound_class, is_example=True)


def add_false_alarm(
    transaction: Transaction,
    recording: Recording,
    excerpt: EventExcerpt,
    class_id: int,
    confidence: float,
) -> None:
    """Record that the excerpt's event is not of the class. Other classes are unaffected."""
    for annotation in transaction.get_annotations(recording.id):
        if annotation.class_id == class_id:
            transaction.assign_class([annotation], None)
    validations = transaction.snapshot.get_validations(recording.id)
    if not any(validation.class_id == class_id for validation in validations):
        transaction.add_validation(
            recording,
            excerpt.start,
            excerpt.end,
            class_id=class_id,
            is_correct=False,
            score=confidence,
        )
