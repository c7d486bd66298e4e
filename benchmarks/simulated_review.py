"""A simulated reviewer, who answers a task's detections from its reference labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from protolab.common.jobs import run_job
from protolab.common.report import Report
from protolab.services.annotation.answers import answer_item
from protolab.services.annotation.review_items import ReviewItem
from protolab.services.scanning.project_scan import scan_project
from protolab.services.scanning.results import DetectionFilter, DetectionReader
from protolab.services.session import Session
from protolab.training.event_evaluation import (
    ClassResult,
    DetectionTask,
    LabelledEvent,
    match_events,
    score_task,
)

_ROUND_COUNT = 5
_ANSWERS_PER_ROUND = 2  # For each class


def answer_detections(session: Session, task: DetectionTask) -> list[LabelledEvent]:
    """Give up to ten answers per class in Review's default order, rescoring after every two.

    Returns:
        The answered detections, and the references that the accepted ones match.
    """
    paths = _link_recordings(session, task.query_paths)
    reviewed = []
    for _ in range(_ROUND_COUNT):
        run_job(scan_project(session, Report(), lambda _: None))
        reader = DetectionReader(session)
        with session.document.hold_write_lock(), session.document.edit("Review") as transaction:
            for sound_class in reader.snapshot.classes.values():
                criteria = DetectionFilter(class_id=sound_class.id, recording_ids=paths.keys())
                for detection in reader.list_page(criteria, "uncertain", 0, _ANSWERS_PER_ROUND):
                    path = paths[detection.recording_id]
                    event = LabelledEvent(path, detection.start, detection.end, sound_class.name)
                    reference = _find_match(event, task.references, task)
                    answer = None if reference is None else sound_class
                    answer_item(transaction, ReviewItem.from_detection(detection), answer)
                    reviewed += [event] if reference is None else [event, reference]
    return reviewed


def score_unreviewed(
    task: DetectionTask, detections: Sequence[LabelledEvent], reviewed: Sequence[LabelledEvent]
) -> list[ClassResult]:
    """Score `detections`, leaving out the reviewed references and detections of reviewed sounds."""
    references = sorted(set(task.references) - set(reviewed))
    matches = match_events(detections, references, task.protocol.collar_seconds)
    unreviewed = [
        detection
        for detection, match in zip(detections, matches, strict=True)
        if match is not None or _find_match(detection, reviewed, task) is None
    ]
    return score_task(replace(task, references=references), unreviewed)


def _find_match(
    event: LabelledEvent, candidates: Sequence[LabelledEvent], task: DetectionTask
) -> LabelledEvent | None:
    return match_events([event], candidates, task.protocol.collar_seconds)[0]


def _link_recordings(session: Session, paths: Sequence[Path]) -> dict[int, Path]:
    with session.document.hold_write_lock(), session.document.edit("Link") as transaction:
        return {
            transaction.add_recording(session.media.link_recording(path)).id: path for path in paths
        }
