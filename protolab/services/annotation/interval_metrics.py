"""A class's precision and recall on the intervals in which all of its events are annotated."""

from dataclasses import dataclass
from pathlib import Path

from protolab.domain.records import Annotation, Detection, ReviewedInterval
from protolab.services.scanning.results import DetectionFilter, DetectionReader


@dataclass(frozen=True)
class IntervalMetrics:
    """Examples, and the detections on them, are not counted.

    The detector also learns negatives from the intervals, so `precision` is optimistic.
    """

    interval_count: int
    annotation_count: int
    detection_count: int
    match_count: int

    @property
    def precision(self) -> float | None:
        return self.match_count / self.detection_count if self.detection_count else None

    @property
    def recall(self) -> float | None:
        return self.match_count / self.annotation_count if self.annotation_count else None


def compute_interval_metrics(
    reader: DetectionReader, class_id: int, recording_id: int | None = None
) -> IntervalMetrics | None:
    """Match detections to annotations as `protolab evaluate` does, in one recording or in all.

    Return None if the class has no reviewed interval in a completely scanned recording.
    """
    from protolab.training.event_evaluation import (  # SciPy is slow to import.
        EvaluationProtocol,
        LabelledEvent,
        match_events,
    )

    snapshot, coverage = reader.snapshot, reader.get_status().coverage
    intervals: dict[int, list[ReviewedInterval]] = {}
    for interval in snapshot.reviewed_intervals.values():
        key = interval.recording_id
        is_scanned = key in coverage and coverage[key].is_complete
        if is_scanned and interval.class_id == class_id and recording_id in (None, key):
            intervals.setdefault(key, []).append(interval)
    if not intervals:
        return None

    def is_reviewed(item: Annotation | Detection) -> bool:
        middle = (item.start + item.end) / 2
        return any(each.start <= middle <= each.end for each in intervals[item.recording_id])

    def convert_to_event(item: Annotation | Detection) -> LabelledEvent:
        return LabelledEvent(Path(str(item.recording_id)), item.start, item.end, "")

    annotations = [
        item
        for key in intervals
        for item in snapshot.get_annotations(key)
        if item.class_id == class_id and is_reviewed(item)
    ]
    criteria = DetectionFilter(
        class_id, recording_ids=intervals, source="scan", include_answered=True
    )
    matches = match_events(
        [convert_to_event(item) for item in reader.list_detections(criteria) if is_reviewed(item)],
        [*map(convert_to_event, annotations)],
        EvaluationProtocol().collar_seconds,
    )
    examples = {convert_to_event(item) for item in annotations if item.is_example}
    matches = [match for match in matches if match not in examples]
    return IntervalMetrics(
        interval_count=sum(map(len, intervals.values())),
        annotation_count=sum(not item.is_example for item in annotations),
        detection_count=len(matches),
        match_count=sum(match is not None for match in matches),
    )
