"""The system's file dialogs."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import platformdirs
from PySide6.QtWidgets import QFileDialog, QWidget

from protolab.viewmodels.files import find_unused_path
from protolab.viewmodels.preferences import get_last_directory, set_last_directory


def choose_files(
    parent: QWidget, title: str, type_name: str, suffixes: Iterable[str]
) -> list[Path]:
    patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in sorted(suffixes))
    names, _ = QFileDialog.getOpenFileNames(
        parent,
        title,
        str(get_last_directory()),
        f"{type_name} ({patterns});;All files (*)",
        options=QFileDialog.Option.HideNameFilterDetails,
    )
    if names:
        set_last_directory(Path(names[0]).parent)
    return [Path(name) for name in names]


def choose_directory(parent: QWidget, title: str, start: Path | None = None) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title, str(start or get_last_directory()))
    if name and not start:
        set_last_directory(Path(name).parent)
    return Path(name) if name else None


def choose_save_path(
    parent: QWidget, title: str, stem: str, suffixes: Mapping[str, str]
) -> tuple[Path, str] | None:
    """Return the path and the file type's name. `suffixes` maps those names to suffixes."""
    filters = {f"{name} (*{suffix})": name for name, suffix in suffixes.items()}
    default = platformdirs.user_documents_path() / (stem + next(iter(suffixes.values())))
    name, name_filter = QFileDialog.getSaveFileName(parent, title, str(default), ";;".join(filters))
    if not name:
        return None
    path, file_type = Path(name), filters.get(name_filter, next(iter(suffixes)))
    if not path.name.lower().endswith(suffixes[file_type]):
        # A typed suffix overrides the filter. An appended one must not overwrite a file.
        matches = [each for each in suffixes if path.name.lower().endswith(suffixes[each])]
        matches.sort(key=lambda each: -len(suffixes[each]))
        if matches and path.name != default.name:
            return path, matches[0]
        stem = path.name.removesuffix(suffixes[matches[0]]) if matches else path.name
        path = find_unused_path(path.parent, stem, suffixes[file_type])
    return path, file_type
