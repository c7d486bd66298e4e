"""The window's microphone: recording takes, and listening."""

import math
import time
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from protolab.audio.devices.host_process import InputDevice, list_input_devices
from protolab.audio.devices.microphone import SILENT_INPUT_MESSAGE, Microphone
from protolab.common.jobs import Job, Progress
from protolab.common.worker import Priority, as_job
from protolab.domain.records import SoundClass
from protolab.services.monitoring.active_classes import ActiveClasses
from protolab.services.monitoring.events import LiveEvent, MonitoringUpdate
from protolab.services.monitoring.live_model import LiveModel, build_live_model, get_min_sample_rate
from protolab.services.monitoring.pipeline import MonitoringPipeline
from protolab.storage.preferences import Preferences
from protolab.viewmodels.live_log import LiveLog
from protolab.viewmodels.score_history import ScoreHistory
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.take import MAX_TAKE_SECONDS, Take, save_take
from protolab.viewmodels.triggers import TriggersViewModel
from protolab.viewmodels.workspace import Workspace

if TYPE_CHECKING:
    from torch import Tensor

    from protolab.backbones.base import Backbone

__all__ = ["LiveEmbedding", "LiveEvent", "MonitoringUpdate", "MonitoringViewModel"]

_LABEL_HOLD_SECONDS = 1.5
_MODEL_RETRY_SECONDS = 3.0
_COUNT_INTERVAL_SECONDS = 0.3
_STOP_TIMEOUT_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class LiveEmbedding:
    """A live sound's clip embedding, [1, d]. `class_id` is `None` for “none of these”."""

    backbone: Backbone
    embedding: Tensor
    class_id: int | None


class MonitoringViewModel:
    """Use it on the main thread, and call `update_state` several times a second."""

    def __init__(
        self, workspace: Workspace, device_name: str | None = None, channel: int | None = None
    ) -> None:
        preferences = Preferences.load()
        self.device_name = preferences.microphone if device_name is None else device_name
        self.channel = preferences.channel if channel is None else channel
        self.input_devices: list[InputDevice] = []
        self.microphone: Microphone | None = None
        self.take: Take | None = None
        self.is_listening = False  # Whether the user has started listening
        self.log, self.scores = LiveLog(workspace), ScoreHistory(workspace)
        self.triggers = TriggersViewModel(workspace)
        self.state_changed: Signal[[]] = Signal()
        self.update_received: Signal[[MonitoringUpdate]] = Signal()
        self.sound_embedded: Signal[[LiveEmbedding]] = Signal()
        self.take_saved: Signal[[list[int]]] = Signal()  # The IDs of a take's examples
        self._workspace = workspace
        self._pipeline: MonitoringPipeline | None = None
        self._model: LiveModel | None = None
        self._model_error = self._reported_message = ""
        self._active_classes = ActiveClasses(_LABEL_HOLD_SECONDS)
        self._retry_at, self._next_count_at = math.inf, 0.0
        self._is_visible, self._is_microphone_reserved = True, False
        workspace.analysed.connect(self._rebuild_model)

    @property
    def status_message(self) -> str:
        """Why no audio is arriving or nothing can be detected, or an empty string."""
        source = self._pipeline or self.microphone
        return (source.status_message if source else "") or (
            "" if self._pipeline else self._model_error
        )

    @property
    def warning_message(self) -> str:
        """A problem that does not stop detection, or an empty string."""
        source = self._pipeline or self.microphone
        return (source.warning_message if source else "") or self._model_error

    @property
    def is_detecting(self) -> bool:
        """Whether a sound made now would be labelled."""
        is_connected = self.microphone is not None and self.microphone.ring_buffer is not None
        return is_connected and self._pipeline is not None and not self.status_message

    @property
    def state_text(self) -> str:
        """What to show in place of a label."""
        if self.take:
            return "Recording…"
        if self.is_detecting:
            return "Listening…"
        if self.is_listening and self.status_message == SILENT_INPUT_MESSAGE:
            return "No signal"
        has_no_examples = self._workspace.analysis and not self.scores.list_classes()
        is_starting = self.is_listening and not (self.status_message or has_no_examples)
        return "Starting…" if is_starting else "Not listening"

    def get_active_events(self) -> list[LiveEvent]:
        """Return the events that are sounding or have just ended."""
        return self._active_classes.get_events(time.monotonic()) if self.is_detecting else []

    def close(self) -> None:
        """A take in progress is saved."""
        self.is_listening = self._is_microphone_reserved = False
        self._stop_pipeline(_STOP_TIMEOUT_SECONDS)
        self.stop_recording(has_button_clicks=False)
        self.triggers.close()

    def refresh_input_devices(self) -> None:
        def set_devices(devices: list[InputDevice]) -> None:
            self.input_devices = devices
            self.state_changed.emit()

        # An error is shown when the user opens a device.
        self._workspace.io_worker.submit(
            as_job(list_input_devices),
            set_devices,
            key="inputs",
            on_error=lambda _: set_devices([]),
        )

    def select_input(self, device_name: str, channel: int) -> None:
        self.device_name, self.channel = device_name, channel
        Preferences.update(microphone=device_name, channel=channel)
        self.stop_recording()

    def set_listening(self, is_listening: bool) -> None:
        was_listening, self.is_listening = self.is_listening, is_listening
        self._update_microphone()
        if is_listening and not was_listening:
            self.triggers.open_outputs()
            self.triggers.request_consent()
        self._rebuild_model()

    def set_visible(self, is_visible: bool) -> None:
        """Sounds are embedded for the map only while the window is visible."""
        self._is_visible = is_visible

    def reserve_microphone(self) -> Microphone:
        """Keep the microphone open and unchanged until `release_microphone`."""
        self.stop_recording()
        self._is_microphone_reserved = True
        self._update_microphone()
        assert self.microphone is not None
        return self.microphone

    def release_microphone(self) -> None:
        self._is_microphone_reserved = False
        self._update_microphone()

    def start_recording(self, sound_class: SoundClass) -> None:
        self.stop_recording()
        if not self._workspace.check_writable():
            return
        self._workspace.player.stop()
        ring_buffer = self.microphone.ring_buffer if self.microphone else None
        self.take = Take(sound_class, ring_buffer, ring_buffer.written_count if ring_buffer else 0)
        self._update_microphone()

    def stop_recording(self, has_button_clicks: bool = True) -> None:
        take, self.take = self.take, None
        if take and self.microphone:
            take.read_microphone(self.microphone)
            with self._workspace.report_errors():
                save_take(self._workspace, take, has_button_clicks, self.take_saved.emit)
        self._update_microphone()

    def update_state(self) -> None:
        self._report_failure()
        if self.take and self.microphone:
            self._update_take(self.take, self.microphone)
        if time.monotonic() >= self._retry_at:
            self._retry_at = math.inf
            if self._workspace.model_error:
                self._workspace.schedule_analysis()
            else:
                self._rebuild_model()

    def _report_failure(self) -> None:
        """Show each failure once as a message, since the Listen panel may be hidden."""
        message = self.status_message if self.is_listening else ""
        if message not in ("", SILENT_INPUT_MESSAGE, self._reported_message):
            self._workspace.show_error(message)
        self._reported_message = message

    def _update_take(self, take: Take, microphone: Microphone) -> None:
        take.read_microphone(microphone)
        is_replaced = take.ring_buffer is not microphone.ring_buffer
        if is_replaced or (take.ring_buffer is None and microphone.error):
            self.stop_recording(has_button_clicks=False)
            note = " What was recorded is kept." if take.blocks else ""
            self._workspace.show_error(microphone.error + note)
        elif take.duration_seconds > MAX_TAKE_SECONDS:
            self.stop_recording(has_button_clicks=False)
        elif time.monotonic() >= self._next_count_at and not take.sound_class.background:
            started_at, self._next_count_at = time.monotonic(), math.inf

            def set_count(count: int) -> None:
                take.sound_count, now = count, time.monotonic()
                self._next_count_at = now + max(_COUNT_INTERVAL_SECONDS, 3 * (now - started_at))

            self._workspace.view_worker.submit(as_job(take.count_sounds), set_count)

    def _update_microphone(self) -> None:
        """Open, reopen or close the microphone and the pipeline to match the state."""
        is_in_use = self.take is not None or self._is_microphone_reserved
        is_needed = is_in_use or self.is_listening
        sample_rate = get_min_sample_rate(self._workspace.settings)
        sample_rate = max(sample_rate, self._model.min_sample_rate if self._model else 0)
        if microphone := self.microphone:
            current = (microphone.name, microphone.channel, microphone.min_sample_rate)
            is_stale = current != (self.device_name, self.channel, sample_rate)
            if not is_needed or (is_stale and not is_in_use):
                self._stop_pipeline()
                microphone.close()
                self.microphone = None
        if is_needed and self.microphone is None:
            self.microphone = Microphone(
                self.device_name, self.channel, min_sample_rate=sample_rate
            )
        if not (self.is_listening and self._model and self.microphone):
            self._stop_pipeline()
        elif self._pipeline is None:
            self._pipeline = MonitoringPipeline(
                self.microphone,
                self._model,
                self.triggers.dispatcher,
                lambda update: self._workspace.dispatch(partial(self._receive_update, update)),
                is_suppressed=lambda: self._workspace.player.is_audible or self.take is not None,
                is_interactive=True,
            )
        self.state_changed.emit()

    def _stop_pipeline(self, timeout_seconds: float = 0) -> None:
        pipeline, self._pipeline = self._pipeline, None
        if pipeline:
            pipeline.stop(timeout_seconds)
            self.scores.clear()

    def _rebuild_model(self) -> None:
        workspace, analysis = self._workspace, self._workspace.analysis
        if self.is_listening and workspace.model_error:
            self._handle_model_error(workspace.model_error)
        elif self.is_listening and analysis and analysis.classifier.model:
            workspace.model_worker.submit(
                build_live_model(workspace.session, analysis.classifier),
                self._set_model,
                key="live_model",
                on_error=self._handle_model_error,
            )
        else:
            self._set_model(None)

    def _set_model(self, model: LiveModel | None) -> None:
        previous, self._model = self._model, model if self.is_listening else None
        self._model_error, self._retry_at = "", math.inf
        if self._model and self._pipeline:
            self._pipeline.replace_model(self._model)
        if self._model or previous:
            self._update_microphone()

    def _handle_model_error(self, error: Exception | str) -> None:
        """The previous model, if any, stays in use."""
        self._model_error = f"The detector could not be prepared, and is being retried: {error}"
        self._retry_at = time.monotonic() + _MODEL_RETRY_SECONDS

    def _receive_update(self, update: MonitoringUpdate) -> None:
        self.log.add_events(update)
        self._active_classes.apply_update(update, time.monotonic())
        if self._pipeline:
            self.scores.add_scores(update.scores)
        if update.has_events:
            self.update_received.emit(update)
        if (events := update.ended or update.unknown) and self._is_visible and self.is_listening:
            self._embed_event(events[-1])

    def _embed_event(self, event: LiveEvent) -> None:
        """On `model_worker`, so that the map never delays a trigger."""
        if (analysis := self._workspace.analysis) is None or not len(event.sound.samples):
            return
        backbone, speed = analysis.classifier.backbone, analysis.classifier.settings.speed

        def embed_sound() -> Job[LiveEmbedding]:
            yield Progress("")
            embedding = backbone.embed_sounds([event.sound.change_speed(speed)])
            return LiveEmbedding(backbone, embedding, event.class_id)

        self._workspace.model_worker.submit(
            embed_sound(), self.sound_embedded.emit, Priority.FOLLOW_UP, key="live_embedding"
        )
