"""The arrow keys of the editor."""

from copy import replace

from PySide6.QtCore import Qt

from protolab.domain.selection import Span
from protolab.viewmodels.editor.boxes import Box
from protolab.viewmodels.editor.editor import EditorViewModel
from protolab.viewmodels.editor.viewport import Edges, Viewport

KEY_DESCRIPTIONS = {
    "Arrows": "Scroll and zoom",
    "Shift+arrows": "Draw a box",
    "Ctrl+Left, Ctrl+Right": "Select the previous or the next box",
    "Ctrl+Up, Ctrl+Down": "Zoom the frequency axis",
    "Alt+arrows": "Move the selected box",
    "Alt+Shift+arrows": "Resize the selected box",
    "Shift+drag": "Draw a box over all frequencies",
    "Shift+scroll, Ctrl+scroll": "Scroll in time, and zoom the frequency axis",
}
ARROW_DIRECTIONS = {  # In time and in frequency
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}
_DRAW_STEP, _MOVE_STEP, _SCROLL_STEP = 1 / 40, 1 / 200, 1 / 4  # Fractions of the viewport
_Modifier = Qt.KeyboardModifier


def handle_arrow_key(
    editor: EditorViewModel, viewport: Viewport, key: Qt.Key, modifiers: Qt.KeyboardModifier
) -> None:
    (x_step, y_step), box = ARROW_DIRECTIONS[key], editor.selected_box
    seconds, hz = x_step * viewport.duration, y_step * viewport.bandwidth
    if modifiers & _Modifier.AltModifier:
        if box:
            edges = Edges.END | Edges.HIGH if modifiers & _Modifier.ShiftModifier else Edges.ALL
            span = viewport.move_edges(box.span, edges, seconds * _MOVE_STEP, hz * _MOVE_STEP)
            editor.set_bounds(box, span)
    elif modifiers & _Modifier.ShiftModifier:
        _extend_drawn_box(editor, viewport, seconds * _DRAW_STEP, hz * _DRAW_STEP)
    elif modifiers & _Modifier.ControlModifier:
        if x_step:
            editor.select_adjacent_box(is_forward=x_step > 0)
        else:
            anchor_hz = sum(viewport.get_band(box.span)) / 2 if box else viewport.low_hz
            editor.set_viewport(viewport.zoom_frequency(2.0**-y_step, anchor_hz))
    elif x_step:
        editor.set_viewport(viewport.pan(seconds * _SCROLL_STEP))
    else:
        editor.set_viewport(viewport.zoom_time(2.0**-y_step, (viewport.start + viewport.end) / 2))


def _extend_drawn_box(
    editor: EditorViewModel, viewport: Viewport, seconds: float, hz: float
) -> None:
    """Grow the unlabelled box in the arrow's direction. A new one starts at the view's centre."""
    box, middle = editor.selected_box, (viewport.start + viewport.end) / 2
    if box and box.record is None:
        span = box.span
    else:
        span = Span(viewport.recording.id, middle, middle, channel=editor.channel)
        seconds = seconds or viewport.duration * _DRAW_STEP
    if hz and span.high_hz is None:
        middle_hz = (viewport.low_hz + viewport.high_hz) / 2
        span = replace(span, low_hz=middle_hz, high_hz=middle_hz)
    edges = (Edges.END if seconds > 0 else Edges.START) | (Edges.HIGH if hz > 0 else Edges.LOW)
    editor.select_box(Box(viewport.move_edges(span, edges, seconds, 2 * hz)))
