"""Evaluating event detection on labelled recordings, beside template matching."""

import tempfile
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from protolab.backbones.loading import download_backbone
from protolab.common.errors import AudioError
from protolab.common.jobs import Job
from protolab.common.report import Report, format_count
from protolab.detection.interface import ScanResult
from protolab.fewshot.errors import ModelUsageError
from protolab.services.models.event_datasets import (
    EventDataset,
    find_event_datasets,
    read_event_dataset,
)
from protolab.services.scanning.detector_factory import build_detector
from protolab.services.scanning.recording_scan import scan_recordings
from protolab.services.session import Session
from protolab.storage.document import Document
from protolab.training.event_evaluation import (
    DEFAULT_SHOT_COUNT,
    MIN_QUERY_EVENT_COUNT,
    ClassResult,
    DetectionTask,
    EventMetrics,
    LabelledEvent,
    average_metrics,
    build_tasks,
    score_task,
)
from protolab.training.template_matching import detect_with_templates


@dataclass(frozen=True)
class EventEvaluation:
    """The result on one dataset. Metrics are macro averages over (task, class) pairs."""

    name: str
    shots: int
    event_count: int  # The reference events that were scored
    detector: EventMetrics
    templates: EventMetrics
    by_class: dict[str, EventMetrics]  # The detector's


def evaluate_event_datasets(
    directory: Path,
    shot_count: int | None,
    device: str | None,
    overrides: Mapping[str, Any],
    report: Report[EventEvaluation],
) -> Job[None]:
    """Append to `report` an evaluation of each dataset in `directory`, or its failure.

    A dataset with an unreadable recording fails as a whole, since its metrics would be wrong.
    """
    shot_count = DEFAULT_SHOT_COUNT if shot_count is None else shot_count
    if shot_count < 1:
        raise ModelUsageError(f"shots must be at least 1, got {shot_count}.")
    datasets = [read_event_dataset(each) for each in find_event_datasets(directory)]
    if not datasets:
        raise ModelUsageError(f"{directory} contains no recording with a label file beside it.")
    yield from download_backbone(overrides.get("backbone", ""))
    for dataset in datasets:
        if dataset.unlabelled_paths:
            count = format_count(len(dataset.unlabelled_paths), "recording")
            report.add_note(f"{dataset.name}: skipped {count} without a label file")
        try:
            evaluation = yield from _evaluate_dataset(dataset, shot_count, device, overrides)
        except AudioError as error:
            report.add_failure(dataset.name, error)
            continue
        if evaluation is None:
            report.add_failure(
                dataset.name,
                f"no class has {shot_count + MIN_QUERY_EVENT_COUNT} labelled events in one "
                f"recording, or that many in {shot_count + 1} or more recordings",
            )
        else:
            report.append(evaluation)


def _detect_with_project(
    task: DetectionTask, device: str | None, overrides: Mapping[str, Any]
) -> Job[list[LabelledEvent]]:
    """Scan the task's queries with a temporary project that holds its examples."""
    speed = {} if task.protocol.speed is None else {"speed": task.protocol.speed}
    detections: list[LabelledEvent] = []

    def add_detections(path: Path, result: ScanResult | AudioError) -> None:
        if isinstance(result, AudioError):
            raise AudioError(f"{path.name}: {result}") from result
        detections.extend(
            LabelledEvent(path, event.start, event.end, event.label, event.confidence)
            for event in result.events
        )

    with tempfile.TemporaryDirectory() as directory:
        document = Document(Path(directory, "project"), create=True)
        with closing(Session(document, device, {**speed, **overrides})) as session:
            _add_examples(session, task.examples)
            classifier = yield from session.fit_classifier()
            for annotation_id, cause in classifier.examples.failures.items():
                path = classifier.get_example_path(annotation_id)
                raise AudioError(f"an example in {path}: {cause}")
            detector = yield from build_detector(session, classifier)
            yield from scan_recordings(session, detector, task.query_paths, add_detections)
    return detections


def _evaluate_dataset(
    dataset: EventDataset, shot_count: int, device: str | None, overrides: Mapping[str, Any]
) -> Job[EventEvaluation | None]:
    """Return `None` if no class has enough events, within recordings or across them."""
    tasks = build_tasks(dataset.recordings, dataset.protocol, shot_count) or build_tasks(
        dataset.recordings, replace(dataset.protocol, across_recordings=True), shot_count
    )
    results: list[ClassResult] = []
    template_results: list[ClassResult] = []
    for task in tasks:
        results += score_task(task, (yield from _detect_with_project(task, device, overrides)))
        template_results += score_task(task, (yield from detect_with_templates(task)))
    if not results:
        return None
    return EventEvaluation(
        name=dataset.name,
        shots=shot_count,
        event_count=sum(result.reference_count for result in results),
        detector=average_metrics(result.metrics for result in results),
        templates=average_metrics(result.metrics for result in template_results),
        by_class={
            label: average_metrics(result.metrics for result in results if result.label == label)
            for label in sorted({result.label for result in results})
        },
    )


def _add_examples(session: Session, examples: list[LabelledEvent]) -> None:
    with session.document.hold_write_lock(), session.document.edit("Examples") as transaction:
        recordings = {}
        for example in examples:
            if example.path not in recordings:
                try:
                    linked = session.media.link_recording(example.path)
                except AudioError as error:
                    raise AudioError(f"{example.path.name}: {error}") from error
                recordings[example.path] = transaction.add_recording(linked)
            transaction.add_annotation(
                recordings[example.path],
                example.start,
                example.end,
                class_id=transaction.get_or_add_class(example.label).id,
                is_example=True,
                origin="imported",
                low_hz=example.low_hz,
                high_hz=example.high_hz,
            )
