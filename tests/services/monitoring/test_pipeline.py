import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from protolab.audio.devices.ring_buffer import RingBuffer
from protolab.common.jobs import run_job
from protolab.detection.stream import FewShotStream
from protolab.services.monitoring import pipeline as pipeline_module
from protolab.services.monitoring.live_model import build_live_model
from protolab.services.monitoring.output_settings import OutputOverrides, load_output_config
from protolab.services.monitoring.pipeline import BACKLOG_MESSAGE, MonitoringPipeline
from protolab.services.monitoring.triggers import TriggerDispatcher
from tests.support import sounds
from tests.support.commands import wait_until
from tests.support.detection import make_labelled_sequence
from tests.support.osc import OscReceiver
from tests.support.sounds import SAMPLE_RATE
from tests.support.webhook import WebhookReceiver

BLOCK_LENGTH = SAMPLE_RATE // 20


def create_model(project):
    session = project.session
    return run_job(build_live_model(session, run_job(session.fit_classifier())))


class PipelineHarness:
    """A pipeline whose microphone delivers audio when the test says."""

    def __init__(self, project):
        self.updates, self.is_suppressed = [], False
        self.microphone = SimpleNamespace(
            ring_buffer=RingBuffer(SAMPLE_RATE), status_message="", warning_message=""
        )
        self.triggers = TriggerDispatcher(lambda _: None)
        self._project = project
        self.pipeline = MonitoringPipeline(
            self.microphone,
            create_model(project),
            self.triggers,
            self.updates.append,
            is_suppressed=lambda: self.is_suppressed,
            is_interactive=True,
        )

    def configure_outputs(self, **overrides):
        config = load_output_config(self._project.session.document)
        self.triggers.configure(OutputOverrides(**overrides).apply_to_config(config))

    def capture_samples(self, samples):
        for start in range(0, len(samples), BLOCK_LENGTH):
            self.microphone.ring_buffer.write(samples[start : start + BLOCK_LENGTH])
            self.microphone.on_audio()

    def capture_sounds(self, rng, *labels):
        self.capture_samples(make_labelled_sequence(rng, labels, gap_seconds=1)[0])

    def list_events(self, field="ended"):
        """Stop the pipeline, and return what it reported."""
        self.pipeline.stop(None)
        return [event for update in self.updates for event in getattr(update, field)]

    def list_labels(self):
        return [event.label for event in self.list_events()]


@pytest.fixture
def live(project):
    harness = PipelineHarness(project)
    yield harness
    harness.pipeline.stop(None)
    harness.triggers.close(0)


@pytest.fixture
def may_process(monkeypatch):
    """Inference blocks until this event is set."""
    event, process_block = threading.Event(), FewShotStream.process_block
    monkeypatch.setattr(
        FewShotStream, "process_block", lambda *args: event.wait(30) and process_block(*args)
    )
    yield event
    event.set()


def test_an_event_has_its_audio_and_its_band(live, rng):
    live.capture_sounds(rng, "whistle")
    (event,) = live.list_events()
    assert event.label == "whistle" and event.low_hz < 1500 < event.high_hz
    assert event.sound.duration_seconds == pytest.approx(event.end - event.start, abs=0.05)
    assert event.sound.peak_amplitude > 0.05 and event.excerpt.start > 0.9


def test_playback_is_suppressed_by_its_capture_time(live, may_process, rng):
    live.is_suppressed = True
    live.capture_sounds(rng, "clap", "thump")
    live.is_suppressed = False
    live.capture_sounds(rng, "whistle")
    may_process.set()
    assert [event.label for event in live.list_events("begun")] == ["whistle"]
    assert live.list_events("unknown") == []


def test_a_replaced_model_applies_to_later_audio(live, project, rng):
    live.capture_sounds(rng, "whistle")
    project.configure("whistle", threshold=1)
    live.pipeline.replace_model(create_model(project))
    live.capture_sounds(rng, "whistle", "clap")
    assert live.list_labels() == ["whistle", "clap"]


def test_a_failure_is_reported_and_retried(live, rng, monkeypatch):
    monkeypatch.setattr(pipeline_module, "_RETRY_DELAY_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(FewShotStream, "process_block", lambda *_: 1 / 0)
        live.capture_sounds(rng, "clap")
        wait_until(lambda: "division by zero" in live.pipeline.status_message)
    live.capture_samples(sounds.make_room_noise(rng, 2))
    live.capture_sounds(rng, "whistle")
    assert live.list_labels()[-1] == "whistle" and live.pipeline.status_message == ""


def test_times_keep_increasing_after_a_reconnection(live, rng):
    live.capture_sounds(rng, "whistle")
    live.microphone.ring_buffer = RingBuffer(SAMPLE_RATE)
    live.capture_sounds(rng, "thump")
    first, second = live.list_events()
    assert (first.label, second.label) == ("whistle", "thump") and second.start > first.end


def test_a_long_backlog_is_skipped_with_a_warning(live, may_process, rng):
    live.capture_samples(sounds.make_room_noise(rng, 1))
    live.capture_sounds(rng, "clap")
    live.capture_samples(np.tile(sounds.make_room_noise(rng, 4), 8))
    live.capture_sounds(rng, "whistle")
    may_process.set()
    assert live.list_labels() == ["whistle"] and live.pipeline.warning_message == BACKLOG_MESSAGE


def test_only_unmatched_sounds_are_unknown(live, project, rng):
    project.configure("thump", threshold=1)
    live.pipeline.replace_model(create_model(project))
    live.capture_sounds(rng, "thump", "whistle")
    live.capture_samples(sounds.make_room_noise(rng, 2))
    (unknown,), (event,) = live.list_events("unknown"), live.list_events()
    assert unknown.label == "" and unknown.end < event.start


def test_an_unresponsive_webhook_delays_no_other_output(live, rng):
    with OscReceiver() as osc, WebhookReceiver() as webhook:
        webhook.may_respond.clear()
        live.configure_outputs(osc=str(osc.port), webhook=webhook.url)
        live.capture_sounds(rng, "clap", "thump", "whistle")
        wait_until(lambda: len(osc.get_messages()) == 3 and webhook.requests)
        assert len(webhook.requests) < 3


def test_the_probability_stream_holds_the_latest_class_and_ends_in_zeros(live, rng):
    with OscReceiver() as osc:
        live.configure_outputs(osc=str(osc.port), osc_stream="protolab")
        live.capture_sounds(rng, "thump")
        (event,) = live.list_events("begun")
        live.triggers.close()
        rows = osc.get_messages("/protolab/probabilities")
    assert pytest.approx([0, event.confidence, 0]) in rows and rows[-1] == [0, 0, 0]


def test_the_local_time_follows_the_system_clock_despite_a_fast_device_clock(live, rng):
    live.capture_samples(np.tile(sounds.make_room_noise(rng, 2), 5))
    live.capture_sounds(rng, "whistle")
    assert live.list_events()[0].time.timestamp() < time.time()
