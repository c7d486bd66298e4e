"""The file types and path rules that the window's dialogs and drop targets use."""

from pathlib import Path

from protolab.formats.registry import FORMAT_SUFFIXES, LABEL_SUFFIXES
from protolab.storage.archive import SUFFIX as ARCHIVE_SUFFIX
from protolab.storage.paths import check_output_path, find_unused_path
from protolab.storage.store import is_project

__all__ = [
    "ARCHIVE_SUFFIX",
    "FORMAT_SUFFIXES",
    "LABEL_SUFFIXES",
    "check_output_path",
    "find_unused_path",
    "is_label_file",
    "is_project",
    "is_project_or_archive",
]


def is_label_file(path: Path) -> bool:
    return path.suffix.lower() in LABEL_SUFFIXES


def is_project_or_archive(path: Path) -> bool:
    return path.suffix.lower() == ARCHIVE_SUFFIX or is_project(path)
