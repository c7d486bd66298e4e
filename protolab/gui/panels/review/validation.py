"""The precision curve of the class being validated, and the controls that save a threshold."""

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from protolab.gui.widgets import theme
from protolab.gui.widgets.controls import create_button, create_combo_box, create_label, set_options
from protolab.gui.widgets.layout import STRETCH, create_column, create_row
from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_SMALL
from protolab.viewmodels.validation import ValidationViewModel

_HEIGHT = 170
_TARGET_OPTIONS = [(f"{value:.0%} precision", value) for value in (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)]


class PrecisionPlot(pg.PlotWidget):
    """The precision of the detections at or above each threshold, with its 95% interval."""

    def __init__(self) -> None:
        colours = theme.colours
        super().__init__(background=colours.surface, enableMenu=False)
        self.setAccessibleName("Precision by threshold, with its 95% confidence interval")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setAntialiasing(True)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setRange(xRange=(0, 1), yRange=(0, 1), padding=0.05)
        for name, title, ticks in (
            ("left", "Precision, 95% CI", [(step / 4, f"{step / 4:.0%}") for step in range(5)]),
            ("bottom", "Threshold", [(step / 5, f"{step / 5:.1f}") for step in range(6)]),
        ):
            axis = self.getAxis(name)
            axis.setPen(colours.border)
            axis.setTextPen(colours.muted)
            axis.setLabel(title, color=colours.muted)
            axis.enableAutoSIPrefix(False)
            axis.setTicks([ticks])
        dashed = pg.mkPen(colours.muted, style=Qt.PenStyle.DashLine)
        self._target = pg.InfiniteLine(angle=0, pen=dashed)
        self._threshold = pg.InfiniteLine(pen=pg.mkPen(colours.success, width=2))
        self._bounds = pg.PlotCurveItem(), pg.PlotCurveItem()
        band = pg.FillBetweenItem(*self._bounds, brush=theme.apply_opacity(colours.accent, 0.2))
        self._estimate = pg.PlotDataItem(
            pen=pg.mkPen(colours.accent, width=2),
            antialias=True,
            symbol="o",
            symbolSize=5,
            symbolPen=None,
            symbolBrush=colours.accent,
        )
        for item in (band, self._target, self._threshold, self._estimate):
            self.addItem(item)

    def show_curve(self, validation: ValidationViewModel) -> None:
        curve, recommendation = validation.curve, validation.recommendation
        thresholds = [item.threshold for item in curve]
        self._estimate.setData(thresholds, [item.precision for item in curve])
        self._bounds[0].setData(thresholds, [item.low for item in curve])
        self._bounds[1].setData(thresholds, [item.high for item in curve])
        self._target.setValue(validation.target_precision)
        self._threshold.setVisible(recommendation is not None)
        self._threshold.setValue(recommendation.threshold if recommendation else 0)
        rows = [
            f"From {item.threshold:.2f}: {item.precision:.0%} ({item.low:.0%} to {item.high:.0%})"
            for item in curve
        ]
        self.setAccessibleDescription(". ".join(rows))
        self.setToolTip("\n".join(rows))


class ValidationPanel(QWidget):
    def __init__(self, validation: ValidationViewModel) -> None:
        super().__init__()
        self._validation = validation
        self.plot = PrecisionPlot()
        self.progress, self.result = create_label("", "muted"), create_label(wrap=True)
        self.target = create_combo_box("Target precision", _TARGET_OPTIONS, self._set_target, 10)
        self.save_button = create_button(
            "Save threshold", validation.save_threshold, role="primary"
        )
        self.restart_button = create_button("Start a new sample", validation.start_new_sample)
        controls = create_row(self.target, self.save_button, self.restart_button, STRETCH)
        text = create_column(self.result, self.progress, STRETCH, controls, margin=SPACE_SMALL)
        layout = create_row(self.plot, text, spacing=SPACE_LARGE, stretch=self.plot)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setFixedHeight(_HEIGHT)

    def refresh(self) -> None:
        validation = self._validation
        self.plot.show_curve(validation)
        self.progress.setText(validation.describe_sample())
        self.result.setText(validation.describe_result())
        set_options(self.target, _TARGET_OPTIONS, validation.target_precision)
        self.save_button.setEnabled(validation.can_save)
        self.save_button.setVisible(not validation.is_outdated)
        self.restart_button.setVisible(validation.is_outdated)

    def _set_target(self, value: object) -> None:
        assert isinstance(value, float)
        self._validation.target_precision = value
        self.refresh()
