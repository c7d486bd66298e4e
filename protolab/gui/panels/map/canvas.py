"""A plot of a `MapScene`, with animation, picking, a lasso and export."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QBuffer, QEasingCurve, QEvent, QPointF, QRectF, Qt, QVariantAnimation
from PySide6.QtGui import QColor, QHelpEvent, QImage, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QToolTip

from protolab.common.atomic import write_atomically
from protolab.common.report import format_count
from protolab.domain.records import SoundClass
from protolab.domain.selection import Span
from protolab.gui.panels.map.items import OverlayItem, SceneItem
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.plot_items import create_polygon
from protolab.gui.widgets.selection_menus import show_selection_menu
from protolab.gui.widgets.text import NONE_OF_THESE, format_tooltip
from protolab.viewmodels.formatting import format_span_name
from protolab.viewmodels.map_scene import MapLink, MapScene

_PICK_RADIUS_PIXELS = 10
_MARGIN_PIXELS = 100  # For the classes' names, on both sides together
_ANIMATION_MS = 260
_MAX_ANIMATED_POINTS = 3000


class _ViewBox(pg.ViewBox):
    def __init__(self, canvas: MapCanvas) -> None:
        super().__init__(lockAspect=True, enableMenu=False)
        self._canvas = canvas

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        has_shift = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if self._canvas.is_lasso_mode or has_shift or len(self._canvas.overlay.lasso):
            event.accept()
            self._canvas.extend_lasso(self.mapToView(event.pos()), event.isFinish())
        else:
            super().mouseDragEvent(event, axis)

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        self._canvas.handle_click(self.mapToView(event.pos()), event)


class MapCanvas(pg.GraphicsView):
    """It shows and changes the workspace's selection."""

    def __init__(self, context: Context, accessible_name: str) -> None:
        super().__init__(background=theme.colours.surface)
        self.setAccessibleName(accessible_name)
        self.setAcceptDrops(False)
        self._context, self._workspace = context, context.workspace
        self.is_lasso_mode = False
        self.target_scene = self._start_scene = MapScene()
        self.view_box = _ViewBox(self)
        self.setCentralItem(self.view_box)
        self.scene_item, self.overlay = SceneItem(self.font()), OverlayItem(self.font())
        for item in (self.scene_item, self.overlay):
            self.view_box.addItem(item, ignoreBounds=True)
        self._links: Sequence[MapLink] = ()
        self._extent = np.zeros((0, 2))
        self._is_auto_range = True  # Until the user zooms or pans
        self._ranges = (QRectF(), QRectF())  # At the animation's start and end
        self.view_box.sigRangeChangedManually.connect(
            lambda *_: setattr(self, "_is_auto_range", False)
        )
        self.view_box.sigResized.connect(self._handle_resize)
        self._animation = QVariantAnimation(
            self, startValue=0.0, endValue=1.0, duration=_ANIMATION_MS
        )
        self._animation.setEasingCurve(QEasingCurve.Type.OutCubic)
        self._animation.valueChanged.connect(self._show_frame)
        context.subscribe(self._workspace.selection_changed, lambda: self.show_links(()))

    def show_scene(
        self, scene: MapScene, animate: bool = True, extent: np.ndarray | None = None
    ) -> None:
        """The range covers the points `extent` [n, 2], by default the scene's own."""
        previous, old_target = self.scene_item.map_scene, self.target_scene
        self.target_scene = self._start_scene = scene
        self._links = ()
        self._extent = (
            np.concatenate([scene.coordinates, scene.prototypes]) if extent is None else extent
        )
        self._ranges = (self.view_box.viewRect(), self._compute_range())
        self._animation.stop()
        if (
            animate
            and scene.coordinates is not old_target.coordinates
            and len(scene.ids) < _MAX_ANIMATED_POINTS
            and self.isVisible()
            and np.isin(scene.ids, previous.ids).any()
        ):
            self._start_scene = _restore_positions(scene, previous)
            self._show_frame(0.0)
            self._animation.start()
        else:
            self._show_frame(1.0)

    def show_links(self, links: Sequence[MapLink]) -> None:
        """Draw lines from the selected point, until the selection or the scene changes."""
        self._links = links
        self._update_overlay()

    def fit_range(self) -> None:
        self._is_auto_range, full_range = True, self._compute_range()
        self._ranges = (full_range, full_range)
        self.view_box.setRange(full_range, padding=0)

    def handle_click(self, position: QPointF, event: Any) -> None:
        workspace, scene, target = self._workspace, self.target_scene, self._pick_target(position)
        if isinstance(target, SoundClass):
            is_member = scene.class_indices[: scene.example_count] == scene.classes.index(target)
            workspace.select(scene.ids[: scene.example_count][is_member].tolist())
        elif event.button() == Qt.MouseButton.RightButton:
            if target is not None and target not in workspace.selection.annotation_id_set:
                workspace.select([target])
            show_selection_menu(self._context, self, event.screenPos().toPoint())
        else:
            workspace.select([] if target is None else [target])
            workspace.play_selection()

    def extend_lasso(self, position: QPointF, is_finished: bool) -> None:
        lasso = self.overlay.lasso = np.concatenate([self.overlay.lasso, [position.toTuple()]])
        if is_finished:
            polygon, scene = create_polygon(lasso), self.scene_item.map_scene
            points = scene.coordinates
            is_in_bounds = ((points >= lasso.min(0)) & (points <= lasso.max(0))).all(1)
            rows = [
                row
                for row in np.flatnonzero(is_in_bounds).tolist()
                if polygon.containsPoint(QPointF(*points[row]), Qt.FillRule.OddEvenFill)
            ]
            # Among queries and examples, only the queries are selected.
            query_rows = [row for row in rows if row >= scene.example_count]
            self._workspace.select(scene.ids[query_rows or rows].tolist())
            self.overlay.lasso = np.zeros((0, 2))
        self.overlay.update()

    def save_image(self, path: Path) -> None:
        """Write an SVG file if the suffix is `.svg`, and otherwise a PNG file at twice the size."""
        buffer, size, is_svg = QBuffer(), self.viewport().size(), path.suffix.lower() == ".svg"
        buffer.open(QBuffer.OpenModeFlag.WriteOnly)
        area = QRectF(0, 0, size.width(), size.height())
        image, generator = QImage(size * 2, QImage.Format.Format_RGB32), QSvgGenerator()
        image.setDevicePixelRatio(2)
        generator.setOutputDevice(buffer)
        generator.setSize(size)
        generator.setViewBox(area)
        generator.setResolution(self.logicalDpiX())
        with QPainter(generator if is_svg else image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(area, QColor(theme.colours.surface))
            for item in (self.scene_item, self.overlay):
                item.draw(painter, item.deviceTransform(self.viewportTransform()), area)
        if not is_svg:
            image.save(buffer, "PNG")  # type: ignore[call-overload]
        write_atomically(path, bytes(buffer.data().data()))

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            target = self._pick_target(self.view_box.mapSceneToView(self.mapToScene(event.pos())))
            text = "" if target is None else self._describe_target(target)
            QToolTip.showText(event.globalPos(), format_tooltip(text), self)
            return True
        return bool(super().viewportEvent(event))

    def _handle_resize(self, _: object) -> None:
        if self._is_auto_range:
            self.fit_range()

    def _pick_target(self, position: QPointF) -> int | SoundClass | None:
        """Return an annotation's ID or a prototype's class. A point on a prototype wins."""
        scene, pixel_size = self.scene_item.map_scene, self.view_box.viewPixelSize()[0]
        point_distances, prototype_distances = (
            np.hypot(*(points - position.toTuple()).T) / pixel_size
            for points in (scene.coordinates, scene.prototypes)
        )
        is_on_prototype = prototype_distances.min(initial=np.inf) < 2 * _PICK_RADIUS_PIXELS
        if point_distances.min(initial=np.inf) < _PICK_RADIUS_PIXELS / (
            2 if is_on_prototype else 1
        ):
            return int(scene.ids[point_distances.argmin()])
        return scene.classes[prototype_distances.argmin()] if is_on_prototype else None

    def _describe_target(self, target: int | SoundClass) -> str:
        scene, snapshot, analysis = (
            self.target_scene,
            self._workspace.snapshot,
            self._workspace.analysis,
        )
        if isinstance(target, SoundClass):
            count = int(
                (scene.class_indices[: scene.example_count] == scene.classes.index(target)).sum()
            )
            origin = f"The mean of {format_count(count, 'example')}" if count else "Described"
            return f"{target.name}\n{origin}"
        if (annotation := snapshot.annotations.get(target)) is None:
            return ""
        label, prediction = (
            snapshot.get_label(annotation),
            analysis and analysis.get_prediction(target),
        )
        if not label and prediction and prediction.is_known:
            label = f"{prediction.best_class.name}, {prediction.confidence:.0%}"
        name = format_span_name(snapshot, Span.from_annotation(annotation))
        return f"{name}\n{label or NONE_OF_THESE}"

    def _compute_range(self) -> QRectF:
        if not len(self._extent):
            return QRectF(-1, -1, 2, 2)
        columns = np.ascontiguousarray(self._extent.T)  # NumPy reduces long rows faster.
        low, high = columns.min(1), columns.max(1)
        pixels = np.maximum((self.width(), self.height()), 100)
        inner_pixels = np.maximum(pixels - _MARGIN_PIXELS, 0.7 * pixels)
        size = max(float(((high - low) / inner_pixels).max()), 0.002) * pixels
        return QRectF(*((low + high - size) / 2).tolist(), *size.tolist())

    def _show_frame(self, fraction: float) -> None:
        start, target = self._start_scene, self.target_scene
        self.scene_item.map_scene = replace(
            target,
            coordinates=target.coordinates
            + (1 - fraction) * (start.coordinates - target.coordinates),
            prototypes=target.prototypes + (1 - fraction) * (start.prototypes - target.prototypes),
        )
        if self._is_auto_range:
            old, new = (np.array(each.getRect()) for each in self._ranges)
            self.view_box.setRange(QRectF(*(old + fraction * (new - old)).tolist()), padding=0)
        self.scene_item.update()
        self._update_overlay()

    def _update_overlay(self) -> None:
        """Several examples of one class are linked to its prototype."""
        scene, links = self.scene_item.map_scene, self._links
        rows = np.flatnonzero(np.isin(scene.ids, self._workspace.selection.annotation_ids))
        if len(rows) > 1 and rows[-1] < scene.example_count and len(scene.prototypes):
            index, *others = np.unique(scene.class_indices[rows]).tolist()
            if not others and index >= 0 and scene.method != "matching":
                links = [MapLink(True, index, scene.classes[index].colour, 0, "")]
        self.overlay.selected = scene.coordinates[rows]
        self.overlay.links = [
            (link, (scene.prototypes if link.is_to_prototype else scene.coordinates)[link.index])
            for link in links
        ]
        self.overlay.update()


def _restore_positions(scene: MapScene, previous: MapScene) -> MapScene:
    """Return `scene` with each point and prototype where it was in `previous`, if it was there."""
    coordinates, prototypes = scene.coordinates.copy(), scene.prototypes.copy()
    _, rows, old_rows = np.intersect1d(
        scene.ids, previous.ids, assume_unique=True, return_indices=True
    )
    coordinates[rows] = previous.coordinates[old_rows]
    old_prototypes = dict(zip((c.id for c in previous.classes), previous.prototypes, strict=False))
    for index, sound_class in enumerate(scene.classes[: len(prototypes)]):
        prototypes[index] = old_prototypes.get(sound_class.id, prototypes[index])
    return replace(scene, coordinates=coordinates, prototypes=prototypes)
