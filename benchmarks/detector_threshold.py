"""Fit `LOGIT_THRESHOLD` and `LOGIT_SCALE` of `protolab.detection.scoring` to the current weights.

Each dataset is also scored with the threshold that is best on the others, which is the estimate
for new recordings.
"""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

from benchmarks import common
from benchmarks.common import print_header, print_row
from benchmarks.events import build_dataset_tasks, list_datasets, open_task_project
from protolab.common.jobs import run_job
from protolab.detection.scoring import LOGIT_SCALE, LOGIT_THRESHOLD
from protolab.services.scanning.detector_factory import build_detector
from protolab.services.scanning.recording_scan import scan_recording
from protolab.training.event_evaluation import (
    ClassResult,
    DetectionTask,
    LabelledEvent,
    average_metrics,
    score_task,
)

_THRESHOLDS = np.arange(-2.0, 1.01, 0.1)


def _scan_candidates(task: DetectionTask) -> list[LabelledEvent]:
    """Return the frame network's events and candidates, with the verifier's logit as confidence."""
    with open_task_project(task) as project:
        session = project.session
        classifier = run_job(session.fit_classifier())
        detector = run_job(build_detector(session, classifier, frames_only=True))
        return [
            LabelledEvent(path, event.start, event.end, event.label, verifier_logit)
            for path in task.query_paths
            for result in [run_job(scan_recording(session, detector, path))]
            for event in (*result.events, *result.candidates)
            for verifier_logit in [
                logit(min(event.confidence, 0.9999)) / LOGIT_SCALE + LOGIT_THRESHOLD
            ]
        ]


def _score_dataset(
    scans: list[tuple[DetectionTask, list[LabelledEvent]]], threshold: float
) -> list[ClassResult]:
    return [
        result
        for task, events in scans
        for result in score_task(task, [each for each in events if each.confidence >= threshold])
    ]


def _fit_scale(results_by_dataset: list[list[ClassResult]], threshold: float) -> float:
    """Minimize the log loss of the reported detections, with equal weight for each dataset."""
    outcomes = [
        np.array(
            [
                (detection.confidence - threshold) * (1 if is_correct else -1)
                for result in results
                for detection, is_correct in zip(
                    result.detections, result.is_true_positive, strict=True
                )
            ]
        )
        for results in results_by_dataset
    ]

    def compute_loss(scale: float) -> float:
        return sum(-np.log(expit(scale * each)).mean() for each in outcomes if len(each))

    return float(minimize_scalar(compute_loss, bounds=(0.3, 3)).x)


def fit_threshold(data_directory: Path) -> None:
    datasets = {
        directory.name: [(task, _scan_candidates(task)) for task in build_dataset_tasks(directory)]
        for directory in list_datasets(data_directory / "events")
    }
    f1_scores = np.array(
        [
            [
                average_metrics(r.metrics for r in _score_dataset(scans, value)).f1
                for value in _THRESHOLDS
            ]
            for scans in datasets.values()
        ]
    )
    best_index = f1_scores.mean(0).argmax()
    left_out = [scores[(f1_scores.sum(0) - scores).argmax()] for scores in f1_scores]
    table = np.stack([f1_scores[:, best_index], left_out], 1)
    print_header("Set", "F1 with the threshold of all sets", "With that of the other sets")
    for name, scores in zip([*datasets, "Mean"], [*table, table.mean(0)], strict=True):
        print_row(name, *(f"{score:.3f}" for score in scores))
    threshold = float(_THRESHOLDS[best_index])
    scale = _fit_scale([_score_dataset(scans, threshold) for scans in datasets.values()], threshold)
    print(f"\nLOGIT_THRESHOLD = {threshold:.1f}\nLOGIT_SCALE = {scale:.2f}")


if __name__ == "__main__":
    common.run_benchmarks(__doc__, {"fit": fit_threshold})
