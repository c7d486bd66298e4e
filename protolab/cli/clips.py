"""The commands on clips and classes: `add`, `classify`, `describe` and `adapt`."""

import os
from argparse import Namespace
from collections import Counter

from protolab.api.project import Project
from protolab.cli.console import NONE_OF_THESE, Console
from protolab.common.errors import UsageError
from protolab.services.classification.classify_files import FilePrediction


def run_add(project: Project, arguments: Namespace, console: Console) -> bool:
    added = project.add(arguments.paths, arguments.label, arguments.background, arguments.cut)
    console.end_progress()
    snapshot = project.snapshot()
    for label, count in Counter(map(snapshot.get_label, added)).items():
        is_background = snapshot.classes_by_name[label].background
        suffix = " (the background: “none of these”)" if is_background else ""
        console.print_message(f"{label}: {count} added{suffix}")
    if not added and not added.failures:
        console.print_message("Nothing new: these sounds are in the project already.")
    return bool(added.failures)


def run_classify(project: Project, arguments: Namespace, console: Console) -> bool:
    def print_prediction(prediction: FilePrediction) -> None:
        if arguments.json:
            console.print_json(
                path=prediction.path,
                label=prediction.label,
                probabilities=prediction.probabilities,
                familiarity=prediction.familiarity,
            )
            return
        ranked = sorted(prediction.probabilities.items(), key=lambda item: -item[1])
        summary = ", ".join(f"{name} {probability:.0%}" for name, probability in ranked[:3])
        console.print_row(prediction.path, prediction.label or NONE_OF_THESE, summary)

    return bool(project.classify(arguments.paths, print_prediction).failures)


def run_describe(project: Project, arguments: Namespace, console: Console) -> bool:
    values: list[str] = arguments.attributes
    if len(values) == 1 and (os.path.isfile(values[0]) or "=" not in values[0]):
        project.import_attributes(values.pop())
        if not (arguments.text or arguments.image):
            return False
    pairs = [pair.partition("=") for text in values for pair in _split_pairs(text)]
    if not arguments.label or not all(name.strip() and sign for name, sign, _ in pairs):
        raise UsageError("Name a class, and give attributes as NAME=VALUE or as one CSV file.")
    attributes = {name.strip(): value.strip() for name, _, value in pairs}
    project.describe(arguments.label, arguments.text, arguments.image, attributes)
    return False


def run_adapt(project: Project, arguments: Namespace, console: Console) -> bool:
    result = project.adapt()
    outcome = "kept" if result.settings else "not kept"
    console.print_row(
        f"Cross-validated accuracy: {result.before:.1%} before, {result.after:.1%} after; "
        f"{outcome}."
    )
    return False


def _split_pairs(text: str) -> list[str]:
    parts = text.split(",")
    return parts if all("=" in part for part in parts) else [text]
