"""Scans of the project's recordings, stored as runs.

Results are committed a few recordings at a time, so a scan that is stopped or killed resumes
after them. Within a recording, it resumes from the cache.
"""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from protolab.common.errors import AudioError
from protolab.common.jobs import Job, Progress, offset_progress
from protolab.common.report import Report
from protolab.detection.interface import Detector, ScanResult
from protolab.domain.records import Detection, DetectionRun, Recording, ScanCoverage, generate_id
from protolab.domain.snapshot import Snapshot
from protolab.services.audio_files import format_damage_note
from protolab.services.classification.classifier import FittedClassifier
from protolab.services.scanning.recording_scan import scan_recording, scan_recordings
from protolab.services.scanning.results import DetectionReader
from protolab.services.session import Session
from protolab.storage.detections import DetectionStore, RecordingScan
from protolab.storage.media import RecordingChangedError

_COMMIT_INTERVAL_SECONDS = 1.0
_MAX_UNCOMMITTED_DETECTIONS = 5000


class RunWriter:
    """Stores the results of one detector. It continues the latest run if that has its fingerprint.

    For the thread that uses the detector. Unless `store` is given, the project must be locked.
    `on_saved` is called on that thread after each commit.
    """

    def __init__(
        self,
        session: Session,
        classifier: FittedClassifier,
        detector: Detector,
        store: DetectionStore | None = None,
        on_saved: Callable[[], object] = lambda: None,
    ) -> None:
        self._session, self._detector, self._on_saved = session, detector, on_saved
        self._reader = DetectionReader(session, classifier.snapshot, store)
        self._reader.store.reserve_ids()
        self._status = self._reader.get_status()
        run = self._status.latest_run
        if run is None or run.fingerprint != detector.fingerprint:
            run = _create_run(classifier, detector)
        self.run = run
        self._uncommitted: list[RecordingScan] = []
        self._next_commit_time = 0.0

    def scan_all(
        self, report: Report[Any], first_ids: Sequence[int] = (), scheduler: str | None = None
    ) -> Job[None]:
        """Scan each recording that lacks current results, starting with `first_ids`.

        A recording that cannot be read goes to `report`, and stops nothing.
        """
        pending = []
        recordings = self._sort_recordings(first_ids)
        for index, recording in enumerate(recordings):
            try:
                self._session.media.get_content_hash(recording)
            except AudioError as error:
                self._add_result(recording, error, report)
            else:
                if not self._is_stored(recording):
                    pending.append(recording)
            yield Progress("Checking the recordings", index + 1, len(recordings))
        yield from self._scan_recordings(pending, report, scheduler)

    def rescore(self, report: Report[Any], first_ids: Sequence[int] = ()) -> Job[None]:
        """Renew the results of an earlier detector. Missing recordings keep theirs."""
        coverage, media = self._status.coverage, self._session.media
        outdated = [
            recording
            for recording in self._sort_recordings(first_ids)
            if recording.id in coverage
            and coverage[recording.id].is_complete
            and not self._is_stored(recording)
            and not media.is_missing(recording)
        ]
        yield from self._scan_recordings(outdated, report, None)

    def save_cached_part(self, recording_id: int) -> Job[None]:
        """Store the results of an unfinished recording, unless it has complete ones of any run."""
        recording = self._reader.snapshot.recordings.get(recording_id)
        coverage = self._reader.get_status().coverage.get(recording_id)
        if recording and recording.on_timeline and not (coverage and coverage.is_complete):
            with suppress(AudioError):  # The scan reports it.
                path = self._session.media.get_verified_path(recording)
                job = scan_recording(self._session, self._detector, path, cached_only=True)
                if (result := (yield from job)).covered_seconds:
                    self._add_result(recording, result, Report())
                    self._commit_results()

    def _is_stored(self, recording: Recording) -> bool:
        """Results of an earlier, equal run suffice only if the recording is missing."""
        coverage = self._status.coverage.get(recording.id)
        if not (coverage and coverage.is_complete):
            return False
        return coverage.run_id == self.run.id or (
            self._status.runs[coverage.run_id].fingerprint == self.run.fingerprint
            and self._session.media.is_missing(recording)
        )

    def _sort_recordings(self, first_ids: Sequence[int]) -> list[Recording]:
        ranks = {key: rank for rank, key in enumerate(dict.fromkeys(first_ids))}
        recordings = self._reader.snapshot.timeline_recordings
        return sorted(recordings, key=lambda recording: ranks.get(recording.id, len(ranks)))

    def _scan_recordings(
        self, recordings: Sequence[Recording], report: Report[Any], scheduler: str | None
    ) -> Job[None]:
        """A cluster needs all paths in advance. Otherwise each file is opened in its turn."""
        total_seconds, done_seconds = round(sum(item.duration_seconds for item in recordings)), 0.0
        batches = [recordings] if scheduler and recordings else [[item] for item in recordings]
        try:
            for batch in batches:
                job = self._scan_batch(batch, report, scheduler)
                yield from offset_progress(job, done_seconds, total_seconds)
                done_seconds += sum(item.duration_seconds for item in batch)
        finally:
            self._commit_results()

    def _scan_batch(
        self, recordings: Collection[Recording], report: Report[Any], scheduler: str | None
    ) -> Job[None]:
        by_path: dict[Path, list[Recording]] = {}
        for recording in recordings:
            try:
                path = self._session.media.get_verified_path(recording)
                by_path.setdefault(path, []).append(recording)
            except AudioError as error:
                self._add_result(recording, error, report)

        def add_result(path: Path, result: ScanResult | AudioError) -> None:
            for recording in by_path[path]:
                self._add_result(recording, result, report)

        job = scan_recordings(self._session, self._detector, list(by_path), add_result, scheduler)
        try:
            for progress in job:
                if time.monotonic() > self._next_commit_time:
                    self._commit_results()
                yield progress if progress.stage == "Scanning" else Progress("Scanning")
        finally:
            job.close()

    def _add_result(
        self, recording: Recording, result: ScanResult | AudioError, report: Report[Any]
    ) -> None:
        identity = (self.run.id, recording.id, recording.digest)
        path = self._session.media.get_export_path(recording)
        if isinstance(result, AudioError):
            report.add_failure(path, result)
            earlier = self._status.coverage.get(recording.id)
            # An unplugged disk must not erase a survey's results.
            if isinstance(result, RecordingChangedError) or not (earlier and earlier.is_complete):
                coverage = ScanCoverage(*identity, 0.0, is_complete=False, error=str(result))
                self._uncommitted.append((coverage, ()))
            return
        if result.damaged_seconds:
            report.add_note(format_damage_note(path, result.damaged_seconds))
        coverage = ScanCoverage(
            *identity, result.covered_seconds, result.is_complete, result.damaged_seconds
        )
        self._uncommitted.append((coverage, self._create_detections(recording, result)))
        if sum(len(items) for _, items in self._uncommitted) > _MAX_UNCOMMITTED_DETECTIONS:
            self._commit_results()

    def _create_detections(self, recording: Recording, result: ScanResult) -> list[Detection]:
        return [
            Detection(
                id=generate_id(),
                run_id=self.run.id,
                recording_id=recording.id,
                start=float(event.start),
                end=float(event.end),
                class_id=event.class_id,
                score=float(event.confidence),
                low_hz=None if event.low_hz is None else float(event.low_hz),
                high_hz=None if event.high_hz is None else float(event.high_hz),
            )
            for event in (*result.events, *result.candidates)
        ]

    def _commit_results(self) -> None:
        scans, self._uncommitted = self._uncommitted, []
        if scans:
            self._reader.store.save_scans(self.run, scans)
            self._next_commit_time = time.monotonic() + _COMMIT_INTERVAL_SECONDS
            self._on_saved()


def find_replaced_recordings(session: Session, snapshot: Snapshot) -> Job[dict[int, Recording]]:
    """Return new records, by ID, for files that have changed and have no labels that could shift.

    An unchanged file of format 1 also gets one, so that its whole content is checked from then on.
    Pass the result to `Transaction.relink_recordings`.
    """
    media, store = session.media, session.document.detections

    def needs_new_record(recording: Recording) -> bool:
        try:
            media.get_verified_path(recording)
        except RecordingChangedError:
            return recording.id not in snapshot.labelled_recording_ids and not (
                store.list_detections(snapshot.imported_runs, recording.id)
            )
        return recording.file_size is None

    replaced = {}
    for index, recording in enumerate(snapshot.timeline_recordings):
        with suppress(AudioError):  # The scan reports it.
            if not recording.stored_name and needs_new_record(recording):
                replaced[recording.id] = media.link_recording(media.get_path(recording))
        yield Progress("Checking the recordings", index + 1, len(snapshot.timeline_recordings))
    return replaced


def _create_run(classifier: FittedClassifier, detector: Detector) -> DetectionRun:
    settings = classifier.settings
    return DetectionRun(
        id=generate_id(),
        name="Scan",
        fingerprint=detector.fingerprint,
        example_ids=tuple(item.id for item in classifier.examples.annotations),
        settings={
            "score_fingerprint": detector.score_fingerprint,
            "backbone": settings.backbone,
            "method": settings.method,
            "sensitivity": settings.sensitivity,
            "speed": settings.speed,
            "time_scale": settings.time_scale,
            "classes": [
                {
                    "class_id": item.class_id,
                    "label": item.label,
                    "threshold": item.threshold,
                    "hold_off": item.hold_off,
                    "speed": item.speed,
                }
                for item in detector.classes
            ],
        },
    )
