"""“Why this label”: the comparisons by which the chosen method classified a clip."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from protolab.domain.records import Annotation, SoundClass
from protolab.domain.selection import Span
from protolab.gui.dialogs.base import Dialog
from protolab.gui.widgets import theme
from protolab.gui.widgets.clip_spectrogram import ClipSpectrogram
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import (
    ElidedLabel,
    create_button,
    create_label,
    create_tool_button,
)
from protolab.gui.widgets.layout import LayoutItem, create_frame, create_grid, create_row
from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_SMALL
from protolab.viewmodels import labelling
from protolab.viewmodels.formatting import format_span_name

if TYPE_CHECKING:
    from protolab.viewmodels.analysis import PredictionExplanation

_SCORE_HEADINGS = {"prototypical": "Distance", "relation": "Relation score"}
_METHOD_NOTES = {
    "prototypical": (
        "Prototypical method: a class's prototype is the mean of its examples. The probabilities "
        "are the softmax of the negative squared distances to the prototypes."
    ),
    "matching": (
        "Matching method: the clip attends to every example, and most to the nearest. A class's "
        "probability is the sum of the attention weights of its examples."
    ),
    "relation": (
        "Relation method: a small trained network compares the clip with each prototype. The "
        "probabilities are the softmax of its scores, so only their differences matter."
    ),
}


class WhyDialog(Dialog):
    def __init__(
        self, parent: QWidget, context: Context, explanation: PredictionExplanation
    ) -> None:
        super().__init__(parent, "Why this label")
        self._context, self._annotation = context, explanation.annotation
        self.details = create_label(explanation.format_details(), wrap=True)
        self.use_button = create_button("Use it as an example", self._use_as_example)
        self.set_content(
            self._create_clip_row(self._annotation, "heading"),
            self.details,
            self._create_attention_table(explanation)
            if explanation.attention_weights
            else self._create_class_table(explanation),
            create_label(_METHOD_NOTES[explanation.method], "muted", wrap=True),
            buttons=[self.use_button, create_button("Close", self.reject, role="primary")],
            width=760,
        )
        self.use_button.setVisible(explanation.is_misclassified and not self._annotation.is_example)

    def _create_class_table(self, explanation: PredictionExplanation) -> QFrame:
        score_heading = _SCORE_HEADINGS.get(explanation.method, "Attention")
        rows = [
            [
                _create_class_cell(score.sound_class),
                create_label(score.score_text),
                _create_bar_cell(score.probability, score.sound_class),
                self._create_clip_row(score.nearest_example)
                if score.nearest_example
                else create_label("It has none", "muted"),
            ]
            for score in explanation.class_scores
        ]
        return _create_table(("Class", score_heading, "Probability", "Nearest example"), rows)

    def _create_attention_table(self, explanation: PredictionExplanation) -> QFrame:
        rows = [
            [
                _create_class_cell(each.sound_class),
                _create_bar_cell(each.weight, each.sound_class),
                self._create_clip_row(each.example),
            ]
            for each in explanation.attention_weights
        ]
        return _create_table(("Class", "Attention weight", "Example"), rows)

    def _create_clip_row(self, annotation: Annotation, role: str = "") -> LayoutItem:
        workspace, span = self._context.workspace, Span.from_annotation(annotation)
        name = ElidedLabel(role, text=format_span_name(workspace.snapshot, span))
        play_span = partial(workspace.player.play_span, span)
        play_button = create_tool_button("play", f"Play {name.text()}", play_span)
        spectrogram = ClipSpectrogram(self._context, lambda: span)
        return create_row(spectrogram, play_button, name, spacing=SPACE_SMALL, stretch=name)

    def _use_as_example(self) -> None:
        self._context.workspace.select([self._annotation.id])
        labelling.accept_selection(self._context.workspace, True)
        self.accept()


def _create_table(headings: Sequence[str], rows: Sequence[Sequence[LayoutItem]]) -> QFrame:
    grid = create_grid(
        len(headings) - 1, headings=[create_label(each, "muted") for each in headings]
    )
    grid.setColumnMinimumWidth(0, 160)
    grid.setHorizontalSpacing(2 * SPACE_LARGE)
    for row, cells in enumerate(rows, 1):
        for column, cell in enumerate(cells):
            grid.addLayout(create_row(cell), row, column)
    return create_frame(grid, "panel")


def _create_class_cell(sound_class: SoundClass) -> LayoutItem:
    icon, name = create_label(), ElidedLabel(text=sound_class.name)
    icon.setPixmap(theme.get_dot_icon(sound_class.colour).pixmap(18, 18))
    return create_row(icon, name, spacing=SPACE_SMALL, stretch=name)


def _create_bar_cell(fraction: float, sound_class: SoundClass) -> LayoutItem:
    bar = QProgressBar(textVisible=False, value=round(100 * fraction))
    bar.setFixedWidth(80)
    bar.setStyleSheet(f"QProgressBar::chunk {{ background: {sound_class.colour} }}")
    percentage = create_label(f"{fraction:.0%}")
    percentage.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    return create_row(bar, percentage)
