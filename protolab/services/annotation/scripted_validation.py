"""Validating a class from a program, which gives the verdicts that a person gives in the window."""

from collections.abc import Callable

from protolab.common.errors import ProjectError, UsageError
from protolab.services.annotation.answers import answer_item
from protolab.services.annotation.precision import PrecisionEstimate
from protolab.services.annotation.validation import (
    ValidationSample,
    list_sampled_items,
    load_sample,
    save_threshold,
)
from protolab.services.scanning.project_scan import FileEvent, convert_to_file_event
from protolab.services.scanning.results import DetectionReader
from protolab.services.session import Session


def validate_class(
    session: Session,
    label: str,
    is_correct: Callable[[FileEvent], bool] | None = None,
    answer_count: int = 100,
    target_precision: float | None = None,
) -> list[PrecisionEstimate]:
    """Return the class's precision curve, by rising threshold.

    Args:
        is_correct: Asked about up to `answer_count` more detections of the random sample, or of a
            new one if the detector has changed. Each verdict is saved at once.
        target_precision: Save the lowest threshold that is shown to reach it, or raise.
    """
    if answer_count < 0:
        raise UsageError(f"answer_count must not be negative, got {answer_count}.")
    if (sound_class := session.snapshot.classes_by_name.get(label)) is None:
        raise UsageError(f"The project has no class called “{label}”.")
    document, sample = session.document, _require_sample(session, sound_class.id)
    if is_correct:
        if not sample.is_current:
            sample = _require_sample(session, sound_class.id, use_latest_run=True)
        reader = DetectionReader(session)
        with document.hold_write_lock():
            for item in list_sampled_items(reader, sample, answer_count):
                assert item.detection is not None
                recording = reader.snapshot.recordings[item.span.recording_id]
                event = convert_to_file_event(
                    reader.convert_to_event(item.detection), str(session.media.get_path(recording))
                )
                answer = sound_class if is_correct(event) else None
                with document.edit("Validate") as transaction:
                    answer_item(transaction, item, answer)
        sample = _require_sample(session, sound_class.id)
    if target_precision is not None:
        with document.hold_write_lock(), document.edit("Save threshold") as transaction:
            save_threshold(transaction, sample, target_precision)
    elif not sample.is_current:
        raise ProjectError("The detector has changed since this sample. Validate a new sample.")
    return sample.curve


def _require_sample(
    session: Session, class_id: int, use_latest_run: bool = False
) -> ValidationSample:
    if sample := load_sample(DetectionReader(session), class_id, use_latest_run):
        return sample
    raise ProjectError("There are no detections to validate. Scan the project's recordings first.")
