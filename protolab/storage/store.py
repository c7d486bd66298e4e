"""A project's primary database, and the replica that replaces it if it is damaged."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from protolab.common.errors import ProjectError
from protolab.domain.snapshot import Snapshot
from protolab.storage.database import DamagedDatabaseError, Database, WriteAction
from protolab.storage.migrations import FORMAT_VERSION

DATABASE_NAME = "project.sqlite"
REPLICA_NAME = "backup.sqlite"
_DAMAGE_ERRORS = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


def is_project(directory: Path) -> bool:
    return (directory / DATABASE_NAME).is_file() or (directory / REPLICA_NAME).is_file()


def create_database(directory: Path) -> None:
    with closing(Database()) as database:
        database.migrate()
        database.save_as(directory / DATABASE_NAME)


class Store:
    """Thread-safe. Files are modified only between `begin_writing` and `end_writing`.

    Until then, a database of an earlier format is read through a migrated temporary copy.
    """

    def __init__(self, directory: Path) -> None:
        self.was_recovered = False
        self._directory = directory
        self._mutex = threading.RLock()
        self._file_database: Database | None = None  # The primary, or the replica after damage
        self._migrated_copy: Database | None = None
        self._replica_database: Database | None = None  # Open only while writing
        self._is_primary_damaged = False
        self._is_writable = False

    def close(self) -> None:
        with self._mutex:
            self.end_writing()
            for database in filter(None, (self._file_database, self._migrated_copy)):
                database.close()
            self._file_database = self._migrated_copy = None

    def read_snapshot(self) -> Snapshot:
        """Reopen the files and read the latest revision."""
        with self._mutex:
            self.close()
            self._is_primary_damaged = False
            try:
                return self._open_database(DATABASE_NAME)
            except DamagedDatabaseError as error:
                try:
                    snapshot = self._open_database(REPLICA_NAME)
                except DamagedDatabaseError:
                    raise ProjectError(
                        f"{self._directory / DATABASE_NAME} is damaged, and so is its backup. "
                        f"{error} The audio files are still in the audio folder beside it."
                    ) from error
            self.was_recovered = self._is_primary_damaged = True
            return snapshot

    def is_at_revision(self, revision: int) -> bool:
        """Whether the file is unchanged since `revision` was read or written."""
        with self._mutex, suppress(sqlite3.Error, ProjectError):
            if self._file_database and not self._is_primary_damaged:
                was_migrated = self._migrated_copy and (
                    self._file_database.get_version() == FORMAT_VERSION
                )
                return not was_migrated and self._file_database.get_state()[0] == revision
        return False

    @contextmanager
    def read_database(self) -> Iterator[Database]:
        """Hold the database, in the latest format, for the queries of one thread."""
        with self._mutex:
            if (database := self._migrated_copy or self._file_database) is None:
                raise ProjectError("The project is closed.")
            try:
                yield database
            except (sqlite3.Error, UnicodeError) as error:
                raise ProjectError(f"The project's database cannot be read: {error}.") from error

    def begin_writing(self) -> None:
        """Save any recovery or migration. The caller must hold the project's lock."""
        with self._mutex:
            if self._is_primary_damaged:
                self._restore_primary()
            elif self._migrated_copy and self._file_database:
                try:
                    self._file_database.migrate()
                except sqlite3.Error as error:
                    raise ProjectError(f"The project could not be upgraded: {error}.") from error
                self._migrated_copy.close()
                self._migrated_copy = None
            self._is_writable = True
            self._open_replica()

    def end_writing(self) -> None:
        """Close the replica, which the next holder of the lock may replace."""
        with self._mutex:
            self._is_writable = False
            self._close_replica()

    def write(self, action: WriteAction) -> None:
        """Run `action` in a transaction on the primary, and again on the replica."""
        with self._mutex:
            if not self._is_writable or self._file_database is None:
                raise ProjectError("This project is open for reading only.")
            self._open_replica()
            try:
                self._file_database.write(action)
            except (sqlite3.Error, UnicodeError) as error:
                raise ProjectError(
                    f"The change was not saved: {error}. Earlier changes are safe."
                ) from error
            if self._replica_database:
                try:
                    self._replica_database.write(action)
                except sqlite3.Error:  # The replica is copied again before the next write.
                    self._close_replica()

    def _restore_primary(self) -> None:
        prefix = f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-"
        for damaged_path in self._directory.glob(f"{DATABASE_NAME}*"):
            damaged_path.replace(damaged_path.with_name(prefix + damaged_path.name))
        with self.read_database() as database:
            database.save_as(self._directory / DATABASE_NAME)
        self.read_snapshot()

    def _open_replica(self) -> None:
        """Open the replica, first replacing it if it is absent, stale or damaged."""
        if self._replica_database or self._file_database is None:
            return
        path = self._directory / REPLICA_NAME
        with suppress(sqlite3.Error, ProjectError, UnicodeError):
            self._replica_database = Database(path, durable=False)
            if self._replica_database.get_state() == self._file_database.get_state():
                self._replica_database.check_integrity()
                return
        self._close_replica()
        with suppress(OSError, sqlite3.Error, ProjectError):
            self._file_database.save_as(path, durable=False)
            self._replica_database = Database(path, durable=False)

    def _close_replica(self) -> None:
        if self._replica_database:
            self._replica_database.close()
        self._replica_database = None

    def _open_database(self, name: str) -> Snapshot:
        path = self._directory / name
        if not path.is_file():
            raise DamagedDatabaseError("The file is missing.")
        try:
            with ExitStack() as stack:
                database, migrated_copy = stack.enter_context(closing(Database(path))), None
                if database.get_version() <= 0:
                    raise DamagedDatabaseError("The file is empty.")
                database.check_integrity()
                if database.get_version() < FORMAT_VERSION:
                    migrated_copy = stack.enter_context(closing(database.copy_to_temporary()))
                    migrated_copy.migrate()
                snapshot = (migrated_copy or database).read_snapshot()
                stack.pop_all()
        except (sqlite3.Error, UnicodeError) as error:
            if getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").startswith(_DAMAGE_ERRORS):
                raise DamagedDatabaseError(f"SQLite reports: {error}.") from error
            raise ProjectError(f"{path} cannot be opened: {error}.") from error
        self._file_database, self._migrated_copy = database, migrated_copy
        return snapshot
