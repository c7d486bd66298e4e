from tests.support import sounds
from tests.support.detection import write_sequence


def test_a_false_alarm_in_a_file_is_listed_and_can_be_kept(project_driver, tmp_path, rng):
    path, _ = write_sequence(tmp_path / "room.wav", rng, ["whistle"], lead_seconds=6, gap_seconds=5)
    project_driver.listen.room_test_button.click()
    dialog = project_driver.dialog
    dialog.test_file(path)
    project_driver.wait_until(lambda: not dialog.is_busy, 90)
    assert [dialog.table.item(row, 2).text() for row in range(3)] == ["0", "0", "1"]
    assert not project_driver.snapshot.validations
    dialog.negatives_button.click()
    assert len(project_driver.snapshot.validations) == 1


def test_closing_the_dialog_closes_the_microphone(audio_server, project_driver, rng):
    audio_server.play(sounds.make_room_noise(rng, 60))
    project_driver.listen.room_test_button.click()
    dialog = project_driver.dialog
    dialog.listen_button.click()
    project_driver.wait_until(lambda: "0:01" in dialog.status.text())
    assert project_driver.monitoring.microphone
    dialog.reject()
    assert project_driver.monitoring.microphone is None
