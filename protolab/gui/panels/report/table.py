"""The table model of a report: a row for each group, and a column for each class."""

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt

from protolab.gui.widgets import theme
from protolab.gui.widgets.controls import Index, Role
from protolab.viewmodels.formatting import format_time
from protolab.viewmodels.reporting import ReportContent

_ROOT = QModelIndex()


class ReportTableModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self._content: ReportContent | None = None
        self._headings: list[str] = []

    def set_content(self, content: ReportContent) -> None:
        self.beginResetModel()
        self._content = content
        keys = [name.capitalize() for name in content.query.by]
        self._headings = [*keys, "Recorded", *(each.name for each in content.survey.classes)]
        self.endResetModel()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self._content.groups.keys) if self._content and not parent.isValid() else 0

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self._headings)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> object:
        if self._content is None or orientation != Qt.Orientation.Horizontal:
            return None
        class_index = section - len(self._content.query.by) - 1
        if role == Role.DecorationRole and class_index >= 0:
            return theme.get_dot_icon(self._content.survey.classes[class_index].colour)
        return self._headings[section] if role == Role.DisplayRole else None

    def data(self, index: Index, role: int = Role.DisplayRole) -> object:
        if self._content is None:
            return None
        by, groups, row = self._content.query.by, self._content.groups, index.row()
        if (class_index := index.column() - len(by) - 1) >= 0:
            count = int(groups.counts[row, class_index])
            if role == Role.ForegroundRole and count == 0:
                return theme.apply_opacity(theme.colours.muted, 0.7)
            return f"{count:,}" if role == Role.DisplayRole else None
        if role != Role.DisplayRole:
            return None
        if index.column() == len(by):
            return format_time(float(groups.recorded_seconds[row]))
        value = groups.keys[row][index.column()]
        if value in (None, ""):
            return "Unknown"
        if by[index.column()] == "recording":
            return value.replace("\\", "/").rpartition("/")[2]
        return f"{value:02}:00" if by[index.column()] == "hour" else value
