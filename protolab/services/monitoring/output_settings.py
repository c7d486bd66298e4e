"""Which outputs a project enables, and the user's consent to each.

A project's own settings can enable OSC, MIDI, the event log and notifications. Each stays blocked
until this user has set it up or allowed it. Webhooks and MQTT are never part of a project.
"""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from protolab.common.errors import OutputError, UsageError
from protolab.domain.constraints import update_record
from protolab.domain.records import Settings
from protolab.domain.snapshot import Snapshot
from protolab.outputs.osc import WEKINATOR_PORT, parse_target
from protolab.outputs.webhook import parse_webhook_url
from protolab.services.settings import update_settings
from protolab.storage.document import Document
from protolab.storage.local_outputs import (
    LocalOutputSettings,
    add_approved_targets,
    load_local_settings,
    save_local_settings,
)
from protolab.storage.preferences import Preferences

type OutputKind = Literal["osc", "midi", "webhook", "mqtt", "log", "notification"]

LOCAL_SETTING_NAMES = frozenset(LocalOutputSettings.__struct_fields__) - {"approved_targets"}
# Setting one of these is consent to the output.
_CONSENTING_SETTINGS: dict[str, OutputKind] = {
    "osc": "osc",
    "osc_host": "osc",
    "osc_port": "osc",
    "midi": "midi",
    "midi_port": "midi",
    "log": "log",
    "log_megabytes": "log",
    "notify": "notification",
}


@dataclass(frozen=True, eq=False)
class OutputConfig:
    """`settings` and `local` include any `OutputOverrides`."""

    directory: Path
    snapshot: Snapshot
    settings: Settings
    local: LocalOutputSettings

    @property
    def enabled_kinds(self) -> list[OutputKind]:
        """The outputs that are switched on, including the blocked ones."""
        switches: dict[OutputKind, bool] = {
            "osc": self.settings.osc,
            "midi": self.settings.midi,
            "webhook": self.local.webhook,
            "mqtt": self.local.mqtt,
            "log": self.settings.log,
            "notification": any(each.notify for each in self.snapshot.classes.values()),
        }
        return [kind for kind, is_enabled in switches.items() if is_enabled]

    @property
    def targets(self) -> dict[OutputKind, str]:
        """The enabled outputs that need consent. The texts are stored as the consents."""
        settings, megabytes = self.settings, self.settings.log_megabytes
        audio = f" with up to {megabytes} MB of microphone audio" if megabytes else ""
        targets: dict[OutputKind, str] = {
            "osc": f"OSC to {settings.osc_host}:{settings.osc_port}",
            "midi": f"MIDI to {settings.midi_port}" if settings.midi_port else "MIDI on a new port",
            "log": f"an event log{audio}",
            "notification": "desktop notifications",
        }
        return {kind: targets[kind] for kind in self.enabled_kinds if kind in targets}

    @property
    def blocked_targets(self) -> dict[OutputKind, str]:
        approved = self.local.approved_targets
        return {kind: target for kind, target in self.targets.items() if target not in approved}

    def approve_outputs(self, kinds: Iterable[OutputKind]) -> OutputConfig:
        """Return a copy with consent to the current targets of `kinds`, without saving it."""
        targets = [self.targets[kind] for kind in kinds if kind in self.targets]
        return replace(self, local=add_approved_targets(self.local, targets))

    def save_local_settings(self) -> None:
        save_local_settings(self.directory, self.snapshot.settings.project_uuid, self.local)


@dataclass(frozen=True, kw_only=True)
class OutputOverrides:
    """Outputs requested for one run, which need no other consent. `None` keeps the saved setting.

    `osc` and `mqtt` are HOST:PORT. `midi` is a port's name, or empty for a new port.
    """

    osc: str | None = None
    osc_stream: str | None = None
    osc_class_addresses: bool | None = None
    midi: str | None = None
    webhook: str | None = None
    mqtt: str | None = None

    def apply_to_config(self, config: OutputConfig) -> OutputConfig:
        """Raise `UsageError` for an invalid address."""
        values: dict[str, Any] = {}
        local_values: dict[str, Any] = {}
        osc = self.osc or (str(WEKINATOR_PORT) if self.osc_stream == "wekinator" else None)
        try:
            if osc is not None:
                host, port = parse_target(osc)
                values |= {"osc": True, "osc_host": host, "osc_port": port}
            if self.webhook is not None:
                parse_webhook_url(self.webhook)
                local_values |= {"webhook": True, "webhook_url": self.webhook}
                if self.webhook != config.local.webhook_url:  # The token is another server's.
                    local_values["webhook_token"] = ""
            if self.mqtt is not None:
                host, port = parse_target(self.mqtt)
                local_values |= {"mqtt": True, "mqtt_host": host, "mqtt_port": port}
                if (host, port) != (config.local.mqtt_host, config.local.mqtt_port):
                    local_values |= {"mqtt_username": "", "mqtt_password": ""}
        except OutputError as error:
            raise UsageError(str(error)) from error
        if self.osc_stream is not None:
            values["osc_stream"] = self.osc_stream
        if self.osc_class_addresses is not None:
            local_values["osc_class_addresses"] = self.osc_class_addresses
        if self.midi is not None:
            values |= {"midi": True, "midi_port": self.midi}
        return replace(
            config,
            settings=update_record(config.settings, **values),
            local=update_record(config.local, **local_values),
        ).approve_outputs(_list_consented_kinds(values))


def load_output_config(document: Document) -> OutputConfig:
    snapshot, directory = document.snapshot, document.directory
    local = load_local_settings(directory, snapshot.settings.project_uuid)
    config = OutputConfig(directory, snapshot, snapshot.settings, local)
    if kinds := _list_format_1_consents(config):
        config = config.approve_outputs(kinds)
        config.save_local_settings()
    return config


def allow_outputs(document: Document, targets: Iterable[str]) -> None:
    """Save the user's consent to values of `OutputConfig.blocked_targets`."""
    config = load_output_config(document)
    replace(config, local=add_approved_targets(config.local, list(targets))).save_local_settings()


def record_user_settings(document: Document, values: Mapping[str, Any]) -> None:
    """Save the local settings among `values`, and consent to the outputs that the others set up.

    Call it once those others have been saved in the project.
    """
    config = load_output_config(document)
    updated = replace(config, local=_update_local_settings(config.local, values))
    updated = updated.approve_outputs(_list_consented_kinds(values))
    if updated.local != config.local:
        updated.save_local_settings()


def save_settings(document: Document, label: str | None, values: Mapping[str, Any]) -> None:
    """Save settings of the project or, with `label`, of one class, as this user's own choice."""
    local_names = LOCAL_SETTING_NAMES if label is None else frozenset()
    _update_local_settings(LocalOutputSettings(), values)  # An invalid value must save nothing.
    project_values = {name: value for name, value in values.items() if name not in local_names}
    if project_values or label is not None:
        with document.hold_write_lock(), document.edit("Settings") as transaction:
            update_settings(transaction, label, project_values)
    if label is None:
        record_user_settings(document, values)
    elif values.get("notify"):  # A class's `osc` only filters what the project's output sends.
        record_user_settings(document, {"notify": True})


def _update_local_settings(
    local: LocalOutputSettings, values: Mapping[str, Any]
) -> LocalOutputSettings:
    local_values = {name: values[name] for name in values.keys() & LOCAL_SETTING_NAMES}
    local = update_record(local, **local_values)
    if local_values.get("webhook_url"):
        parse_webhook_url(local.webhook_url)
    return local


def _list_consented_kinds(values: Mapping[str, Any]) -> list[OutputKind]:
    return [kind for name, kind in _CONSENTING_SETTINGS.items() if name in values]


def _list_format_1_consents(config: OutputConfig) -> list[OutputKind]:
    """Version 0.2 stored a hash of the directory, the first class's ID and the target."""
    if config.blocked_targets:
        digests = Preferences.load().approved_outputs
        with suppress(ValueError):
            prefix = (config.directory.resolve(), int(config.settings.project_uuid, 16))
            return [
                kind
                for kind, target in config.blocked_targets.items()
                if hashlib.sha256(ascii((*prefix, target)).encode()).hexdigest() in digests
            ]
    return []
