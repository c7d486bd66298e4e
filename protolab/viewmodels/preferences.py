"""The window's preferences: the theme, and the directory in which file dialogs start."""

import os
from pathlib import Path

from protolab.storage.preferences import Preferences


def get_theme_name() -> str:
    """Return `system`, `light` or `dark`."""
    return Preferences.load().theme


def set_theme_name(name: str) -> None:
    Preferences.update(theme=name)


def get_last_directory() -> Path:
    directory = Preferences.load().last_directory
    return Path(directory) if os.path.isdir(directory) else Path.home()


def set_last_directory(directory: Path) -> None:
    Preferences.update(last_directory=str(directory))
