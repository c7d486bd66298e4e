"""Painting the spectrogram, the waveform, the score curves and the axes."""

import math
from collections.abc import Iterable

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QRegion

from protolab.gui.editor.geometry import CanvasGeometry
from protolab.gui.widgets import theme
from protolab.gui.widgets.plot_items import create_polygon
from protolab.viewmodels.editor.editor import EditorViewModel
from protolab.viewmodels.editor.spectrogram import (
    LEVELS_PER_DB,
    Layer,
    SpectrogramViewModel,
    pool_maximum,
)
from protolab.viewmodels.formatting import format_time

_MAX_CURVE_COUNT = 6
_CLOCK_STEPS = (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400, 43_200)  # Seconds
_RIGHT_ALIGNED = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def paint_audio(
    painter: QPainter, geometry: CanvasGeometry, spectrogram: SpectrogramViewModel, ratio: float
) -> None:
    """`ratio` is the number of device pixels in a logical one."""
    plot, colour_table = geometry.plot, _build_colour_table(spectrogram)
    width, height = math.ceil(plot.width() * ratio), math.ceil(plot.height() * ratio)
    layers = spectrogram.build_layers(geometry.viewport, width, height)
    peak_level = max((int(layer.peaks.max()) for layer in layers), default=0)
    painter.save()
    painter.fillRect(plot, QColor(colour_table[0]))
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    uncovered = QRegion(plot.toRect())
    for layer in reversed(layers):  # Each pixel is painted once, from its finest layer.
        area = QRectF(
            QPointF(geometry.to_x(layer.start), geometry.to_y(layer.high_hz)),
            QPointF(geometry.to_x(layer.end), geometry.to_y(layer.low_hz)),
        )
        left, right = max(plot.left(), area.left()), min(plot.right(), area.right())
        region = uncovered & QRect(round(left), 0, round(right) - round(left), int(plot.bottom()))
        uncovered -= region
        for part in map(QRectF, region):  # type: ignore[call-overload]
            _paint_pixels(painter, area, part, layer.levels.T[::-1], colour_table)
            strip = QRectF(part.left(), 0, part.width(), geometry.waveform.height())
            _paint_waveform(painter, strip, layer, area, peak_level)
    painter.restore()


def paint_scores(painter: QPainter, geometry: CanvasGeometry, editor: EditorViewModel) -> None:
    """Paint each class's highest score at each pixel, and its threshold as a dashed line."""
    area, viewport, scores = geometry.scores, geometry.viewport, editor.scanning.viewed.scores
    if area.isEmpty():
        return
    classes, thresholds = editor.workspace.snapshot.classes, editor.scanning.thresholds
    first = int(viewport.start / scores.frame_seconds)
    values = scores.values[first : math.ceil(viewport.end / scores.frame_seconds)]
    end_seconds = (first + len(values)) * scores.frame_seconds
    left, right = geometry.to_x(first * scores.frame_seconds), geometry.to_x(end_seconds)
    # The bit patterns of non-negative floats are ordered like the floats, and compare faster.
    bits = values.view(f"u{values.itemsize}")
    curves = pool_maximum(bits, max(1, round(right - left))).view(values.dtype).astype(float)
    indexes = [
        index
        for index in np.argsort(curves.sum(0)).tolist()
        if (class_id := scores.class_ids[index]) in classes
        and class_id in thresholds
        and editor.class_id in (None, class_id)
    ][-_MAX_CURVE_COUNT:]
    painter.save()
    painter.fillRect(area, QColor(theme.colours.raised))
    painter.setClipRect(area.adjusted(0, -1, 0, 1))
    x_edges = np.linspace(left, right, len(curves) + 1)
    shown_thresholds = {thresholds[scores.class_ids[index]] for index in indexes}
    for index in indexes:
        colour, curve = classes[scores.class_ids[index]].colour, curves[:, index]
        steps = np.flatnonzero(np.diff(curve, prepend=-1))
        x = np.append(x_edges[steps], right).repeat(2)[1:-1]
        y = area.bottom() - curve[steps].repeat(2) * area.height()
        painter.setPen(QPen(QColor(colour), 0))
        if len(steps):
            painter.drawPolyline(create_polygon(np.stack([x, y], 1)))
        y_threshold = area.bottom() - thresholds[scores.class_ids[index]] * area.height()
        line_colour = colour if len(shown_thresholds) > 1 else theme.colours.muted
        painter.setPen(QPen(QColor(line_colour), 0, Qt.PenStyle.DashLine))
        painter.drawLine(QLineF(area.left(), y_threshold, area.right(), y_threshold))
    painter.restore()
    painter.setPen(QColor(theme.colours.muted))
    if len(shown_thresholds) == 1:
        threshold = shown_thresholds.pop()
        y_threshold = area.bottom() - min(threshold, 0.9) * area.height()
        _paint_axis_label(painter, geometry, y_threshold, f"{threshold:.2f}")
        if threshold < 0.45:
            return
    _paint_axis_label(painter, geometry, area.bottom() - 5, "score")


def paint_axes(painter: QPainter, geometry: CanvasGeometry) -> None:
    """Label real seconds and kilohertz, also for a time-expanded recording."""
    viewport, plot, axis = geometry.viewport, geometry.plot, geometry.time_axis
    expansion = viewport.recording.time_expansion
    painter.setPen(QColor(theme.colours.muted))
    _paint_axis_label(painter, geometry, geometry.waveform.center().y(), "kHz")
    step = _round_up_step(36 * geometry.hz_per_pixel * expansion)
    for hz in _list_ticks(viewport.low_hz * expansion, viewport.high_hz * expansion, step):
        y = geometry.to_y(hz / expansion)
        painter.drawLine(QLineF(plot.left() - 3, y, plot.left() - 1, y))
        y = min(max(y, plot.top() + 5), plot.bottom() - 5)
        _paint_axis_label(painter, geometry, y, f"{hz / 1000:g}")
    min_step = 80 * geometry.seconds_per_pixel / expansion
    step = _round_up_step(min_step)
    if step > 10:
        step = next((each for each in _CLOCK_STEPS if each >= min_step), step)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    for seconds in _list_ticks(viewport.start / expansion, viewport.end / expansion, step):
        x, text = geometry.to_x(seconds * expansion), format_time(seconds, decimals)
        painter.drawLine(QLineF(x, axis.top(), x, axis.top() + 3))
        width = painter.fontMetrics().horizontalAdvance(text) + 2
        if x + width / 2 <= axis.right():
            area = QRectF(x - width / 2, axis.top() + 3, width, axis.height() - 3)
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, text)


def _paint_axis_label(painter: QPainter, geometry: CanvasGeometry, y: float, text: str) -> None:
    painter.drawText(QRectF(0, y - 10, geometry.plot.left() - 6, 20), _RIGHT_ALIGNED, text)


def _round_up_step(minimum: float) -> float:
    power = 10.0 ** math.floor(math.log10(minimum))
    return next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= minimum)


def _list_ticks(low: float, high: float, step: float) -> Iterable[float]:
    return (index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1))


def _build_colour_table(spectrogram: SpectrogramViewModel) -> list[int]:
    """Greyscale is black on white, as spectrograms are printed."""
    indexes = np.interp(np.arange(256), spectrogram.get_level_range(), (0, 255)).astype(np.int64)
    if spectrogram.is_greyscale:
        colours = (255 - indexes) * 0x010101
    else:
        colours = theme.SPECTROGRAM_COLOUR_MAP[indexes].astype(np.int64) @ [0x10000, 0x100, 1]
    return list((colours | 0xFF000000).tolist())


def _paint_waveform(
    painter: QPainter, strip: QRectF, layer: Layer, area: QRectF, peak_level: int
) -> None:
    amplitudes = 10 ** ((layer.peaks - float(max(peak_level, 64))) / LEVELS_PER_DB / 20)
    distances = np.abs(np.linspace(-1, 1, 2 * int(strip.height()) + 1))
    pixels = (distances[:, None] <= amplitudes + 0.03).astype(np.uint8)
    colour_table = [QColor(theme.colours.surface).rgb(), QColor(theme.colours.muted).rgb()]
    area = QRectF(area.left(), strip.top(), area.width(), strip.height())
    _paint_pixels(painter, area, strip, pixels, colour_table)


def _paint_pixels(
    painter: QPainter, area: QRectF, clip: QRectF, pixels: np.ndarray, colour_table: list[int]
) -> None:
    """Stretch `pixels` [rows, columns] over `area`, and paint the part inside `clip`."""
    if (target := area & clip).isEmpty():
        return
    column_width = area.width() / pixels.shape[1]
    first = max(0, int((target.left() - area.left()) / column_width) - 1)
    end = math.ceil((target.right() - area.left()) / column_width) + 1
    pixels = np.ascontiguousarray(pixels[:, first:end])
    height, width = pixels.shape
    image = QImage(pixels.data, width, height, width, QImage.Format.Format_Indexed8)
    image.setColorTable(colour_table)
    x_scale, y_scale = 1 / column_width, height / area.height()
    source = QRectF(
        (target.left() - area.left()) * x_scale - first,
        (target.top() - area.top()) * y_scale,
        target.width() * x_scale,
        target.height() * y_scale,
    )
    painter.drawImage(target, image.convertToFormat(QImage.Format.Format_RGB32), source)
