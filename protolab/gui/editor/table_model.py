"""The Qt model of the recordings table."""

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt
from PySide6.QtGui import QColor

from protolab.domain.records import Recording, SoundClass
from protolab.gui.widgets import theme
from protolab.gui.widgets.controls import Index, Role
from protolab.gui.widgets.text import format_tooltip
from protolab.viewmodels.editor.readouts import format_start_time
from protolab.viewmodels.editor.table import STATE_NAMES, Column, RecordingTableViewModel
from protolab.viewmodels.formatting import format_time

HEADINGS: dict[Column, str] = {
    "name": "Name",
    "site": "Site",
    "start": "Start",
    "length": "Length",
    "state": "Scan",
}
_ROOT = QModelIndex()


class RecordingTableModel(QAbstractTableModel):
    """Cells are formatted when they are shown, so the cost does not grow with the row count."""

    def __init__(self, parent: QObject, table: RecordingTableViewModel) -> None:
        super().__init__(parent)
        self._table = table
        self.rows: list[Recording] = []
        self.columns: list[Column] = [*HEADINGS]
        self._classes: dict[Column, SoundClass] = {}

    def synchronize(self) -> bool:
        """Adopt the new rows. Return whether the model and its selection were reset."""
        table = self._table
        self._classes = {item.id: item for item in table.classes}
        columns = [*HEADINGS, *self._classes]
        is_reset = columns != self.columns or [r.id for r in table.rows] != [
            r.id for r in self.rows
        ]
        if is_reset:
            self.beginResetModel()
        self.rows, self.columns = table.rows, columns
        if is_reset:
            self.endResetModel()
        elif self.rows:
            last_index = self.index(len(self.rows) - 1, len(columns) - 1)
            self.dataChanged.emit(self.index(0, 0), last_index)
        self.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(columns) - 1)
        return is_reset

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> object:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        column = self.columns[section]
        sound_class = self._classes.get(column)
        if role == Role.DisplayRole:
            return sound_class.name if sound_class else HEADINGS.get(column)
        if role == Role.DecorationRole and sound_class:
            return theme.get_dot_icon(sound_class.colour)
        if role == Role.ToolTipRole and sound_class:
            return format_tooltip(f"{sound_class.name}: labels and unanswered detections")
        return None

    def data(self, index: Index, role: int = Role.DisplayRole) -> object:
        if role == Role.DisplayRole:
            return self._format_cell(self.rows[index.row()], self.columns[index.column()])
        if role == Role.ForegroundRole:
            return self._get_text_colour(self.rows[index.row()], self.columns[index.column()])
        if role == Role.DecorationRole and self.columns[index.column()] == "state":
            has_problem = self._table.get_problem(self.rows[index.row()].id)
            return theme.get_icon("warning", theme.colours.danger) if has_problem else None
        if role == Role.ToolTipRole:
            text = self._describe_cell(self.rows[index.row()], self.columns[index.column()])
            return format_tooltip(text)
        return None

    def _format_cell(self, recording: Recording, column: Column) -> str:
        match column:
            case "name":
                return self._table.names.get(recording.id, "")
            case "site":
                return recording.site
            case "start":
                return format_start_time(recording) or "—"
            case "length":
                seconds = recording.duration_seconds / recording.time_expansion
                return format_time(seconds, 1 if seconds < 10 else 0)
            case "state":
                return STATE_NAMES[self._table.get_state(recording.id)]
            case class_id:
                count = self._table.get_count(recording.id, class_id)
                return "" if count is None else f"{count:,}"

    def _get_text_colour(self, recording: Recording, column: Column) -> QColor | None:
        if column == "state" and self._table.get_problem(recording.id):
            return QColor(theme.colours.danger)
        is_muted = self._format_cell(recording, column) in ("—", "0", STATE_NAMES["unscanned"])
        return QColor(theme.colours.muted) if is_muted else None

    def _describe_cell(self, recording: Recording, column: Column) -> str:
        if column == "start":
            return recording.start_time or "No start time could be read. Double-click to enter one."
        if column == "state":
            problem = self._table.get_problem(recording.id)
            return problem.text if problem else ""
        return recording.path if column == "name" else recording.site if column == "site" else ""
