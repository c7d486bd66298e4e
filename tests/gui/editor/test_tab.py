import numpy as np

from tests.support import sounds


def test_dropped_recording_is_opened_and_scanned(project_driver, tmp_path, rng):
    makers = sounds.make_clap, sounds.make_whistle, sounds.make_thump
    samples, starts = sounds.make_sequence(rng, [make(rng) for make in makers])
    project_driver.press_keys("Ctrl+3")
    project_driver.drop_paths(
        project_driver.recordings, sounds.write_wav(tmp_path / "a.wav", samples)
    )
    project_driver.recordings.table_panel.scan.click()
    project_driver.wait_until(lambda: "scan is complete" in project_driver.message)
    project_driver.wait_until_idle()
    assert np.abs(project_driver.recordings.editor.boxes.starts - starts[1]).min() < 0.1
    assert "to review" in project_driver.recordings.editor_panel.hint.text()


def test_empty_top_of_the_spectrum_is_hidden_until_home_is_pressed(project_driver, tmp_path):
    samples = 0.3 * np.sin(2 * np.pi * np.arange(48_000) / 16) * np.hanning(48_000)
    project_driver.press_keys("Ctrl+3")
    project_driver.drop_paths(
        project_driver.recordings, sounds.write_wav(tmp_path / "3 kHz.wav", samples)
    )
    assert 3000 < project_driver.recordings.editor.viewport.high_hz < 6000
    project_driver.press_keys("Home")
    assert project_driver.recordings.editor.viewport.high_hz == 24_000


def test_editor_keeps_its_state_and_works_after_a_change_of_theme(survey):
    survey.press_keys("PgDown", "Up")
    viewport = survey.editor.viewport
    survey.window.set_theme("dark")
    survey.press_keys("Ctrl+3", "Shift+Right", "1")
    assert survey.editor.viewport == viewport
    assert survey.editor.selected_box.label == "Frog"
    assert survey.table.list_selected() == [viewport.recording]
