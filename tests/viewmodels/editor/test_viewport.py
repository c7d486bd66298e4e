from hypothesis import given
from hypothesis import strategies as st

from protolab.domain.records import Recording
from protolab.domain.selection import Span
from protolab.viewmodels.editor.viewport import Edges, Viewport

VIEWPORT = Viewport.from_recording(Recording(1, "0", "a.wav", "", 10, 16_000, on_timeline=True))


@given(st.integers(1, 15), st.floats(-20, 20), st.floats(-20_000, 20_000))
def test_edited_box_is_nonempty_and_within_the_recording(edge_bits, seconds, hz):
    span = VIEWPORT.move_edges(Span(1, 2, 3, 1000, 2000), Edges(edge_bits), seconds, hz)
    low_hz, high_hz = VIEWPORT.get_band(span)
    assert 0 <= span.start < span.end <= 10
    assert 0 <= low_hz < high_hz <= 8000


@given(st.floats(1e-9, 1e3), st.floats(0, 10), st.floats(-20, 20))
def test_zoomed_and_panned_viewport_is_within_the_recording(scale, anchor, seconds):
    viewport = VIEWPORT.zoom_time(scale, anchor).pan(seconds)
    assert 0 <= viewport.start < viewport.end <= 10


def test_moved_box_without_a_band_gains_none():
    assert VIEWPORT.move_edges(Span(1, 2, 3), Edges.ALL, 1, 500) == Span(1, 3, 4)
