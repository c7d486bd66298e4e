"""The status bar: the model, the save state, the microphone, and running tasks."""

import time
from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QStatusBar

from protolab.common.worker import Task
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import ElidedLabel, create_label, create_tool_button
from protolab.gui.widgets.layout import create_frame, create_row
from protolab.gui.widgets.theme import SPACE_LARGE
from protolab.viewmodels.formatting import format_speed
from protolab.viewmodels.models import format_model_title

_OVERRIDE_NOTE = " (set at launch)"
_TASK_DELAY_SECONDS = 0.25
_UNCANCELLABLE_KEYS = ("analysis", "plan", "rescore")


class StatusBar(QStatusBar):
    def __init__(self) -> None:
        super().__init__()
        self.summary = create_label(role="muted")
        self.microphone = create_label("● Microphone on", "problem")
        self._task_text, self._progress = ElidedLabel("muted"), QProgressBar(textVisible=False)
        self._task_text.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._progress.setFixedWidth(140)
        self._cancel = create_tool_button("close", "Stop", self._cancel_task)
        layout = create_row(
            self.summary,
            self.microphone,
            self._task_text,
            self._progress,
            self._cancel,
            stretch=self._task_text,
        )
        layout.setContentsMargins(SPACE_LARGE, 0, 0, 0)
        frame = create_frame(layout)
        frame.setFixedHeight(self._cancel.sizeHint().height())
        self.setSizeGripEnabled(False)
        self.addPermanentWidget(frame, 1)
        self._start_times: dict[Task, float] = {}
        self._task: Task | None = None
        self.refresh(None)
        self.show_tasks([])

    def refresh(self, context: Context | None) -> None:
        parts = []
        workspace = context.workspace if context else None
        if workspace and (analysis := workspace.analysis):
            settings = analysis.classifier.settings
            overrides = workspace.session.overrides
            model = f"Model: {format_model_title(settings.backbone, workspace.snapshot.settings)}"
            parts = [model + (_OVERRIDE_NOTE if "backbone" in overrides else ""), analysis.device]
            if "method" in overrides or settings.method != "prototypical":
                method = f"Method: {settings.method.capitalize()}"
                parts.append(method + (_OVERRIDE_NOTE if "method" in overrides else ""))
            if settings.speed != 1:
                parts.append(format_speed(settings.speed))
        if workspace:
            save_state = "Saving…" if workspace.is_saving else "All changes saved"
            parts.append("Read-only" if workspace.read_only_reason else save_state)
        self.summary.setText("  ·  ".join(parts))
        self.microphone.setVisible(bool(context and context.monitoring.microphone))

    def show_tasks(self, tasks: Iterable[Task]) -> None:
        """Show the newest task that has run for `_TASK_DELAY_SECONDS`."""
        now, earlier = time.monotonic(), self._start_times
        self._start_times = {task: earlier.get(task, now) for task in tasks if task.progress.stage}
        slow_tasks = [
            task for task, start in self._start_times.items() if now - start > _TASK_DELAY_SECONDS
        ]
        task = self._task = slow_tasks[-1] if slow_tasks else None
        self._progress.setVisible(task is not None)
        self._cancel.setVisible(task is not None and task.key not in _UNCANCELLABLE_KEYS)
        self._task_text.setText(f"{task.progress.stage}…" if task else "")
        if task:
            self._cancel.setIcon(theme.get_icon("close"))
            total = task.progress.total
            self._progress.setMaximum(1000 if total else 0)
            self._progress.setValue(round(1000 * task.progress.done / total) if total else 0)

    def _cancel_task(self) -> None:
        if self._task:
            self._task.cancel()
