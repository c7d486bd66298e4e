"""Small spectrograms of clips, computed in the background on first request."""

from collections import OrderedDict

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QTransform

from protolab.audio.dsp.spectrogram import compute_spectrogram, pool_log_frequency_rows
from protolab.common.errors import AudioError
from protolab.common.worker import Priority, as_job
from protolab.domain.records import Recording
from protolab.domain.selection import Span
from protolab.gui.widgets import theme
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

_MAX_CACHED_IMAGES = 1500
_MAX_PENDING_IMAGES = 100
_COLUMN_COUNT, _ROW_COUNT = 96, 64
_RANGE_DB = 70
_MAX_SECONDS = 30


def create_spectrogram_image(levels: np.ndarray) -> QImage:
    """Colour `levels` [columns, rows], from 0 to 1, with row 0 at the bottom."""
    pixels = np.ascontiguousarray((levels.T[::-1].clip(0, 1) * 255).astype(np.uint8))
    image = QImage(
        pixels.data,
        pixels.shape[1],
        pixels.shape[0],
        pixels.shape[1],
        QImage.Format.Format_Indexed8,
    )
    image.setColorTable(_COLOUR_TABLE)
    return image.copy()


def draw_rounded_image(
    painter: QPainter, area: QRectF, image: QImage | None, radius: float = 4
) -> None:
    brush = QBrush(QColor(_COLOUR_TABLE[0]))
    if image:
        brush = QBrush(image)
        scale = QTransform.fromScale(area.width() / image.width(), area.height() / image.height())
        brush.setTransform(scale * QTransform.fromTranslate(area.x(), area.y()))
    painter.setRenderHints(
        QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
    )
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(brush)
    painter.drawRoundedRect(area, radius, radius)


class ThumbnailCache:
    def __init__(self, workspace: Workspace) -> None:
        self.ready: Signal[[]] = Signal()
        self._workspace = workspace
        self._images: OrderedDict[tuple[Recording, Span], QImage | None] = OrderedDict()
        self._pending_keys: set[tuple[Recording, Span]] = set()

    def get_image(self, span: Span) -> QImage | None:
        """Return None until `ready` is emitted, or if the audio is unreadable or silent."""
        recording = self._workspace.snapshot.recordings.get(span.recording_id)
        if recording is None:
            return None
        key = (recording, span)
        if key in self._images:
            self._images.move_to_end(key)
            return self._images[key]
        if key not in self._pending_keys and len(self._pending_keys) < _MAX_PENDING_IMAGES:
            self._pending_keys.add(key)
            job = as_job(lambda: self._compute_levels(recording, span))
            self._workspace.view_worker.submit(
                job, lambda levels: self._store_image(key, levels), Priority.FOLLOW_UP
            )
        return None

    def _compute_levels(self, recording: Recording, span: Span) -> np.ndarray | None:
        try:
            sound = self._workspace.media.read_span(
                recording, span.start, min(span.end, span.start + _MAX_SECONDS), span.channel
            )
        except AudioError:
            return None
        if sound.is_silent:
            return None
        levels = pool_log_frequency_rows(
            compute_spectrogram(sound, _COLUMN_COUNT), sound.sample_rate, _ROW_COUNT
        )
        return np.asarray(1 + (levels - levels.max()) / _RANGE_DB)

    def _store_image(self, key: tuple[Recording, Span], levels: np.ndarray | None) -> None:
        self._pending_keys.discard(key)
        self._images[key] = None if levels is None else create_spectrogram_image(levels)
        if len(self._images) > _MAX_CACHED_IMAGES:
            self._images.popitem(last=False)
        self.ready.emit()


_COLOUR_TABLE = [QColor(r, g, b).rgb() for r, g, b in theme.SPECTROGRAM_COLOUR_MAP.tolist()]
