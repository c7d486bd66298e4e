"""The level meter and the scrolling spectrogram. Their owners update them on a timer."""

import math
import time

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from protolab.audio.devices.microphone import Microphone
from protolab.audio.dsp.spectrogram import compute_spectrum_db, pool_log_frequency_rows
from protolab.gui.widgets import theme
from protolab.gui.widgets.thumbnails import create_spectrogram_image, draw_rounded_image
from protolab.viewmodels.take import CLIPPING_AMPLITUDE

_METER_RANGE_DB = 60
_METER_DECAY = 0.04  # Of the full scale, at each update
_CLIPPING_HOLD_SECONDS = 1.5
_COLUMN_COUNT, _ROW_COUNT = 240, 72
_COLUMN_SECONDS = 1 / 60
_FRAME_LENGTH = 1024
_SPECTRUM_FLOOR_DB, _SPECTRUM_RANGE_DB = -95, 75


class LevelMeter(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.level = 0.0
        self._clipped_at = -math.inf
        self.setFixedHeight(6)
        self.setAccessibleName("Input level")

    @property
    def is_clipping(self) -> bool:
        return time.monotonic() - self._clipped_at < _CLIPPING_HOLD_SECONDS

    def update_level(self, microphone: Microphone | None) -> None:
        ring_buffer, peak = microphone.ring_buffer if microphone else None, 0.0
        if ring_buffer:
            samples = ring_buffer.read(ring_buffer.written_count - ring_buffer.sample_rate // 10)
            peak = float(np.abs(samples).max())
        if peak >= CLIPPING_AMPLITUDE:
            self._clipped_at = time.monotonic()
        level = min(1.0, 1 + 20 * math.log10(peak + 1e-9) / _METER_RANGE_DB)
        level = max(0.0, level, self.level - _METER_DECAY)
        if level != self.level:
            self.level = level
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, radius = theme.colours, self.height() / 2
        level_colour = colours.danger if self.is_clipping else colours.success
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for fraction, colour in ((1.0, colours.border), (self.level, level_colour)):
                painter.setBrush(QColor(colour))
                bar = QRectF(0, 0, fraction * self.width(), self.height())
                painter.drawRoundedRect(bar, radius, radius)


class ScrollingSpectrogram(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._levels = np.zeros((_COLUMN_COUNT, _ROW_COUNT), np.float32)
        self._image: QImage | None = None
        self._column_index = 0
        self.setFixedHeight(52)
        self.setAccessibleName("Live spectrogram")

    def update_columns(self, microphone: Microphone | None) -> None:
        """Scroll to the newest audio, however long ago the last update was."""
        ring_buffer = microphone.ring_buffer if microphone else None
        if ring_buffer is None:
            if self._image:
                self._image, self._levels = None, np.zeros_like(self._levels)
                self.update()
            return
        hop_length = round(_COLUMN_SECONDS * ring_buffer.sample_rate)
        column_index = ring_buffer.written_count // hop_length
        new_count = min(_COLUMN_COUNT, column_index - self._column_index)
        self._column_index = column_index
        if new_count > 0:
            start_index = (column_index - new_count + 1) * hop_length - _FRAME_LENGTH
            samples = ring_buffer.read(start_index, column_index * hop_length)
            frames = np.lib.stride_tricks.sliding_window_view(samples, _FRAME_LENGTH)[::hop_length]
            spectrum_db = compute_spectrum_db(frames)
            rows_db = pool_log_frequency_rows(spectrum_db, ring_buffer.sample_rate, _ROW_COUNT)
            levels = (rows_db - _SPECTRUM_FLOOR_DB) / _SPECTRUM_RANGE_DB
            self._levels = np.concatenate([self._levels[new_count:], levels])
            self._image = create_spectrogram_image(self._levels)
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_rounded_image(painter, QRectF(self.rect()), self._image, 6)
            if self._image is None:
                painter.setPen(QColor(theme.DARK.muted))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "The microphone is off")
