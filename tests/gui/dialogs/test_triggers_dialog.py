import shutil
import threading

import pytest

from protolab.common.worker import as_job
from tests.support import sounds
from tests.support.listening import play_sounds, start_listening
from tests.support.osc import OscReceiver
from tests.support.webhook import WebhookReceiver


def open_dialog(user):
    user.listen.triggers_button.click()
    return user.dialog


def send_test_event(user, kind):
    row = user.dialog.output_rows[kind]
    user.wait_until(row.test_button.isEnabled)
    row.test_button.click()


def enter_text(field, text):
    field.setText(text)
    field.editingFinished.emit()


@pytest.fixture
def shared(driver, project, tmp_path):
    """A copy of a project whose author enabled OSC and the event log."""
    project.configure(osc=True, log=True)
    driver.window.projects.open_project(shutil.copytree(project.path, tmp_path / "copy"))
    driver.wait_until_idle()
    return driver


def test_osc_fires_while_the_model_worker_is_blocked(audio_server, project_driver, rng):
    may_finish = threading.Event()
    with OscReceiver() as osc:
        dialog = open_dialog(project_driver)
        dialog.fields["osc_port"].setValue(osc.port)
        dialog.output_rows["osc"].check_box.click()
        send_test_event(project_driver, "osc")
        dialog.accept()
        start_listening(project_driver, audio_server, rng)
        project_driver.wait_until_idle()
        project_driver.workspace.model_worker.submit(as_job(lambda: may_finish.wait(30)))
        play_sounds(
            project_driver, audio_server, rng, sounds.make_thump(rng), sounds.make_whistle(rng)
        )
        project_driver.wait_until(lambda: len(osc.get_messages()) >= 3, 10)
        may_finish.set()
        assert [label for label, _ in osc.get_messages()] == ["Test", "thump", "whistle"]


def test_a_webhook_is_set_up_and_its_failure_is_shown(project_driver):
    dialog = open_dialog(project_driver)
    with WebhookReceiver() as webhook:
        enter_text(dialog.fields["webhook_url"], f"{webhook.url}/door")
        dialog.output_rows["webhook"].check_box.click()
        send_test_event(project_driver, "webhook")
        project_driver.wait_until(lambda: webhook.requests)
        assert webhook.requests[0].path == "/door"
        webhook.responses["/door"] = (500, "")
        send_test_event(project_driver, "webhook")
        project_driver.wait_until(lambda: "status 500" in dialog.status.text())


def test_class_settings_are_saved(project_driver):
    clap_id = project_driver.snapshot.classes_by_name["clap"].id
    row = open_dialog(project_driver).class_rows[clap_id]
    row.threshold.setValue(70)
    row.hold_off.setValue(2.5)
    clap = project_driver.snapshot.classes[clap_id]
    assert (clap.threshold, clap.hold_off) == (0.7, 2.5)


def test_leaving_a_field_unchanged_allows_nothing(shared):
    dialog = open_dialog(shared)
    dialog.fields["osc_host"].editingFinished.emit()
    assert shared.monitoring.triggers.get_statuses() == {}
    dialog.allow_button.click()
    assert shared.monitoring.triggers.get_statuses().keys() == {"osc", "log"}


def test_listening_asks_for_consent(shared):
    shared.listen.listen_button.click()
    message = shared.window.banner.message
    assert "an event log" in message.text and shared.monitoring.triggers.get_statuses() == {}
    message.action[1]()
    assert shared.monitoring.triggers.get_statuses().keys() == {"osc", "log"}
