"""The Prototypes tab: leave-one-out diagnostics of the examples."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QModelIndex
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget

from protolab.common.report import format_count
from protolab.common.worker import Priority, as_job
from protolab.domain.records import METHODS, SoundClass
from protolab.domain.selection import Span
from protolab.gui.widgets import theme
from protolab.gui.widgets.class_matrix import Cell, ClassMatrix
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import ElidedLabel, EmptyState, create_button, create_label
from protolab.gui.widgets.layout import (
    STRETCH,
    LayoutItem,
    create_column,
    create_frame,
    create_row,
    create_scroll_area,
)
from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_MEDIUM, SPACE_SMALL
from protolab.viewmodels import labelling
from protolab.viewmodels.formatting import format_short_span_name

if TYPE_CHECKING:
    from protolab.viewmodels.analysis import Analysis, SupportSetDiagnostics

_MAX_LISTED_ERRORS = 4
_METHOD_TOOLTIPS = {
    "prototypical": "The class with the nearest mean wins.",
    "matching": "Each example votes, the nearer ones more.",
    "relation": "A small trained network scores each class.",
}


class PrototypesView(QStackedWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._workspace = context.workspace
        self._analysis: Analysis | None = None
        self.method_buttons = {
            method: create_button(
                method.capitalize(),
                partial(self._set_method, method),
                tooltip=_METHOD_TOOLTIPS[method],
            )
            for method in METHODS
        }
        for button in self.method_buttons.values():
            button.setCheckable(True)
        self.summary, self._error_rows = create_label(wrap=True), create_column(spacing=SPACE_SMALL)
        self.confusion, self.distances = ClassMatrix("Confusion matrix"), ClassMatrix("Distances")
        self.confusion.clicked.connect(self._select_cell)
        self.confusion.activated.connect(self._select_cell)
        notice = create_column(
            self.summary, self._error_rows, spacing=SPACE_SMALL, margin=SPACE_MEDIUM + 2
        )
        layout = create_column(
            create_frame(notice, "notice"),
            _create_section(
                "Method",
                "How a sound is compared with the examples.",
                create_row(*self.method_buttons.values(), STRETCH),
            ),
            _create_section(
                "Confusion matrix",
                "Rows are your labels, columns the predictions. Click a cell for its clips.",
                self.confusion,
            ),
            _create_section(
                "Distances between prototypes",
                "Classes are easy to tell apart when they lie far apart for their spread.",
                self.distances,
            ),
            STRETCH,
            spacing=SPACE_LARGE,
            margin=SPACE_LARGE,
        )
        self.addWidget(
            EmptyState(
                "Nothing to compare yet",
                "With two classes of a few examples, this tab shows which are confused, which "
                "example looks mislabelled, and which class needs more.",
            )
        )
        self.addWidget(create_scroll_area(layout))
        context.subscribe(self._workspace.analysed, self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        analysis, previous = self._workspace.analysis, self._analysis
        if not self.isVisible() or analysis is previous:
            return
        self._analysis = analysis
        if analysis is None or analysis.diagnosis is None or len(analysis.classifier.classes) < 2:
            self.setCurrentIndex(0)
            return
        self.setCurrentIndex(1)
        diagnosis, classes = analysis.diagnosis, analysis.classifier.classes
        self.confusion.set_cells(
            classes, [], partial(_create_confusion_cell, classes, diagnosis.confusion)
        )
        self.distances.set_cells(
            classes, ["Spread"], partial(_create_distance_cell, classes, diagnosis)
        )
        self.summary.setText(_format_summary(classes, diagnosis))
        self._list_label_errors(analysis)
        if previous is None or previous.diagnosis is not diagnosis:
            self._check_method(analysis.classifier.require_model().method)
            job = as_job(analysis.compare_methods)
            self._workspace.model_worker.submit(
                job, self._show_accuracies, Priority.FOLLOW_UP, key="view/methods"
            )

    def _list_label_errors(self, analysis: Analysis) -> None:
        while (item := self._error_rows.takeAt(0)) and (widget := item.widget()):
            widget.deleteLater()
        snapshot = analysis.classifier.snapshot
        for example_id, likelier in list(analysis.suspected_label_errors.items())[
            :_MAX_LISTED_ERRORS
        ]:
            example = snapshot.annotations[example_id]
            name = format_short_span_name(snapshot, Span.from_annotation(example))
            text = f"{name}: in “{snapshot.get_label(example)}”, but like “{likelier.name}”"
            row = create_row(
                label := ElidedLabel(text=text),
                create_button("Play", partial(self._play_example, example_id)),
                create_button("Move", partial(self._move_example, example_id, likelier)),
                spacing=SPACE_SMALL,
                stretch=label,
            )
            self._error_rows.addWidget(create_frame(row))

    def _show_accuracies(self, accuracies: dict[str, float | None]) -> None:
        for method, button in self.method_buttons.items():
            accuracy = accuracies.get(method)
            button.setEnabled(method in accuracies)
            button.setText(method.capitalize() + ("" if accuracy is None else f"  {accuracy:.0%}"))

    def _check_method(self, checked_method: str) -> None:
        for method, button in self.method_buttons.items():
            button.setChecked(method == checked_method)

    def _set_method(self, method: str) -> None:
        try:
            self._workspace.update_settings("Method", method=method)
        finally:
            self._check_method(self._workspace.settings.method)

    def _play_example(self, example_id: int) -> None:
        self._workspace.select([example_id])
        self._workspace.play_selection()

    def _move_example(self, example_id: int, sound_class: SoundClass) -> None:
        self._workspace.select([example_id])
        labelling.label_selection(self._workspace, sound_class)

    def _select_cell(self, index: QModelIndex) -> None:
        if self._analysis and (diagnosis := self._analysis.diagnosis):
            is_in_cell = (diagnosis.true_classes == index.row()) & (
                diagnosis.predicted_classes == index.column()
            )
            rows = diagnosis.example_indices[is_in_cell]
            self._workspace.select(self._analysis.projection.ids[rows].tolist())


def _create_section(title: str, description: str, content: LayoutItem) -> LayoutItem:
    heading, note = create_label(title, "heading"), create_label(description, "muted", wrap=True)
    return create_column(heading, note, content, spacing=SPACE_SMALL)


def _format_summary(classes: list[SoundClass], diagnosis: SupportSetDiagnostics) -> str:
    sentences = []
    if tested_count := len(diagnosis.true_classes):
        correct_count = int((diagnosis.true_classes == diagnosis.predicted_classes).sum())
        sentences.append(
            f"Leave-one-out accuracy: {correct_count:,} of {tested_count:,} examples, "
            "each classified by the others."
        )
    if diagnosis.weakest_class is not None:
        name = classes[diagnosis.weakest_class].name
        sentences.append(f"More examples of “{name}” would help most.")
    else:
        sentences.append("Other sounds, voices and rooms are not tested here.")
    return " ".join(sentences)


def _create_confusion_cell(
    classes: list[SoundClass], counts: np.ndarray, row: int, column: int
) -> Cell:
    count = int(counts[row, column])
    examples = format_count(count, "example")
    tooltip = f"{examples} of “{classes[row].name}” classified as “{classes[column].name}”"
    if not count:
        return Cell(tooltip=tooltip)
    colour = theme.colours.success if row == column else theme.colours.danger
    return Cell(str(count), tooltip, colour, 0.1 + 0.25 * count / counts[row].sum())


def _create_distance_cell(
    classes: list[SoundClass], diagnosis: SupportSetDiagnostics, row: int, column: int
) -> Cell:
    """Column 0 is the class's spread."""
    if column == 0:
        spread = diagnosis.class_spreads[row]
        tooltip = "The typical distance from an example to the prototype of the others"
        return Cell("–" if np.isnan(spread) else f"{spread:.1f}", tooltip, theme.colours.muted, 0.1)
    if column - 1 == row:
        return Cell()
    distances = diagnosis.prototype_distances
    distance = float(distances[row, column - 1])
    opacity = 0.55 - 0.5 * distance / float(distances.max(initial=1e-6))
    tooltip = f"“{classes[row].name}” to “{classes[column - 1].name}”"
    return Cell(f"{distance:.1f}", tooltip, theme.colours.accent, opacity)
