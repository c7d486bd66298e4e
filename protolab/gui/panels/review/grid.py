"""One page of tiles, which always fills the view."""

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QModelIndex, QSize, Qt
from PySide6.QtGui import QContextMenuEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QFrame, QListView

from protolab.gui.panels.review.tiles import TileDelegate, TileModel, create_tile
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.selection_menus import show_selection_menu
from protolab.viewmodels.review import PAGE_SIZE
from protolab.viewmodels.review_images import ReviewImages

_COLUMN_COUNT = 6


class ReviewGrid(QListView):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._review = context, context.reviewing
        self._is_refreshing = False
        images = context.get_view_model(ReviewImages, context.workspace)
        self.tile_model = TileModel(self)
        self.setModel(self.tile_model)
        self.setItemDelegate(TileDelegate(self, self.tile_model, images))
        self.setAccessibleName("Sounds to review")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAutoScroll(False)
        self.selectionModel().selectionChanged.connect(self._publish_selection)
        self.doubleClicked.connect(lambda _: context.actions.trigger("selection.trim"))
        context.subscribe(images.ready, self.viewport().update)

    def refresh(self) -> None:
        review, snapshot = self._review, self._context.workspace.snapshot
        model, selection_model = self.tile_model, self.selectionModel()
        self._is_refreshing = True
        try:
            model.set_tiles([create_tile(review, snapshot, item) for item in review.items])
            if review.selected_indexes != self._list_selected_rows():
                selection = QItemSelection()
                for row in review.selected_indexes:
                    selection.select(model.index(row), model.index(row))
                selection_model.select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
            if (current_row := review.current_index) is not None:
                flag = QItemSelectionModel.SelectionFlag.NoUpdate
                selection_model.setCurrentIndex(model.index(current_row), flag)
        finally:
            self._is_refreshing = False

    def resizeEvent(self, event: QResizeEvent) -> None:
        size, row_count = self.maximumViewportSize(), PAGE_SIZE // _COLUMN_COUNT
        self.setGridSize(QSize((size.width() - 1) // _COLUMN_COUNT, size.height() // row_count))
        super().resizeEvent(event)

    def moveCursor(
        self, action: QAbstractItemView.CursorAction, modifiers: Qt.KeyboardModifier
    ) -> QModelIndex:
        """Left and Right continue on the adjacent row."""
        actions = QAbstractItemView.CursorAction
        if action not in (actions.MoveLeft, actions.MoveRight):
            return super().moveCursor(action, modifiers)
        row = self.currentIndex().row() + (1 if action == actions.MoveRight else -1)
        return self.tile_model.index(min(max(0, row), len(self.tile_model.tiles) - 1))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        show_selection_menu(self._context, self, event.globalPos())

    def _list_selected_rows(self) -> list[int]:
        return sorted(index.row() for index in self.selectionModel().selectedIndexes())

    def _publish_selection(self) -> None:
        if self._is_refreshing:
            return
        if rows := self._list_selected_rows():
            current_row = self.currentIndex().row()
            self._review.select_items(current_row if current_row in rows else rows[-1], rows)
        else:
            self._context.workspace.select()
