"""The evaluate and train commands. Each returns whether some input failed."""

from argparse import Namespace
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from protolab.api.evaluation import evaluate_events
from protolab.api.project import Project
from protolab.backbones.catalog import BUILT_IN
from protolab.backbones.devices import select_device
from protolab.backbones.hub import require_extra
from protolab.backbones.loading import download_backbone, load_backbone
from protolab.cli import evaluation_output
from protolab.cli.console import Console
from protolab.common.errors import UsageError
from protolab.common.jobs import run_job
from protolab.common.report import Report, format_count
from protolab.services.models import datasets
from protolab.services.models.detector_evaluation import EventEvaluation
from protolab.services.models.event_datasets import has_event_labels
from protolab.storage.paths import check_output_path, sanitize_file_name
from protolab.storage.store import is_project
from protolab.training.config import TrainingConfig
from protolab.training.evaluation import Evaluation, create_episode_classifier, evaluate_dataset

# The options of each kind of training, besides --steps and --seed
_TRAINING_OPTIONS = {
    "": {"ways", "shots", "queries", "teacher", "distillation", "described"},
    "--refine": {"refine", "ways", "teacher", "max_seconds", "undescribed"},
    "--detector": {"max_seconds", "episodes", "synthetic_classes", "initial_weights"},
}


def run_evaluate(arguments: Namespace, console: Console) -> bool:
    """Evaluate detection on labelled recordings, and classification on any other path."""
    if arguments.plots:
        require_extra("plots", "matplotlib")
        check_output_path(arguments.plots)
    model_options = {name: getattr(arguments, name) for name in ("backbone", "method", "device")}
    report: Report[Evaluation] = Report()
    event_evaluations: list[EventEvaluation] = []
    for path in arguments.paths:
        if is_project(path) or arguments.models:
            with Project.open(path, **model_options) as project:
                project.progress = console.show_progress
                if arguments.models:
                    _print_comparisons(project, arguments.json, console)
                else:
                    report.append(project.evaluate(*_get_episode_options(arguments)))
        elif arguments.ways is None and has_event_labels(path):
            event_report = evaluate_events(
                path, arguments.shots, **model_options, progress=console.show_progress
            )
            event_evaluations += event_report
            report.failures += event_report.failures
        else:
            _evaluate_class_directories(path, arguments, console, report)
    console.end_progress()
    if report:
        evaluation_output.print_classification(report, arguments.json, console)
    if event_evaluations:
        evaluation_output.print_detection(event_evaluations, arguments.json, console)
    if arguments.plots and report:
        _save_plots(report, arguments.plots)
    elif arguments.plots:
        console.print_message("No plots were saved: --plots applies to N-way K-shot accuracy.")
    return bool(report.failures)


def run_train(arguments: Namespace, console: Console) -> bool:
    """Train or refine a backbone, or train the detector. Returns whether some input failed."""
    mode = "--detector" if arguments.detector else "--refine" if arguments.refine else ""
    for name in sorted(set().union(*_TRAINING_OPTIONS.values()) - _TRAINING_OPTIONS[mode]):
        if getattr(arguments, name) is not None:
            modes = " or ".join(key for key, names in _TRAINING_OPTIONS.items() if name in names)
            cause = f"cannot be used with {mode}" if mode else f"needs {modes}"
            raise UsageError(f"--{name.replace('_', '-')} {cause}.")
    if mode and arguments.steps == 0:
        raise UsageError(f"--steps must be at least 1 with {mode}, got 0.")
    train = {"": _train_backbone, "--refine": _refine_backbone, "--detector": _train_detector}
    return train[mode](arguments, console)


def _train_backbone(arguments: Namespace, console: Console) -> bool:
    from protolab.training.train import WORK_DIRECTORY_NAME, train_backbone

    option_fields = {field.name: field.name for field in fields(TrainingConfig)}
    job = train_backbone(
        arguments.directories,
        arguments.out,
        TrainingConfig(**_get_config_values(arguments, option_fields)),
        select_device(arguments.device),
        arguments.described or (),
    )
    report = run_job(job, console.show_progress)
    console.end_progress()
    for name, accuracy in report.validation_accuracies.items():
        console.print_row(name, f"{accuracy:.1%} on held-out classes")
    console.print_message(
        f"Wrote {arguments.out}. Its directory “{WORK_DIRECTORY_NAME}” is needed only for "
        "further training."
    )
    return bool(report.skipped_files)


def _refine_backbone(arguments: Namespace, console: Console) -> bool:
    from protolab.training.refinement.config import RefinementConfig
    from protolab.training.refinement.refine import refine_backbone

    option_fields = {name: name for name in ("steps", "ways", "teacher", "max_seconds", "seed")}
    config = RefinementConfig(
        **_get_config_values(arguments, option_fields),
        undescribed_collections=tuple(arguments.undescribed or ()),
    )
    device = select_device(arguments.device)
    job = refine_backbone(arguments.refine, arguments.directories, arguments.out, config, device)
    report = run_job(job, console.show_progress)
    console.end_progress()
    for name, (one_shot, five_shot, noisy) in report.refined_accuracies.items():
        initial = report.initial_accuracies[name]
        console.print_row(
            name,
            f"1-shot {initial[0]:.1%} to {one_shot:.1%}, 5-shot {initial[1]:.1%} to "
            f"{five_shot:.1%}, in noise {initial[2]:.1%} to {noisy:.1%} on held-out classes",
        )
    console.print_message(f"Wrote {arguments.out}.")
    return False


def _train_detector(arguments: Namespace, console: Console) -> bool:
    from protolab.training.detector.loop import DetectorTrainingConfig, train_detector

    option_fields = {name: name for name in ("seed", "max_seconds", "initial_weights")} | {
        "steps": "step_count",
        "episodes": "episode_count",
        "synthetic_classes": "synthetic_class_count",
    }
    config = DetectorTrainingConfig(**_get_config_values(arguments, option_fields))
    job = train_detector(
        arguments.directories, arguments.out, config, select_device(arguments.device)
    )
    result = run_job(job, console.show_progress)
    console.end_progress()
    for name, f1 in result.validation_f1_scores.items():
        console.print_row(name, f"F1 {f1:.2f} on synthetic scenes")
    console.print_message(
        f"Wrote {result.weights_path} after {format_count(result.step_count, 'step')}."
    )
    return False


def _get_config_values(arguments: Namespace, option_fields: dict[str, str]) -> dict[str, Any]:
    """Return the options that were given, by the name of their configuration field."""
    values = {field: getattr(arguments, option) for option, field in option_fields.items()}
    return {field: value for field, value in values.items() if value is not None}


def _get_episode_options(arguments: Namespace) -> tuple[int | None, int | None, int, int]:
    return arguments.ways, arguments.shots, arguments.episodes, arguments.seed


def _evaluate_class_directories(
    path: Path, arguments: Namespace, console: Console, report: Report[Evaluation]
) -> None:
    directories = datasets.find_dataset_directories(path)
    run_job(download_backbone(arguments.backbone or BUILT_IN), console.show_progress)
    backbone = load_backbone(arguments.backbone, arguments.device)
    classify = create_episode_classifier(backbone.space, arguments.method or "prototypical")
    for directory in directories:
        dataset = run_job(
            datasets.embed_dataset(directory, backbone, report), console.show_progress
        )
        job = evaluate_dataset(dataset, classify, *_get_episode_options(arguments))
        report.append(run_job(job, console.show_progress))


def _print_comparisons(project: Project, as_json: bool, console: Console) -> None:
    for result in project.compare_models():
        if as_json:
            console.print_json(**asdict(result))
        else:
            console.print_row(
                f"{result.name:<32}{result.accuracy:7.1%}{result.milliseconds:8.1f} ms"
            )


def _save_plots(evaluations: list[Evaluation], directory: Path) -> None:
    from protolab.training.plots import plot_confusion, plot_curves

    directory.mkdir(parents=True, exist_ok=True)
    plot_curves(evaluations, directory / "accuracy.png")
    for each in evaluations:
        plot_confusion(each, directory / f"confusion-{sanitize_file_name(each.name)}.png")
