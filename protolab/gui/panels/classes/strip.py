"""A class's examples as small spectrograms."""

from PySide6.QtCore import QEvent, QMimeData, QPoint, QRectF, QSize, Qt
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QDrag,
    QFocusEvent,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from protolab.domain.records import Annotation
from protolab.domain.selection import Span
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.drops import SELECTION_MIME_TYPE
from protolab.gui.widgets.selection_menus import show_selection_menu
from protolab.gui.widgets.text import format_tooltip
from protolab.gui.widgets.theme import SPACE_SMALL
from protolab.gui.widgets.thumbnails import draw_rounded_image
from protolab.viewmodels.formatting import format_span_name

_MIN_TILE_WIDTH, _TILE_HEIGHT = 42, 38
_COLLAPSED_ROW_COUNT = 2
_KEYBOARD_FOCUS_REASONS = (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason)


class ExampleStrip(QWidget):
    """Paints its tiles itself, so that the cost depends only on the visible ones."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._workspace = context, context.workspace
        self._examples: list[Annotation] = []
        self._is_expanded = False
        self._pressed: tuple[QPoint, int] | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def set_examples(self, examples: list[Annotation]) -> None:
        self._examples = examples
        self._update_height()

    def reveal_example(self, annotation_id: int) -> QPoint | None:
        """Expand the strip if the example is hidden, and return its tile's centre."""
        index = self._find_index(annotation_id)
        if index is None:
            return None
        if index >= self._count_visible_examples():
            self._is_expanded = True
            self._update_height()
        return self.get_tile_rect(index).center().toPoint()

    def get_tile_rect(self, index: int) -> QRectF:
        column_count = self._count_columns()
        pitch = (self.width() + SPACE_SMALL) / column_count
        return QRectF(
            round(index % column_count * pitch),
            index // column_count * (_TILE_HEIGHT + SPACE_SMALL),
            round(pitch) - SPACE_SMALL,
            _TILE_HEIGHT,
        )

    def minimumSizeHint(self) -> QSize:
        return QSize(_MIN_TILE_WIDTH, _TILE_HEIGHT)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_height()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, analysis, column_count = (
            theme.colours,
            self._workspace.analysis,
            self._count_columns(),
        )
        selected = self._workspace.selection.annotation_id_set
        first = event.rect().top() // (_TILE_HEIGHT + SPACE_SMALL) * column_count
        last = (event.rect().bottom() // (_TILE_HEIGHT + SPACE_SMALL) + 1) * column_count
        with QPainter(self) as painter:
            for index in range(first, min(last, self._count_visible_examples())):
                example, area = self._examples[index], self.get_tile_rect(index)
                draw_rounded_image(
                    painter, area, self._context.thumbnails.get_image(Span.from_annotation(example))
                )
                if analysis and (
                    example.id in analysis.suspected_label_errors or example.id in analysis.failures
                ):
                    badge = QRectF(area.right() - 17, area.top() + 1, 16, 16)
                    painter.setBrush(QColor("#ffd24d"))
                    painter.drawRoundedRect(badge, 3, 3)
                    theme.get_icon("warning", "#1a1f27").paint(
                        painter, badge.toRect().adjusted(1, 1, -1, -1)
                    )
                if example.id in selected:
                    painter.setBrush(Qt.BrushStyle.NoBrush)
                    for colour, inset, width in ((colours.surface, 2.5, 2), (colours.accent, 1, 2)):
                        painter.setPen(QPen(QColor(colour), width))
                        painter.drawRoundedRect(area.adjusted(inset, inset, -inset, -inset), 3, 3)
            if self._is_collapsible():
                hidden_count = len(self._examples) - self._count_visible_examples()
                painter.setPen(QColor(colours.muted))
                painter.drawText(
                    self.get_tile_rect(self._count_visible_examples()),
                    Qt.AlignmentFlag.AlignCenter,
                    f"+{hidden_count}" if hidden_count else "Less",
                )

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            index = self._get_index_at(event.pos())
            text = (
                self._describe_example(self._examples[index])
                if index < self._count_visible_examples()
                else ""
            )
            QToolTip.showText(event.globalPos(), format_tooltip(text), self)
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index, selected_ids = (
            self._get_index_at(event.position().toPoint()),
            self._workspace.selection.annotation_ids,
        )
        if index == self._count_visible_examples() and self._is_collapsible():
            self._is_expanded = not self._is_expanded
            self._update_height()
        if index >= self._count_visible_examples():
            return
        annotation_id, anchor = (
            self._examples[index].id,
            self._find_index(selected_ids[0]) if selected_ids else None,
        )
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._workspace.select(
                [i for i in selected_ids if i != annotation_id]
                if annotation_id in selected_ids
                else [*selected_ids, annotation_id]
            )
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier and anchor is not None:
            step = 1 if index >= anchor else -1
            self._workspace.select(self._examples[i].id for i in range(anchor, index + step, step))
        else:
            if annotation_id not in selected_ids:
                self._workspace.select([annotation_id])
            if event.button() == Qt.MouseButton.LeftButton:
                self._pressed = (event.position().toPoint(), annotation_id)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pressed = self._pressed
        distance = (event.position().toPoint() - pressed[0]).manhattanLength() if pressed else 0
        if pressed and distance > QApplication.startDragDistance():
            self._pressed, drag, data = None, QDrag(self), QMimeData()
            data.setData(SELECTION_MIME_TYPE, b"")
            drag.setMimeData(data)
            drag.setPixmap(self.grab(self.get_tile_rect(self._get_index_at(pressed[0])).toRect()))
            drag.exec(Qt.DropAction.CopyAction)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed, self._pressed = self._pressed, None
        if pressed:
            self._workspace.select([pressed[1]])
            self._workspace.play_selection()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._get_index_at(event.position().toPoint()) < self._count_visible_examples():
            self._context.actions.trigger("selection.trim")

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        show_selection_menu(self._context, self, event.globalPos())

    def focusInEvent(self, event: QFocusEvent) -> None:
        if (
            event.reason() in _KEYBOARD_FOCUS_REASONS
            and self._examples
            and self._get_selected_index() is None
        ):
            self._workspace.select([self._examples[0].id])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, column_count = Qt.Key, self._count_columns()
        steps = {
            key.Key_Left: -1,
            key.Key_Right: 1,
            key.Key_Up: -column_count,
            key.Key_Down: column_count,
        }
        if (step := steps.get(key(event.key()))) and self._examples:
            index = min(len(self._examples) - 1, max(0, (self._get_selected_index() or 0) + step))
            self._workspace.select([self._examples[index].id])
            self.setAccessibleDescription(self._describe_example(self._examples[index]))
        else:
            super().keyPressEvent(event)

    def _describe_example(self, example: Annotation) -> str:
        analysis = self._workspace.analysis
        text = format_span_name(self._workspace.snapshot, Span.from_annotation(example))
        if analysis and example.id in analysis.failures:
            return f"{text}\nNot used: {analysis.failures[example.id]}."
        if analysis and (likelier := analysis.suspected_label_errors.get(example.id)):
            return f"{text}\nThis sounds more like “{likelier.name}”."
        return text

    def _get_selected_index(self) -> int | None:
        selected_ids = self._workspace.selection.annotation_ids
        return self._find_index(selected_ids[0]) if selected_ids else None

    def _find_index(self, annotation_id: int) -> int | None:
        return next(
            (index for index, example in enumerate(self._examples) if example.id == annotation_id),
            None,
        )

    def _count_columns(self) -> int:
        return max(2, (self.width() + SPACE_SMALL) // (_MIN_TILE_WIDTH + SPACE_SMALL))

    def _is_collapsible(self) -> bool:
        return len(self._examples) > _COLLAPSED_ROW_COUNT * self._count_columns()

    def _count_visible_examples(self) -> int:
        is_collapsed = self._is_collapsible() and not self._is_expanded
        return (
            _COLLAPSED_ROW_COUNT * self._count_columns() - 1
            if is_collapsed
            else len(self._examples)
        )

    def _get_index_at(self, point: QPoint) -> int:
        column_count = self._count_columns()
        column = min(
            column_count - 1, max(0, int(point.x() * column_count / (self.width() + SPACE_SMALL)))
        )
        return max(0, point.y()) // (_TILE_HEIGHT + SPACE_SMALL) * column_count + column

    def _update_height(self) -> None:
        self.setFixedHeight(
            round(
                self.get_tile_rect(
                    max(0, self._count_visible_examples() + self._is_collapsible() - 1)
                ).bottom()
            )
        )
        self.update()
