"""Test in my room: expected misses and false alarms, measured on the room's own sound."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QHeaderView,
    QListWidget,
    QListWidgetItem,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from protolab.audio.io.files import AUDIO_SUFFIXES
from protolab.common.jobs import Job, Progress
from protolab.common.worker import Priority
from protolab.gui.dialogs.base import Dialog
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import (
    configure_list_table,
    create_button,
    create_combo_box,
    create_label,
)
from protolab.gui.widgets.file_choosers import choose_files
from protolab.gui.widgets.layout import STRETCH, create_column, create_frame, create_row
from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_SMALL
from protolab.viewmodels.formatting import format_time
from protolab.viewmodels.room_test import (
    MIN_ROOM_SECONDS,
    ROOM_STAGE,
    RoomTestResult,
    RoomTestViewModel,
)
from protolab.viewmodels.score_history import format_confidence

_INTRODUCTION = (
    "Let the room sound as it usually does, with talk, music or appliances, but without your "
    "classes' sounds. ProtoLab counts false alarms in it, and mixes your examples into it to count "
    "misses. The audio is not kept."
)
_DURATIONS = [("1 minute", 60), ("5 minutes", 300), ("20 minutes", 1200), ("3 hours", 10_800)]
_HEADINGS = ("Class", "Missed", "False alarms", "An hour", "Threshold", "Suggested")


class RoomTestDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context) -> None:
        super().__init__(parent, "Test in my room")
        self._workspace = context.workspace
        self._view_model = RoomTestViewModel(context.workspace, context.monitoring)
        self._result: RoomTestResult | None = None
        self._is_listening = False
        self.duration_box = create_combo_box("How long to listen", _DURATIONS, min_characters=9)
        self.listen_button = create_button(
            "Listen to the room", self._start_listening, "microphone", "primary"
        )
        self.file_button = create_button("Use a recording…", self._choose_file, "folder")
        self.finish_button = create_button("Finish now", self._view_model.finish_listening)
        self.table = configure_list_table(QTableWidget(0, len(_HEADINGS)), "Results by class")
        self.table.setHorizontalHeaderLabels(_HEADINGS)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._method_label = create_label(role="muted", wrap=True)
        self.thresholds_button = create_button("Use suggested thresholds", self._apply_thresholds)
        self._results_frame = create_frame(
            create_column(
                create_frame(create_column(self.table, margin=SPACE_SMALL), "panel"),
                create_row(self._method_label, self.thresholds_button, stretch=self._method_label),
            )
        )
        self.false_alarm_list = QListWidget()
        self.false_alarm_list.setAccessibleName("False alarms")
        self.false_alarm_list.setMinimumHeight(96)
        self.false_alarm_list.setSpacing(2)
        self.false_alarm_list.itemClicked.connect(self._play_false_alarm)
        self.false_alarm_list.itemActivated.connect(self._play_false_alarm)
        self.negatives_button = create_button("Keep as negatives", self._save_false_alarms)
        hint = create_label(
            "Click a false alarm to hear it, and untick any that was a real sound. Keeping one "
            "saves about five seconds of the room's audio in the project.",
            "muted",
            wrap=True,
        )
        self._false_alarms_frame = create_frame(
            create_column(
                create_frame(create_column(self.false_alarm_list, margin=SPACE_SMALL), "panel"),
                create_row(hint, self.negatives_button, stretch=hint),
            )
        )
        self.set_content(
            create_label(_INTRODUCTION, wrap=True),
            create_row(
                self.listen_button, self.duration_box, self.file_button, STRETCH, self.finish_button
            ),
            self._results_frame,
            self._false_alarms_frame,
            buttons=[create_button("Close", self.reject)],
            width=760,
        )
        self.refresh()

    def test_file(self, path: Path) -> None:
        self._start_job(self._view_model.create_file_job(path))

    def refresh(self) -> None:
        if not self.is_busy:
            self._stop_listening()
            self.finish_button.hide()
        for widget in (self.listen_button, self.duration_box, self.file_button):
            widget.setEnabled(not self.is_busy)
        result = self._result
        self._results_frame.setVisible(result is not None)
        self._false_alarms_frame.setVisible(bool(result and result.false_alarms))
        self.adjustSize()

    def show_progress(self, progress: Progress) -> None:
        super().show_progress(progress)
        is_room_stage = progress.stage == ROOM_STAGE
        if is_room_stage:
            self.show_status(f"{ROOM_STAGE}… {format_time(progress.done)}")
        self.finish_button.setVisible(is_room_stage and self._is_listening)
        self.finish_button.setEnabled(progress.done >= MIN_ROOM_SECONDS)

    def _start_listening(self) -> None:
        job = self._view_model.create_listening_job(self.duration_box.currentData())
        self._is_listening = True
        self._start_job(job)

    def _stop_listening(self) -> None:
        if self._is_listening:
            self._is_listening = False
            self._view_model.release_microphone()

    def _choose_file(self) -> None:
        if paths := choose_files(
            self, "A recording of the room", "Sound and video", AUDIO_SUFFIXES
        ):
            self.test_file(paths[0])

    def _start_job(self, job: Job[RoomTestResult]) -> None:
        self._result = None
        # Ahead of a scan, or the microphone's buffer could overflow meanwhile.
        self.run_job(self._workspace.model_worker, job, self._show_result, Priority.FOLLOW_UP)

    def _show_result(self, result: RoomTestResult) -> None:
        self._result, classes = result, self._workspace.snapshot.classes
        self.table.setRowCount(len(result.classes))
        has_suggestion = False
        for row, each in enumerate(result.classes):
            suggestion = "–" if each.suggested_threshold is None else "No change"
            if each.suggested_threshold not in (None, each.threshold):
                suggestion, has_suggestion = f"{each.suggested_threshold:.0%}", True
            cells = (
                each.format_misses(),
                str(each.false_alarm_count),
                each.format_hourly_rate(),
                f"{each.threshold:.0%}",
            )
            items = [QTableWidgetItem(text) for text in (each.label, *cells, suggestion)]
            if each.class_id in classes:
                items[0].setIcon(theme.get_dot_icon(classes[each.class_id].colour))
            for column, item in enumerate(items):
                self.table.setItem(row, column, item)
        for column in range(1, len(_HEADINGS)):
            self.table.resizeColumnToContents(column)
            self.table.setColumnWidth(column, self.table.columnWidth(column) + SPACE_LARGE)
        row_height = self.table.verticalHeader().defaultSectionSize()
        header_height = self.table.horizontalHeader().sizeHint().height()
        self.table.setFixedHeight(header_height + min(5, len(result.classes)) * row_height + 2)
        self.thresholds_button.setEnabled(has_suggestion)
        self._method_label.setText(result.describe_method())
        self.false_alarm_list.clear()
        for event in (false_alarm.event for false_alarm in result.false_alarms):
            confidence = format_confidence(event.confidence)
            text = f"{format_time(event.start, 1)}   {event.label}   {confidence}"
            QListWidgetItem(text, self.false_alarm_list).setCheckState(Qt.CheckState.Checked)
        self.negatives_button.setEnabled(True)
        self.refresh()

    def _play_false_alarm(self, item: QListWidgetItem) -> None:
        if self._result:
            self._view_model.play_false_alarm(
                self._result.false_alarms[self.false_alarm_list.row(item)]
            )

    def _apply_thresholds(self) -> None:
        if self._result:
            self._view_model.apply_thresholds(self._result)
            self.thresholds_button.setEnabled(False)
            self.show_status("The thresholds are saved. Test again to measure the effect.")

    def _save_false_alarms(self) -> None:
        false_alarms = [
            false_alarm
            for row, false_alarm in enumerate(self._result.false_alarms if self._result else ())
            if self.false_alarm_list.item(row).checkState() == Qt.CheckState.Checked
        ]
        if false_alarms:
            self.show_status(self._view_model.save_false_alarms(false_alarms))
            self.negatives_button.setEnabled(False)
