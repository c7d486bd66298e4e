"""The “Clips to label” table."""

from collections.abc import Callable
from functools import partial
from itertools import compress

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QMimeData, QModelIndex, QPoint, Qt
from PySide6.QtWidgets import QHeaderView, QStackedWidget, QTableView

from protolab.gui.panels.query_model import (
    CLIP_COLUMN,
    CONFIDENCE_COLUMN,
    LABEL_COLUMN,
    NEAREST_COLUMN,
    QueryModel,
)
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import EmptyState, configure_list_table, create_button
from protolab.gui.widgets.drops import (
    DropProposal,
    DropTarget,
    format_paths,
    get_dropped_audio_paths,
)
from protolab.gui.widgets.file_choosers import choose_save_path
from protolab.gui.widgets.selection_menus import show_selection_menu
from protolab.gui.widgets.text import NONE_OF_THESE
from protolab.gui.widgets.theme import SPACE_SMALL
from protolab.viewmodels import labelling

_MAX_LABEL_WIDTH = 160


class QueryTable(QStackedWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._workspace = context, context.workspace
        self._is_syncing_selection = False
        self._listed_annotations: object = None
        self.model = QueryModel(self._workspace)
        self.table = configure_list_table(QTableView(), "Clips to label")
        self.table.setModel(self.model)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header = self.table.horizontalHeader()
        # A header that shares the selection iterates over all its rows at each repaint.
        header.setSelectionModel(QItemSelectionModel(self.model, header))
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        for column in (LABEL_COLUMN, CONFIDENCE_COLUMN):
            header.setSectionResizeMode(column, QHeaderView.ResizeMode.Fixed)
        width = self.fontMetrics().horizontalAdvance("Confidence") + 7 * SPACE_SMALL
        header.resizeSection(CONFIDENCE_COLUMN, width)
        self.table.setSortingEnabled(True)
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.table.customContextMenuRequested.connect(self._show_menu)
        self.table.selectionModel().selectionChanged.connect(self._publish_selection)
        self.table.clicked.connect(self._play_clicked_clip)
        self.model.modelReset.connect(self._show_selection)
        choose_button = create_button(
            "Choose files…", context.actions.create_callback("import.queries")
        )
        self.addWidget(EmptyState("Drop sound files here to label them", "", choose_button))
        self.addWidget(self.table)
        self._bind_actions()
        DropTarget(self, self._propose_drop)
        context.subscribe(self._workspace.changed, self._refresh)
        context.subscribe(self._workspace.analysed, self.table.viewport().update)
        context.subscribe(self._workspace.selection_changed, self._show_selection)
        self._refresh()

    def _bind_actions(self) -> None:
        workspace, actions = self._workspace, self._context.actions
        edits: dict[str, Callable[..., object]] = {
            "selection.label": partial(labelling.label_selection, workspace),
            "selection.accept": partial(labelling.accept_selection, workspace),
            "selection.use_as_example": partial(labelling.accept_selection, workspace, True),
            "selection.delete": partial(labelling.delete_selection, workspace),
        }
        handlers = {key: partial(self._edit_and_advance, edit) for key, edit in edits.items()}
        actions.take_over(handlers, self, self._get_next_ids)
        actions.bind("export.table", self._export_table, self)

    def _refresh(self) -> None:
        snapshot = self._workspace.snapshot
        if snapshot.annotations is not self._listed_annotations:
            self._listed_annotations = snapshot.annotations
            self.model.update_rows()
        longest_name = max([NONE_OF_THESE, *snapshot.classes_by_name], key=len)
        width = self.fontMetrics().horizontalAdvance(longest_name) + 8 * SPACE_SMALL
        self.table.setColumnWidth(LABEL_COLUMN, min(width, _MAX_LABEL_WIDTH))
        self.setCurrentIndex(int(bool(self.model.ids)))
        self.table.viewport().update()

    def _get_next_ids(self) -> list[int]:
        """Return the ID of the row after the only selected one, if there is such a row."""
        selected_ids = self._workspace.selection.annotation_ids
        if len(selected_ids) != 1 or selected_ids[0] not in self.model.ids:
            return []
        row = self.model.ids.index(selected_ids[0])
        return self.model.ids[row + 1 : row + 2]

    def _edit_and_advance(self, edit: Callable[..., object], *args: object) -> None:
        next_ids, snapshot = self._get_next_ids(), self._workspace.snapshot
        edit(*args)
        if self._workspace.snapshot is not snapshot:
            self._workspace.select(next_ids)

    def _export_table(self) -> None:
        stem = self._workspace.document.name
        if target := choose_save_path(self, "Export the table", stem, {"CSV": ".csv"}):
            self._context.exporting.export_query_table(target[0], list(self.model.ids))

    def _show_menu(self, position: QPoint) -> None:
        show_selection_menu(self._context, self, self.table.viewport().mapToGlobal(position))

    def _play_clicked_clip(self, index: QModelIndex) -> None:
        if index.column() == CLIP_COLUMN and len(self._workspace.selection.annotation_ids) == 1:
            self._workspace.play_selection()

    def _publish_selection(self) -> None:
        if self._is_syncing_selection:
            return
        ranges = self.table.selectionModel().selection()
        rows = sorted({row for each in ranges for row in range(each.top(), each.bottom() + 1)})  # type: ignore[attr-defined]
        self._is_syncing_selection = True
        try:
            self._workspace.select(self.model.ids[row] for row in rows)
        finally:
            self._is_syncing_selection = False

    def _show_selection(self) -> None:
        if self._is_syncing_selection:
            return
        selected_ids, selection = self._workspace.selection.annotation_id_set, QItemSelection()
        ids = self.model.ids if selected_ids else []
        rows = list(compress(range(len(ids)), map(selected_ids.__contains__, ids)))
        row_set = set(rows)
        first_rows = (row for row in rows if row - 1 not in row_set)
        last_rows = (row for row in rows if row + 1 not in row_set)
        for first, last in zip(first_rows, last_rows, strict=True):
            selection.select(self.model.index(first, 0), self.model.index(last, NEAREST_COLUMN))
        flags, selection_model = QItemSelectionModel.SelectionFlag, self.table.selectionModel()
        self._is_syncing_selection = True
        selection_model.select(selection, flags.ClearAndSelect)
        if rows:
            selection_model.setCurrentIndex(self.model.index(rows[0], 0), flags.NoUpdate)
        self._is_syncing_selection = False

    def _propose_drop(self, data: QMimeData) -> DropProposal | None:
        if paths := get_dropped_audio_paths(data):
            add_queries = partial(self._context.importing.add_queries, paths)
            return DropProposal(f"Label {format_paths(paths)}", add_queries)
        return None
