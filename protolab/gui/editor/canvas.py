"""The editor's plots on one time axis, and their mouse input."""

from copy import replace
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QLineF, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QWheelEvent,
)
from PySide6.QtWidgets import QMenu, QWidget

from protolab.domain.selection import Span
from protolab.gui.editor import box_painting, plot_painting
from protolab.gui.editor.geometry import GRAB_PIXELS, CanvasGeometry
from protolab.gui.editor.keyboard import ARROW_DIRECTIONS, handle_arrow_key
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import add_menu_item
from protolab.gui.widgets.selection_menus import show_selection_menu
from protolab.viewmodels.editor.boxes import Box
from protolab.viewmodels.editor.editor import EditorViewModel
from protolab.viewmodels.editor.viewport import Edges

_Cursor, _Button, _Modifier = Qt.CursorShape, Qt.MouseButton, Qt.KeyboardModifier
_CURSORS = {
    Edges.START: _Cursor.SizeHorCursor,
    Edges.END: _Cursor.SizeHorCursor,
    Edges.LOW: _Cursor.SizeVerCursor,
    Edges.HIGH: _Cursor.SizeVerCursor,
    Edges.START | Edges.HIGH: _Cursor.SizeFDiagCursor,
    Edges.END | Edges.LOW: _Cursor.SizeFDiagCursor,
    Edges.START | Edges.LOW: _Cursor.SizeBDiagCursor,
    Edges.END | Edges.HIGH: _Cursor.SizeBDiagCursor,
    Edges.ALL: _Cursor.SizeAllCursor,
}
_MIN_DRAG_PIXELS = 3
_MIN_BAND_PIXELS = 6  # A flatter drag draws a box over all frequencies.
_ZOOM_PER_WHEEL_STEP = 1.25
_WHEEL_STEP = 120


@dataclass
class _Drag:
    """Without `box` it pans. `span` is set once the pointer has moved `_MIN_DRAG_PIXELS`."""

    origin: QPointF
    geometry: CanvasGeometry
    box: Box | None = None
    edges: Edges = Edges.ALL
    is_new_box: bool = False
    span: Span | None = None


class EditorCanvas(QWidget):
    """`pointer` is the time and, over the spectrogram, the frequency under the mouse."""

    pointer_moved = Signal()

    def __init__(self, context: Context, editor: EditorViewModel) -> None:
        super().__init__()
        self._context, self._editor = context, editor
        self.pointer: tuple[float, float | None] | None = None
        self._drag: _Drag | None = None
        self._plots: QPixmap | None = None  # All but the selection and the playhead
        self._playhead_seconds: float | None = None
        self.setAccessibleName("Spectrogram editor")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMouseTracking(True)
        self.setMinimumSize(200, 190)
        for signal in (editor.updated, editor.viewport_changed, editor.spectrogram.updated):
            context.subscribe(signal, self._invalidate_plots)
        context.subscribe(context.ticked, self._update_playhead)

    @property
    def dragged_span(self) -> Span | None:
        return self._drag.span if self._drag else None

    def get_geometry(self) -> CanvasGeometry | None:
        editor = self._editor
        if editor.viewport is None:
            return None
        lane_count = len({interval.class_id for interval in editor.intervals})
        has_scores = bool(editor.scanning.status.coverage)
        return CanvasGeometry(self.size(), editor.viewport, lane_count, has_scores)

    def paintEvent(self, event: QPaintEvent) -> None:
        editor, geometry, drag = self._editor, self.get_geometry(), self._drag
        if self._plots is None or self._plots.size() != self.size() * self.devicePixelRatioF():
            self._plots = self._render_plots(geometry)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._plots)
            if geometry is None:
                return
            painter.setFont(theme.scale_font(self.font(), 0.82, bold=True))
            is_greyscale = editor.spectrogram.is_greyscale
            box, plot = editor.selected_box, geometry.plot
            if drag and drag.box and drag.span:
                box = replace(drag.box, span=drag.span)
            if box:
                box_painting.paint_selected_box(painter, geometry, box, is_greyscale)
            seconds = self._playhead_seconds
            x = geometry.to_x(editor.cursor_seconds if seconds is None else seconds)
            if (seconds is not None or box is None) and plot.left() < x < plot.right():
                painter.setPen(QPen(box_painting.get_highlight_colour(is_greyscale), 1))
                painter.drawLine(QLineF(x, plot.top(), x, plot.bottom() - 1))
            if self.hasFocus():
                painter.setPen(QPen(QColor(theme.colours.accent), 1))
                painter.drawRect(plot.adjusted(0, 0, -1, -1))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        geometry, position, editor = self.get_geometry(), event.position(), self._editor
        if geometry is None or self._drag:
            return
        if event.button() == _Button.RightButton:
            self._show_context_menu(geometry, position, event.globalPosition().toPoint())
        elif event.button() != _Button.LeftButton or not geometry.plot.contains(position):
            self._drag = _Drag(position, geometry)
        elif not event.modifiers() & _Modifier.ShiftModifier and (
            handle := self._find_handle(geometry, position)
        ):
            self._drag = _Drag(position, geometry, *handle)
        else:
            seconds, hz = geometry.to_seconds(position.x()), geometry.to_hz(position.y())
            span = Span(geometry.viewport.recording.id, seconds, seconds, hz, hz, editor.channel)
            self._drag = _Drag(position, geometry, Box(span), Edges.END | Edges.HIGH, True)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        geometry, position = self.get_geometry(), event.position()
        if geometry is None:
            return
        is_over_plot = geometry.plot.contains(position)
        if self._drag:
            self._continue_drag(self._drag, event)
        elif is_over_plot:
            handle = self._find_handle(geometry, position)
            self.setCursor(_CURSORS[handle[1]] if handle else _Cursor.CrossCursor)
        else:
            self.setCursor(_Cursor.OpenHandCursor)
        hz = geometry.to_hz(position.y()) if is_over_plot else None
        is_in_time_range = geometry.plot.left() <= position.x() <= geometry.plot.right()
        self.pointer = (geometry.to_seconds(position.x()), hz) if is_in_time_range else None
        self.pointer_moved.emit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag is None or event.buttons():
            return
        self._continue_drag(self._drag, event)
        drag, self._drag, editor = self._drag, None, self._editor
        self.update()
        self.pointer_moved.emit()
        if drag.box is None or drag.geometry.viewport.recording != editor.recording:
            return
        if drag.span:
            with editor.workspace.report_errors():
                editor.set_bounds(drag.box, drag.span)
            return
        # Repeated clicks step through overlapping boxes.
        boxes, selected = self._list_boxes_at(drag.geometry, drag.origin), editor.selected_box
        index = boxes.index(selected) + 1 if selected in boxes else 0
        editor.cursor_seconds = drag.geometry.to_seconds(drag.origin.x())
        editor.select_box(boxes[index % len(boxes)] if boxes else None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self._drag or (geometry := self.get_geometry()) is None:
            return
        viewport, position = geometry.viewport, event.position()
        x_steps, y_steps = (
            event.angleDelta().x() / _WHEEL_STEP,
            event.angleDelta().y() / _WHEEL_STEP,
        )
        scale = _ZOOM_PER_WHEEL_STEP**-y_steps
        if abs(x_steps) > abs(y_steps) or event.modifiers() & _Modifier.ShiftModifier:
            viewport = viewport.pan(-(x_steps or y_steps) * viewport.duration / 10)
        elif event.modifiers() & _Modifier.ControlModifier or position.x() < geometry.plot.left():
            viewport = viewport.zoom_frequency(scale, geometry.to_hz(position.y()))
        else:
            viewport = viewport.zoom_time(scale, geometry.to_seconds(position.x()))
        self._editor.set_viewport(viewport)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, viewport = Qt.Key(event.key()), self._editor.viewport
        if viewport and key in ARROW_DIRECTIONS and not self._drag:
            with self._editor.workspace.report_errors():
                handle_arrow_key(self._editor, viewport, key, event.modifiers())
        else:
            event.ignore()

    def leaveEvent(self, event: object) -> None:
        self.pointer = None
        self.pointer_moved.emit()

    def cancel_drag(self) -> None:
        self._drag = None
        self.update()
        self.pointer_moved.emit()

    def _invalidate_plots(self) -> None:
        self._plots = None
        self.update()

    def _render_plots(self, geometry: CanvasGeometry | None) -> QPixmap:
        ratio, editor = self.devicePixelRatioF(), self._editor
        pixmap = QPixmap(self.size() * ratio)
        pixmap.setDevicePixelRatio(ratio)
        pixmap.fill(QColor(theme.colours.surface))
        if geometry:
            with QPainter(pixmap) as painter:
                painter.setFont(theme.scale_font(self.font(), 0.82))
                plot_painting.paint_audio(painter, geometry, editor.spectrogram, ratio)
                plot_painting.paint_scores(painter, geometry, editor)
                plot_painting.paint_axes(painter, geometry)
                painter.setFont(theme.scale_font(self.font(), 0.82, bold=True))
                box_painting.paint_intervals(painter, geometry, editor)
                box_painting.paint_boxes(painter, geometry, editor)
        return pixmap

    def _update_playhead(self) -> None:
        """Turn the page when playback leaves the viewport."""
        player, viewport = self._context.workspace.player, self._editor.viewport
        if viewport is None or not self.isVisible():
            return
        is_playing_here = player.span and player.span.recording_id == viewport.recording.id
        previous, seconds = self._playhead_seconds, player.position if is_playing_here else None
        if seconds != previous:
            self._playhead_seconds = seconds
            if previous and seconds and previous <= viewport.end < seconds and not self._drag:
                self._editor.set_viewport(viewport.pan(viewport.duration))
            self.update()

    def _continue_drag(self, drag: _Drag, event: QMouseEvent) -> None:
        geometry, offset = drag.geometry, event.position() - drag.origin
        seconds, hz = offset.x() * geometry.seconds_per_pixel, -offset.y() * geometry.hz_per_pixel
        if drag.box is None:
            if geometry.viewport.recording == self._editor.recording:
                self._editor.set_viewport(geometry.viewport.pan(-seconds, -hz))
        elif drag.span or offset.manhattanLength() >= _MIN_DRAG_PIXELS:
            span = drag.box.span
            if drag.is_new_box:
                seconds = seconds or geometry.seconds_per_pixel
                is_flat = abs(offset.y()) < _MIN_BAND_PIXELS
                if is_flat or event.modifiers() & _Modifier.ShiftModifier:
                    span, hz = replace(span, low_hz=None, high_hz=None), 0
            elif drag.span is None:
                self._editor.select_box(drag.box)
            drag.span = geometry.viewport.move_edges(span, drag.edges, seconds, hz)
            self.update()

    def _list_boxes_at(self, geometry: CanvasGeometry, position: QPointF) -> list[Box]:
        """Return the annotations and detections at `position`, smallest first."""
        index, viewport = self._editor.boxes, geometry.viewport
        indexes = index.find_indexes(viewport.start, viewport.end)
        if len(indexes) > box_painting.MAX_OUTLINED_BOXES:
            times = (geometry.to_seconds(position.x() + x) for x in (-GRAB_PIXELS, GRAB_PIXELS))
            indexes = index.find_indexes(*times)[: box_painting.MAX_OUTLINED_BOXES]

        def get_area(box: Box) -> float:
            rectangle = geometry.get_rectangle(box.span)
            return rectangle.width() * rectangle.height()

        boxes = map(index.get_box, indexes.tolist())
        return sorted((b for b in boxes if geometry.find_edges(b.span, position)), key=get_area)

    def _find_handle(self, geometry: CanvasGeometry, position: QPointF) -> tuple[Box, Edges] | None:
        """Only the selected box moves, so that a drag inside another draws an overlapping one."""
        if (box := self._editor.selected_box) and (
            edges := geometry.find_edges(box.span, position)
        ):
            return box, edges
        viewport = geometry.viewport
        visible_count = len(self._editor.boxes.find_indexes(viewport.start, viewport.end))
        if visible_count <= box_painting.MAX_OUTLINED_BOXES:
            for box in self._list_boxes_at(geometry, position):
                is_wide = geometry.get_rectangle(box.span).width() >= 2 * GRAB_PIXELS
                if is_wide and (edges := geometry.find_edges(box.span, position)) != Edges.ALL:
                    return box, edges
        return None

    def _show_context_menu(
        self, geometry: CanvasGeometry, position: QPointF, global_position: QPoint
    ) -> None:
        editor = self._editor
        intervals = [
            interval
            for interval, area in box_painting.list_interval_areas(geometry, editor)
            if area.adjusted(0, -1, 0, 1).contains(position)
        ]
        if intervals:
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            remove_interval = partial(editor.delete_intervals, intervals[:1])
            add_menu_item(menu, "Remove this reviewed interval", remove_interval)
            menu.popup(global_position)
            return
        if not (editor.selected_box and geometry.find_edges(editor.selected_box.span, position)):
            editor.select_box(next(iter(self._list_boxes_at(geometry, position)), None))
        show_selection_menu(self._context, self, global_position)
