"""One clip's spectrogram, with a playhead while it plays."""

from collections.abc import Callable

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from protolab.domain.selection import Span
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.thumbnails import draw_rounded_image

_HEIGHT = 42


class ClipSpectrogram(QWidget):
    def __init__(self, context: Context, get_span: Callable[[], Span | None]) -> None:
        super().__init__()
        self._context, self._get_span = context, get_span
        self._displayed_state: tuple[object, ...] = ()
        self.setFixedSize(76, _HEIGHT)
        timer = QTimer(self, interval=33)  # A dialog is deleted before `ticked` is disconnected.
        timer.timeout.connect(self._update_if_changed)
        timer.start()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (span := self._get_span()) is None:
            return
        player = self._context.workspace.player
        with QPainter(self) as painter:
            draw_rounded_image(
                painter, QRectF(self.rect()), self._context.thumbnails.get_image(span)
            )
            if player.span == span and (position := player.position) is not None:
                x = self.width() * (position - span.start) / max(1e-3, span.end - span.start)
                painter.fillRect(QRectF(x, 0, 1.5, self.height()), QColor(Qt.GlobalColor.white))

    def _update_if_changed(self) -> None:
        if self.isVisible() and (span := self._get_span()):
            is_ready = self._context.thumbnails.get_image(span) is not None
            if (
                state := (span, is_ready, self._context.workspace.player.position)
            ) != self._displayed_state:
                self._displayed_state = state
                self.update()
