from contextlib import closing

from protolab.common.errors import ModelError
from protolab.viewmodels import monitoring as monitoring_module
from protolab.viewmodels.monitoring import MonitoringViewModel
from tests.support import sounds
from tests.support.commands import wait_until


def test_a_failure_to_build_the_detector_is_shown_and_retried(
    audio_server, harness, rng, monkeypatch
):
    def raise_error(*_):
        yield
        raise ModelError("Out of memory.")

    def is_detecting():
        monitoring.update_state()
        harness.wait_until_idle()
        return monitoring.is_detecting

    audio_server.play(sounds.make_room_noise(rng, 60))
    monkeypatch.setattr(monitoring_module, "_MODEL_RETRY_SECONDS", 0)
    with closing(MonitoringViewModel(harness.workspace)) as monitoring:
        with monkeypatch.context() as patch:
            patch.setattr(monitoring_module, "build_live_model", raise_error)
            monitoring.set_listening(True)
            assert not is_detecting() and not is_detecting()
            assert "Out of memory" in harness.messages[-1].text
        wait_until(is_detecting)
        assert monitoring.status_message == monitoring.warning_message == ""


def test_a_change_of_speed_reopens_the_microphone_at_a_higher_rate(audio_server, harness):
    with closing(MonitoringViewModel(harness.workspace)) as monitoring:
        monitoring.set_listening(True)
        harness.workspace.update_settings("Speed", speed=0.25)
        harness.wait_until_idle()
        assert wait_until(lambda: monitoring.microphone.ring_buffer).sample_rate >= 128_000
