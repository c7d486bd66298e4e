"""The map's two layers. Points are drawn in bulk, one colour at a time."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen, QPolygonF, QTransform

from protolab.gui.widgets import theme
from protolab.gui.widgets.plot_items import ScreenItem, create_polygon, map_to_screen
from protolab.viewmodels.map_scene import MapLink, MapScene

_MAX_ANTIALIASED_POINTS = 2500
_MAX_LARGE_POINTS = 150
_MAX_LARGE_PROTOTYPES = 12
_MAX_NAME_WIDTH = 150
_MAX_SELECTION_RINGS = 200
_CELL_PIXELS, _MAX_CELL_COUNT = 3, 1500
_FLAG_COLOUR = "#e8a400"


class SceneItem(ScreenItem):
    """Regions, points and prototypes. It is cached, since the overlay changes far more often."""

    def __init__(self, font: QFont) -> None:
        super().__init__()
        self.map_scene = MapScene()
        self.setCacheMode(self.CacheMode.DeviceCoordinateCache)
        self._font = theme.scale_font(font, bold=True)

    def draw(self, painter: QPainter, transform: QTransform, area: QRectF) -> None:
        scene = self.map_scene
        bounds = QPolygonF(area.adjusted(-3, -3, 3, 3))
        painter.setPen(QPen(QColor(theme.colours.surface), 1.5))
        for index, vertices in scene.regions.items():
            painter.setBrush(theme.apply_opacity(scene.classes[index].colour, 0.11))
            painter.drawPolygon(
                create_polygon(map_to_screen(vertices, transform)).intersected(bounds)
            )
        points = map_to_screen(scene.coordinates, transform)
        centres = {
            index: QPointF(x, y)
            for index, (x, y) in enumerate(map_to_screen(scene.prototypes, transform).tolist())
            if area.contains(x, y) and (not scene.focus or index in scene.focus)
        }
        radius = 16 if len(scene.focus or scene.classes) <= _MAX_LARGE_PROTOTYPES else 8
        # The matching method has a prototype only for a class without examples.
        prototypes = {
            index: centre
            for index, centre in centres.items()
            if scene.method != "matching" or index in scene.zero_shot_classes
        }
        painter.setBrush(theme.apply_opacity(theme.colours.surface, 0.55))
        for index, centre in prototypes.items():
            is_zero_shot = index in scene.zero_shot_classes
            style = Qt.PenStyle.DotLine if is_zero_shot else Qt.PenStyle.SolidLine
            painter.setPen(QPen(QColor(scene.classes[index].colour), 2, style))
            painter.drawEllipse(centre, radius, radius)
        self._draw_points(painter, points, area)
        painter.setPen(QPen(QColor(theme.colours.text), 1.5))
        for centre in prototypes.values():
            for offset in (QPointF(4, 0), QPointF(0, 4)):
                painter.drawLine(centre - offset, centre + offset)
        occupied = [QRectF(c.x() - 8, c.y() - 8, 16, 16) for c in centres.values()]
        for index, centre in centres.items():
            self._draw_name(painter, index, centre, radius, area, occupied)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(QColor(_FLAG_COLOUR), 2.2))
        for x, y in points[list(scene.flagged_rows[:_MAX_SELECTION_RINGS])].tolist():
            painter.drawEllipse(QPointF(x, y), 7.5, 7.5)

    def _draw_points(self, painter: QPainter, points: np.ndarray, area: QRectF) -> None:
        scene, colours = self.map_scene, theme.colours
        x, y = points.T
        rows = np.flatnonzero(
            (x > area.left()) & (x < area.right()) & (y > area.top()) & (y < area.bottom())
        )
        is_smooth = len(rows) < _MAX_ANTIALIASED_POINTS
        if not is_smooth:
            rows = rows[_decimate_points(points[rows])]
        is_large = len(rows) < _MAX_LARGE_POINTS
        size = 8.0 if is_large else 6.5 if is_smooth else 3.0
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, is_smooth)
        class_indices = scene.class_indices[rows]
        for index in np.unique(class_indices).tolist():
            members = rows[class_indices == index]
            queries = points[members[members >= scene.example_count]]
            examples = points[members[members < scene.example_count]]
            colour = colours.muted if index < 0 else scene.classes[index].colour
            opacity = 0.18 if scene.focus and index not in (*scene.focus, -1) else 0.9
            if scene.method == "matching" and is_large:
                _draw_dots(painter, examples, theme.apply_opacity(colour, opacity / 12), 44)
            if is_smooth:
                _draw_dots(painter, queries, theme.apply_opacity(colour, opacity), size + 1)
                _draw_dots(painter, queries, QColor(colours.surface), size - 2.4)
            else:
                _draw_dots(painter, queries, theme.apply_opacity(colour, opacity / 2), size, False)
            _draw_dots(painter, examples, theme.apply_opacity(colour, opacity), size, is_smooth)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def _draw_name(
        self,
        painter: QPainter,
        index: int,
        centre: QPointF,
        radius: float,
        area: QRectF,
        occupied: list[QRectF],
    ) -> None:
        """Draw it on the first side of the prototype that is not `occupied`, if there is one."""
        sound_class, metrics = self.map_scene.classes[index], QFontMetricsF(self._font)
        text = metrics.elidedText(sound_class.name, Qt.TextElideMode.ElideRight, _MAX_NAME_WIDTH)
        if index in self.map_scene.zero_shot_classes:
            text += " (described)"
        box = QRectF(0, 0, metrics.horizontalAdvance(text) + 12, metrics.height() + 3)
        vertical, horizontal = radius + 16, radius + 4 + box.width() / 2
        # The side that faces away from the centre of the view has the fewest points and lines.
        vertical *= 1 if centre.y() > area.center().y() + area.height() / 8 else -1
        horizontal *= 1 if centre.x() > area.center().x() else -1
        for offset in ((0, vertical), (horizontal, 0), (-horizontal, 0), (0, -vertical)):
            box.moveCenter(centre + QPointF(*offset))
            box.moveLeft(min(max(box.left(), area.left() + 2), area.right() - box.width() - 2))
            if area.contains(box) and not any(map(box.intersects, occupied)):
                occupied.append(box)
                painter.setFont(self._font)
                _draw_tag(painter, box, text, sound_class.colour)
                return


class OverlayItem(ScreenItem):
    """The selection with its links, the lasso, and the live sound with its trail."""

    def __init__(self, font: QFont) -> None:
        super().__init__()
        self.selected = self.lasso = self.trail = np.zeros((0, 2))
        self.links: list[tuple[MapLink, np.ndarray]] = []  # Each with its end point [2]
        self.live_colour = ""
        self._font = theme.scale_font(font, 0.92)

    def draw(self, painter: QPainter, transform: QTransform, area: QRectF) -> None:
        colours, selected = theme.colours, map_to_screen(self.selected, transform)
        if len(selected) < _MAX_SELECTION_RINGS:
            self._draw_links(painter, transform, selected)
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.setPen(QPen(QColor(colours.text), 1.8))
            for x, y in selected.tolist():
                painter.drawEllipse(QPointF(x, y), 10, 10)
        else:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            _draw_dots(
                painter, selected[_decimate_points(selected)], QColor(colours.text), 3, False
            )
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if len(self.lasso):
            painter.setPen(QPen(QColor(colours.accent), 1.5, Qt.PenStyle.DashLine))
            painter.setBrush(theme.apply_opacity(colours.accent, 0.1))
            painter.drawPolygon(create_polygon(map_to_screen(self.lasso, transform)))
        if len(self.trail):  # A sound outside the view is drawn at its edge.
            inner = area.adjusted(12, 12, -12, -12)
            trail = map_to_screen(self.trail, transform)
            self._draw_trail(
                painter, trail.clip((inner.left(), inner.top()), (inner.right(), inner.bottom()))
            )

    def _draw_links(self, painter: QPainter, transform: QTransform, starts: np.ndarray) -> None:
        lines = [
            (link, QLineF(QPointF(x, y), transform.map(QPointF(*end.tolist()))))
            for x, y in starts.tolist()
            for link, end in self.links
        ]
        for link, line in lines:
            painter.setPen(QPen(theme.apply_opacity(link.colour, 0.7), 1 + 3 * link.weight))
            painter.drawLine(line)
        painter.setFont(self._font)
        metrics, occupied = QFontMetricsF(self._font), list[QRectF]()
        for link, line in lines:
            if not link.text:
                continue
            box = QRectF(0, 0, metrics.horizontalAdvance(link.text) + 8, metrics.height() + 1)
            is_short = line.length() < box.width() + 44
            positions = [line.pointAt(fraction) for fraction in (0.5, 0.7, 0.3)]
            beside = [line.p2() + QPointF(side * (box.width() / 2 + 20), 0) for side in (1, -1)]
            for position in beside if is_short else positions:
                box.moveCenter(position)
                if not any(map(box.intersects, occupied)):
                    occupied.append(box)
                    _draw_tag(painter, box, link.text, link.colour)
                    break

    def _draw_trail(self, painter: QPainter, trail: np.ndarray) -> None:
        colours = theme.colours
        for index in range(1, len(trail)):
            opacity = 0.45 * index / len(trail)
            painter.setPen(QPen(theme.apply_opacity(colours.text, opacity / 2), 1.2))
            painter.drawLine(QPointF(*trail[index - 1]), QPointF(*trail[index]))
            colour = theme.apply_opacity(colours.text, opacity)
            _draw_dots(painter, trail[index - 1 : index], colour, 5)
        angles = np.arange(8) * np.pi / 4
        star = np.stack([np.sin(angles), np.cos(angles)], 1) * np.tile([13, 4.5], 4)[:, None]
        painter.setPen(QPen(QColor(colours.text), 1.4))
        painter.setBrush(QColor(self.live_colour or colours.surface))
        painter.drawPolygon(create_polygon(trail[-1] + star))


def _draw_tag(painter: QPainter, box: QRectF, text: str, colour: str) -> None:
    painter.setPen(QPen(theme.apply_opacity(colour, 0.7), 1))
    painter.setBrush(theme.apply_opacity(theme.colours.surface, 0.88))
    painter.drawRoundedRect(box, 5, 5)
    painter.setPen(QColor(theme.colours.text))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def _draw_dots(
    painter: QPainter, points: np.ndarray, colour: QColor, size: float, is_round: bool = True
) -> None:
    if len(points):
        cap = Qt.PenCapStyle.RoundCap if is_round else Qt.PenCapStyle.SquareCap
        painter.setPen(QPen(colour, size, Qt.PenStyle.SolidLine, cap))
        painter.drawPoints(create_polygon(points))


def _decimate_points(points: np.ndarray) -> np.ndarray:
    """Return the row of one point in each occupied cell of the pixel grid."""
    x, y = (points.T / _CELL_PIXELS).clip(0, _MAX_CELL_COUNT - 1).astype(np.int32)
    cells = np.full((x.max() + 1, y.max() + 1), -1, np.int32)
    cells[x, y] = np.arange(len(points))
    return cells[cells >= 0]
