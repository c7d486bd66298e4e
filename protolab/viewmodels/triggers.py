"""The window's outputs: their settings, the user's consent, and their status."""

from collections.abc import Callable
from functools import partial
from typing import Any

from protolab.common.errors import OutputError
from protolab.common.worker import as_job
from protolab.domain.records import SoundClass
from protolab.outputs.midi import list_output_ports
from protolab.outputs.osc import WEKINATOR_PORT, derive_class_addresses
from protolab.services.monitoring.output_settings import (
    LOCAL_SETTING_NAMES,
    OutputKind,
    allow_outputs,
    load_output_config,
    record_user_settings,
)
from protolab.services.monitoring.triggers import (
    OutputStatus,
    TriggerDispatcher,
    list_target_classes,
    resolve_midi_note,
)
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

__all__ = ["OUTPUT_TITLES", "OutputKind", "TriggersViewModel"]

OUTPUT_TITLES: dict[OutputKind, str] = {
    "osc": "OSC",
    "midi": "MIDI",
    "webhook": "Webhook",
    "mqtt": "MQTT",
    "log": "Event log",
    "notification": "Notification",
}
_CLOSE_TIMEOUT_SECONDS = 0.3


class TriggersViewModel:
    """Outputs stay closed until `open_outputs`, and then follow every edit."""

    def __init__(self, workspace: Workspace) -> None:
        self.dispatcher = TriggerDispatcher(workspace.post_error)
        self.config = load_output_config(workspace.document)
        self.changed: Signal[[]] = Signal()
        self._workspace = workspace
        self._is_open = False
        workspace.changed.connect(self._follow_edit)

    @property
    def consent_request(self) -> str:
        """The question about the blocked outputs, or an empty string."""
        if targets := " and ".join(self.config.blocked_targets.values()):
            return f"This project asks for {targets}. Nothing is sent or recorded until allowed."
        return ""

    def get_statuses(self) -> dict[OutputKind, OutputStatus]:
        return self.dispatcher.get_statuses()

    def list_errors(self) -> list[str]:
        return [status.error for status in self.get_statuses().values() if status.error]

    def open_outputs(self) -> None:
        self._is_open = True
        self._reload_config()

    def close(self) -> None:
        self._is_open = False
        self.dispatcher.close(_CLOSE_TIMEOUT_SECONDS)

    def request_consent(self) -> None:
        """Show a message with an Allow button, if any output is blocked."""
        if targets := list(self.config.blocked_targets.values()):
            action = ("Allow", partial(self._allow_targets, targets))
            self._workspace.show_message(self.consent_request, action)

    def allow_outputs(self) -> None:
        self._allow_targets(list(self.config.blocked_targets.values()))

    def set_enabled(self, kind: OutputKind, is_enabled: bool) -> None:
        if kind == "notification":
            self.update_classes(list_target_classes(self._workspace.snapshot), notify=is_enabled)
        else:
            self.update_settings(**{kind: is_enabled})

    def update_settings(self, **values: Any) -> None:
        """Save project and local settings. Setting an output up is consent to it."""
        if values.get("osc_stream") == "wekinator" and "osc" not in self.config.blocked_targets:
            values["osc_port"] = WEKINATOR_PORT
        if project_values := {k: v for k, v in values.items() if k not in LOCAL_SETTING_NAMES}:
            self._workspace.update_settings("Triggers", **project_values)
        record_user_settings(self._workspace.document, values)
        self._reload_config()

    def update_classes(self, classes: list[SoundClass], **values: Any) -> None:
        with self._workspace.edit("Triggers") as transaction:
            for sound_class in classes:
                transaction.update(transaction.classes.get(sound_class.id, sound_class), **values)
        if values.get("notify"):
            record_user_settings(self._workspace.document, {"notify": True})
        self._reload_config()

    def get_midi_note(self, sound_class: SoundClass) -> int:
        return resolve_midi_note(self._workspace.snapshot, sound_class)

    def get_osc_addresses(self) -> dict[int, str]:
        """Return each class's own OSC address, by ID."""
        return derive_class_addresses(list_target_classes(self._workspace.snapshot))

    def load_midi_ports(self, on_loaded: Callable[[list[str]], object]) -> None:
        def ignore_output_error(error: Exception) -> None:
            if not isinstance(error, OutputError):  # It is shown once MIDI is switched on.
                raise error

        self._workspace.view_worker.submit(
            as_job(list_output_ports),
            on_loaded,
            key="view/midi_ports",
            on_error=ignore_output_error,
        )

    def _allow_targets(self, targets: list[str]) -> None:
        allow_outputs(self._workspace.document, targets)
        self._reload_config()

    def _follow_edit(self) -> None:
        old, new = self.config.snapshot, self._workspace.snapshot
        if old.settings is not new.settings or old.classes is not new.classes:
            self._reload_config()

    def _reload_config(self) -> None:
        self.config = load_output_config(self._workspace.document)
        if self._is_open:
            self.dispatcher.configure(self.config)
        self.changed.emit()
