"""Printing the results of the evaluate command, as tables or JSON."""

from collections.abc import Sequence
from dataclasses import astuple

from protolab.cli.console import Console
from protolab.services.models.detector_evaluation import EventEvaluation
from protolab.training.evaluation import EpisodeMetrics, Evaluation, compute_mean_accuracy
from protolab.training.event_evaluation import EventMetrics, average_metrics

_MAX_CONFUSION_CLASS_COUNT = 20
_JSON_DIGITS = 5


def print_classification(
    evaluations: Sequence[Evaluation], as_json: bool, console: Console
) -> None:
    if as_json:
        _print_classification_json(evaluations, console)
        return
    _print_accuracy_table(evaluations, console)
    if len(evaluations) == 1 and len(evaluations[0].class_names) <= _MAX_CONFUSION_CLASS_COUNT:
        _print_confusion_matrix(evaluations[0], console)


def print_detection(
    evaluations: Sequence[EventEvaluation], as_json: bool, console: Console
) -> None:
    rows = list(evaluations)
    if len(evaluations) > 1:
        mean = EventEvaluation(
            name="mean" if as_json else "Mean",
            shots=evaluations[0].shots,
            event_count=sum(each.event_count for each in evaluations),
            detector=average_metrics(each.detector for each in evaluations),
            templates=average_metrics(each.templates for each in evaluations),
            by_class={},
        )
        rows.append(mean)
    (_print_detection_json if as_json else _print_detection_table)(rows, console)


def _print_classification_json(evaluations: Sequence[Evaluation], console: Console) -> None:
    def to_json(metrics: EpisodeMetrics) -> dict[str, float]:
        return {
            "ways": metrics.ways,
            "shots": metrics.shots,
            "accuracy": round(metrics.accuracy, _JSON_DIGITS),
            "interval": round(metrics.interval, _JSON_DIGITS),
            "calibration_error": round(metrics.calibration_error, _JSON_DIGITS),
        }

    for evaluation in evaluations:
        console.print_json(
            set=evaluation.name,
            **to_json(evaluation.result),
            classes=evaluation.class_names,
            confusion=evaluation.result.confusion.tolist(),
            by_shots=list(map(to_json, evaluation.by_shots)),
        )
    if len(evaluations) > 1:
        mean = compute_mean_accuracy([each.result for each in evaluations])
        accuracy, interval = (round(value, _JSON_DIGITS) for value in mean)
        console.print_json(set="mean", accuracy=accuracy, interval=interval)


def _print_accuracy_table(evaluations: Sequence[Evaluation], console: Console) -> None:
    shot_counts = sorted({metrics.shots for each in evaluations for metrics in each.by_shots})
    name_width = max(len(each.name) for each in evaluations) + 6

    def print_row(name: str, episodes: str, accuracy: str, curve: Sequence[str]) -> None:
        cells = "".join(f"{cell:>8}" for cell in curve)
        console.print_row(f"{name:<{name_width}}{episodes:<16}{accuracy:<24}{cells}")

    def print_mean_row(name: str, episodes: str, averaged: Sequence[Evaluation]) -> None:
        accuracy, interval = compute_mean_accuracy([each.result for each in averaged])
        curve = []
        for shots in shot_counts:
            points = [point for each in averaged for point in each.by_shots if point.shots == shots]
            is_complete = len(points) == len(averaged)
            curve.append(f"{compute_mean_accuracy(points)[0]:.1%}" if is_complete else "")
        print_row(name, episodes, f"{accuracy:.1%} ± {100 * interval:.1f}", curve)

    print_row("Set", "Episodes", "Accuracy, 95% interval", [f"{n}-shot" for n in shot_counts])
    for each in evaluations:
        print_mean_row(each.name, f"{each.result.ways}-way {each.result.shots}-shot", [each])
    if len(evaluations) > 1:
        print_mean_row("Mean", "", evaluations)


def _print_confusion_matrix(evaluation: Evaluation, console: Console) -> None:
    names = evaluation.class_names
    name_width = max(map(len, names)) + 1
    console.print_row("")
    console.print_row("Confusion, in % of each row's queries")
    console.print_row(" " * (name_width + 3) + "".join(f"{i + 1:>5}" for i in range(len(names))))
    for index, (name, fractions) in enumerate(zip(names, evaluation.result.shares, strict=True)):
        cells = "".join(f"{100 * fraction:5.0f}" for fraction in fractions)
        console.print_row(f"{index + 1:>2} {name:<{name_width}}{cells}")


def _print_detection_json(evaluations: Sequence[EventEvaluation], console: Console) -> None:
    def to_json(metrics: EventMetrics) -> dict[str, float]:
        values = {"precision": metrics.precision, "recall": metrics.recall, "f1": metrics.f1}
        return {key: round(value, _JSON_DIGITS) for key, value in values.items()}

    for evaluation in evaluations:
        console.print_json(
            set=evaluation.name,
            shots=evaluation.shots,
            events=evaluation.event_count,
            **to_json(evaluation.detector),
            templates=to_json(evaluation.templates),
            classes={name: to_json(metrics) for name, metrics in evaluation.by_class.items()},
        )


def _print_detection_table(evaluations: Sequence[EventEvaluation], console: Console) -> None:
    """With one dataset, a row for each of its classes follows."""
    by_class = evaluations[0].by_class if len(evaluations) == 1 else {}
    names = [*(each.name for each in evaluations), *(f"  {name}" for name in by_class), "Set"]
    name_width = max(map(len, names))

    def print_row(name: str, event_count: int | str, *columns: str) -> None:
        cells = "".join(f"    {column:<23}" for column in columns)
        console.print_row(f"{name:<{name_width}}{event_count:>9}{cells}".rstrip())

    def format_metrics(metrics: EventMetrics) -> str:
        return "{:9.2f}{:8.2f}{:6.2f}".format(*astuple(metrics))

    print_row("", "", f"ProtoLab, {evaluations[0].shots}-shot", "Template matching")
    print_row("Set", "Events", *["Precision  Recall    F1"] * 2)
    for each in evaluations:
        print_row(
            each.name, each.event_count, *map(format_metrics, (each.detector, each.templates))
        )
    for name, metrics in by_class.items():
        print_row(f"  {name}", "", format_metrics(metrics))
