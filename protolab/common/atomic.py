"""Durable, atomic file writes."""

import errno
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from protolab.common.errors import FileError

PARTIAL_SUFFIX = ".partial"
_RENAME_RETRY_DELAYS = (0.02, 0.1, 0.4)  # Seconds
_UNSUPPORTED_ERRORS = (errno.EINVAL, errno.ENOTSUP)


@contextmanager
def open_atomically(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` once it is complete. Raises `FileError`.

    With `durable`, the contents are on disk before the file is renamed.
    """
    partial_path = path.parent / f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}"
    try:
        with partial_path.open("wb") as file:
            yield file
            if durable:
                file.flush()
                _sync_descriptor(file.fileno())
        replace_path(partial_path, path)
    except BaseException as error:
        with suppress(OSError):
            partial_path.unlink()
        if isinstance(error, OSError) and error.filename in (None, str(partial_path)):
            raise FileError(error.errno, error.strerror, str(path)) from error
        raise


def write_atomically(path: Path, data: bytes, durable: bool = True) -> None:
    with open_atomically(path, durable) as file:
        file.write(data)


def replace_path(source: Path, target: Path) -> None:
    """Rename a file or directory. On Windows, retry while a virus scanner holds it open."""
    for delay in _RENAME_RETRY_DELAYS if sys.platform == "win32" else ():
        with suppress(PermissionError):
            os.replace(source, target)
            return
        time.sleep(delay)
    os.replace(source, target)


def sync_directory(directory: Path) -> None:
    """Make new directory entries durable, where the platform and file system can."""
    if os.name != "posix":
        return
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        _sync_descriptor(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRORS:
            raise
    finally:
        os.close(descriptor)


def _sync_descriptor(descriptor: int) -> None:
    if sys.platform == "darwin":  # fsync(2) there does not flush the drive's cache.
        import fcntl

        with suppress(OSError):  # Some network file systems support only fsync.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)
