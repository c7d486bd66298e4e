"""“Adapt to my sounds”: fine-tuning in the background, with its loss curve."""

from typing import TYPE_CHECKING

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from protolab.common.jobs import Progress
from protolab.gui.dialogs.base import Dialog
from protolab.gui.widgets import theme
from protolab.gui.widgets.controls import create_button, create_label
from protolab.gui.widgets.plot_items import create_line_plot
from protolab.viewmodels.models import ModelsViewModel
from protolab.viewmodels.workspace import Workspace

if TYPE_CHECKING:
    from protolab.viewmodels.analysis import AdaptationResult

_DESCRIPTION = (
    "The model is fine-tuned on your examples, and tested on examples that it was not tuned on. "
    "It is kept only if it beats the current model. You can go on working meanwhile."
)


class AdaptDialog(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        super().__init__(parent, "Adapt to my sounds")
        self._workspace = workspace
        self.losses: list[float] = []
        self._plot = create_line_plot("Training step", "Loss")
        self._plot.setMinimumHeight(200)
        self._plot.setRange(xRange=(0, 100), yRange=(0, 1))
        self._curve = self._plot.plot(pen=pg.mkPen(theme.colours.accent), antialias=True)
        self.result_text = create_label(role="heading", wrap=True)
        self._close_button = create_button("Close", self.reject)
        self.start_button = create_button("Start", self._start_adaptation, role="primary")
        self.set_content(
            create_label(_DESCRIPTION, "muted", wrap=True),
            self._plot,
            self.result_text,
            buttons=[self._close_button, self.start_button],
            stretch=self._plot,
            width=540,
        )
        self.resize(560, 420)

    def refresh(self) -> None:
        self.start_button.setEnabled(not self.is_busy)
        self._close_button.setText("Cancel" if self.is_busy else "Close")

    def show_progress(self, progress: Progress) -> None:
        super().show_progress(progress)
        if progress.loss is not None:
            self.losses.append(progress.loss)
            self._plot.setRange(xRange=(0, progress.total), yRange=(0, max(self.losses)))
            self._curve.setData(np.array(self.losses))

    def _start_adaptation(self) -> None:
        self.losses = []
        self.result_text.clear()
        job = ModelsViewModel(self._workspace).adapt_model()
        self.run_job(self._workspace.model_worker, job, self._apply_result)

    def _apply_result(self, result: AdaptationResult) -> None:
        self.result_text.setText(
            f"Cross-validated accuracy: {result.before:.1%} before, {result.after:.1%} after"
        )
        if result.settings:
            self._workspace.update_settings("Adapt", **result.settings)
            self.show_status("The adapted model is in use. Undo restores the previous one.")
        else:
            self.show_status("That is not a significant gain, so nothing was changed.")
