"""The time-frequency editor: the canvas with its toolbar, notice and readouts."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QMenu, QScrollBar, QWidget

from protolab.domain.records import Annotation
from protolab.gui.actions.registry import ActionSpec
from protolab.gui.editor.canvas import EditorCanvas
from protolab.gui.editor.keyboard import KEY_DESCRIPTIONS
from protolab.gui.editor.options import OptionsMenu
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import (
    ElidedLabel,
    TextField,
    add_menu_item,
    create_button,
    create_caption,
    create_combo_box,
    create_label,
    create_lazy_menu,
    create_menu_button,
    create_tool_button,
    set_options,
)
from protolab.gui.widgets.layout import create_column, create_frame, create_row
from protolab.gui.widgets.text import format_tooltip
from protolab.gui.widgets.theme import SPACE_MEDIUM, SPACE_SMALL
from protolab.viewmodels.editor import readouts
from protolab.viewmodels.editor.editor import EditorViewModel
from protolab.viewmodels.editor.table import Problem, RecordingTableViewModel
from protolab.viewmodels.formatting import list_numbered_classes

SECTION = "Recordings"
_SCROLL_STEPS_PER_SECOND = 10_000  # 48 hours still fit a 32-bit integer.
_MAX_METRIC_LINES = 3
_METRICS_TOOLTIP = (
    "At the class's threshold, in this recording's reviewed intervals, without the examples. The "
    "detector also learns from these intervals, so expect a lower precision elsewhere."
)


class EditorPanel(QWidget):
    def __init__(
        self, context: Context, editor: EditorViewModel, table: RecordingTableViewModel
    ) -> None:
        super().__init__()
        self._context, self._editor, self._table = context, editor, table
        self._notes_annotation: Annotation | None = None
        self._is_playing = False
        self.canvas = EditorCanvas(context, editor)
        self._scroll_bar = QScrollBar(Qt.Orientation.Horizontal)
        self._scroll_bar.setAccessibleName("Position in the recording")
        self._scroll_bar.valueChanged.connect(self._scroll_viewport)
        parts = self._create_toolbar(), self._create_notice(), self.canvas, self._scroll_bar
        self.setLayout(
            create_column(*parts, self._create_footer(), spacing=SPACE_SMALL, stretch=self.canvas)
        )
        self._bind_actions()
        self.canvas.pointer_moved.connect(self._update_readouts)
        context.subscribe(editor.updated, self._refresh)
        context.subscribe(editor.viewport_changed, self._update_scroll_bar)
        context.subscribe(editor.spectrogram.updated, self._update_notice)
        context.subscribe(table.updated, self._update_notice)
        context.subscribe(context.ticked, self._update_play_icon)
        self._update_scroll_bar()

    def _create_toolbar(self) -> QWidget:
        editor = self._editor
        self._play = create_tool_button("play", "Play (Space)", editor.toggle_playback)
        self.title = ElidedLabel("heading")
        self.channels = create_combo_box("Channel", min_characters=9)
        self.channels.activated.connect(lambda _: editor.set_channel(self.channels.currentData()))
        self.classes = create_combo_box("Show the detections and scores of", min_characters=9)
        self.classes.activated.connect(
            lambda _: editor.set_class_filter(self.classes.currentData())
        )
        for combo_box in (self.channels, self.classes):
            combo_box.activated.connect(lambda _: self.canvas.setFocus())
        self.reviewed = create_button(
            "Everything here is labelled",
            icon="check",
            tooltip="State that a class has no unlabelled sound in view, or in the box that you "
            "drew. Its precision and recall are then measured there.",
        )
        self.reviewed.setMenu(create_lazy_menu(self, self._populate_reviewed_menu))
        self.options = OptionsMenu(self, editor)
        items = (
            self._play,
            self.title,
            self.channels,
            self.classes,
            self.reviewed,
            create_tool_button("fit", "Show the whole recording", editor.show_whole_recording),
            create_menu_button("sliders", "Spectrogram and playback settings", self.options),
        )
        return create_frame(create_row(*items, spacing=SPACE_SMALL, stretch=self.title))

    def _create_notice(self) -> QWidget:
        create_callback = self._context.actions.create_callback
        self.problem = create_label(wrap=True)
        self.relink = create_button("Relink…", create_callback("import.relink"))
        self.accept_changed = create_button(
            "Accept the changed file…", create_callback("import.accept_changed")
        )
        remove = create_button("Remove", self._remove_recording)
        items = self.problem, self.relink, self.accept_changed, remove
        self._notice = create_frame(
            create_row(*items, margin=SPACE_MEDIUM, stretch=self.problem), "notice"
        )
        self._notice.setProperty("problem", True)
        self._notice.hide()
        return self._notice

    def _create_footer(self) -> QWidget:
        self.selection_text, self.hint = ElidedLabel(), create_caption()
        self.position_text = create_label(role="muted")
        self.notes = TextField()
        self.notes.setAccessibleName("Notes on the selected box")
        self.notes.setPlaceholderText("Notes on this box (N)")
        self.notes.setMaxLength(2**31 - 1)
        self.notes.editingFinished.connect(self._save_notes)
        self.notes.returnPressed.connect(self.canvas.setFocus)
        self.metrics = create_label(role="muted", wrap=True)
        self.metrics.setToolTip(format_tooltip(_METRICS_TOOLTIP))
        first_row = create_row(self.selection_text, self.position_text, stretch=self.selection_text)
        second_row = create_frame(create_row(self.hint, self.notes, spacing=0))
        second_row.setFixedHeight(self.fontMetrics().height() + 10)
        return create_frame(create_column(first_row, second_row, self.metrics, spacing=2))

    def _bind_actions(self) -> None:
        actions, editor, canvas = self._context.actions, self._editor, self.canvas
        actions.take_over({"selection.play": editor.toggle_playback}, self)
        actions.take_over(
            {"selection.clear": canvas.cancel_drag}, self, lambda: canvas.dragged_span
        )
        actions.take_over({"selection.clear": self._discard_notes}, self, self.notes.hasFocus)
        for name, text, key, handler in (
            ("edit_notes", "Edit the box's notes", "N", self._focus_notes),
            ("show_all", "Show the whole recording", "Home", editor.show_whole_recording),
            ("zoom_to_box", "Zoom to the selected box", "Z", self._zoom_to_box),
            ("mark_reviewed", "Everything here is labelled", "L", self.reviewed.showMenu),
        ):
            actions.register(ActionSpec(f"editor.{name}", text, (key,), SECTION), handler, self)
        actions.document_keys(SECTION, KEY_DESCRIPTIONS)

    def _refresh(self) -> None:
        editor, recording = self._editor, self._editor.recording
        if recording is None:
            return
        self.title.setText(readouts.format_title(recording))
        channels = [(f"Channel {index}", index) for index in range(1, recording.channel_count + 1)]
        set_options(self.channels, [("All channels", None), *channels[:64]], editor.channel)
        self.channels.setVisible(len(channels) > 1)
        classes = [
            (item.name, item.id) for item in list_numbered_classes(editor.workspace.snapshot)
        ]
        set_options(self.classes, [("All classes", None), *classes], editor.class_id)
        self.classes.setVisible(len(classes) > 1 and bool(editor.scanning.status.coverage))
        lines = readouts.list_metrics(editor)
        if len(lines) > _MAX_METRIC_LINES:
            lines[_MAX_METRIC_LINES:] = ["choose a class above for the others"]
        self.metrics.setText(
            f"On the reviewed audio, which also teaches the detector: {'; '.join(lines)}."
        )
        self.metrics.setVisible(bool(lines))
        self._update_notes()
        self._update_readouts()
        self._update_notice()

    def _update_readouts(self) -> None:
        editor, pointer = self._editor, self.canvas.pointer
        self.selection_text.setText(readouts.format_selection(editor, self.canvas.dragged_span))
        recording = editor.recording
        text = readouts.format_position(recording, *pointer) if recording and pointer else ""
        self.position_text.setText(text)

    def _update_notes(self) -> None:
        box, previous = self._editor.selected_box, self._notes_annotation
        annotation = box.record if box and isinstance(box.record, Annotation) else None
        if annotation and previous and annotation.id == previous.id and self.notes.isModified():
            return
        self._save_notes()
        self._notes_annotation = annotation
        self.notes.setText(annotation.notes if annotation else "")
        if annotation is None and self.notes.hasFocus():
            self.canvas.setFocus()
        self.notes.setVisible(annotation is not None)
        self.hint.setVisible(annotation is None)

    def _save_notes(self) -> None:
        annotation, is_modified = self._notes_annotation, self.notes.isModified()
        self.notes.setModified(False)
        if (
            is_modified
            and annotation
            and annotation.id in self._editor.workspace.snapshot.annotations
        ):
            self._editor.set_notes(annotation.id, self.notes.text())

    def _discard_notes(self) -> None:
        self.notes.setModified(False)
        self._update_notes()
        self.canvas.setFocus()

    def _focus_notes(self) -> None:
        if self._notes_annotation:
            self.notes.setFocus()
        else:
            self._editor.workspace.show_message("Select a labelled box to edit its notes.")

    def _update_notice(self) -> None:
        recording, error = self._editor.recording, self._editor.spectrogram.error
        problem = self._table.get_problem(recording.id) if recording else None
        if error and not problem:
            problem = Problem("changed", f"This file cannot be shown: {error}.")
        self._notice.setVisible(problem is not None)
        self.hint.setText(readouts.format_hint(self._editor))
        if problem:
            self.problem.setText(problem.text)
            self.relink.setVisible(problem.kind != "failed")
            self.accept_changed.setVisible(problem.kind == "changed")

    def _update_scroll_bar(self) -> None:
        if viewport := self._editor.viewport:
            bar, page_step = self._scroll_bar, round(viewport.duration * _SCROLL_STEPS_PER_SECOND)
            step_count = round(viewport.recording.duration_seconds * _SCROLL_STEPS_PER_SECOND)
            with QSignalBlocker(bar):
                bar.setRange(0, max(0, step_count - page_step))
                bar.setPageStep(page_step)
                bar.setSingleStep(max(1, page_step // 10))
                bar.setValue(round(viewport.start * _SCROLL_STEPS_PER_SECOND))

    def _scroll_viewport(self, value: int) -> None:
        if viewport := self._editor.viewport:
            seconds = value / _SCROLL_STEPS_PER_SECOND - viewport.start
            self._editor.set_viewport(viewport.pan(seconds))

    def _update_play_icon(self) -> None:
        if self._is_playing != self._editor.workspace.player.is_playing:
            self._is_playing = not self._is_playing
            self._play.setIcon(theme.get_icon("stop" if self._is_playing else "play"))

    def _zoom_to_box(self) -> None:
        if box := self._editor.selected_box:
            margin = 2 * (box.span.end - box.span.start) or 0.5
            self._editor.show_interval(box.span.start - margin, box.span.end + margin)

    def _remove_recording(self) -> None:
        if recording := self._editor.recording:
            self._table.remove_recordings([recording])

    def _populate_reviewed_menu(self, menu: QMenu) -> None:
        editor, recording = self._editor, self._editor.recording
        if recording is None:
            return
        snapshot = editor.workspace.snapshot
        classes = list_numbered_classes(snapshot)
        interval_text = readouts.format_interval(recording, *editor.get_interval_to_review())
        heading = f"From {interval_text}, I labelled every sound of:"
        menu.addAction(heading if classes else "Add a class first").setEnabled(False)
        for item in classes:
            icon = theme.get_dot_icon(item.colour)
            add_menu_item(menu, item.name, partial(editor.mark_reviewed, [item.id]), icon)
        if len(classes) > 1:
            class_ids = [item.id for item in classes]
            add_menu_item(menu, "All classes", partial(editor.mark_reviewed, class_ids))
        if editor.intervals:
            menu.addSeparator()
            removal_menu = menu.addMenu("Remove a reviewed interval")
            for interval in sorted(editor.intervals, key=lambda interval: interval.start):
                times = readouts.format_interval(recording, interval.start, interval.end)
                text = f"{snapshot.get_label(interval)}, {times}"
                add_menu_item(removal_menu, text, partial(editor.delete_intervals, [interval]))
