"""One episode, accuracy against K, and an episodic training run."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from protolab.gui.panels.episodes.clip_grid import EpisodeClipGrid
from protolab.gui.panels.map.canvas import MapCanvas
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import ElidedLabel, create_button, create_label, create_slider
from protolab.gui.widgets.layout import create_column, create_row
from protolab.gui.widgets.plot_items import create_line_plot
from protolab.gui.widgets.theme import SPACE_SMALL
from protolab.viewmodels.episodes import EpisodesViewModel

# Colour, symbol, symbol size and line style, distinct even where curves coincide
_METHOD_STYLES = {
    "prototypical": ("#0082c8", "o", 13, Qt.PenStyle.SolidLine),
    "matching": ("#e69f00", "s", 8, Qt.PenStyle.DashLine),
    "relation": ("#009e73", "t1", 7, Qt.PenStyle.DotLine),
}
_TRAINING_NOTE = (
    "● trained on   ○ held out   ⊕ prototype\n"
    "A new layer with two outputs starts from random weights on top of the model's embedding. Each "
    "episode moves its queries towards their prototypes. Your project is not changed."
)


class EpisodePage(QWidget):
    def __init__(self, context: Context, view_model: EpisodesViewModel) -> None:
        super().__init__()
        self._view_model = view_model
        self.summary, self._note = ElidedLabel("heading"), _create_note("")
        self.next_button = create_button(
            "Next episode", view_model.draw_next_episode, role="primary"
        )
        self.canvas, self.grid = MapCanvas(context, "Map of the episode"), EpisodeClipGrid(context)
        heading = create_row(self.summary, self.next_button, stretch=self.summary)
        self.setLayout(
            create_column(
                heading,
                self.canvas,
                self._note,
                self.grid,
                spacing=SPACE_SMALL,
                stretch=self.canvas,
            )
        )

    def refresh(self) -> None:
        view_model, episode = self._view_model, self._view_model.episode
        if episode is None:
            view_model.compute_episode()
        elif episode is not self.grid.episode:
            self.summary.setText(view_model.format_episode_summary())
            note = "● support   ○ query, in an amber ring if wrong"
            if episode.method != "matching":
                note += "   ⊕ prototype"
            if episode.method == "prototypical" and not episode.projection.regions:
                note += "   Distances are approximate."
            self._note.setText(note)
            self.grid.show_episode(episode)
            self.canvas.show_scene(view_model.create_episode_scene(), animate=False)
            self.canvas.fit_range()


class AccuracyPage(QWidget):
    def __init__(self, view_model: EpisodesViewModel) -> None:
        super().__init__()
        self._view_model = view_model
        self.plot = create_line_plot("K, the examples of each class", "Accuracy (%)")
        self.plot.showGrid(y=True, alpha=0.5)
        self.plot.addLegend(offset=(-12, -12), labelTextColor=theme.colours.text)
        self._note = _create_note("")
        self.setLayout(create_column(self.plot, self._note, stretch=self.plot))

    def refresh(self) -> None:
        self.plot.clear()
        if (curves := self._view_model.accuracy_curves) is None:
            self._note.setText("Running episodes…")
            self._view_model.compute_accuracy_curves()
            return
        shots = np.arange(1, len(curves["prototypical"]) + 1)
        for method, accuracies in curves.items():
            colour, symbol, size, style = _METHOD_STYLES[method]
            self.plot.plot(
                shots,
                100 * accuracies,
                name=method.capitalize(),
                pen=pg.mkPen(colour, width=2, style=style),
                symbol=symbol,
                symbolSize=size,
                symbolBrush=colour,
                symbolPen=theme.colours.surface,
                antialias=True,
            )
        lowest = min(100 * accuracies.min() for accuracies in curves.values())
        self.plot.getAxis("bottom").setTicks([[(k, str(k)) for k in shots.tolist()]])
        self.plot.getAxis("left").setTickSpacing(levels=[(10 if lowest < 70 else 5, 0)])
        self.plot.setRange(xRange=(0.7, shots[-1] + 0.3), yRange=(5 * (lowest // 5) - 5, 100))
        self._note.setText(self._view_model.format_curves_caption())


class TrainingPage(QWidget):
    """The run is computed at once, and then played back at one step for each tick."""

    def __init__(self, context: Context, view_model: EpisodesViewModel) -> None:
        super().__init__()
        self._view_model = view_model
        self._shown_run: object = None
        self._extent = np.zeros((0, 2))
        self.is_playing = False
        self.summary = ElidedLabel("heading")
        self.train_button = create_button("Train again", view_model.start_training, role="primary")
        self.canvas = MapCanvas(context, "The embedding during training")
        self.step = create_slider("Training step", 0, 0, 0)
        self.step.valueChanged.connect(self._show_step)
        self.step.actionTriggered.connect(lambda _: setattr(self, "is_playing", False))
        self._loss_plot = create_line_plot("Step", "Loss")
        self._loss_plot.getAxis("left").setTickSpacing(levels=[(0.5, 0)])
        self._loss_curve = self._loss_plot.plot(
            pen=pg.mkPen(theme.colours.accent, width=2), antialias=True
        )
        plots = create_row()
        for plot, share in ((self.canvas, 3), (self._loss_plot, 2)):
            plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            plots.addWidget(plot, share)
        layout = create_column(
            create_row(self.summary, self.train_button, stretch=self.summary),
            plots,
            self.step,
            _create_note(_TRAINING_NOTE),
            stretch=plots,
        )
        self.setLayout(layout)
        context.subscribe(context.ticked, self._advance_step)

    def refresh(self) -> None:
        run = self._view_model.training_run
        if run is None:
            self.is_playing = False
            self._view_model.start_training()
        elif run is not self._shown_run:
            self._shown_run, self.is_playing = run, True
            self._extent = np.concatenate([step.projection.coordinates for step in run.steps])
            max_loss = max(step.loss for step in run.steps)
            self._loss_plot.setRange(xRange=(0, len(run.steps)), yRange=(0, max(1, max_loss)))
            self.step.setValue(0)
            self.step.setMaximum(len(run.steps) - 1)
            self._show_step(0)
            self.canvas.fit_range()

    def _advance_step(self) -> None:
        if self.is_playing and self.isVisible():
            self.step.setValue(self.step.value() + 1)
            self.is_playing = self.step.value() < self.step.maximum()

    def _show_step(self, index: int) -> None:
        if run := self._view_model.training_run:
            self.summary.setText(self._view_model.format_training_summary(index))
            self.canvas.show_scene(
                self._view_model.create_training_scene(index), False, self._extent
            )
            losses = [step.loss for step in run.steps[: index + 1]]
            self._loss_curve.setData(np.arange(1, index + 2), losses)


def _create_note(text: str) -> QLabel:
    note = create_label(text, "muted", wrap=True)
    note.setFont(theme.scale_font(note.font(), 0.92))
    return note
