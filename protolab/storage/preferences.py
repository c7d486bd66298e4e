"""Settings that belong to the user and the machine, not to a project."""

import json
from contextlib import suppress
from copy import replace
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from protolab.common.atomic import write_atomically

_MAX_RECENT_PROJECTS = 8


class Preferences(msgspec.Struct, frozen=True):
    recent_projects: list[str] = msgspec.field(default_factory=list, name="recent")
    last_project: str = msgspec.field(default="", name="last")  # Reopened at the next start
    last_directory: str = msgspec.field(default="", name="folder")  # Of the file dialogs
    microphone: str = ""
    channel: int = 0
    theme: str = "system"
    # Consents that version 0.2 saved. Later ones are in `local_outputs`.
    approved_outputs: list[str] = msgspec.field(default_factory=list, name="approved")

    @classmethod
    def load(cls) -> Preferences:
        """Return the saved preferences, or the defaults if the file is absent or invalid."""
        try:
            return msgspec.convert(json.loads(get_preferences_path().read_bytes()), cls)
        except OSError, ValueError:
            return cls()

    @classmethod
    def update(cls, **values: Any) -> None:
        """Save some preferences. A write error is ignored."""
        path, preferences = get_preferences_path(), replace(cls.load(), **values)
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, json.dumps(msgspec.to_builtins(preferences), indent=1).encode())

    @classmethod
    def record_opened_project(cls, directory: Path) -> None:
        others = [path for path in cls.load().recent_projects if path != str(directory)]
        recent_projects = [str(directory), *others][:_MAX_RECENT_PROJECTS]
        cls.update(recent_projects=recent_projects, last_project=str(directory))


def get_preferences_path() -> Path:
    return platformdirs.user_config_path("ProtoLab", appauthor=False) / "preferences.json"
