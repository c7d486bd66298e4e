"""The Recordings workspace: the table above the editor."""

from functools import partial

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget

from protolab.gui.actions.registry import ActionSpec
from protolab.gui.editor.editor_panel import SECTION, EditorPanel
from protolab.gui.editor.table_panel import TablePanel
from protolab.gui.widgets.containers import create_splitter, populate_splitter
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import EmptyState, create_button
from protolab.gui.widgets.drops import (
    DropProposal,
    DropTarget,
    format_paths,
    get_dropped_audio_paths,
)
from protolab.gui.widgets.layout import create_column, create_frame
from protolab.gui.widgets.theme import SPACE_SMALL
from protolab.viewmodels.editor.editor import EditorViewModel
from protolab.viewmodels.editor.table import RecordingTableViewModel

_PIXELS_PER_INITIAL_ROW = 200  # Of the window's height; the spectrogram gets the rest.


class RecordingsTab(QStackedWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, workspace, actions = context, context.workspace, context.actions
        self.editor = context.get_view_model(
            EditorViewModel, workspace, context.scanning, context.reviewing.selection
        )
        self.table = context.get_view_model(RecordingTableViewModel, workspace, context.scanning)
        self.table_panel = table_panel = TablePanel(context, self.table, self.editor)
        self.editor_panel = EditorPanel(context, self.editor, self.table)
        self._fitted_row_count = 0
        self._splitter = splitter = create_splitter(Qt.Orientation.Vertical)
        populate_splitter(splitter, {table_panel: 150, self.editor_panel: 450}, stretch_index=1)
        add_directory = actions.create_callback("import.recording_directory")
        self._empty_state = EmptyState(
            "Drop recordings here, or a folder with one folder for each site",
            "Draw a box around five of each sound, then scan to find the rest. The files stay "
            "where they are.",
            create_button("Add a folder…", add_directory, role="primary"),
            create_button("Add files…", actions.create_callback("import.recordings")),
        )
        self.addWidget(self._empty_state)
        content = create_column(
            table_panel.toolbar, splitter, spacing=SPACE_SMALL, margin=SPACE_SMALL, stretch=splitter
        )
        self.addWidget(page := create_frame(content))
        for name, text, key, handler in (
            ("toggle_table", "Show or hide the table", "R", table_panel.toggle_collapsed),
            ("previous", "Previous recording", "PgUp", partial(table_panel.open_adjacent, -1)),
            ("next", "Next recording", "PgDown", partial(table_panel.open_adjacent, 1)),
        ):
            actions.register(ActionSpec(f"recordings.{name}", text, (key,), SECTION), handler, page)
        DropTarget(self, self._propose_drop)
        context.subscribe(self.table.updated, self._refresh)

    def open_recording(self, recording_id: int) -> None:
        self.editor.open_recording(recording_id)
        self.editor_panel.canvas.setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        self.table.set_active(True)
        self.editor.set_active(True)

    def hideEvent(self, event: QHideEvent) -> None:
        self.table.set_active(False)
        self.editor.set_active(False)

    def _refresh(self) -> None:
        max_row_count = max(3, self.window().height() // _PIXELS_PER_INITIAL_ROW)
        row_count = min(self.table.total_count, max_row_count)
        self.setCurrentIndex(int(row_count > 0))
        self.setFocusProxy(self.editor_panel.canvas if row_count else self._empty_state)
        if self._fitted_row_count < 3 and row_count != self._fitted_row_count:
            self._fitted_row_count = row_count
            height = self.table_panel.get_height_for_rows(row_count)
            self._splitter.setSizes([height, max(height, self._splitter.height() - height)])

    def _propose_drop(self, data: QMimeData) -> DropProposal | None:
        if paths := get_dropped_audio_paths(data):
            add_recordings = partial(self._context.importing.add_recordings, paths)
            return DropProposal(f"Add {format_paths(paths)} to the recordings", add_recordings)
        return None
