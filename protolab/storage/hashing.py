"""Content hashes of audio files."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from protolab.common.errors import AudioError
from protolab.storage.cache import Cache

DIGEST_LENGTH = 32  # Hexadecimal digits of SHA-256
_PROBE_COUNT, _PROBE_BYTES = 32, 32_768


class FileHasher:
    """Thread-safe. A file is read again only when its size, times or inode have changed."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._digests: dict[str, str] = {}

    def hash_file(self, path: Path) -> str:
        return self._get_digest("hash", hash_file, path)

    def hash_file_sample(self, path: Path) -> str:
        return self._get_digest("sample", _hash_file_sample, path)

    def _get_digest(self, prefix: str, compute_digest: Callable[[Path], str], path: Path) -> str:
        status = get_file_status(path)
        identity = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        key = f"{prefix}/{os.path.abspath(path)!a}/{identity}"
        if key not in self._digests:
            if (digest := self._cache.get(key)) is None:
                digest = compute_digest(path).encode()
                self._cache.put({key: digest})
            self._digests[key] = digest.decode()
        return self._digests[key]


def get_file_status(path: Path) -> os.stat_result:
    try:
        return path.stat()
    except OSError as error:
        raise to_audio_error(error) from error


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]


def hash_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]
    except OSError as error:
        raise to_audio_error(error) from error


def _hash_file_sample(path: Path) -> str:
    """Return the digest that format 1 stored: of the size and 1 MB spread over the file."""
    size = get_file_status(path).st_size
    digest = hashlib.sha256(str(size).encode())
    try:
        with path.open("rb") as file:
            for index in range(_PROBE_COUNT):
                file.seek(max(0, size - _PROBE_BYTES) * index // (_PROBE_COUNT - 1))
                digest.update(file.read(_PROBE_BYTES))
    except OSError as error:
        raise to_audio_error(error) from error
    return digest.hexdigest()[:DIGEST_LENGTH]


def to_audio_error(error: OSError) -> AudioError:
    return AudioError((error.strerror or "it cannot be read").lower())
