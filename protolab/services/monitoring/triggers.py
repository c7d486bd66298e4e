"""Opening the enabled outputs, and sending events to them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from protolab.audio.sound import Sound
from protolab.common.errors import OutputError
from protolab.domain.classes import PALETTE
from protolab.domain.records import SoundClass
from protolab.domain.snapshot import Snapshot
from protolab.outputs.base import Output, OutputWorker, Trigger
from protolab.outputs.event_log import EventLog
from protolab.outputs.home_assistant import MqttDevice
from protolab.outputs.midi import MidiOutput, get_midi_note
from protolab.outputs.mqtt import MqttOutput
from protolab.outputs.notification import NotificationOutput
from protolab.outputs.osc import OscOutput, derive_class_addresses
from protolab.outputs.webhook import WebhookOutput
from protolab.services.monitoring.output_settings import OutputConfig, OutputKind

type _OutputSpec = tuple[Callable[..., Output], tuple[Any, ...]]  # A factory and its arguments


@dataclass(frozen=True)
class OutputStatus:
    """`error` is empty while healthy. `last_sent_at` is `time.monotonic()`, or 0."""

    error: str
    last_sent_at: float = 0.0


def list_target_classes(snapshot: Snapshot) -> list[SoundClass]:
    """Return the classes that are not background, in the order of the class list."""
    return [each for each in snapshot.classes.values() if not each.background]


def resolve_midi_note(snapshot: Snapshot, sound_class: SoundClass) -> int:
    class_ids = [each.id for each in list_target_classes(snapshot)]
    index = class_ids.index(sound_class.id) if sound_class.id in class_ids else 0
    return get_midi_note(sound_class, index)


class TriggerDispatcher:
    """`configure` and `close` are for one thread. Any thread may send, and none blocks."""

    def __init__(self, on_error: Callable[[str], None]) -> None:
        self._on_error = on_error
        self._workers: dict[OutputKind, OutputWorker] = {}
        self._specs: dict[OutputKind, _OutputSpec] = {}
        self._creation_errors: dict[OutputKind, str] = {}

    def get_statuses(self) -> dict[OutputKind, OutputStatus]:
        """Return the status of each output that is enabled and not blocked."""
        return {kind: OutputStatus(error) for kind, error in self._creation_errors.items()} | {
            kind: OutputStatus(worker.error, worker.last_sent_at)
            for kind, worker in self._workers.items()
        }

    def configure(self, config: OutputConfig) -> None:
        """Open and close outputs. Those whose settings are unchanged stay open."""
        kinds = [kind for kind in config.enabled_kinds if kind not in config.blocked_targets]
        specs = {kind: _get_output_spec(kind, config) for kind in kinds}
        workers = dict(self._workers)
        for kind, spec in self._specs.items():
            if specs.get(kind) != spec:
                self._creation_errors.pop(kind, None)
                if worker := workers.pop(kind, None):
                    worker.close()
        for kind, (create_output, arguments) in specs.items():
            if specs[kind] != self._specs.get(kind):
                try:
                    workers[kind] = OutputWorker(create_output(*arguments), self._on_error)
                except OutputError as error:
                    self._creation_errors[kind] = str(error)
                    self._on_error(str(error))
        self._workers, self._specs = workers, specs

    def send_event_start(self, trigger: Trigger) -> None:
        for worker in self._workers.values():
            worker.submit(partial(worker.output.send_event_start, trigger))

    def send_event_end(self, trigger: Trigger) -> None:
        for worker in self._workers.values():
            worker.submit(partial(worker.output.send_event_end, trigger))

    def send_probabilities(self, probabilities: Sequence[float]) -> None:
        if worker := self._workers.get("osc"):
            worker.submit(partial(worker.output.send_probabilities, probabilities))

    def send_test_event(self, kind: OutputKind) -> None:
        sound_class = SoundClass(0, "Test", PALETTE["Blue"], notify=True)
        beep = Sound((0.3 * np.sin(np.arange(3200) * 0.2)).astype(np.float32), 32_000)
        now = datetime.now().astimezone()
        trigger = Trigger(sound_class, 1.0, 0.0, beep.duration_seconds, now, beep)
        if worker := self._workers.get(kind):
            worker.submit(partial(worker.output.send_event_start, trigger))
            worker.submit(partial(worker.output.send_event_end, trigger))

    def close(self, timeout_seconds: float = 1.0) -> None:
        """Wait at most `timeout_seconds` for each output to send what it has queued."""
        workers, self._workers, self._specs, self._creation_errors = self._workers, {}, {}, {}
        for worker in workers.values():
            worker.close(timeout_seconds)


def _get_output_spec(kind: OutputKind, config: OutputConfig) -> _OutputSpec:
    settings, local, classes = config.settings, config.local, list_target_classes(config.snapshot)
    match kind:
        case "osc":
            addresses = derive_class_addresses(classes) if local.osc_class_addresses else None
            return OscOutput, (settings.osc_host, settings.osc_port, settings.osc_stream, addresses)
        case "midi":
            return MidiOutput, (settings.midi_port,)
        case "webhook":
            token = local.webhook_token or os.environ.get("PROTOLAB_WEBHOOK_TOKEN", "")
            return WebhookOutput, (local.webhook_url, token)
        case "mqtt":
            class_names = {each.id: each.name for each in classes}
            return _create_mqtt_output, (
                (local.mqtt_host, local.mqtt_port),
                (settings.project_uuid, config.directory.name, class_names),
                local.mqtt_username or os.environ.get("PROTOLAB_MQTT_USERNAME", ""),
                local.mqtt_password or os.environ.get("PROTOLAB_MQTT_PASSWORD", ""),
            )
        case "log":
            return EventLog, (config.directory, settings.log_megabytes)
        case "notification":
            return NotificationOutput, ()


def _create_mqtt_output(
    endpoint: tuple[str, int], device: tuple[str, str, dict[int, str]], username: str, password: str
) -> Output:
    return MqttOutput(*endpoint, MqttDevice(*device), username, password)
