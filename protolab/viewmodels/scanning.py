"""Scanning the project's recordings, rescoring them after edits, and the stored results."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from protolab.common.jobs import Job, Progress, hide_progress
from protolab.common.report import Report, format_count
from protolab.common.worker import Priority, Task, as_job
from protolab.detection.interface import Detector, FrameScores
from protolab.detection.score_curves import build_score_curves
from protolab.domain.records import Detection, Recording, ScanCoverage
from protolab.domain.snapshot import Snapshot
from protolab.services.annotation.interval_metrics import IntervalMetrics, compute_interval_metrics
from protolab.services.scanning.results import (
    DetectionFilter,
    DetectionReader,
    ScanState,
    ScanStatus,
)
from protolab.viewmodels.messages import build_report_message
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

if TYPE_CHECKING:
    from protolab.services.classification.classifier import FittedClassifier
    from protolab.services.scanning.runs import RunWriter
    from protolab.services.visualization.analysis import Analysis

__all__ = ["IntervalMetrics", "RecordingResults", "ScanState", "ScanStatus", "ScanViewModel"]

_MIN_PREVIEW_INTERVAL_SECONDS = 3


@dataclass(frozen=True, eq=False)
class RecordingResults:
    """`detections` are the pending ones, scanned and imported, by start."""

    recording_id: int | None = None
    coverage: ScanCoverage | None = None
    detections: list[Detection] = field(default_factory=list)
    scores: FrameScores = field(default_factory=FrameScores)
    metrics: dict[int, IntervalMetrics] = field(default_factory=dict)  # By class ID


class ScanViewModel:
    """`updated` is emitted once `status`, `thresholds` and `viewed` have caught up with an edit or
    with newly stored results. `revision` increases if the pending detections may have changed.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.status = ScanStatus({}, {})
        self.thresholds: dict[int, float] = {}
        self.viewed = RecordingResults()
        self.revision = 0
        self.priority_recording_ids: Sequence[int] = ()  # Rescored right after the one in view
        self.updated: Signal[[]] = Signal()
        self.review_requested: Signal[[]] = Signal()
        self._workspace = workspace
        self._viewed_id: int | None = None
        self._scan_task: Task | None = None
        self._rescore_task: Task | None = None
        self._is_scan_queued = False
        self._writer: RunWriter | None = None  # Of the running scan
        # The fingerprint and the recordings that the last scan or rescoring started with
        self._run_inputs: tuple[str, object] | None = None
        self._result_inputs: tuple[object, ...] = ()
        self._commit_count = 0
        workspace.changed.connect(self._load_results)
        workspace.analysed.connect(self._check_detector)
        self._load_results()

    @property
    def is_scanning(self) -> bool:
        return self._is_scan_queued or bool(self._scan_task and self._scan_task.is_running)

    @property
    def is_rescoring(self) -> bool:
        return bool(self._rescore_task and self._rescore_task.is_running)

    def create_reader(self) -> DetectionReader:
        """Return a reader of the present snapshot, for a background job."""
        return DetectionReader(self._workspace.session)

    def set_viewed_recording(self, recording_id: int | None) -> None:
        if recording_id != self._viewed_id:
            self._viewed_id, self.viewed = recording_id, RecordingResults(recording_id)
            self._load_results()
            if self.status.get_state(recording_id or 0) == "outdated" and self.is_rescoring:
                self._run_inputs = None
                self._check_detector()

    def start_scan(self) -> None:
        """Scan the recordings that lack current results, starting with the one in view."""
        workspace = self._workspace
        if not workspace.snapshot.timeline_recordings:
            workspace.show_error("There are no recordings to scan. Add some first.")
        elif workspace.check_writable():
            self._is_scan_queued = not workspace.model_error
            workspace.call_when_analysed(self._start_queued_scan)
            self.updated.emit()

    def stop_scan(self) -> None:
        """Stop scanning or rescoring. The results so far are kept."""
        self._is_scan_queued = False
        if self.is_scanning and self._writer and self._viewed_id is not None:
            job = hide_progress(self._writer.save_cached_part(self._viewed_id))
            self._workspace.model_worker.submit(job, priority=Priority.FOLLOW_UP, key="preview")
        self._cancel_tasks()
        self.updated.emit()

    def reload_results(self) -> None:
        """Call it after results have been written to the store."""
        self._commit_count += 1
        self._load_results()

    def _cancel_tasks(self) -> None:
        for task in filter(None, (self._scan_task, self._rescore_task)):
            task.cancel()

    def _start_queued_scan(self, analysis: Analysis) -> None:
        is_queued, self._is_scan_queued = self._is_scan_queued, False
        if is_queued and analysis.classifier.model is None:
            self._workspace.show_error(
                "Give a class some examples first: drag over a sound, and press the class's number."
            )
        elif is_queued:
            self._submit_scan(analysis.classifier)
        self.updated.emit()

    def _check_detector(self) -> None:
        """Restart the scan, or rescore, if the last edit has changed the detector."""
        workspace, analysis = self._workspace, self._workspace.analysis
        if analysis is None or analysis.classifier.model is None:
            self._is_scan_queued &= analysis is not None
            self._run_inputs = None
            self._cancel_tasks()
            return
        if workspace.read_only_reason or not workspace.snapshot.timeline_recordings:
            return
        classifier, is_scanning = analysis.classifier, self.is_scanning

        def build_if_needed() -> Job[Detector | None]:
            from protolab.services.scanning.detector_factory import build_detector

            if not (is_scanning or workspace.document.detections.list_scan_runs()):
                return None
            return (yield from hide_progress(build_detector(workspace.session, classifier)))

        def update_run(detector: Detector | None) -> None:
            if detector is None or workspace.analysis is not analysis:
                return
            if self._run_inputs == _get_run_inputs(detector, classifier):
                return
            if self._scan_task and self._scan_task.is_running:
                self._submit_scan(classifier)
            else:
                self._submit_rescore(classifier, detector)

        workspace.model_worker.submit(build_if_needed(), update_run, Priority.FOLLOW_UP, "detector")

    def _submit_scan(self, classifier: FittedClassifier) -> None:
        workspace, first_ids = self._workspace, self._list_first_ids()
        report: Report[Any] = Report()

        def run_scan() -> Job[dict[int, Recording] | int]:
            """Return the recordings to relink first, or else the count of pending detections."""
            from protolab.services.scanning.detector_factory import build_detector
            from protolab.services.scanning.runs import find_replaced_recordings

            session = workspace.session
            if replaced := (yield from find_replaced_recordings(session, classifier.snapshot)):
                return replaced
            detector = yield from build_detector(session, classifier)
            self._run_inputs = _get_run_inputs(detector, classifier)
            writer = self._writer = self._create_writer(classifier, detector)
            yield from self._add_previews(writer, writer.scan_all(report, first_ids))
            return DetectionReader(session).count_detections(DetectionFilter()).total()

        def finish_scan(result: dict[int, Recording] | int) -> None:
            if isinstance(result, dict):
                with workspace.edit("Relink") as transaction:
                    transaction.relink_recordings(result)
                self.start_scan()
                return
            text = f"The scan is complete, with {format_count(result, 'detection')} to review."
            action = ("Review them", self.review_requested.emit) if result else None
            workspace.message_posted.emit(build_report_message(text, report, action))
            self._load_results()

        self._writer = None
        self._scan_task = workspace.model_worker.submit(
            run_scan(), finish_scan, Priority.BULK, key="scan"
        )

    def _submit_rescore(self, classifier: FittedClassifier, detector: Detector) -> None:
        workspace, first_ids = self._workspace, self._list_first_ids()
        report: Report[Any] = Report()

        def run_rescore() -> Job[None]:
            with closing(
                self._create_writer(classifier, detector).rescore(report, first_ids)
            ) as job:
                for progress in job:
                    yield Progress("Rescoring", progress.done, progress.total)

        def finish_rescore(_: None) -> None:
            if report.failures:
                text = "The recordings are rescored."
                workspace.message_posted.emit(build_report_message(text, report, None))
            self._load_results()

        self._run_inputs = _get_run_inputs(detector, classifier)
        self._rescore_task = workspace.model_worker.submit(
            run_rescore(), finish_rescore, Priority.BULK, key="scan"
        )

    def _list_first_ids(self) -> list[int]:
        viewed_ids = [] if self._viewed_id is None else [self._viewed_id]
        return [*viewed_ids, *self.priority_recording_ids]

    def _create_writer(self, classifier: FittedClassifier, detector: Detector) -> RunWriter:
        from protolab.services.scanning.runs import RunWriter

        workspace = self._workspace
        return RunWriter(
            workspace.session,
            classifier,
            detector,
            on_saved=lambda: workspace.dispatch(self.reload_results),
        )

    def _add_previews(self, writer: RunWriter, job: Job[None]) -> Job[None]:
        """Store the partial results of the recording in view, using a tenth of the time at most."""
        next_time = time.monotonic() + _MIN_PREVIEW_INTERVAL_SECONDS
        with closing(job):
            for progress in job:
                yield progress
                recording_id, start_time = self._viewed_id, time.monotonic()
                if recording_id is not None and start_time > next_time:
                    with closing(writer.save_cached_part(recording_id)) as preview:
                        yield from (progress for _ in preview)
                    elapsed = time.monotonic() - start_time
                    next_time = start_time + max(_MIN_PREVIEW_INTERVAL_SECONDS, 10 * elapsed)

    def _load_results(self) -> None:
        reader, recording_id, previous = self.create_reader(), self._viewed_id, self.viewed
        inputs = (self._commit_count, reader.thresholds, *_list_result_inputs(reader.snapshot))

        def read_results() -> tuple[ScanStatus, RecordingResults]:
            with reader.store.read_connection():
                status = reader.get_status()
                if recording_id is None:
                    return status, RecordingResults()
                return status, _read_recording(reader, status, recording_id, previous)

        def show_results(results: tuple[ScanStatus, RecordingResults]) -> None:
            (self.status, self.viewed), self.thresholds = results, reader.thresholds
            self.revision += inputs != self._result_inputs
            self._result_inputs = inputs
            self.updated.emit()

        self._workspace.view_worker.submit(as_job(read_results), show_results, key="scan results")


def _get_run_inputs(detector: Detector, classifier: FittedClassifier) -> tuple[str, object]:
    return detector.fingerprint, classifier.snapshot.timeline_recordings


def _list_result_inputs(snapshot: Snapshot) -> tuple[object, ...]:
    class_names = [(item.id, item.name) for item in snapshot.classes.values()]
    collections = snapshot.recordings, snapshot.annotations, snapshot.validations
    return class_names, snapshot.imported_runs, *map(_Identity, collections)


@dataclass(frozen=True, eq=False)
class _Identity:
    """Compares a large collection by identity, which an edit that leaves it unchanged keeps."""

    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)


def _read_recording(
    reader: DetectionReader, status: ScanStatus, recording_id: int, previous: RecordingResults
) -> RecordingResults:
    coverage, class_ids = status.coverage.get(recording_id), tuple(reader.thresholds)
    scores = previous.scores
    if coverage is None:
        scores = FrameScores()
    elif (coverage, class_ids) != (previous.coverage, scores.class_ids):
        criteria = DetectionFilter(
            recording_ids=[recording_id], min_score=0, source="scan", include_answered=True
        )
        events = map(reader.convert_to_event, reader.list_detections(criteria))
        scores = build_score_curves(events, class_ids, coverage.scanned_seconds)
    intervals = reader.snapshot.reviewed_intervals.values()
    metrics = {
        class_id: result
        for class_id in {item.class_id for item in intervals if item.recording_id == recording_id}
        if (result := compute_interval_metrics(reader, class_id, recording_id))
    }
    detections = reader.list_detections(DetectionFilter(recording_ids=[recording_id]))
    return RecordingResults(recording_id, coverage, detections, scores, metrics)
