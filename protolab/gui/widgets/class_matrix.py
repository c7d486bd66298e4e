"""A shaded table with a row and a column for each class."""

from collections.abc import Callable
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from protolab.domain.records import SoundClass
from protolab.gui.widgets import theme
from protolab.gui.widgets.controls import Index, Role
from protolab.gui.widgets.text import format_tooltip
from protolab.gui.widgets.theme import SPACE_LARGE

_ROW_HEIGHT, _MAX_VISIBLE_ROWS = 26, 12
_MAX_HEADING_LENGTH = 16


class Cell(NamedTuple):
    text: str = ""
    tooltip: str = ""
    colour: str = ""
    opacity: float = 0.0


class _MatrixModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.classes: list[SoundClass] = []
        self.headings: list[str] = []
        self.get_cell: Callable[[int, int], Cell] = lambda *_: Cell()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.classes)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.headings)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if role not in (Role.DisplayRole, Role.BackgroundRole, Role.ToolTipRole):
            return None
        cell = self.get_cell(index.row(), index.column())
        if role == Role.BackgroundRole:
            return theme.apply_opacity(cell.colour, cell.opacity) if cell.opacity else None
        return cell.text if role == Role.DisplayRole else format_tooltip(cell.tooltip)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> Any:
        is_column = orientation == Qt.Orientation.Horizontal
        name = self.headings[section] if is_column else self.classes[section].name
        if role == Role.DisplayRole:
            return (
                name if len(name) <= _MAX_HEADING_LENGTH else name[: _MAX_HEADING_LENGTH - 1] + "…"
            )
        if role == Role.DecorationRole and not is_column:
            return theme.get_dot_icon(self.classes[section].colour)
        return format_tooltip(name) if role == Role.ToolTipRole else None


class ClassMatrix(QTableView):
    def __init__(self, accessible_name: str) -> None:
        super().__init__()
        self._model = _MatrixModel()
        self.setModel(self._model)
        self.setAccessibleName(accessible_name)
        self.setTabKeyNavigation(False)
        self.setCornerButtonEnabled(False)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().setMinimumSectionSize(44)
        self.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        for header in (self.verticalHeader(), self.horizontalHeader()):
            header.setHighlightSections(False)

    def set_cells(
        self,
        classes: list[SoundClass],
        leading_headings: list[str],
        get_cell: Callable[[int, int], Cell],
    ) -> None:
        """`get_cell` takes a row and a column. The classes' columns follow `leading_headings`."""
        self._model.beginResetModel()
        self._model.classes, self._model.get_cell = classes, get_cell
        self._model.headings = [*leading_headings, *(each.name for each in classes)]
        self._model.endResetModel()
        self.setFixedHeight((min(len(classes), _MAX_VISIBLE_ROWS) + 1) * _ROW_HEIGHT + SPACE_LARGE)
