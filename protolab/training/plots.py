"""Plots of an evaluation, as PNG files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from protolab.common.atomic import open_atomically
from protolab.training.evaluation import Evaluation

_PLAIN_TEXT_STYLE: Any = {"text.parse_math": False}  # Class names may contain dollar signs.


@rc_context(_PLAIN_TEXT_STYLE)
def plot_curves(evaluations: Sequence[Evaluation], path: Path) -> None:
    """Plot each dataset's accuracy against the shot count."""
    figure = Figure((6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    for evaluation in evaluations:
        axes.errorbar(
            [result.shots for result in evaluation.by_shots],
            [100 * result.accuracy for result in evaluation.by_shots],
            yerr=[100 * result.interval for result in evaluation.by_shots],
            marker="o",
            capsize=3,
            label=f" {evaluation.name}",  # The legend omits labels that start with an underscore.
        )
    axes.set(xlabel="Examples per class", ylabel="Accuracy (%), with 95% intervals")
    axes.grid(alpha=0.3)
    axes.legend()
    _save_figure(figure, path)


@rc_context(_PLAIN_TEXT_STYLE)
def plot_confusion(evaluation: Evaluation, path: Path) -> None:
    names = evaluation.class_names
    size_inches = min(20.0, 4 + 0.22 * len(names))
    figure = Figure((size_inches + 1, size_inches), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(100 * evaluation.result.shares, cmap="Blues", vmin=0, vmax=100)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted class", ylabel="True class", title=evaluation.name)
    figure.colorbar(image, label="% of the class's queries", shrink=0.8)
    _save_figure(figure, path)


def _save_figure(figure: Figure, path: Path) -> None:
    with open_atomically(path) as file:
        figure.savefig(file, format="png", dpi=150)
