"""Painting annotations, detections, the selection and reviewed intervals."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from protolab.domain.records import ReviewedInterval
from protolab.gui.editor.geometry import CanvasGeometry
from protolab.gui.widgets import theme
from protolab.viewmodels.editor.boxes import UNLABELLED_COLOUR, Box
from protolab.viewmodels.editor.editor import EditorViewModel

MAX_OUTLINED_BOXES = 150  # With more in view, each is a mark along the top.
_MARK_HEIGHT, _MARK_WIDTH, _MAX_MARK_ROW_COUNT = 5, 2, 4
_HANDLE_SIZE = 5
_TAG_PADDING = 3


def get_highlight_colour(is_greyscale: bool) -> QColor:
    return QColor("black" if is_greyscale else "white")


def paint_boxes(painter: QPainter, geometry: CanvasGeometry, editor: EditorViewModel) -> None:
    """Paint every box in view but the selected one."""
    indexes = editor.boxes.find_indexes(geometry.viewport.start, geometry.viewport.end)
    painter.save()
    painter.setClipRect(geometry.plot)
    if len(indexes) > MAX_OUTLINED_BOXES:
        _paint_marks(painter, geometry, editor, indexes)
    else:
        selected_record = editor.selected_box.record if editor.selected_box else None
        boxes = [editor.boxes.get_box(index) for index in indexes.tolist()]
        areas = [
            (box, area)
            for box in boxes
            if box.record != selected_record
            and (area := geometry.get_rectangle(box.span)).intersects(geometry.plot)
        ]
        bounds = geometry.plot.adjusted(-2, 0, 2, -1)
        for box, area in areas:
            _paint_outline(painter, box, area & bounds, 1, editor.spectrogram.is_greyscale)
        tag_areas: list[QRectF] = []
        for box, area in areas:
            _paint_tag(painter, geometry, box, area, tag_areas)
    painter.restore()


def paint_selected_box(
    painter: QPainter, geometry: CanvasGeometry, box: Box, is_greyscale: bool
) -> None:
    area, highlight = geometry.get_rectangle(box.span), get_highlight_colour(is_greyscale)
    if not area.intersects(geometry.plot):
        return
    painter.save()
    painter.setClipRect(geometry.plot)
    painter.fillRect(area, theme.apply_opacity(highlight.name(), 0.14))
    if box.record:
        _paint_outline(painter, box, area, 2, is_greyscale)
        _paint_tag(painter, geometry, box, area.translated(0, -_HANDLE_SIZE / 2), [])
    else:
        painter.setPen(QPen(highlight, 1))
        painter.drawRect(area)
    for corner in (area.topLeft(), area.topRight(), area.bottomLeft(), area.bottomRight()):
        handle = QRectF(0, 0, _HANDLE_SIZE, _HANDLE_SIZE)
        handle.moveCenter(corner)
        painter.fillRect(handle, highlight)
    painter.restore()


def list_interval_areas(
    geometry: CanvasGeometry, editor: EditorViewModel
) -> list[tuple[ReviewedInterval, QRectF]]:
    class_ids = sorted({interval.class_id for interval in editor.intervals})
    lanes, areas = geometry.lanes, []
    for interval in editor.intervals:
        height = lanes.height() / len(class_ids)
        left = geometry.to_x(interval.start)
        width = max(_MARK_WIDTH, geometry.to_x(interval.end) - left)
        top = lanes.top() + class_ids.index(interval.class_id) * height
        areas.append((interval, QRectF(left, top, width, max(1, height - 1)) & lanes))
    return areas


def paint_intervals(painter: QPainter, geometry: CanvasGeometry, editor: EditorViewModel) -> None:
    classes = editor.workspace.snapshot.classes
    for interval, area in list_interval_areas(geometry, editor):
        if sound_class := classes.get(interval.class_id):
            painter.fillRect(area, QColor(sound_class.colour))


def _paint_outline(
    painter: QPainter, box: Box, area: QRectF, width: int, is_greyscale: bool
) -> None:
    """An annotation has a dark border, which keeps it visible on loud sounds."""
    if not box.is_detection:
        painter.setPen(QPen(QColor(0, 0, 0, 110), 0))
        painter.drawRect(area.adjusted(-1, -1, 1, 1))
    style = Qt.PenStyle.DashLine if box.is_detection else Qt.PenStyle.SolidLine
    colour, lightness = QColor(box.colour), 0.38 if is_greyscale else 0.66
    colour.setHslF(colour.hslHueF(), colour.hslSaturationF(), lightness)
    painter.setPen(QPen(colour, width, style, j=Qt.PenJoinStyle.MiterJoin))
    painter.drawRect(area)


def _paint_tag(
    painter: QPainter, geometry: CanvasGeometry, box: Box, area: QRectF, tag_areas: list[QRectF]
) -> None:
    """Paint the label and score above the box, unless that would cover one of `tag_areas`."""
    metrics, plot = painter.fontMetrics(), geometry.plot
    score_width = metrics.horizontalAdvance(f" {box.score_text}") if box.score_text else 0
    label_width = int((area & plot).width()) - score_width - 2 * _TAG_PADDING
    label = metrics.elidedText(box.label, Qt.TextElideMode.ElideRight, label_width)
    if label != box.label and len(label) < 4:
        label = ""
    if not (text := f"{label} {box.score_text}".strip()):
        return
    width, height = metrics.horizontalAdvance(text) + 2 * _TAG_PADDING, metrics.height()
    left, top = max(area.left(), plot.left()), max(area.top() - height, plot.top())
    tag = QRectF(min(left, plot.right() - width), top, width, height)
    if any(map(tag.intersects, reversed(tag_areas))):
        return
    tag_areas.append(tag)
    colour = QColor(box.colour)
    if box.is_detection:
        background, foreground = QColor(0, 0, 0, 190), QColor("white")
    else:
        luma = 0.3 * colour.redF() + 0.59 * colour.greenF() + 0.11 * colour.blueF()
        background, foreground = colour, QColor("black" if luma > 0.55 else "white")
    painter.fillRect(tag, background)
    painter.setPen(foreground)
    painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, text)


def _paint_marks(
    painter: QPainter, geometry: CanvasGeometry, editor: EditorViewModel, indexes: np.ndarray
) -> None:
    """Paint a row for each class, with one rectangle for each run of occupied pixels."""
    boxes, plot, classes = editor.boxes, geometry.plot, editor.workspace.snapshot.classes
    cell_count = int(plot.width()) // _MARK_WIDTH + 1
    times = np.stack([boxes.starts[indexes], boxes.ends[indexes]]) - geometry.viewport.start
    cells = (times / geometry.seconds_per_pixel / _MARK_WIDTH).clip(0, cell_count - 1).astype(int)
    class_ids = boxes.class_ids[indexes]
    rows = {class_id: row % _MAX_MARK_ROW_COUNT for row, class_id in enumerate(classes)}
    painter.setPen(Qt.PenStyle.NoPen)
    for class_id in np.unique(class_ids).tolist():
        firsts, lasts = cells[:, class_ids == class_id]
        changes = np.bincount(firsts, minlength=cell_count + 1)
        changes -= np.bincount(lasts + 1, minlength=cell_count + 1)
        runs = np.flatnonzero(np.diff(changes.cumsum() > 0, prepend=False)).reshape(-1, 2)
        top = plot.top() + rows.get(class_id, 0) * _MARK_HEIGHT
        colour = classes[class_id].colour if class_id in classes else UNLABELLED_COLOUR
        painter.setBrush(QColor(colour))
        painter.drawRects(
            [
                QRectF(plot.left() + left, top, right - left, _MARK_HEIGHT)
                for left, right in (runs * _MARK_WIDTH).tolist()
            ]
        )
