"""Event detection from five examples per class, through the public API with default settings.

Environment variables: SETS restricts the datasets to the given names. ROOM_SCENES names the
directory that `benchmarks.room_scenes` wrote; by default the scenes are generated again.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks import common, event_streams, simulated_review
from benchmarks.common import print_header, print_row
from protolab import Project
from protolab.audio.io.decode import probe_audio
from protolab.common.jobs import run_job
from protolab.services.models.event_datasets import find_event_datasets, read_event_dataset
from protolab.training.event_evaluation import (
    ClassResult,
    DetectionTask,
    EventMetrics,
    LabelledEvent,
    average_metrics,
    build_tasks,
    score_task,
)
from protolab.training.template_matching import detect_with_templates

_CONFIDENCE_BIN_EDGES = (0.0, 0.6, 0.7, 0.8, 0.9, 1.0)


def benchmark_recordings(data_directory: Path) -> None:
    _print_comparison(data_directory / "events")


def benchmark_review(data_directory: Path) -> None:
    """Compare F1 before and after simulated Review answers, both on the unreviewed events."""
    print_header("Set", "Events not reviewed", "F1 before", "F1 after ten answers per class")
    scores = []
    for directory in list_datasets(data_directory / "events"):
        before, after = [], []
        for task in build_dataset_tasks(directory):
            with open_task_project(task) as project:
                initial_detections = _scan_events(project, task.query_paths)
                reviewed = simulated_review.answer_detections(project.session, task)
                detections = _scan_events(project, task.query_paths)
            before += simulated_review.score_unreviewed(task, initial_detections, reviewed)
            after += simulated_review.score_unreviewed(task, detections, reviewed)
        if not after:
            print_row(directory.name, 0, "", "")
            continue
        scores.append([average_metrics(r.metrics for r in each).f1 for each in (before, after)])
        event_count = sum(result.reference_count for result in after)
        print_row(directory.name, event_count, *(f"{score:.2f}" for score in scores[-1]))
    if scores:
        print_row(
            f"Mean of {len(scores)} sets", "", *(f"{score:.3f}" for score in np.mean(scores, 0))
        )


def benchmark_calibration(data_directory: Path) -> None:
    """Compare `confidence` with precision, weighting the datasets equally and then the events."""
    rows = []
    for directory in list_datasets(data_directory / "events"):
        outcomes = [
            (detection.confidence, is_true_positive)
            for result in _evaluate_protolab(directory)
            for detection, is_true_positive in zip(
                result.detections, result.is_true_positive, strict=True
            )
        ]
        rows += [(*outcome, 1 / len(outcomes)) for outcome in outcomes]
    confidences, is_correct, weights = np.array(rows).T
    bins = np.digitize(confidences, _CONFIDENCE_BIN_EDGES[1:-1])
    print_header(
        "Confidence", "Detections", "Mean confidence", "Precision", "With sets weighted equally"
    )
    for index, (low, high) in enumerate(pairwise(_CONFIDENCE_BIN_EDGES)):
        if (mask := bins == index).any():
            balanced = np.average(is_correct[mask], weights=weights[mask])
            values = (confidences[mask].mean(), is_correct[mask].mean(), balanced)
            print_row(f"{low:.1f} to {high:.1f}", mask.sum(), *(f"{value:.2f}" for value in values))


def benchmark_rooms(data_directory: Path) -> None:
    with _open_room_scenes(data_directory) as scene_directory:
        _print_comparison(scene_directory)


def benchmark_false_alarms(data_directory: Path) -> None:
    """Count detections of the room scenes' classes in speech and songs that contain none."""
    with _open_room_scenes(data_directory) as scene_directory:
        paths = sorted((scene_directory / "distractors").glob("*.wav"))
        minutes = sum(probe_audio(path).duration_seconds for path in paths) / 60
        print_header(f"False alarms in {minutes:.1f} min", *(path.stem for path in paths))
        for directory in list_datasets(scene_directory):
            (task,) = build_dataset_tasks(directory)
            with open_task_project(task) as project:
                print_row(directory.name, *(len(_scan_events(project, [path])) for path in paths))


def _print_comparison(parent_directory: Path) -> None:
    def format_row(name: str, metrics: Iterable[EventMetrics]) -> list[str]:
        values = (value for each in metrics for value in (each.precision, each.recall, each.f1))
        return [name, *(f"{value:.{3 if name == 'Mean' else 2}f}" for value in values)]

    print_header("Set", "Precision", "Recall", "F1", "Templates: precision", "Recall", "F1")
    table = []
    for directory in list_datasets(parent_directory):
        systems = (_evaluate_protolab(directory), _evaluate_templates(directory))
        table.append([average_metrics(result.metrics for result in results) for results in systems])
        print_row(*format_row(directory.name, table[-1]))
    print_row(*format_row("Mean", map(average_metrics, zip(*table, strict=True))))


def list_datasets(parent_directory: Path) -> list[Path]:
    names = os.environ.get("SETS", "").split()
    directories = find_event_datasets(parent_directory)
    return [directory for directory in directories if directory.name in names or not names]


def build_dataset_tasks(directory: Path) -> list[DetectionTask]:
    dataset = read_event_dataset(directory)
    return build_tasks(dataset.recordings, dataset.protocol)


@cache
def _evaluate_protolab(directory: Path) -> list[ClassResult]:
    results = []
    for task in build_dataset_tasks(directory):
        with open_task_project(task) as project:
            results += score_task(task, _scan_events(project, task.query_paths))
    return results


def _evaluate_templates(directory: Path) -> list[ClassResult]:
    return [
        result
        for task in build_dataset_tasks(directory)
        for result in score_task(task, run_job(detect_with_templates(task)))
    ]


@contextmanager
def open_task_project(task: DetectionTask) -> Iterator[Project]:
    with (
        common.create_temporary_directory() as directory,
        Project.open(directory / "project", speed=task.protocol.speed) as project,
    ):
        for path in sorted({example.path for example in task.examples}):
            spans = [(e.start, e.end, e.label) for e in task.examples if e.path == path]
            common.import_spans(project, path, spans)
        yield project


def _scan_events(project: Project, paths: Sequence[Path]) -> list[LabelledEvent]:
    return [
        LabelledEvent(Path(event.path), event.start, event.end, event.label, event.confidence)
        for event in project.scan(paths)
    ]


@contextmanager
def _open_room_scenes(data_directory: Path) -> Iterator[Path]:
    if existing_directory := os.environ.get("ROOM_SCENES"):
        yield Path(existing_directory)
        return
    from benchmarks.room_scenes import write_room_scenes

    with common.create_temporary_directory() as directory:
        write_room_scenes(data_directory, directory)
        yield directory


if __name__ == "__main__":
    common.run_benchmarks(
        __doc__,
        {
            "recordings": benchmark_recordings,
            "review": benchmark_review,
            "calibration": benchmark_calibration,
            "rooms": benchmark_rooms,
            "false-alarms": benchmark_false_alarms,
            "streams": event_streams.benchmark_streams,
            "finch": event_streams.benchmark_finch,
            "warbler": event_streams.benchmark_warbler,
            "noise": event_streams.benchmark_noise,
        },
    )
