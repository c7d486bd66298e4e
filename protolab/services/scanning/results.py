"""Reading stored detections: which ones count, how many there are, and pages of them.

A scanned detection *counts* if its score reaches its class's threshold. It is *pending* until an
annotation or a verdict of that class answers it. Nothing here imports torch.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from typing import Literal

import numpy as np

from protolab.detection.interface import Event, resolve_threshold
from protolab.domain.records import (
    Annotation,
    Detection,
    DetectionRun,
    ScanCoverage,
    get_merged_classes,
)
from protolab.domain.snapshot import Snapshot
from protolab.services.session import Session
from protolab.storage import detection_queries
from protolab.storage.detection_queries import MAX_SCORE, RunQuery, ScoreRange
from protolab.storage.detections import DatabaseConnection, DetectionStore

type ScanState = Literal["unscanned", "partial", "scanned", "outdated", "failed"]
type DetectionOrder = Literal["uncertain", "confident"]
type Counts = Counter[int | None]  # By class ID; None for imported labels that no class has


@dataclass(frozen=True)
class DetectionFilter:
    """None leaves a field unrestricted.

    Without `min_score`, scanned detections start at their class's threshold, and imported ones
    have no lower limit.
    """

    class_id: int | None = None
    site: str | None = None
    recording_ids: Collection[int] | None = None
    min_score: float | None = None
    max_score: float | None = None
    source: Literal["scan", "imported"] | None = None
    include_answered: bool = False


@dataclass(frozen=True)
class ScanStatus:
    """`coverage` has the recordings with results for their present content, by ID."""

    runs: dict[int, DetectionRun]  # Oldest first
    coverage: dict[int, ScanCoverage]

    @property
    def latest_run(self) -> DetectionRun | None:
        return next(reversed(self.runs.values()), None)

    def get_state(self, recording_id: int) -> ScanState:
        """`outdated` results are complete, but are those of an earlier detector."""
        coverage, latest_run = self.coverage.get(recording_id), self.latest_run
        if coverage is None or latest_run is None:
            return "unscanned"
        if not coverage.is_complete:
            return "failed" if coverage.error else "partial"
        is_current = self.runs[coverage.run_id].fingerprint == latest_run.fingerprint
        return "scanned" if is_current else "outdated"


class DetectionReader:
    """The detections under one snapshot, by default the latest. Any thread may use it.

    Answers are read from the database, so they can be newer than the snapshot.
    """

    def __init__(
        self,
        session: Session,
        snapshot: Snapshot | None = None,
        store: DetectionStore | None = None,
    ) -> None:
        self.snapshot = snapshot = snapshot or session.snapshot
        self.store = store or session.document.detections
        sensitivity = session.overrides.get("sensitivity", snapshot.settings.sensitivity)
        # By ID, for the classes that a detector can report
        self.thresholds = {
            item.id: resolve_threshold(item.threshold, sensitivity)
            for item in snapshot.classes.values()
            if not item.background
            and (snapshot.examples[item.id] or item.weighted_phrases or item.attributes)
        }

    def get_status(self) -> ScanStatus:
        with self.store.read_connection():
            runs = {run.id: run for run in self.store.list_scan_runs()}
            coverage = self.store.get_latest_coverage()
        return ScanStatus(
            runs,
            {
                recording.id: item
                for recording in self.snapshot.timeline_recordings
                if (item := coverage.get(recording.id))
                and item.digest == recording.digest
                and item.run_id in runs
            },
        )

    def count_detections(self, criteria: DetectionFilter) -> Counts:
        counts: Counts = Counter()
        with self.store.read_connection() as connection:
            for query in self._build_queries(connection, criteria):
                counts += detection_queries.count_totals(connection, query)
        return counts

    def count_events(self) -> dict[int, Counter[int]]:
        """Count each class's annotations and pending scanned detections, by recording ID.

        So an event is counted once, and a rejected detection not at all. Background classes and
        imported detections are left out.
        """
        counts = {
            class_id: Counter(item.recording_id for item in annotations)
            for class_id, annotations in self._group_annotations().items()
        }
        with self.store.read_connection() as connection:
            for query in self._build_queries(connection, DetectionFilter(source="scan")):
                for key, by_recording in detection_queries.count_by_recording(connection, query):
                    assert key is not None
                    counts[key].update(by_recording)
        return counts

    def list_event_starts(
        self, recording_ids: Collection[int]
    ) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Return the recording IDs and start seconds of the events of `count_events`, by class."""
        included_ids = set(recording_ids)
        columns: dict[int, tuple[list[int], list[float]]] = {}
        for class_id, annotations in self._group_annotations().items():
            included = [item for item in annotations if item.recording_id in included_ids]
            columns[class_id] = [a.recording_id for a in included], [a.start for a in included]
        criteria = DetectionFilter(recording_ids=included_ids, source="scan")
        with self.store.read_connection() as connection:
            for query in self._build_queries(connection, criteria):
                for key, (ids, starts) in detection_queries.list_starts(connection, query):
                    assert key is not None
                    columns[key][0].extend(ids)
                    columns[key][1].extend(starts)
        return {
            class_id: (np.array(ids, np.int64), np.array(starts, float))
            for class_id, (ids, starts) in columns.items()
        }

    def list_detections(self, criteria: DetectionFilter) -> list[Detection]:
        """Return all matches, by recording and start."""
        detections = self.list_page(criteria, "confident", 0, None)
        return sorted(detections, key=self._get_time_order)

    def list_page(
        self, criteria: DetectionFilter, order: DetectionOrder, offset: int, count: int | None
    ) -> list[Detection]:
        """`uncertain` starts at the threshold and, for imported detections, at the lowest score.

        An imported detection gets the ID of the class that its label has since been given.
        """
        limit = None if count is None else offset + count
        ranked: list[tuple[float, int, int, int, int | None]] = []
        with self.store.read_connection() as connection:
            for query in self._build_queries(connection, criteria):
                ranked += self._rank_detections(connection, query, order, limit)
            class_ids = {row[3]: row[4] for row in sorted(ranked)[offset:limit]}
            detections = self.store.get_detections(list(class_ids))
        return [
            item
            if item.class_id == class_ids[item.id]
            else replace(item, class_id=class_ids[item.id])
            for item in detections
        ]

    def convert_to_event(self, detection: Detection) -> Event:
        """`detection` must come from a scan, so that it has a class and a score."""
        assert detection.class_id is not None and detection.score is not None
        return Event(
            detection.start,
            detection.end,
            self.snapshot.classes[detection.class_id].name,
            detection.score,
            class_id=detection.class_id,
            low_hz=detection.low_hz,
            high_hz=detection.high_hz,
        )

    def _group_annotations(self) -> dict[int, list[Annotation]]:
        """Return the annotations on the timeline, for every class but the background ones."""
        snapshot = self.snapshot
        groups: dict[int, list[Annotation]] = {
            item.id: [] for item in snapshot.classes.values() if not item.background
        }
        for item in snapshot.annotations.values():
            if item.class_id in groups and snapshot.recordings[item.recording_id].on_timeline:
                groups[item.class_id].append(item)
        return groups

    def _get_time_order(self, item: Detection) -> tuple[int, float, str]:
        label = item.label if item.class_id is None else self.snapshot.classes[item.class_id].name
        return item.recording_id, item.start, label

    def _rank_detections(
        self,
        connection: DatabaseConnection,
        query: RunQuery,
        order: DetectionOrder,
        limit: int | None,
    ) -> Iterator[tuple[float, int, int, int, int | None]]:
        """Yield three sort keys, the detection's ID and its class ID."""
        pivots: dict[int | None, float] = {}
        if order == "confident":
            parts = [(query.ranges, True)]
        elif query.run_ids[0] in self.snapshot.imported_runs:
            parts = [(query.ranges, False)]
        else:
            pivots = dict(self.thresholds.items())
            parts = [*zip(_split_ranges(query.ranges, pivots), (True, False), strict=True)]
        for ranges, is_descending in parts:
            sign = -1 if is_descending else 1
            for class_id, rows in detection_queries.rank_detections(
                connection, replace(query, ranges=ranges), is_descending, limit
            ):
                pivot = pivots.get(class_id, 0.0)
                for key, score, recording_id in rows:
                    distance = math.inf if score is None else sign * (score - pivot)
                    yield distance, sign * recording_id, sign * key, key, class_id

    def _build_queries(
        self, connection: DatabaseConnection, criteria: DetectionFilter
    ) -> Iterator[RunQuery]:
        snapshot = self.snapshot
        recording_ids = set(snapshot.recordings)
        if criteria.recording_ids is not None:
            recording_ids.intersection_update(criteria.recording_ids)
        if criteria.site is not None:
            recording_ids = {
                key for key in recording_ids if snapshot.recordings[key].site == criteria.site
            }
        low, high = criteria.min_score, criteria.max_score
        high = MAX_SCORE if high is None else high

        def build_query(
            run_ids: list[int], ids: list[int], ranges: list[ScoreRange], labels: Sequence[str] = ()
        ) -> RunQuery:
            ranges = [item for item in ranges if criteria.class_id in (None, item.class_id)]
            return RunQuery(run_ids, ids, ranges, labels, criteria.include_answered)

        if criteria.source != "imported":
            ranges = [
                ScoreRange(class_id, threshold if low is None else low, high)
                for class_id, threshold in self.thresholds.items()
            ]
            for run_id, ids in detection_queries.group_recordings_by_run(connection).items():
                yield build_query([run_id], [key for key in ids if key in recording_ids], ranges)
        if criteria.source == "scan" or not snapshot.imported_runs:
            return
        bounds: list[tuple[float | None, float | None]] = [
            (-MAX_SCORE if low is None else low, high)
        ]
        if low is None and criteria.max_score is None:
            bounds.append((None, None))
        run_ids, label_classes = list(snapshot.imported_runs), _map_labels_to_classes(snapshot)
        unassigned = detection_queries.list_unassigned_labels(connection, run_ids)
        labels = [label for label in unassigned if label in label_classes]
        keys: list[tuple[int | None, str | None, int | None]] = [
            *((key, None, None) for key in (*snapshot.classes, None)),
            *((label_classes[label], label, None) for label in labels),
            *((target_id, None, key) for key, _, target_id in _list_merged_classes(snapshot)),
        ]
        ranges = [
            ScoreRange(key, *pair, label, merged_id)
            for key, label, merged_id in keys
            for pair in bounds
        ]
        yield build_query(run_ids, list(recording_ids), ranges, labels)


def _list_merged_classes(snapshot: Snapshot) -> list[tuple[int, str, int]]:
    merged = {item for run in snapshot.imported_runs.values() for item in get_merged_classes(run)}
    return sorted(item for item in merged if item[2] in snapshot.classes)


def _map_labels_to_classes(snapshot: Snapshot) -> dict[str, int]:
    """Return the class ID of each imported label. Accepting a label ties it to its class."""
    class_ids = {name: target_id for _, name, target_id in _list_merged_classes(snapshot)}
    class_ids |= {name: item.id for name, item in snapshot.classes_by_name.items()}
    for item in snapshot.validations.values():
        if item.label and item.is_correct and item.class_id is not None:
            class_ids[item.label] = item.class_id
    return class_ids


def _split_ranges(
    ranges: Sequence[ScoreRange], pivots: dict[int | None, float]
) -> tuple[list[ScoreRange], list[ScoreRange]]:
    """Return the parts below each class's pivot, and the parts from it upwards."""
    below, above = [], []
    for class_id, low, high, *_ in ranges:
        assert low is not None and high is not None
        pivot = pivots[class_id]
        if low < pivot:
            below.append(ScoreRange(class_id, low, min(high, pivot - 1e-9)))
        if pivot <= high:
            above.append(ScoreRange(class_id, max(low, pivot), high))
    return below, above
