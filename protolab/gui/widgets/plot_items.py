"""Building blocks for pyqtgraph plots."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPolygonF, QTransform

from protolab.gui.widgets import theme


def create_polygon(points: np.ndarray) -> QPolygonF:
    """Convert [points, 2] without a Python loop."""
    polygon: QPolygonF = pg.functions.create_qpolygonf(len(points))
    if len(points):
        pg.functions.ndarray_from_qpolygonf(polygon)[:] = points
    return polygon


def map_to_screen(points: np.ndarray, transform: QTransform) -> np.ndarray:
    """Apply the scale and translation of `transform` to [points, 2]."""
    x, y = points.T
    return np.stack([x * transform.m11() + transform.dx(), y * transform.m22() + transform.dy()], 1)


def create_line_plot(x_title: str, y_title: str) -> pg.PlotWidget:
    """Return a plot in the theme's colours that ignores the mouse."""
    plot = pg.PlotWidget(background=theme.colours.surface, enableMenu=False)
    plot.setAccessibleName(f"{y_title} against {x_title}")
    plot.setAcceptDrops(False)
    plot.setMouseEnabled(False, False)
    plot.hideButtons()
    for side, title in (("left", y_title), ("bottom", x_title)):
        axis = plot.getAxis(side)
        axis.setPen(theme.colours.border)
        axis.setTextPen(theme.colours.muted)
        axis.setLabel(title)
        axis.enableAutoSIPrefix(False)
    return plot


class ScreenItem(pg.GraphicsObject):
    """An item that fills the view and draws in pixels, whatever the zoom."""

    def boundingRect(self) -> QRectF:
        return QRectF(self.viewRect() or QRectF())

    def viewTransformChanged(self) -> None:
        self.prepareGeometryChange()
        super().viewTransformChanged()
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        transform = painter.transform()
        area = transform.mapRect(self.boundingRect())
        painter.setTransform(QTransform())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.draw(painter, transform, area)

    def draw(self, painter: QPainter, transform: QTransform, area: QRectF) -> None:
        """`transform` maps plot coordinates to pixels, and `area` is the view in pixels."""
        raise NotImplementedError
