"""A project's output consents and credentials, stored in the user's configuration directory.

They are never part of a project, so neither a copy of its directory nor an archive has them.
"""

import hashlib
import os
from copy import replace
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from protolab.common.atomic import open_atomically
from protolab.common.report import logger
from protolab.storage.preferences import get_preferences_path
from protolab.storage.store import is_project


class LocalOutputSettings(Struct, frozen=True):
    approved_targets: tuple[str, ...] = ()
    osc_class_addresses: bool = False
    webhook: bool = False
    webhook_url: str = ""
    webhook_token: str = ""
    mqtt: bool = False
    mqtt_host: str = "127.0.0.1"
    mqtt_port: Annotated[int, Meta(ge=1, le=65_535, description="between 1 and 65535")] = 1883
    mqtt_username: str = ""
    mqtt_password: str = ""

    def __repr__(self) -> str:
        return "LocalOutputSettings(…)"  # The fields hold credentials.


class _Location(Struct, frozen=True):
    uri: str  # Percent-encoded, since a path can hold undecodable bytes
    device: int
    inode: str  # Can exceed 64 bits


class _Entry(Struct, frozen=True):
    location: _Location
    settings: LocalOutputSettings


_unsaved_entries: dict[Path, list[_Entry]] = {}  # By the file that could not be written


def load_local_settings(directory: Path, project_uuid: str) -> LocalOutputSettings:
    """Return the settings of the project in `directory`. They follow a move, but not a copy."""
    location = _get_location(directory)
    entry = _find_entry(_read_entries(_get_path(project_uuid)), location)
    if entry is None:
        return LocalOutputSettings()
    if entry.location != location:
        save_local_settings(directory, project_uuid, entry.settings)
    return entry.settings


def save_local_settings(directory: Path, project_uuid: str, settings: LocalOutputSettings) -> None:
    """Write a file of mode 0600. If that fails, the settings last until the process exits."""
    path, location = _get_path(project_uuid), _get_location(directory)
    entries = _read_entries(path)
    previous = _find_entry(entries, location)
    entries = [*(entry for entry in entries if entry is not previous), _Entry(location, settings)]
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open_atomically(path) as file:
            os.fchmod(file.fileno(), 0o600)
            file.write(msgspec.json.format(msgspec.json.encode(entries)))
        _unsaved_entries.pop(path, None)
    except OSError as error:
        _unsaved_entries[path] = entries
        logger.warning("The output settings apply only until ProtoLab exits: %s", error)


def add_approved_targets(settings: LocalOutputSettings, targets: list[str]) -> LocalOutputSettings:
    return replace(settings, approved_targets=tuple(sorted({*settings.approved_targets, *targets})))


def _get_path(project_uuid: str) -> Path:
    """The UUID is hashed, since it may come from an untrusted project."""
    digest = hashlib.sha256(ascii(project_uuid).encode()).hexdigest()[:32]
    return get_preferences_path().parent / "outputs" / f"{digest}.json"


def _get_location(directory: Path) -> _Location:
    status = directory.stat()
    return _Location(directory.resolve().as_uri(), status.st_dev, str(status.st_ino))


def _read_entries(path: Path) -> list[_Entry]:
    if path in _unsaved_entries:
        return _unsaved_entries[path]
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[_Entry])
    except OSError, ValueError:
        return []


def _find_entry(entries: list[_Entry], location: _Location) -> _Entry | None:
    for entry in entries:
        if entry.location.uri == location.uri:
            return entry
    for entry in entries:
        # A rename keeps the inode. Only a move to another file system replaces it.
        is_copy = (
            entry.location.device == location.device and entry.location.inode != location.inode
        )
        if not is_copy and not is_project(Path.from_uri(entry.location.uri)):
            return entry
    return None
