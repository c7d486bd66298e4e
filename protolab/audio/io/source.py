"""Identity of a file version, and a patched, range-limited view of its bytes."""

import io
import os
import stat
from collections.abc import Buffer
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from protolab.common.errors import AudioError


@dataclass(frozen=True)
class AudioSource:
    """A byte range of one version of a file. Usable as a cache key: any rewrite changes it."""

    path: Path
    version: tuple[int, ...]  # Inode, size, modification time and change time
    start_byte: int
    end_byte: int
    is_whole_file: bool = True

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> AudioSource:
        """Raises `AudioError` unless `path` is a regular, non-empty file."""
        absolute_path = Path(path).absolute()  # FFmpeg parses "take:1.wav" as a protocol.
        status = absolute_path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise AudioError("it is not a file")
        if status.st_size == 0:
            raise AudioError("the file is empty")
        version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return cls(absolute_path, version, 0, status.st_size)

    @property
    def byte_count(self) -> int:
        return self.end_byte - self.start_byte


@dataclass(frozen=True)
class BytePatch:
    offset: int
    data: bytes


class SourceView(io.RawIOBase):
    """The byte range of `source` as a read-only file, with `patch` overlaid."""

    def __init__(self, file: BinaryIO, source: AudioSource, patch: BytePatch | None) -> None:
        self._file, self._source, self._patch = file, source, patch
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_CUR: self._position, os.SEEK_END: self._source.byte_count}
        self._position = max(0, origins.get(whence, 0) + offset)
        return self._position

    def readinto(self, buffer: Buffer) -> int:
        target = memoryview(buffer)
        byte_count = min(len(target), self._source.byte_count - self._position)
        if byte_count <= 0:
            return 0
        self._file.seek(self._source.start_byte + self._position)
        data = self._file.read(byte_count)
        target[: len(data)] = data
        if self._patch:
            for index, value in enumerate(self._patch.data, self._patch.offset - self._position):
                if 0 <= index < len(data):
                    target[index] = value
        self._position += len(data)
        return len(data)
