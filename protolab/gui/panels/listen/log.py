"""The list of live events. A click replays a row, and its buttons correct it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QEvent, QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QContextMenuEvent, QCursor, QHelpEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import (
    QListWidget,
    QMenu,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
)

from protolab.domain.records import SoundClass
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import Index, add_menu_item
from protolab.gui.widgets.selection_menus import add_class_items
from protolab.gui.widgets.text import NONE_OF_THESE, format_tooltip
from protolab.gui.widgets.theme import SPACE_MEDIUM, SPACE_SMALL
from protolab.viewmodels.formatting import list_numbered_classes
from protolab.viewmodels.live_log import LiveEvent
from protolab.viewmodels.score_history import format_confidence

REJECT_TEXT = "Wrong"
_BUTTON_SIZE = 20
_ROW_PADDING = 3
_MAX_CLASS_BUTTONS = 3


@dataclass(frozen=True)
class RowButton:
    """Drawn as a class's dot if it has a `colour`, and as a menu icon if it has no `text`."""

    rect: QRect
    text: str
    tooltip: str
    on_click: Callable[[], object]
    colour: str = ""


class _RowDelegate(QStyledItemDelegate):
    def __init__(self, view: LiveLogView) -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, _BUTTON_SIZE + 2 * _ROW_PADDING)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        view, colours, rect = self._view, theme.colours, option.rect
        event, centred = view.events[index.row()], Qt.AlignmentFlag.AlignVCenter
        is_active = option.state & (
            QStyle.StateFlag.State_MouseOver | QStyle.StateFlag.State_Selected
        )
        buttons = view.list_buttons(index.row(), bool(is_active))
        small_font = theme.scale_font(view.font(), 0.85)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if is_active:
            painter.fillRect(rect, QColor(colours.tint))
        painter.setFont(small_font)
        painter.setPen(QColor(colours.muted))
        text_rect = QRect(rect)
        text_rect.setRight(buttons[-1].rect.left() - SPACE_SMALL - 1)
        painter.drawText(text_rect, centred, f"{event.time:%H:%M:%S}")
        metrics = painter.fontMetrics()
        text_rect.adjust(metrics.horizontalAdvance("00:00:00") + SPACE_MEDIUM, 0, 0, 0)
        if event.label:
            confidence = format_confidence(event.confidence)
            painter.drawText(text_rect, centred | Qt.AlignmentFlag.AlignRight, confidence)
            text_rect.adjust(0, 0, -metrics.horizontalAdvance("99%") - SPACE_SMALL, 0)
        for button in buttons:
            _draw_button(painter, button)
        font, is_rejected = view.font(), view.log.is_rejected(event)
        font.setStrikeOut(is_rejected)
        painter.setFont(font)
        painter.setPen(QColor(colours.text if event.label and not is_rejected else colours.muted))
        label = option.fontMetrics.elidedText(
            view.get_label(event), Qt.TextElideMode.ElideRight, text_rect.width()
        )
        painter.drawText(text_rect, centred, label)
        painter.restore()


def _draw_button(painter: QPainter, button: RowButton) -> None:
    colours = theme.colours
    if not button.text:
        theme.get_icon("more").paint(painter, button.rect.adjusted(2, 2, -2, -2))
        return
    painter.setPen(QColor(button.colour or colours.border))
    painter.setBrush(QColor(button.colour or colours.raised))
    radius = _BUTTON_SIZE // 2 if button.colour else SPACE_SMALL
    painter.drawRoundedRect(button.rect.adjusted(1, 1, -1, -1), radius, radius)
    painter.setPen(QColor("white" if button.colour else colours.text))
    painter.drawText(button.rect, Qt.AlignmentFlag.AlignCenter, button.text)


class LiveLogView(QListWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.log = context.monitoring.log
        self.events: list[LiveEvent] = []  # By row
        self._workspace = context.workspace
        self._shown_revision = -1
        self.setAccessibleName("Sounds heard")
        self.setMouseTracking(True)
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setItemDelegate(_RowDelegate(self))
        context.subscribe(context.workspace.changed, self.viewport().update)
        context.actions.take_over(
            {
                "selection.play": lambda: self.log.play_event(self.events[self.currentRow()]),
                "selection.delete": lambda: self.log.reject_event(self.events[self.currentRow()]),
                "selection.label": lambda sound_class: self.log.add_example(
                    self.events[self.currentRow()], sound_class
                ),
            },
            self,
            lambda: self.hasFocus() and self.currentRow() >= 0,
        )

    def refresh_rows(self) -> None:
        """Rows stay still while the pointer is over them, so that a click hits its target."""
        if self._shown_revision == self.log.revision or (self.underMouse() and self.events):
            return
        current_event = self.events[self.currentRow()] if self.currentRow() >= 0 else None
        self._shown_revision, self.events = self.log.revision, self.log.list_visible_events()
        scroll_position = self.verticalScrollBar().value()
        self.clear()
        self.addItems([f"{each.time:%H:%M:%S} {self.get_label(each)}" for each in self.events])
        if current_event is not None and current_event in self.events:
            self.setCurrentRow(self.events.index(current_event))
        self.verticalScrollBar().setValue(scroll_position)

    def get_label(self, event: LiveEvent) -> str:
        sound_class = self.log.get_class(event)
        return sound_class.name if sound_class else event.label or NONE_OF_THESE

    def list_buttons(self, row: int, is_active: bool = True) -> list[RowButton]:
        """Return a row's buttons, from right to left."""
        event, row_rect = self.events[row], self.visualItemRect(self.item(row))
        buttons: list[RowButton] = []

        def add_button(
            text: str, tooltip: str, on_click: Callable[[], object], colour: str = ""
        ) -> None:
            is_word = text and not colour
            width = (
                self.fontMetrics().horizontalAdvance(text) + SPACE_SMALL
                if is_word
                else _BUTTON_SIZE
            )
            right = buttons[-1].rect.left() if buttons else row_rect.right()
            rect = QRect(right - width, row_rect.top() + _ROW_PADDING, width, _BUTTON_SIZE)
            buttons.append(RowButton(rect, text, tooltip, on_click, colour))

        add_button("", "Add it to a class", lambda: self._show_menu(event, QCursor.pos()))
        if (sound_class := self.log.get_class(event)) and not self.log.is_rejected(event):
            tooltip = f"Not “{sound_class.name}”. Saves a few seconds of audio as a negative."
            add_button(REJECT_TEXT, tooltip, partial(self.log.reject_event, event))
        elif not event.label and is_active:
            classes: list[SoundClass] = list_numbered_classes(self._workspace.snapshot)
            for number, each in reversed(list(enumerate(classes[:_MAX_CLASS_BUTTONS], 1))):
                add_example = partial(self.log.add_example, event, each)
                add_button(str(number), f"Add to “{each.name}”", add_example, each.colour)
        return buttons

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        point = event.position().toPoint()
        if event.button() == Qt.MouseButton.LeftButton and self.indexAt(point).isValid():
            if button := self._find_button(point):
                button.on_click()
            else:
                self.log.play_event(self.events[self.indexAt(point).row()])

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if self.currentRow() >= 0:
            self._show_menu(self.events[self.currentRow()], event.globalPos())

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (index := self.indexAt(event.pos())).isValid():
            button, label = self._find_button(event.pos()), self.get_label(self.events[index.row()])
            text = button.tooltip if button else f"{label}. Click to hear it again."
            QToolTip.showText(event.globalPos(), format_tooltip(text), self)
            return True
        return super().viewportEvent(event)

    def _find_button(self, point: QPoint) -> RowButton | None:
        buttons = self.list_buttons(self.indexAt(point).row())
        return next((button for button in buttons if button.rect.contains(point)), None)

    def _show_menu(self, event: LiveEvent, global_position: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if sound_class := self.log.get_class(event):
            add_menu_item(menu, f"Not “{sound_class.name}”", partial(self.log.reject_event, event))
        menu.addSection("Add as an example of")
        add_class_items(menu, self._workspace.snapshot, partial(self.log.add_example, event))
        menu.popup(global_position)
