"""The large display, for someone who cannot hear the sound itself."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFontMetrics, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import create_button
from protolab.gui.widgets.layout import STRETCH, create_column, create_row
from protolab.gui.widgets.meters import LevelMeter
from protolab.gui.widgets.theme import SPACE_LARGE
from protolab.viewmodels.monitoring import LiveEvent, MonitoringUpdate

_EVENT_HOLD_SECONDS = 10
_FAILURE_COLOUR = "#b3261e"
_IDLE_TITLE = "Listening"


class DisplayState(NamedTuple):
    title: str
    subtitle: str
    colour: str
    is_failure: bool = False


class LargeDisplay(QWidget):
    """Shows one of three distinct states: an event, quiet, or not listening."""

    def __init__(self, context: Context, on_close: Callable[[], object]) -> None:
        super().__init__()
        self._context = context
        self._last_events: list[LiveEvent] = []  # Those that overlapped, the latest last
        self._last_event_at = -math.inf
        self._shown_state: DisplayState | None = None
        self._meter = LevelMeter()
        header = create_row(STRETCH, create_button("Back (Esc)", on_close))
        self.setLayout(create_column(header, STRETCH, self._meter, margin=2 * SPACE_LARGE))
        context.subscribe(context.monitoring.update_received, self._receive_update)
        context.subscribe(context.ticked, self._refresh_state)

    def get_state(self) -> DisplayState:
        monitoring = self._context.monitoring
        if monitoring.state_text == "Starting…":
            return DisplayState(monitoring.state_text, "", theme.DARK.window)
        if not monitoring.is_detecting:
            cause = monitoring.status_message or "It needs a microphone, and a class with examples."
            return DisplayState("Not listening", cause, _FAILURE_COLOUR, is_failure=True)
        if not self._last_events:
            return DisplayState(_IDLE_TITLE, "Nothing heard yet", theme.DARK.window)
        labels, latest = " + ".join(each.label for each in self._last_events), self._last_events[-1]
        if time.monotonic() - self._last_event_at > _EVENT_HOLD_SECONDS:
            subtitle = f"Last heard: {labels} at {latest.time:%H:%M:%S}"
            return DisplayState(_IDLE_TITLE, subtitle, theme.DARK.window)
        sound_class = monitoring.log.get_class(latest)
        colour = sound_class.colour if sound_class else theme.LIGHT.accent
        return DisplayState(labels, f"{latest.time:%H:%M:%S}", colour)

    def paintEvent(self, event: QPaintEvent) -> None:
        state, rect = self.get_state(), self.rect()
        background = QColor(state.colour)
        luma = 0.3 * background.redF() + 0.59 * background.greenF() + 0.11 * background.blueF()
        with QPainter(self) as painter:
            painter.fillRect(rect, background)
            if state.is_failure:  # Stripes, since a class may be red as well.
                stripes = QLinearGradient(0, 0, 64, 64)
                stripes.setSpread(QLinearGradient.Spread.RepeatSpread)
                for position, alpha in ((0, 0), (0.49, 0), (0.5, 80), (0.99, 80), (1, 0)):
                    stripes.setColorAt(position, QColor(0, 0, 0, alpha))
                painter.fillRect(rect, stripes)
            painter.setPen(QColor("#10131a" if luma > 0.55 else "#ffffff"))
            font = theme.scale_font(self.font(), bold=True)
            font.setPixelSize(100)
            title_width = max(1, QFontMetrics(font).horizontalAdvance(state.title))
            max_size = rect.height() // (10 if state.title == _IDLE_TITLE else 5)
            font.setPixelSize(max(16, min(max_size, 90 * rect.width() // title_width)))
            painter.setFont(font)
            baseline, centred = rect.height() * 11 // 20, Qt.AlignmentFlag.AlignHCenter
            title_rect = rect.adjusted(0, 0, 0, baseline - rect.height())
            painter.drawText(title_rect, centred | Qt.AlignmentFlag.AlignBottom, state.title)
            painter.setFont(theme.scale_font(self.font(), 2))
            subtitle_rect = rect.adjusted(60, baseline + SPACE_LARGE, -60, 0)
            painter.drawText(subtitle_rect, centred | Qt.TextFlag.TextWordWrap, state.subtitle)

    def _receive_update(self, update: MonitoringUpdate) -> None:
        if update.begun:
            events = self._context.monitoring.get_active_events() or list(update.begun)
            self._last_events, self._last_event_at = events, time.monotonic()
        self._last_events = [each for each in self._last_events if each not in update.retracted]

    def _refresh_state(self) -> None:
        if self.isVisible():
            self._meter.update_level(self._context.monitoring.microphone)
            if (state := self.get_state()) != self._shown_state:
                self._shown_state = state
                self.setAccessibleName(state.title)
                self.update()
