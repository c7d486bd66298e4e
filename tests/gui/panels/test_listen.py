import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from protolab.gui.panels.listen.log import REJECT_TEXT
from protolab.gui.panels.listen.traces import ROW_HEIGHT
from protolab.services.monitoring.events import MonitoringUpdate
from tests.support import sounds
from tests.support.listening import create_live_event, list_labels, play_sounds, start_listening


def log_events(user, *labels):
    """Add an event for each label, or an unknown sound for an empty one."""
    events = [create_live_event(user.snapshot, label, index) for index, label in enumerate(labels)]
    ended, unknown = [each for each in events if each.label], [e for e in events if not e.label]
    user.monitoring.log.add_events(MonitoringUpdate(ended=tuple(ended), unknown=tuple(unknown)))
    user.wait_until(user.listen.log_view.isVisible)


def list_rows(user):
    user.listen.log_view.refresh_rows()
    return [event.label for event in user.listen.log_view.events]


def click_row_button(user, row, text):
    view = user.listen.log_view
    button = next(each for each in view.list_buttons(row) if each.text == text)
    user.click(view.viewport(), button.rect.center())


def test_a_live_sound_is_labelled_logged_traced_and_mapped(audio_server, project_driver, rng):
    shown_labels = set()
    project_driver.monitoring.update_received.connect(
        lambda _: shown_labels.add(project_driver.listen.current_label.text())
    )
    start_listening(project_driver, audio_server, rng)
    play_sounds(project_driver, audio_server, rng, sounds.make_whistle(rng))
    project_driver.wait_until(lambda: len(project_driver.map.canvas.overlay.trail))
    assert list_rows(project_driver) == ["whistle"] and "whistle" in shown_labels
    whistle_id = project_driver.snapshot.classes_by_name["whistle"].id
    project_driver.wait_until(
        lambda: project_driver.monitoring.scores.get_scores(whistle_id).max() >= 0.5
    )
    project_driver.wait_until(lambda: "istening" in project_driver.listen.current_label.text())


def test_the_applications_own_playback_is_not_an_event(audio_server, project_driver, rng):
    audio_server.connect_speaker_to_microphone()
    start_listening(project_driver, audio_server, rng)
    project_driver.workspace.select(list(project_driver.snapshot.annotations)[:1])
    project_driver.workspace.toggle_playback()
    project_driver.wait_until(lambda: not project_driver.workspace.player.is_audible)
    assert abs(project_driver.monitoring.microphone.ring_buffer.read(0)).max() > 0.2
    play_sounds(project_driver, audio_server, rng, sounds.make_whistle(rng))
    project_driver.wait_until(lambda: list_labels(project_driver))
    assert list_labels(project_driver) == ["whistle"]


def test_a_missing_microphone_is_shown(project_driver):
    project_driver.monitoring.select_input("no such device", 0)
    project_driver.listen.listen_button.click()
    project_driver.wait_until(lambda: "microphone" in project_driver.listen.status_label.text())
    assert project_driver.listen.status_label.isVisible()
    assert project_driver.listen.current_label.text() == "Not listening"
    assert project_driver.display.get_state().is_failure


def test_unknown_sounds_are_listed_only_on_request(project_driver):
    log_events(project_driver, "clap", "", "thump")
    assert list_rows(project_driver) == ["thump", "clap"]
    project_driver.listen.unknown_check_box.click()
    assert list_rows(project_driver) == ["thump", "", "clap"]


def test_the_log_is_filtered_by_class(project_driver):
    log_events(project_driver, "clap", "thump", "clap")
    box = project_driver.listen.class_filter_box
    box.setCurrentText("clap")
    box.activated.emit(box.currentIndex())
    assert list_rows(project_driver) == ["clap", "clap"]


def test_one_click_rejects_a_false_alarm_and_undo_restores_it(project_driver):
    log_events(project_driver, "clap")
    click_row_button(project_driver, 0, REJECT_TEXT)
    (validation,) = project_driver.snapshot.validations.values()
    assert validation.class_id == project_driver.snapshot.classes_by_name["clap"].id
    assert not validation.is_correct and project_driver.example_counts["clap"] == 5
    (event,) = project_driver.monitoring.log.events
    assert project_driver.monitoring.log.is_rejected(event)
    project_driver.press_keys("Ctrl+Z")
    assert not project_driver.monitoring.log.is_rejected(event)


def test_one_click_makes_an_unknown_sound_an_example(project_driver):
    project_driver.listen.unknown_check_box.click()
    log_events(project_driver, "")
    click_row_button(project_driver, 0, "2")
    assert project_driver.example_counts["thump"] == 6


def test_a_dragged_threshold_is_saved_and_a_double_click_resets_it(project_driver):
    traces = project_driver.listen.traces
    points = [traces.get_threshold_point(1, value).toPoint() for value in (0.5, 0.6, 0.8)]
    project_driver.drag(traces, points)
    thresholds = [each.threshold for each in project_driver.snapshot.classes.values()]
    assert thresholds == pytest.approx([0, 0.8, 0], abs=1 / ROW_HEIGHT)
    QTest.mouseDClick(traces, Qt.MouseButton.LeftButton, pos=points[-1])
    assert project_driver.snapshot.classes_by_name["thump"].threshold == 0


def test_arrow_keys_adjust_a_threshold(project_driver):
    project_driver.listen.traces.setFocus()
    project_driver.press_keys("Down", "Right", "Right")
    assert project_driver.snapshot.classes_by_name["thump"].threshold == 0.52
