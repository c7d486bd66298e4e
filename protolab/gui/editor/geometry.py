"""The canvas's layout, and conversions between its pixels and a recording's units."""

from PySide6.QtCore import QPointF, QRectF, QSize

from protolab.domain.selection import Span
from protolab.viewmodels.editor.viewport import Edges, Viewport

_AXIS_WIDTH, _AXIS_HEIGHT = 38, 18
_WAVEFORM_HEIGHT, _SCORES_HEIGHT, _GAP = 20, 48, 4
_LANE_HEIGHT, _MAX_LANE_COUNT = 6, 4
_MIN_BOX_PIXELS = 2
GRAB_PIXELS = 4


class CanvasGeometry:
    """From the top: waveform, spectrogram, a lane for each class's reviewed intervals, scores."""

    def __init__(self, size: QSize, viewport: Viewport, lane_count: int, has_scores: bool) -> None:
        self.viewport = viewport
        width, top = max(1, size.width() - _AXIS_WIDTH), _WAVEFORM_HEIGHT + _GAP
        lanes_height = _LANE_HEIGHT * min(lane_count, _MAX_LANE_COUNT) + (_GAP if lane_count else 0)
        scores_height = _SCORES_HEIGHT if has_scores else 0
        height = max(1, size.height() - top - lanes_height - scores_height - _AXIS_HEIGHT)
        self.waveform = QRectF(_AXIS_WIDTH, 0, width, _WAVEFORM_HEIGHT)
        self.plot = QRectF(_AXIS_WIDTH, top, width, height)
        self.lanes = QRectF(_AXIS_WIDTH, top + height, width, lanes_height)
        self.scores = QRectF(_AXIS_WIDTH, self.lanes.bottom(), width, scores_height)
        self.time_axis = QRectF(_AXIS_WIDTH, self.scores.bottom(), width, _AXIS_HEIGHT)
        self.lanes.setTop(min(self.lanes.bottom(), self.lanes.top() + _GAP))
        self.scores.setTop(min(self.scores.bottom(), self.scores.top() + 2 * _GAP))
        self.seconds_per_pixel = viewport.duration / width
        self.hz_per_pixel = viewport.bandwidth / height
        self._bottom = top + height

    def to_x(self, seconds: float) -> float:
        return _AXIS_WIDTH + (seconds - self.viewport.start) / self.seconds_per_pixel

    def to_y(self, hz: float) -> float:
        return self._bottom - (hz - self.viewport.low_hz) / self.hz_per_pixel

    def to_seconds(self, x: float) -> float:
        return self.viewport.start + (x - _AXIS_WIDTH) * self.seconds_per_pixel

    def to_hz(self, y: float) -> float:
        return self.viewport.low_hz + (self._bottom - y) * self.hz_per_pixel

    def get_rectangle(self, span: Span) -> QRectF:
        """Edges far outside the plot are moved to just outside it, where they are cheap to draw."""
        low_hz, high_hz = self.viewport.get_band(span)
        left, top = self.to_x(span.start), self.to_y(high_hz)
        right = max(left + _MIN_BOX_PIXELS, self.to_x(span.end))
        bottom = max(top + _MIN_BOX_PIXELS, self.to_y(low_hz))
        margin = 4 * GRAB_PIXELS
        bounds = self.plot.adjusted(-margin, -margin, margin, margin)
        return QRectF(left, top, right - left, bottom - top) & bounds

    def find_edges(self, span: Span, position: QPointF) -> Edges:
        """Return the edges at `position`, all of them inside the box, and none outside it."""
        area = self.get_rectangle(span)
        margins = -GRAB_PIXELS, -GRAB_PIXELS, GRAB_PIXELS, GRAB_PIXELS
        if area.isEmpty() or not area.adjusted(*margins).contains(position):
            return Edges(0)
        # A small box keeps its middle for moving.
        x_inset, y_inset = (min(GRAB_PIXELS, size / 4) for size in (area.width(), area.height()))
        edges = Edges(0)
        for edge, is_near in (
            (Edges.START, position.x() <= area.left() + x_inset),
            (Edges.END, position.x() >= area.right() - x_inset),
            (Edges.HIGH, position.y() <= area.top() + y_inset),
            (Edges.LOW, position.y() >= area.bottom() - y_inset),
        ):
            if is_near:
                edges |= edge
        return edges or Edges.ALL
