"""The model and the painting of the review grid's tiles."""

from dataclasses import dataclass
from functools import lru_cache

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from protolab.common.errors import AudioError
from protolab.domain.selection import Span
from protolab.domain.snapshot import Snapshot
from protolab.gui.widgets import theme
from protolab.gui.widgets.controls import Index, Role
from protolab.gui.widgets.text import NONE_OF_THESE, format_tooltip
from protolab.gui.widgets.theme import SPACE_SMALL
from protolab.gui.widgets.thumbnails import create_spectrogram_image, draw_rounded_image
from protolab.viewmodels.formatting import format_span_name, format_time, get_display_name
from protolab.viewmodels.review import PAGE_SIZE, ReviewItem, ReviewViewModel
from protolab.viewmodels.review_images import ContextSpectrogram, ReviewImages

_DOT_RADIUS, _BADGE_RADIUS = 4.0, 10.0
_ELIDE = Qt.TextElideMode
_ROOT_INDEX = QModelIndex()
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


@dataclass(frozen=True)
class Tile:
    """`verdict` is empty, "Confirmed", "Corrected" or "Rejected"."""

    span: Span
    label: str
    colour: str
    score: str
    location: str
    time: str
    verdict: str
    description: str
    shows_label: bool


def create_tile(review: ReviewViewModel, snapshot: Snapshot, item: ReviewItem) -> Tile:
    span, answer = review.selection.apply_edits(item).span, review.get_answer(item)
    recording, verdict = snapshot.recordings[span.recording_id], ""
    class_id = answer.class_id if answer and answer.class_id else item.class_id
    sound_class = None if class_id is None else snapshot.classes.get(class_id)
    label = sound_class.name if sound_class else item.detection.label if item.detection else ""
    if not label:
        label = NONE_OF_THESE if review.source == "clips" else "Unlabelled"
    if answer and answer.class_id is None:
        verdict = "Rejected"
    elif answer:
        verdict = "Confirmed" if item.class_id in (None, answer.class_id) else "Corrected"
    score = detail = ""
    if item.similarity is not None:
        score, detail = f"≈{item.similarity:.2f}", f"Cosine similarity {item.similarity:.2f}"
    elif item.score is not None and not item.is_sampled and verdict != "Corrected":
        score, detail = f"{item.score:.2f}", f"Score {item.score:.2f}"
    if item.detection and (run := snapshot.imported_runs.get(item.detection.run_id)):
        detail = f"{detail or 'Imported'} from {run.name}"
    is_whole_file = span.start == 0 and span.end >= recording.duration_seconds
    name = get_display_name(recording).rpartition(".")[0] or get_display_name(recording)
    lines = (label, verdict, detail, recording.site, format_span_name(snapshot, span))
    return Tile(
        span=span,
        label=label,
        colour=sound_class.colour if sound_class else theme.colours.muted,
        score=score,
        location="/".join(filter(None, (recording.site, name))),
        time="" if is_whole_file else format_time(span.start),
        verdict=verdict,
        description="\n".join(filter(None, lines)),
        shows_label=not item.is_sampled,
    )


class TileModel(QAbstractListModel):
    def __init__(self, parent: QListView) -> None:
        super().__init__(parent)
        self.tiles: list[Tile] = []

    def set_tiles(self, tiles: list[Tile]) -> None:
        if len(tiles) != len(self.tiles):
            self.beginResetModel()
            self.tiles = tiles
            self.endResetModel()
        elif tiles != self.tiles:
            self.tiles = tiles
            self.dataChanged.emit(self.index(0), self.index(len(tiles) - 1))

    def rowCount(self, parent: Index = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.tiles)

    def data(self, index: Index, role: int = Role.DisplayRole) -> str | None:
        description = self.tiles[index.row()].description
        if role == Role.ToolTipRole:
            return format_tooltip(description)
        return description if role == Role.AccessibleTextRole else None


@lru_cache(2 * PAGE_SIZE)
def _convert_to_image(spectrogram: ContextSpectrogram) -> QImage:
    return create_spectrogram_image(spectrogram.levels)


class TileDelegate(QStyledItemDelegate):
    def __init__(self, view: QListView, model: TileModel, images: ReviewImages) -> None:
        super().__init__(view)
        self._view, self._model, self._images = view, model, images

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._view.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        tile, colours = self._model.tiles[index.row()], theme.colours
        frame = QRectF(option.rect).adjusted(1, 1, -1, -1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(theme.scale_font(self._view.font(), 0.88))
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(QColor(colours.accent), 2))
            painter.setBrush(QColor(colours.tint))
            painter.drawRoundedRect(frame, 6, 6)
        area = frame.adjusted(SPACE_SMALL, SPACE_SMALL, -SPACE_SMALL, -SPACE_SMALL / 2)
        line_height = painter.fontMetrics().height()
        text_height = line_height * (2 if tile.shows_label else 1)
        image_area = area.adjusted(0, 0, 0, -text_height - 1)
        self._draw_spectrogram(painter, image_area, tile)
        line = QRectF(area.left(), area.bottom() - line_height, area.width(), line_height)
        _draw_line(painter, line, tile.location, tile.time, colours.muted, _ELIDE.ElideMiddle)
        if tile.shows_label:
            line.translate(0, -line_height)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(tile.colour))
            centre = QPointF(line.left() + _DOT_RADIUS, line.center().y())
            painter.drawEllipse(centre, _DOT_RADIUS, _DOT_RADIUS)
            line.setLeft(line.left() + 2 * _DOT_RADIUS + SPACE_SMALL)
            _draw_line(painter, line, tile.label, tile.score, colours.text, _ELIDE.ElideRight)
        if tile.verdict:
            _draw_verdict(painter, image_area, tile.verdict)
        painter.restore()

    def _draw_spectrogram(self, painter: QPainter, area: QRectF, tile: Tile) -> None:
        result = self._images.get_spectrogram(tile.span)
        if not isinstance(result, ContextSpectrogram):
            draw_rounded_image(painter, area, None)
            if isinstance(result, AudioError):
                painter.setPen(QColor(theme.DARK.muted))
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter, "No audio")
            return
        draw_rounded_image(painter, area, _convert_to_image(result))
        if result.box:
            left, right, bottom, top = result.box
            box = QRectF(
                area.left() + left * area.width(),
                area.bottom() - top * area.height(),
                (right - left) * area.width(),
                (top - bottom) * area.height(),
            )
            painter.setPen(QPen(QColor(255, 255, 255, 190), 1))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(box.adjusted(-1, 0, 1, 0).intersected(area.adjusted(1, 1, -1, -1)))


def _draw_line(
    painter: QPainter, area: QRectF, left: str, right: str, colour: str, mode: Qt.TextElideMode
) -> None:
    metrics = painter.fontMetrics()
    width = int(area.width()) - metrics.horizontalAdvance(right) - (SPACE_SMALL if right else 0)
    painter.setPen(QColor(colour))
    painter.drawText(area, _LEFT, metrics.elidedText(left, mode, width))
    painter.drawText(area, _RIGHT, right)


def _draw_verdict(painter: QPainter, area: QRectF, verdict: str) -> None:
    colours = theme.colours
    colour, icon_name = {
        "Confirmed": (colours.success, "check"),
        "Corrected": (colours.accent, "check"),
        "Rejected": (colours.danger, "close"),
    }[verdict]
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.apply_opacity(theme.DARK.surface, 0.5))
    painter.drawRoundedRect(area, 4, 4)
    badge = QRectF(0, 0, 2 * _BADGE_RADIUS, 2 * _BADGE_RADIUS)
    badge.moveTopRight(area.topRight() + QPointF(-SPACE_SMALL, SPACE_SMALL))
    painter.setBrush(QColor(colour))
    painter.drawEllipse(badge)
    theme.get_icon(icon_name, colours.surface).paint(painter, badge.adjusted(3, 3, -3, -3).toRect())
