"""Validating and saving the settings that programs may change."""

from collections.abc import Mapping
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from protolab.common.errors import InvalidValueError, UsageError
from protolab.domain.constraints import build_record
from protolab.domain.records import Settings
from protolab.domain.transaction import Transaction

_PROJECT_SETTINGS = set(Settings.__struct_fields__) - {
    "id", "project_uuid", "backbone", "adapted_from",
}  # fmt: skip
_CLASS_SETTINGS = {"colour", "background", "threshold", "hold_off", "osc", "midi_note", "notify"}


def parse_overrides(**options: Any) -> dict[str, Any]:
    """Return the options that are not None, validated as settings."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        settings = build_record(Settings, given)
    except InvalidValueError as error:
        raise UsageError(str(error)) from error
    return {name: getattr(settings, name) for name in given}


def update_settings(transaction: Transaction, label: str | None, values: Mapping[str, Any]) -> None:
    """Set fields of the project's settings or, with `label`, of that class."""
    snapshot = transaction.snapshot
    record = snapshot.settings if label is None else snapshot.classes_by_name.get(label)
    if record is None:
        raise UsageError(f"There is no class called “{label}”.")
    if unknown := values.keys() - (_PROJECT_SETTINGS if label is None else _CLASS_SETTINGS):
        raise UsageError(f"There is no setting called {', '.join(sorted(unknown))}.")
    updated = transaction.update(record, **values)
    if isinstance(updated, Settings) and "time_zone" in values:
        load_time_zone(updated.time_zone)


def load_time_zone(name: str) -> ZoneInfo | None:
    """Return the zone of an IANA name, or None for an empty name."""
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, OSError, ValueError) as error:
        raise InvalidValueError(
            f"time_zone must be an IANA name such as Europe/Oslo, got {name!r}."
        ) from error
