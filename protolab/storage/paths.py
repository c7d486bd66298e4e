"""File names, and the check that an output replaces nothing that it must not."""

import os
import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from protolab.audio.io.files import is_audio_file
from protolab.common.errors import UsageError
from protolab.domain.snapshot import Snapshot
from protolab.storage.media import MEDIA_DIRECTORIES
from protolab.storage.store import DATABASE_NAME, REPLICA_NAME, is_project

_RESERVED_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_PROJECT_ENTRIES = (DATABASE_NAME, REPLICA_NAME, ".lock", "cache", "events", *MEDIA_DIRECTORIES)
_MAX_NAME_BYTES = 120


def sanitize_file_name(name: str, max_bytes: int = _MAX_NAME_BYTES) -> str:
    """Return a name that every platform accepts as a single path component."""
    safe_name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name).strip(" .")
    safe_name = safe_name.encode("utf-8", "replace")[:max_bytes].decode("utf-8", "ignore")
    safe_name = safe_name.replace("?", "_").strip(" .")
    return f"_{safe_name}" if not safe_name or _RESERVED_NAME.fullmatch(safe_name) else safe_name


def find_unused_path(directory: Path, stem: str, suffix: str = "") -> Path:
    """Return the first of `stem`, `stem 2`, … that does not exist in `directory`."""
    stems = (f"{stem} {number}" if number > 1 else stem for number in count(1))
    return next(path for each in stems if not os.path.lexists(path := directory / (each + suffix)))


def check_output_path(
    path: Path, snapshot: Snapshot | None = None, inputs: Iterable[Path] = ()
) -> None:
    """Raise `UsageError` if writing `path` would replace what no export may replace.

    That is any audio file, one of `inputs`, a file that `snapshot` links, or a part of any
    project. Call it before the work that produces the output. `path` may be a directory.
    """
    resolved = Path(os.path.realpath(path))
    for part in (resolved, *resolved.parents):
        name = re.sub(r"-(journal|wal|shm)$", "", part.name.lower())
        if name in _PROJECT_ENTRIES and is_project(part.parent):
            raise UsageError(f"{path} is part of the project {part.parent}. Name another output.")
    if not resolved.is_file():
        return
    recordings = snapshot.recordings.values() if snapshot else ()
    sources = [*map(str, inputs), *(each.path for each in recordings if os.path.isabs(each.path))]
    status = resolved.stat()
    if any(_is_same_file(source, status) for source in sources):
        raise UsageError(f"{path} is an input, and would be overwritten. Name another output.")
    if is_audio_file(path) or is_audio_file(resolved):
        raise UsageError(f"{path} is an audio file, and would be overwritten. Name another output.")


def _is_same_file(path: str, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.stat(path), status)
    except OSError:
        return False
