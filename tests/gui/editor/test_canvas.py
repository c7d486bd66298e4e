import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from protolab.domain.selection import Span


def assert_bounds(region, start, end, low_hz, high_hz):
    assert (region.start, region.end) == pytest.approx((start, end), abs=0.03)
    assert (region.low_hz, region.high_hz) == pytest.approx((low_hz, high_hz), abs=60)


def add_box(survey, key="1"):
    survey.drag_between((2, 2000), (3, 4000))
    survey.press_keys(key)
    return survey.workspace.get_selected_annotations()[0]


def get_brightness(survey, seconds, hz):
    survey.panel.canvas.grab()
    survey.wait_until_idle()
    image, point = survey.panel.canvas.grab().toImage(), survey.get_point(seconds, hz)
    return image.pixelColor(point).lightness()


def test_drawn_box_is_labelled_with_a_number_key(survey):
    annotation = add_box(survey, "2")
    assert_bounds(annotation, 2, 3, 2000, 4000)
    assert survey.snapshot.get_label(annotation) == "Owl"


def test_box_is_drawn_from_any_corner(survey):
    survey.drag_between((3, 4000), (2, 2000))
    assert_bounds(survey.selected_span, 2, 3, 2000, 4000)


def test_horizontal_drag_covers_all_frequencies(survey):
    survey.drag_between((2, 4000), (3, 4000))
    assert_bounds(survey.selected_span, 2, 3, None, None)


@pytest.mark.parametrize(
    ("origin", "target", "expected"),
    [
        ((2.5, 3000), (5.5, 5000), (5, 6, 4000, 6000)),
        ((2.5, 3000), (0.1, 100), (0, 1, 0, 2000)),
        ((3, 3000), (4, 5000), (2, 4, 2000, 4000)),
        ((2, 4000), (1, 6000), (1, 3, 2000, 6000)),
        ((3, 3000), (1, 3000), (1, 2, 2000, 4000)),
    ],
    ids=["move", "move to the limits", "edge", "corner", "past the opposite edge"],
)
def test_drag_edits_the_box_in_one_undo_step(survey, origin, target, expected):
    annotation = add_box(survey)
    survey.drag_between(origin, target)
    assert_bounds(survey.snapshot.annotations[annotation.id], *expected)
    survey.press_keys("Ctrl+Z")
    assert survey.snapshot.annotations[annotation.id] == annotation


def test_escape_cancels_a_drag(survey):
    annotation, canvas = add_box(survey), survey.panel.canvas
    QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=survey.get_point(2.5, 3000))
    QTest.mouseMove(canvas, survey.get_point(5, 3000))
    survey.press_keys("Esc")
    QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=survey.get_point(5, 3000))
    assert survey.snapshot.annotations[annotation.id] == annotation


def test_clicks_step_through_overlapping_boxes(survey):
    outer = add_box(survey)
    survey.press_keys("Esc")
    survey.drag_between((2.3, 2500), (2.7, 3500))
    survey.press_keys("2", "Esc")
    labels = []
    for _ in range(3):
        survey.click_at(2.5, 3000)
        labels.append(survey.editor.selected_box.label)
    assert labels == ["Owl", "Frog", "Owl"]
    assert survey.snapshot.annotations[outer.id] == outer


def test_enter_accepts_the_dragged_bounds_of_a_detection(survey):
    survey.store_detections((0, 5, "Frog", 0.99))
    survey.drag_between((6, 4000), (7, 4000))
    survey.press_keys("Return")
    (annotation,) = survey.workspace.get_selected_annotations()
    assert_bounds(annotation, 5, 7, None, None)
    assert not survey.scanning.viewed.detections


def test_box_is_drawn_moved_and_resized_with_the_keyboard(survey):
    survey.press_keys("Shift+Right", "Shift+Left", "Shift+Up", "1")
    assert_bounds(survey.selected_span, 4.75, 5.25, 4000, 4400)
    survey.press_keys("Alt+Right", "Alt+Shift+Right", "Alt+Shift+Up", "Alt+Shift+Up")
    assert_bounds(survey.selected_span, 4.8, 5.35, 4000, 4480)


def test_arrow_keys_zoom_and_scroll(survey):
    survey.press_keys("Up", "Right")
    assert (survey.editor.viewport.start, survey.editor.viewport.end) == (3.75, 8.75)


def test_control_arrows_visit_boxes_with_equal_starts(survey):
    survey.store_detections((0, 5, "Frog", 0.99), (0, 5, "Owl", 0.98))
    visited = []
    for key in ("Ctrl+Right", "Ctrl+Right", "Ctrl+Right", "Ctrl+Left"):
        survey.press_keys(key)
        visited.append((survey.editor.selected_box.label, survey.selected_span.start))
    assert visited == [("Frog", 5), ("Owl", 5), ("Frog", 9.1), ("Owl", 5)]


def test_wheel_zooms_around_the_pointer(survey):
    point, plain = survey.get_point(2, 4000), Qt.KeyboardModifier.NoModifier
    position, delta = QPointF(point), QPointF(0, 480).toPoint()
    event = QWheelEvent(
        position, position, delta, delta, Qt.MouseButton.NoButton, plain,
        Qt.ScrollPhase.NoScrollPhase, False,
    )  # fmt: skip
    QApplication.sendEvent(survey.panel.canvas, event)
    assert survey.editor.viewport.duration < 5
    assert abs(survey.get_point(2, 4000).x() - point.x()) <= 1


def test_channel_selector_shows_and_annotates_that_channel(survey):
    survey.panel.channels.setCurrentIndex(2)
    survey.panel.channels.activated.emit(2)
    assert get_brightness(survey, 2.5, 5000) > 150 > get_brightness(survey, 2.5, 3000)
    assert add_box(survey).channel == 2
    survey.editor.set_channel(1)
    assert len(survey.editor.boxes) == 2


def test_greyscale_draws_sound_dark_on_light(survey):
    survey.panel.options.greyscale.setChecked(True)
    assert get_brightness(survey, 2.5, 3000) < 128 < get_brightness(survey, 5, 3000)


def test_selection_from_elsewhere_opens_its_recording(survey):
    recording = survey.snapshot.timeline_recordings[2]
    survey.workspace.select(span=Span(recording.id, 7, 7.01))
    viewport = survey.editor.viewport
    assert viewport.recording == recording
    assert 6 < viewport.start < 7 < viewport.end < 8
    assert survey.table.list_selected() == [recording]


def test_refused_edit_is_shown_and_changes_nothing(survey):
    annotation = add_box(survey)
    survey.workspace.document.unlock()
    survey.drag_between((2.5, 3000), (5.5, 5000))
    assert survey.window.banner.message.is_error
    assert survey.editor.selected_box.span == Span.from_annotation(annotation)


def test_overview_is_shown_in_place_while_tiles_load(survey):
    survey.editor.show_interval(1.5, 3.5)
    image = survey.panel.canvas.grab().toImage()
    levels = [image.pixelColor(survey.get_point(t, 3000)).lightness() for t in (1.7, 2.5, 3.3)]
    assert levels[1] > 50 + max(levels[0], levels[2])
