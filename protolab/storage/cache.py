"""A disk cache of recomputable results. Its errors are ignored, since they only cost time."""

import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import batched
from pathlib import Path

DISK_LIMIT_BYTES = 2_000_000_000
_KEY_BATCH_SIZE = 500
_TRANSIENT_ERRORS = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_READONLY", "SQLITE_IOERR")


class Cache:
    """Thread-safe, checksummed values in `cache/cache.sqlite`, evicted oldest first."""

    def __init__(self, directory: Path | None, limit_bytes: int = DISK_LIMIT_BYTES) -> None:
        self._path = directory / "cache" / "cache.sqlite" if directory else None
        self._limit_bytes = limit_bytes
        self._connection: sqlite3.Connection | None = None
        self._mutex = threading.Lock()

    def close(self) -> None:
        with self._mutex:
            self._disconnect()
            self._path = None

    def get(self, key: str) -> bytes | None:
        return self.get_many([key]).get(key)

    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        values = {}
        with self._suppress_errors():
            for batch in batched(keys, _KEY_BATCH_SIZE, strict=False):
                placeholders = ",".join("?" * len(batch))
                query = f"SELECT key, crc, value FROM items WHERE key IN ({placeholders})"
                for key, crc, value in self._get_connection().execute(query, batch):
                    if isinstance(value, bytes) and zlib.crc32(value) == crc:
                        values[key] = value
        return values

    def put(self, values: Mapping[str, bytes]) -> None:
        rows = [(key, zlib.crc32(value), value) for key, value in values.items()]
        evict = "DELETE FROM items WHERE rowid IN (SELECT rowid FROM items ORDER BY rowid LIMIT 16)"
        with self._suppress_errors(), self._get_connection() as connection:
            connection.executemany("INSERT OR REPLACE INTO items VALUES (?, ?, ?)", rows)
            while _count_used_bytes(connection) > self._limit_bytes:
                if not connection.execute(evict).rowcount:
                    break

    def _get_connection(self) -> sqlite3.Connection:
        if self._connection is None:
            try:
                if self._path:
                    self._path.parent.mkdir(exist_ok=True)
                self._connection = _open_database(self._path or ":memory:")
            except OSError, sqlite3.OperationalError:  # A read-only or full disk
                self._connection = _open_database("")
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @contextmanager
    def _suppress_errors(self) -> Iterator[None]:
        """Hold the mutex. After an error that indicates damage, delete the file."""
        with self._mutex:
            try:
                yield
            except (sqlite3.Error, UnicodeError) as error:
                self._disconnect()
                error_name = getattr(error, "sqlite_errorname", "")
                if self._path and not error_name.startswith(_TRANSIENT_ERRORS):
                    with suppress(OSError):
                        self._path.unlink()


def _open_database(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=2, check_same_thread=False)
    try:
        connection.executescript(
            "PRAGMA trusted_schema = OFF; PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, crc INTEGER, value BLOB)"
        )
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _count_used_bytes(connection: sqlite3.Connection) -> int:
    page_count, free_page_count, page_size = (
        connection.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((page_count - free_page_count) * page_size)
