"""The rows of the “Clips to label” table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor, QIcon

from protolab.audio.io.files import get_natural_sort_key
from protolab.common.worker import as_job
from protolab.domain.records import Annotation, SoundClass
from protolab.domain.selection import Span
from protolab.domain.snapshot import Snapshot
from protolab.gui.widgets import theme
from protolab.gui.widgets.controls import Index, Role
from protolab.gui.widgets.text import NONE_OF_THESE, format_tooltip
from protolab.viewmodels.formatting import format_short_span_name, format_span_name
from protolab.viewmodels.workspace import Workspace

if TYPE_CHECKING:
    from protolab.viewmodels.analysis import Analysis, ClipPrediction

CLIP_COLUMN, LABEL_COLUMN, CONFIDENCE_COLUMN, NEAREST_COLUMN = range(4)
_HEADINGS = ("Clips", "Label", "Confidence", "Nearest example")
_ROLES = (Role.DisplayRole, Role.ToolTipRole, Role.DecorationRole, Role.ForegroundRole)
_CONFIRMED_SORT_KEY = 2.0  # Above every confidence


@dataclass(frozen=True)
class _QueryRow:
    snapshot: Snapshot
    analysis: Analysis | None
    query: Annotation

    @property
    def accepted_prediction(self) -> ClipPrediction | None:
        prediction = self.analysis.get_prediction(self.query.id) if self.analysis else None
        return prediction if prediction and prediction.is_known else None

    @property
    def sound_class(self) -> SoundClass | None:
        if self.query.class_id is not None:
            return self.snapshot.classes[self.query.class_id]
        return prediction.best_class if (prediction := self.accepted_prediction) else None

    def get_text(self, column: int, is_short: bool = False) -> str:
        format_name = format_short_span_name if is_short else format_span_name
        if column == CLIP_COLUMN:
            return format_name(self.snapshot, Span.from_annotation(self.query))
        if column == LABEL_COLUMN:
            return sound_class.name if (sound_class := self.sound_class) else self._format_status()
        if column == CONFIDENCE_COLUMN and self.query.class_id is not None:
            return "Confirmed"
        if (prediction := self.accepted_prediction) is None:
            return ""
        if column == CONFIDENCE_COLUMN:
            return f"{prediction.confidence:.0%}"
        example = prediction.nearest_example
        return format_name(self.snapshot, Span.from_annotation(example)) if example else ""

    def get_icon(self, column: int) -> QIcon | None:
        if column == CLIP_COLUMN:
            return theme.get_icon("play", theme.colours.muted)
        if column == LABEL_COLUMN:
            sound_class = self.sound_class
            return theme.get_dot_icon(sound_class.colour if sound_class else theme.colours.border)
        is_confirmed = column == CONFIDENCE_COLUMN and self.query.class_id is not None
        return theme.get_icon("check", theme.colours.success) if is_confirmed else None

    def get_sort_key(self, column: int) -> Any:
        if column != CONFIDENCE_COLUMN:
            is_unlabelled = column == LABEL_COLUMN and self.sound_class is None
            return f"{is_unlabelled:d}{get_natural_sort_key(self.get_text(column))}"
        if self.query.class_id is not None:
            return _CONFIRMED_SORT_KEY
        return prediction.confidence if (prediction := self.accepted_prediction) else 0.0

    def _format_status(self) -> str:
        if self.analysis and (cause := self.analysis.failures.get(self.query.id)):
            return f"Not read: {cause}"
        is_rejected = self.analysis and self.analysis.get_prediction(self.query.id)
        return NONE_OF_THESE if is_rejected else "–"


class QueryModel(QAbstractTableModel):
    """Rows are sorted only on request, so labelling a clip does not move it."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.ids: list[int] = []
        self._workspace, self._is_sorted = workspace, False

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.ids)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(_HEADINGS)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> Any:
        if role != Role.DisplayRole or orientation != Qt.Orientation.Horizontal:
            return None
        return _HEADINGS[section] + (f" ({len(self.ids):,})" if section == CLIP_COLUMN else "")

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        snapshot, column = self._workspace.snapshot, index.column()
        if role not in _ROLES or (query := snapshot.annotations.get(self.ids[index.row()])) is None:
            return None
        row = _QueryRow(snapshot, self._workspace.analysis, query)
        if role == Role.DecorationRole:
            return row.get_icon(column)
        if role == Role.ForegroundRole:
            is_muted = column == NEAREST_COLUMN or (column == LABEL_COLUMN and not row.sound_class)
            return QColor(theme.colours.muted) if is_muted else None
        if role == Role.DisplayRole:
            return row.get_text(column, is_short=True)
        return format_tooltip(row.get_text(column))

    def update_rows(self, sorted_ids: list[int] | None = None) -> None:
        """List the snapshot's queries in the order of the last sort, with new ones at the end."""
        ids = [query.id for query in self._workspace.snapshot.queries]
        self._is_sorted |= sorted_ids is not None
        if self._is_sorted:
            ids = list(
                dict.fromkeys([*filter(set(ids).__contains__, sorted_ids or self.ids), *ids])
            )
        if ids != self.ids:
            self.beginResetModel()
            self.ids = ids
            self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        snapshot, analysis, ids = self._workspace.snapshot, self._workspace.analysis, self.ids

        def sort_ids() -> list[int]:
            return sorted(
                filter(snapshot.annotations.__contains__, ids),
                key=lambda i: _QueryRow(snapshot, analysis, snapshot.annotations[i]).get_sort_key(
                    column
                ),
                reverse=order == Qt.SortOrder.DescendingOrder,
            )

        if column >= 0:
            self._workspace.view_worker.submit(as_job(sort_ids), self.update_rows, key="view/sort")
