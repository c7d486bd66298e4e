"""An episode's clips as spectrograms: a row for each class, with its support set and queries."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from protolab.domain.selection import Span
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_SMALL
from protolab.gui.widgets.thumbnails import draw_rounded_image

if TYPE_CHECKING:
    from protolab.viewmodels.analysis import EpisodeResult

_NAME_WIDTH, _HEADER_HEIGHT, _BADGE_SIZE = 112, 22, 14
_MAX_COLUMN_WIDTH, _MAX_ROW_HEIGHT, _MAX_BODY_HEIGHT = 54, 38, 190
_MIN_SUPPORT_WIDTH = 84  # For its heading


class EpisodeClipGrid(QWidget):
    """A click selects and plays a clip."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._workspace = context, context.workspace
        self.episode: EpisodeResult | None = None
        self._row_height = _MAX_ROW_HEIGHT
        self.setAccessibleName("Support set and queries")
        context.subscribe(context.thumbnails.ready, self.update)
        context.subscribe(self._workspace.selection_changed, self.update)

    def show_episode(self, episode: EpisodeResult) -> None:
        self.episode = episode
        self._row_height = min(_MAX_ROW_HEIGHT, _MAX_BODY_HEIGHT // len(episode.classes))
        self.setFixedHeight(_HEADER_HEIGHT + self._row_height * len(episode.classes))
        self.update()

    def iter_tiles(self) -> Iterator[QRectF]:
        """Yield a rectangle for each of the episode's annotations."""
        if (episode := self.episode) is None:
            return
        support_count, rows = episode.projection.example_count, episode.true_classes.tolist()
        shots, column_count = support_count // len(episode.classes), max(Counter(rows).values())
        available = self.width() - _NAME_WIDTH - SPACE_LARGE
        pitch = min(_MAX_COLUMN_WIDTH, available / column_count)
        pitch = min(pitch, (available - _MIN_SUPPORT_WIDTH) / (column_count - shots))
        query_offset = max(0, _MIN_SUPPORT_WIDTH - shots * pitch) + SPACE_LARGE
        columns = Counter[int]()
        for index, row in enumerate(rows):
            x = _NAME_WIDTH + columns[row] * pitch + (query_offset if index >= support_count else 0)
            y = _HEADER_HEIGHT + row * self._row_height
            columns[row] += 1
            yield QRectF(round(x), y, round(pitch) - SPACE_SMALL, self._row_height - SPACE_SMALL)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        annotations = self.episode.annotations if self.episode else []
        for annotation, tile in zip(annotations, self.iter_tiles(), strict=True):
            if tile.contains(event.position()):
                self._workspace.select([annotation.id])
                self._workspace.play_selection()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (episode := self.episode) is None:
            return
        tiles, support_count = list(self.iter_tiles()), episode.projection.example_count
        with QPainter(self) as painter:
            self._draw_headings(painter, episode, tiles[support_count].left())
            for annotation, tile in zip(episode.annotations, tiles, strict=True):
                image = self._context.thumbnails.get_image(Span.from_annotation(annotation))
                draw_rounded_image(painter, tile, image)
                if annotation.id in self._workspace.selection.annotation_id_set:
                    painter.setBrush(Qt.BrushStyle.NoBrush)
                    painter.setPen(QPen(QColor(theme.colours.accent), 2.5))
                    painter.drawRoundedRect(tile, 4, 4)
            for tile, predicted, is_correct in zip(
                tiles[support_count:], episode.predicted_classes, episode.is_correct, strict=True
            ):
                badge = QRectF(
                    tile.right() - _BADGE_SIZE - 1, tile.top() + 1, _BADGE_SIZE, _BADGE_SIZE
                )
                painter.setPen(QPen(QColor("white"), 1))
                painter.setBrush(QColor(episode.classes[predicted].colour))
                painter.drawEllipse(badge)
                icon = theme.get_icon("check" if is_correct else "close", "#ffffff")
                icon.paint(painter, badge.toRect().adjusted(1, 1, -1, -1))

    def _draw_headings(self, painter: QPainter, episode: EpisodeResult, query_x: float) -> None:
        centred = Qt.AlignmentFlag.AlignVCenter
        painter.setPen(QColor(theme.colours.muted))
        for x, text in ((_NAME_WIDTH, "Support set"), (query_x, "Queries and predictions")):
            painter.drawText(QRectF(x, 0, self.width() - x, _HEADER_HEIGHT), centred, text)
        painter.setPen(QColor(theme.colours.text))
        for row, sound_class in enumerate(episode.classes):
            top, height = _HEADER_HEIGHT + row * self._row_height, self._row_height - SPACE_SMALL
            theme.get_dot_icon(sound_class.colour).paint(painter, 0, top, 16, height)
            width = _NAME_WIDTH - 20 - SPACE_SMALL
            name = self.fontMetrics().elidedText(
                sound_class.name, Qt.TextElideMode.ElideRight, width
            )
            painter.drawText(QRectF(20, top, width, height), centred, name)
