"""Review: the answers that teaching and validating take, and the speed of the grid's queries.

The environment variable SETS restricts the event datasets to the given names.
"""

from collections.abc import Iterator
from functools import cache
from itertools import batched
from pathlib import Path

import numpy as np
import torch

from benchmarks import accuracy, common, events
from benchmarks.common import print_header, print_row
from protolab.common.jobs import run_job
from protolab.domain.records import Detection, DetectionRun, ScanCoverage, generate_id
from protolab.fewshot.classifier import FewShotClassifier
from protolab.services.annotation.precision import (
    PrecisionEstimate,
    StratifiedSampler,
    choose_threshold,
    estimate_precision_curve,
)
from protolab.services.annotation.review_items import compute_clip_order
from protolab.services.scanning.detector_factory import build_detector
from protolab.services.scanning.recording_scan import scan_recording
from protolab.services.scanning.results import DetectionFilter, DetectionReader
from protolab.services.session import Session
from protolab.training.event_evaluation import LabelledEvent, score_task
from protolab.viewmodels.review_pages import PAGE_SIZE, load_detections, load_sampled
from tests.support.surveys import open_silent_survey

_CLIP_RUN_COUNT, _MIN_REMAINING_CLIPS = 5, 20
_SAMPLE_RUN_COUNT, _MAX_PAGE_COUNT = 200, 20
_COVERAGE_PAGE_COUNTS = (1, 2, 4)
_TARGET_PRECISION = 0.9
_RECORDING_COUNT, _DETECTIONS_PER_RECORDING, _SITE_COUNT = 10_000, 100, 20


def count_clip_answers(data_directory: Path, is_random: bool, seed: int) -> int:
    """Count the answers until 95% of the remaining clips are right, from five examples a class."""
    (backbone, datasets), rng = (
        accuracy.load_embedded_datasets(data_directory),
        np.random.default_rng(seed),
    )
    dataset = datasets[0]
    is_example = np.zeros(len(dataset.classes), bool)
    for index in range(len(dataset.class_names)):
        is_example[rng.permutation(np.flatnonzero(dataset.classes == index))[:5]] = True
    query_count = int((~is_example).sum())
    for answer_count in range(query_count - _MIN_REMAINING_CLIPS):
        remaining = np.flatnonzero(~is_example)
        scores = FewShotClassifier(
            dataset.vectors[is_example],
            torch.from_numpy(dataset.classes[is_example]),
            dataset.class_names,
            backbone.space,
        ).score_embeddings(dataset.vectors[remaining])
        if np.mean(scores.best_class == dataset.classes[remaining]) >= 0.95:
            return answer_count
        order = compute_clip_order(scores.confidence, scores.familiarity, "uncertain")
        is_example[rng.choice(remaining) if is_random else remaining[order[0]]] = True
    return query_count


def benchmark_clip_answers(data_directory: Path) -> None:
    print_header("Order", f"Answers, median of {_CLIP_RUN_COUNT} runs", "Each run")
    for name, is_random in (("least certain", False), ("random", True)):
        counts = [
            count_clip_answers(data_directory, is_random, seed) for seed in range(_CLIP_RUN_COUNT)
        ]
        print_row(name, int(np.median(counts)), counts)


def benchmark_coverage(data_directory: Path) -> None:
    """Print how often the 95% interval holds the true precision, at the worst threshold."""
    titles = (f"Coverage after {count * PAGE_SIZE} answers" for count in _COVERAGE_PAGE_COUNTS)
    print_header("Set", "Detections", *titles)
    for directory in events.list_datasets(data_directory / "events"):
        scores, is_correct = _scan_dataset(directory)
        outcomes: dict[int, dict[float, list[bool]]] = {n: {} for n in _COVERAGE_PAGE_COUNTS}
        for seed in range(_SAMPLE_RUN_COUNT):
            curves = _simulate_validation(scores, is_correct, seed, max(outcomes))
            for page_count, (_, curve) in enumerate(curves, 1):
                for item in curve if page_count in outcomes else ():
                    precision = is_correct[scores >= item.threshold].mean()
                    is_covered = item.low - 1e-9 <= precision <= item.high + 1e-9
                    outcomes[page_count].setdefault(item.threshold, []).append(is_covered)
        rates = (min(map(np.mean, each.values()), default=1) for each in outcomes.values())
        print_row(directory.name, len(scores), *(f"{rate:.1%}" for rate in rates))


def benchmark_thresholds(data_directory: Path) -> None:
    """Answer a page at a time, and stop as soon as a threshold for 90% precision is offered."""
    print_header(
        "Set",
        "Detections",
        "Best true precision",
        "Runs with a threshold",
        "Median answers",
        "Median detections kept",
        "Thresholds below the target",
    )
    for directory in events.list_datasets(data_directory / "events"):
        scores, is_correct = _scan_dataset(directory)
        results = []
        for seed in range(_SAMPLE_RUN_COUNT):
            for answer_count, curve in _simulate_validation(scores, is_correct, seed):
                if chosen := choose_threshold(curve, _TARGET_PRECISION):
                    precision = is_correct[scores >= chosen.threshold].mean()
                    results.append((answer_count, chosen.detection_count, precision))
                    break
        census = StratifiedSampler(range(len(scores)), scores).count_strata(
            dict(enumerate(is_correct.tolist()))
        )
        best = max((item.precision for item in estimate_precision_curve(census)), default=0)
        cells = ["", "", ""]
        if results:
            answer_counts, kept_counts, precisions = np.array(results).T
            failure_count = (precisions < _TARGET_PRECISION).sum()
            cells = [f"{np.median(answer_counts):.0f}", f"{np.median(kept_counts):.0f}"]
            cells.append(f"{failure_count} of {_SAMPLE_RUN_COUNT} runs")
        share = len(results) / _SAMPLE_RUN_COUNT
        print_row(directory.name, len(scores), f"{best:.0%}", f"{share:.0%}", *cells)


def benchmark_queries(_: Path) -> None:
    """Time the grid's queries on 10,000 recordings and 1,000,000 detections."""
    sites = [f"Site {index % _SITE_COUNT}" for index in range(_RECORDING_COUNT)]
    with (
        common.create_temporary_directory() as directory,
        open_silent_survey(directory / "p", sites) as session,
    ):
        _store_random_run(session)
        reader = DetectionReader(session)
        class_id = next(iter(reader.thresholds))
        filters = {
            "default": DetectionFilter(),
            "class": DetectionFilter(class_id=class_id),
            "site": DetectionFilter(site=sites[1]),
            "any score": DetectionFilter(min_score=0),
            "0.9 or more": DetectionFilter(min_score=0.9),
        }
        counts = reader.count_detections(filters["default"])
        sample = load_sampled(reader, class_id).sample
        actions = {
            **{
                f"Filter: {name}": lambda f=f: load_detections(
                    reader, f, "uncertain", 0, None, None
                )
                for name, f in filters.items()
            },
            "Page 20": lambda: load_detections(
                reader, filters["default"], "uncertain", 19 * PAGE_SIZE, None, counts
            ),
            "Validation: drawing a sample": lambda: load_sampled(reader, class_id),
            "Validation: the next page": lambda: load_sampled(reader, class_id, previous=sample),
            "Counts for a report": reader.count_events,
            "Scan states": reader.get_status,
        }
        print_header("Query", "Milliseconds")
        for name, action in actions.items():
            print_row(
                name,
                f"{1000 * common.measure_duration(action, repeat_count=3, warm_up_count=1):.0f}",
            )


@cache
def _scan_dataset(directory: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores and the correctness of all classes' detections, as one population."""
    outcomes = []
    for task in events.build_dataset_tasks(directory):
        with events.open_task_project(task) as project:
            session = project.session
            detector = run_job(build_detector(session, run_job(session.fit_classifier())))
            scans = {
                path: run_job(scan_recording(session, detector, path)) for path in task.query_paths
            }
        # Matched separately, so that a weak candidate cannot take a detection's reference.
        for name in ("events", "candidates"):
            detections = [
                LabelledEvent(path, item.start, item.end, item.label, item.confidence)
                for path, scan in scans.items()
                for item in getattr(scan, name)
            ]
            for result in score_task(task, detections):
                scores = (item.confidence for item in result.detections)
                outcomes += zip(scores, result.is_true_positive, strict=True)
    scores, is_correct = np.array(outcomes).reshape(-1, 2).T
    return scores, is_correct > 0


def _simulate_validation(
    scores: np.ndarray, is_correct: np.ndarray, seed: int, page_count: int = _MAX_PAGE_COUNT
) -> Iterator[tuple[int, list[PrecisionEstimate]]]:
    """Yield the answer count and the curve after each page. The IDs determine the sample."""
    first_id = seed * len(scores)
    sampler = StratifiedSampler(first_id + np.arange(len(scores)), scores)
    verdicts: dict[int, bool] = {}
    for page in batched(sampler.list_next({}, page_count * PAGE_SIZE), PAGE_SIZE, strict=False):
        verdicts |= {key: bool(is_correct[key - first_id]) for key in page}
        yield len(verdicts), estimate_precision_curve(sampler.count_strata(verdicts))


def _store_random_run(session: Session) -> None:
    rng, run = np.random.default_rng(0), DetectionRun(generate_id(), "Scan")
    class_ids = list(session.snapshot.classes)
    for recordings in batched(session.snapshot.timeline_recordings, 2000, strict=False):
        scans = []
        for item in recordings:
            scores = rng.uniform(0.05, 1, _DETECTIONS_PER_RECORDING).round(4).tolist()
            detections = [
                Detection(generate_id(), run.id, item.id, 9 * i, 9 * i + 1, class_ids[i % 2], score)
                for i, score in enumerate(scores)
            ]
            scans.append((ScanCoverage(run.id, item.id, item.digest, 3600, True), detections))
        session.document.detections.save_scans(run, scans)


if __name__ == "__main__":
    common.run_benchmarks(
        __doc__,
        {
            "answers": benchmark_clip_answers,
            "coverage": benchmark_coverage,
            "thresholds": benchmark_thresholds,
            "queries": benchmark_queries,
        },
    )
