"""A live score trace for each class, with a threshold line that can be dragged."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from protolab.domain.records import SoundClass
from protolab.gui.widgets import theme
from protolab.gui.widgets.text import format_tooltip
from protolab.gui.widgets.theme import SPACE_SMALL
from protolab.viewmodels.score_history import (
    HISTORY_SECONDS,
    ScoreHistory,
    limit_threshold,
)

ROW_HEIGHT = 48
_NAME_FRACTION = 0.4
_GRAB_DISTANCE = 7
_HANDLE_RADIUS = 4
_THRESHOLD_STEPS: dict[int, float] = {Qt.Key.Key_Left: -0.01, Qt.Key.Key_Right: 0.01}
_ROW_STEPS: dict[int, int] = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}
_TOOLTIP = (
    f"Each class's score over the last {HISTORY_SECONDS} seconds: the estimated probability that "
    "it was heard. It fires at its threshold. Drag the line, or use the arrow keys; double-click "
    "to follow Sensitivity again."
)


class ScoreTraces(QWidget):
    def __init__(self, history: ScoreHistory) -> None:
        super().__init__()
        self.classes: list[SoundClass] = []
        self._history = history
        self._shown_revision = -1
        self._current_row = 0
        self._unsaved_threshold: float | None = None  # Of the current row, while it is adjusted
        self._is_dragging = False
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName("Scores and thresholds")
        self.setToolTip(format_tooltip(_TOOLTIP))

    def refresh_classes(self) -> None:
        classes = self._history.list_classes()
        if [each.id for each in classes] != [each.id for each in self.classes]:
            self._current_row, self._unsaved_threshold, self._is_dragging = 0, None, False
        self.classes = classes
        self.setFixedHeight(len(classes) * ROW_HEIGHT)
        self._describe_current_row()
        self.update()

    def refresh_scores(self) -> None:
        if self._shown_revision != self._history.revision:
            self._shown_revision = self._history.revision
            self.update()

    def get_threshold_point(self, row: int, threshold: float) -> QPointF:
        plot = self._get_plot_rect(row)
        return QPointF(plot.right(), plot.bottom() - threshold * plot.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        first_row, last_row = event.rect().top() // ROW_HEIGHT, event.rect().bottom() // ROW_HEIGHT
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for row in range(first_row, min(last_row + 1, len(self.classes))):
                self._draw_labels(painter, row)
                self._draw_plot(painter, row)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        row = self._find_line_row(event.position())
        if event.button() == Qt.MouseButton.LeftButton and row is not None:
            self._current_row, self._is_dragging = row, True

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._is_dragging:
            plot = self._get_plot_rect(self._current_row)
            self._adjust_threshold((plot.bottom() - event.position().y()) / plot.height())
        elif self._find_line_row(event.position()) is None:
            self.unsetCursor()
        else:
            self.setCursor(Qt.CursorShape.SizeVerCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._is_dragging = False
        self._save_threshold()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if (row := int(event.position().y()) // ROW_HEIGHT) < len(self.classes):
            self._history.set_threshold(self.classes[row], None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.classes and event.key() in _THRESHOLD_STEPS:
            step = _THRESHOLD_STEPS[event.key()]
            self._adjust_threshold(self._get_threshold(self._current_row) + step)
        elif self.classes and event.key() in _ROW_STEPS:
            self._save_threshold()
            self._current_row = (self._current_row + _ROW_STEPS[event.key()]) % len(self.classes)
            self._describe_current_row()
            self.update()
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if not event.isAutoRepeat():
            self._save_threshold()

    def _adjust_threshold(self, threshold: float) -> None:
        self._unsaved_threshold = limit_threshold(threshold)
        self.update()

    def _save_threshold(self) -> None:
        threshold, self._unsaved_threshold = self._unsaved_threshold, None
        if threshold is not None:
            self._history.set_threshold(self.classes[self._current_row], threshold)

    def _describe_current_row(self) -> None:
        if self.classes:
            name, threshold = (
                self.classes[self._current_row].name,
                self._get_threshold(self._current_row),
            )
            self.setAccessibleDescription(f"Threshold of {name}: {threshold:.0%}")

    def _get_threshold(self, row: int) -> float:
        if row == self._current_row and self._unsaved_threshold is not None:
            return self._unsaved_threshold
        return self._history.get_threshold(self.classes[row])

    def _get_plot_rect(self, row: int) -> QRectF:
        left = _NAME_FRACTION * self.width()
        return QRectF(
            left,
            row * ROW_HEIGHT + _HANDLE_RADIUS,
            self.width() - left - _HANDLE_RADIUS - 1,
            ROW_HEIGHT - 2 * _HANDLE_RADIUS,
        )

    def _find_line_row(self, point: QPointF) -> int | None:
        """Return the row whose threshold line is under `point`."""
        row = int(point.y()) // ROW_HEIGHT
        if not 0 <= row < len(self.classes) or point.x() < self._get_plot_rect(row).left():
            return None
        line_y = self.get_threshold_point(row, self._get_threshold(row)).y()
        return row if abs(point.y() - line_y) <= _GRAB_DISTANCE else None

    def _draw_labels(self, painter: QPainter, row: int) -> None:
        plot, colours = self._get_plot_rect(row), theme.colours
        line = QRectF(0, plot.top(), plot.left() - SPACE_SMALL, plot.height() / 2)
        lines = (
            (self.classes[row].name, colours.text, self.font()),
            (
                f"Threshold {self._get_threshold(row):.0%}",
                colours.muted,
                theme.scale_font(self.font(), 0.85),
            ),
        )
        for text, colour, font in lines:
            painter.setFont(font)
            painter.setPen(QColor(colour))
            elided = painter.fontMetrics().elidedText(
                text, Qt.TextElideMode.ElideRight, int(line.width())
            )
            painter.drawText(line, Qt.AlignmentFlag.AlignVCenter, elided)
            line.translate(0, line.height())

    def _draw_plot(self, painter: QPainter, row: int) -> None:
        sound_class, plot, colours = self.classes[row], self._get_plot_rect(row), theme.colours
        is_focused = self.hasFocus() and row == self._current_row
        painter.setPen(QColor(colours.accent if is_focused else colours.border))
        painter.setBrush(QColor(colours.raised))
        painter.drawRoundedRect(plot, 3, 3)
        scores = self._history.get_scores(sound_class.id)
        # Scores are piecewise constant, so only the frames around a change are vertices.
        changes = np.flatnonzero(np.diff(scores))
        frames = np.unique(np.concatenate([[0, len(scores) - 1], changes, changes + 1]))
        xs = plot.left() + plot.width() * frames / (len(scores) - 1)
        ys = plot.bottom() - plot.height() * scores[frames]
        points = list(map(QPointF, xs.tolist(), ys.tolist(), strict=True))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.apply_opacity(sound_class.colour, 0.35))
        painter.drawPolygon(QPolygonF([plot.bottomLeft(), *points, plot.bottomRight()]))
        painter.setPen(QPen(QColor(sound_class.colour), 1.4))
        painter.drawPolyline(QPolygonF(points))
        handle = self.get_threshold_point(row, self._get_threshold(row))
        painter.setPen(QPen(QColor(colours.muted), 1, Qt.PenStyle.DashLine))
        painter.drawLine(QPointF(plot.left(), handle.y()), handle)
        painter.setPen(QColor(colours.text))
        painter.setBrush(QColor(colours.surface))
        painter.drawEllipse(handle, _HANDLE_RADIUS, _HANDLE_RADIUS)
