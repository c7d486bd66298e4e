"""Few-shot event detection tasks built from labelled recordings, and their event-based metrics.

The first events of a class are its examples. A detection is a true positive if it has the class of
a reference event and either an intersection over union (IoU) of 0.3 or an onset within the collar.
Each reference matches at most once. A dataset's score is the mean over its (task, class) pairs.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from scipy.sparse import lil_array
from scipy.sparse.csgraph import maximum_bipartite_matching

DEFAULT_SHOT_COUNT = 5
MIN_QUERY_EVENT_COUNT = 4
IGNORED_LABEL = "other"
_MIN_IOU = 0.3


@dataclass(frozen=True, order=True)
class LabelledEvent:
    """A reference event or a detection. Times are seconds from the start of the recording."""

    path: Path
    start: float
    end: float
    label: str
    confidence: float = field(default=1.0, compare=False)
    low_hz: float | None = field(default=None, compare=False)
    high_hz: float | None = field(default=None, compare=False)

    @property
    def midpoint(self) -> float:
        return (self.start + self.end) / 2


@dataclass(frozen=True)
class EvaluationProtocol:
    """How a dataset is divided into tasks and scored.

    Attributes:
        across_recordings: Take one example from each of several recordings and query the others,
            in one task. Otherwise each recording is a task of its own.
        speed: The playback speed given to the detectors; `None` leaves it to them.
        collar_seconds: The largest onset error that still matches.
        point_span_seconds: Offsets of the start and end given to a label of zero duration.
        labels: The classes to score; `None` selects all.
    """

    across_recordings: bool = False
    speed: float | None = None
    collar_seconds: float = 0.05
    point_span_seconds: tuple[float, float] = (-0.01, 0.1)
    labels: frozenset[str] | None = None


@dataclass(frozen=True)
class DetectionTask:
    examples: list[LabelledEvent]
    query_paths: list[Path]
    references: list[LabelledEvent]
    protocol: EvaluationProtocol


@dataclass(frozen=True)
class EventMetrics:
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class ClassResult:
    """The scored detections of one class in one task."""

    label: str
    reference_count: int
    detections: list[LabelledEvent]
    is_true_positive: list[bool]  # One entry for each detection

    @property
    def metrics(self) -> EventMetrics:
        match_count, detection_count = sum(self.is_true_positive), len(self.detections)
        return EventMetrics(
            precision=match_count / max(1, detection_count),
            recall=match_count / self.reference_count,
            f1=2 * match_count / (detection_count + self.reference_count),
        )


def build_tasks(
    recordings: Mapping[Path, Sequence[LabelledEvent]],
    protocol: EvaluationProtocol,
    shot_count: int = DEFAULT_SHOT_COUNT,
) -> list[DetectionTask]:
    """Divide labelled recordings into tasks.

    A class takes part if it has `shot_count + MIN_QUERY_EVENT_COUNT` events in the task.
    """
    all_paths = sorted(recordings)
    tasks = []
    for paths in [all_paths] if protocol.across_recordings else [[path] for path in all_paths]:
        references = sorted(
            _expand_point_label(event, protocol)
            for path in paths
            for event in recordings[path]
            if event.label != IGNORED_LABEL
            and (protocol.labels is None or event.label in protocol.labels)
        )
        examples = []
        for events in group_by_label(references).values():
            candidates = events
            if protocol.across_recordings:
                candidates = sorted({event.path: event for event in reversed(events)}.values())
            if len(events) >= shot_count + MIN_QUERY_EVENT_COUNT and len(candidates) > shot_count:
                examples += candidates[:shot_count]
        if protocol.across_recordings:
            paths = sorted(set(paths) - {example.path for example in examples})
        if examples:
            tasks.append(DetectionTask(examples, paths, references, protocol))
    return tasks


def score_task(task: DetectionTask, detections: Iterable[LabelledEvent]) -> list[ClassResult]:
    """Score each class on the query audio after its last example, if it has references there."""
    query_paths = set(task.query_paths)
    class_detections, class_references = group_by_label(detections), group_by_label(task.references)
    results = []
    for label, examples in sorted(group_by_label(task.examples).items()):
        query_starts = {example.path: example.end for example in examples}
        scored_detections, references = (
            [
                event
                for event in events.get(label, [])
                if event.path in query_paths and event.midpoint > query_starts.get(event.path, 0)
            ]
            for events in (class_detections, class_references)
        )
        if references:
            matches = match_events(scored_detections, references, task.protocol.collar_seconds)
            is_true_positive = [match is not None for match in matches]
            results.append(ClassResult(label, len(references), scored_detections, is_true_positive))
    return results


def match_events(
    detections: Sequence[LabelledEvent], references: Sequence[LabelledEvent], collar_seconds: float
) -> list[LabelledEvent | None]:
    """Return each detection's reference in a maximum one-to-one matching, or `None`."""
    if not detections or not references:
        return [None] * len(detections)
    references = sorted(references)
    keys = [(reference.path, reference.start) for reference in references]
    max_duration = max(reference.end - reference.start for reference in references)
    adjacency = lil_array((len(detections), len(references)), dtype=bool)
    for row, detection in enumerate(detections):
        first = bisect_left(keys, (detection.path, detection.start - max_duration - collar_seconds))
        last = bisect_right(keys, (detection.path, detection.end + collar_seconds))
        for column in range(first, last):
            if _is_match(detection, references[column], collar_seconds):
                adjacency[row, column] = True
    columns = maximum_bipartite_matching(adjacency.tocsr(), perm_type="column")
    return [references[column] if column >= 0 else None for column in columns]


def average_metrics(metrics: Iterable[EventMetrics]) -> EventMetrics:
    """Return the unweighted (macro) mean of each metric."""
    metrics = list(metrics)
    return EventMetrics(
        precision=fmean(entry.precision for entry in metrics),
        recall=fmean(entry.recall for entry in metrics),
        f1=fmean(entry.f1 for entry in metrics),
    )


def group_by_label(events: Iterable[LabelledEvent]) -> dict[str, list[LabelledEvent]]:
    groups = defaultdict(list)
    for event in events:
        groups[event.label].append(event)
    return dict(groups)


def _expand_point_label(event: LabelledEvent, protocol: EvaluationProtocol) -> LabelledEvent:
    if event.start != event.end:
        return event
    start_offset, end_offset = protocol.point_span_seconds
    return replace(event, start=max(0, event.start + start_offset), end=event.end + end_offset)


def _is_match(detection: LabelledEvent, reference: LabelledEvent, collar_seconds: float) -> bool:
    intersection = min(detection.end, reference.end) - max(detection.start, reference.start)
    union = max(detection.end, reference.end) - min(detection.start, reference.start)
    has_close_onset = abs(detection.start - reference.start) <= collar_seconds
    return detection.label == reference.label and (
        has_close_onset or intersection >= _MIN_IOU * union
    )
