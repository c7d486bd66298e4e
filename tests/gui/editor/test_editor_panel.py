import pytest
from PySide6.QtTest import QTest

from protolab.audio.devices.player import Player
from protolab.audio.dsp.frequency_band import measure_spectrum
from protolab.domain.selection import Span


@pytest.fixture
def played_sounds(monkeypatch):
    sounds = []
    monkeypatch.setattr(Player, "play", lambda _, load_sound: sounds.append(load_sound()))
    return sounds


def select_span(survey, *bounds):
    survey.workspace.select(span=Span(survey.editor.recording.id, *bounds))
    survey.wait_until_idle()


def test_selection_shows_duration_peak_and_bandwidth(survey):
    select_span(survey, 2.2, 2.7, 2000, 4000)
    text = survey.panel.selection_text.text()
    assert text.startswith("500 ms · 2.00 kHz to 4.00 kHz · peak 3.00 kHz · 90% bandwidth ")


def test_time_expanded_recording_shows_real_units(survey):
    with survey.workspace.edit("Expand") as transaction:
        transaction.update(survey.editor.recording, time_expansion=10)
    select_span(survey, 2.2, 2.7, 2000, 4000)
    assert "50.0 ms · 20.0 kHz to 40.0 kHz · peak 30.0 kHz" in survey.panel.selection_text.text()
    QTest.mouseMove(survey.panel.canvas, survey.get_point(5, 4000))
    time_text, frequency_text = survey.panel.position_text.text().split(" · ")
    assert float(time_text.removeprefix("0:")) == pytest.approx(0.5, abs=0.003)
    assert float(frequency_text.removesuffix(" kHz")) == pytest.approx(40, abs=0.3)


def test_typed_notes_are_saved_and_trigger_no_shortcut(survey):
    survey.press_keys("Ctrl+Right", "N")
    QTest.keyClicks(survey.panel.notes, "2 far <b>")
    survey.press_keys("Return")
    (annotation,) = survey.workspace.get_selected_annotations()
    assert (annotation.notes, survey.snapshot.get_label(annotation)) == ("2 far <b>", "Frog")
    assert survey.panel.canvas.hasFocus()


def test_notes_stay_with_their_box_when_the_selection_changes(survey):
    survey.press_keys("Ctrl+Right", "N")
    QTest.keyClicks(survey.panel.notes, "faint")
    survey.editor.select_adjacent_box(is_forward=True)
    assert [item.notes for item in survey.snapshot.annotations.values()] == ["faint", ""]
    assert survey.panel.notes.text() == ""


def test_reviewed_interval_shows_precision_and_recall(survey):
    for start in (1, 3, 5):
        select_span(survey, start, start + 1)
        survey.press_keys("1")
    with survey.workspace.edit("Demote") as transaction:
        for annotation in survey.snapshot.annotations.values():
            transaction.update(annotation, is_example=annotation.start > 9)
    survey.store_detections((0, 1, "Frog", 0.99), (0, 7, "Frog", 0.99))
    survey.trigger_menu_item(survey.panel.reviewed.menu(), "Frog")
    assert "Frog, precision 50% (1 of 2), recall 33% (1 of 3)" in survey.panel.metrics.text()


def test_overlapping_reviewed_intervals_merge_and_can_be_removed(survey):
    for bounds in ((1, 3), (2, 5)):
        select_span(survey, *bounds)
        survey.trigger_menu_item(survey.panel.reviewed.menu(), "Owl")
    assert [(item.start, item.end) for item in survey.editor.intervals] == [(1, 5)]
    survey.trigger_menu_item(survey.panel.reviewed.menu(), "Remove", "Owl")
    assert not survey.snapshot.reviewed_intervals
    assert not survey.panel.metrics.isVisible()


@pytest.mark.parametrize(
    ("bounds", "expected_hz"), [((4000, 6000), 5000), ((2000, 4000), 3000), ((None, None, 2), 5000)]
)
def test_space_plays_the_band_and_channel(survey, played_sounds, bounds, expected_hz):
    select_span(survey, 2.2, 2.7, *bounds)
    survey.press_keys("Space")
    spectrum = measure_spectrum(played_sounds[0])
    assert (spectrum.lower_hz, spectrum.upper_hz) == pytest.approx((expected_hz,) * 2, abs=100)


def test_playback_from_the_cursor_uses_the_chosen_speed(survey, played_sounds):
    speed = survey.panel.options.speed
    speed.setCurrentIndex(speed.findData(0.25))
    survey.click_at(6, 4000)
    survey.press_keys("Space")
    assert played_sounds[0].duration_seconds == pytest.approx(16, abs=0.1)


def test_ultrasonic_box_is_slowed_by_default(survey):
    with survey.workspace.edit("Resample") as transaction:
        recording = transaction.update(survey.editor.recording, sample_rate=384_000)
    get_speed = survey.workspace.player.get_default_speed
    assert get_speed(Span(recording.id, 0, 1, 50_000, 70_000)) == 1 / 16
    assert get_speed(Span(recording.id, 0, 1, 2000, 9000)) == 1
