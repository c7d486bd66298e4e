"""Recordings to events. Audio is encoded once; later scans score what the cache holds."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from protolab.audio.io.decode import probe_audio
from protolab.common.errors import AudioError
from protolab.common.jobs import Job, Progress, offset_progress
from protolab.detection.chunks import ExcerptExtractor, FrameExtractor
from protolab.detection.clip_scoring import ClipModel
from protolab.detection.interface import MIN_CANDIDATE_CONFIDENCE, Detector, Event, ScanResult
from protolab.detection.score_curves import build_score_curves
from protolab.detection.selection import EventSelector
from protolab.detection.stream import FewShotDetector, require_few_shot_detector
from protolab.detection.weights import get_builtin_network
from protolab.services.scanning.candidate_search import (
    CandidateSet,
    find_excerpt_candidates,
    find_frame_candidates,
    has_cached_candidates,
    verify_candidates,
)
from protolab.services.scanning.feature_store import FeatureStore
from protolab.services.session import Session
from protolab.storage.media import MAX_RECORDING_HOURS

_SELECTION_STEP_SECONDS = 600


def _open_excerpt_store(session: Session, path: Path, model: ClipModel) -> FeatureStore:
    extractor = ExcerptExtractor(model.backbone, model.segmentation)
    return FeatureStore(session, path, extractor)


def _open_frame_store(session: Session, path: Path, speed: float) -> FeatureStore:
    return FeatureStore(session, path, FrameExtractor(*get_builtin_network(), speed))


def _sort_events(events: list[Event]) -> list[Event]:
    return sorted(events, key=lambda event: (event.start, event.label))


def scan_recording(
    session: Session, detector: Detector, path: Path, *, cached_only: bool = False
) -> Job[ScanResult]:
    """Find the events of one file. `Progress.done` is in seconds. Raises `AudioError`.

    The scan resumes from the cache, and gives the same result without it. With `cached_only`, it
    covers only the part of the file whose features are cached, which may be none.
    """
    detector = require_few_shot_detector(detector)
    model = detector.clip_model
    searches: list[Callable[..., Job[CandidateSet]]] = []
    for speed, classes in detector.group_by_speed().items():
        store = _open_frame_store(session, path, speed)
        searches.append(
            partial(find_frame_candidates, session.cache, store, detector.network, classes)
        )
    if model.uses_excerpts:
        store = _open_excerpt_store(session, path, model)
        searches.append(partial(find_excerpt_candidates, store, model))
    candidates, coverages, finished_seconds = [], [], 0.0

    def to_progress(seconds: float) -> Progress:
        return Progress("Scanning", round((finished_seconds + seconds) / len(searches)))

    for find_candidates in searches:
        found = yield from find_candidates(cached_only, to_progress)
        candidates += found.clip_to_audio()
        coverages.append(found.coverage)
        finished_seconds += found.coverage.end_seconds if found.coverage else 0.0
    selector = EventSelector(detector.rules.values())
    selector.add_candidates(
        (yield from verify_candidates(session, path, model, candidates, to_progress(0)))
    )
    events, below_threshold = [], []
    steps = range(0, int(finished_seconds / len(searches)), _SELECTION_STEP_SECONDS)
    for horizon_seconds in (*steps[1:], math.inf):
        selection = selector.select_events(horizon_seconds)
        events += selection.events
        below_threshold += selection.below_threshold
        yield to_progress(0)
    covered_seconds = min(item.end_seconds if item else 0.0 for item in coverages)
    is_complete = all(item and item.is_last for item in coverages)
    if not is_complete:
        events, below_threshold = (
            [event for event in part if event.end <= covered_seconds]
            for part in (events, below_threshold)
        )
    candidate_events = [
        item for item in below_threshold if item.confidence >= MIN_CANDIDATE_CONFIDENCE
    ]
    return ScanResult(
        events=_sort_events(events),
        candidates=_sort_events(candidate_events),
        scores=build_score_curves(events + below_threshold, tuple(detector.rules), covered_seconds),
        covered_seconds=covered_seconds,
        damaged_seconds=max(item.damaged_seconds if item else 0.0 for item in coverages),
        is_complete=is_complete,
    )


def _list_missing_stores(
    session: Session, detector: FewShotDetector, path: Path
) -> list[FeatureStore]:
    """Return the features that a scan of `path` would have to extract."""
    stores = [
        store
        for speed, classes in detector.group_by_speed().items()
        for store in [_open_frame_store(session, path, speed)]
        if not has_cached_candidates(session.cache, store, classes)
    ]
    if detector.clip_model.uses_excerpts:
        stores.append(_open_excerpt_store(session, path, detector.clip_model))
    return [store for store in stores if not store.is_complete]


def scan_recordings(
    session: Session,
    detector: Detector,
    paths: Sequence[Path],
    on_result: Callable[[Path, ScanResult | AudioError], None],
    scheduler: str | None = None,
) -> Job[None]:
    """Scan files in order, with progress over their total duration.

    `scheduler` is the address of a Dask cluster, whose workers then extract the features.
    """
    few_shot_detector = require_few_shot_detector(detector)
    durations: list[tuple[Path, float]] = []
    for index, path in enumerate(paths):
        try:
            if (duration := probe_audio(path).duration_seconds) > MAX_RECORDING_HOURS * 3600:
                raise AudioError(f"it is longer than the limit of {MAX_RECORDING_HOURS} hours")
            durations.append((path, duration))
        except AudioError as error:
            on_result(path, error)
        yield Progress("Opening", index + 1, len(paths))
    total, done = round(sum(duration for _, duration in durations)), 0.0
    with ExitStack() as stack:
        cluster = None
        if scheduler:
            from protolab.services.scanning.dask_cluster import ClusterPrefetcher

            cluster = ClusterPrefetcher(
                scheduler,
                [path for path, _ in durations],
                lambda path: _list_missing_stores(session, few_shot_detector, path),
                session.media.directory,
            )
            stack.enter_context(closing(cluster))
        for index, (path, duration) in enumerate(durations):
            result: ScanResult | AudioError
            try:
                if cluster:
                    yield from offset_progress(cluster.fetch_features(index), round(done), total)
                job = scan_recording(session, detector, path)
                result = yield from offset_progress(job, round(done), total)
            except AudioError as error:
                result = error
            on_result(path, result)
            done += duration
