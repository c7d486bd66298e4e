"""A connection to one SQLite file of a project."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from protolab.common.atomic import PARTIAL_SUFFIX, replace_path, sync_directory
from protolab.common.errors import ProjectError
from protolab.domain.snapshot import ChangeSet, Snapshot
from protolab.storage.migrations import MIGRATIONS
from protolab.storage.tables import DETECTIONS, SNAPSHOT_TABLES

type WriteAction = Callable[[sqlite3.Connection], object]


class DamagedDatabaseError(ProjectError):
    """The file is not a valid project database."""


class Database:
    """Not thread-safe. Without `path`, it is a private temporary database."""

    def __init__(
        self, path: Path | None = None, *, create: bool = False, durable: bool = True
    ) -> None:
        mode = "rwc" if create else "rw"
        uri = f"{to_sqlite_uri(path.absolute().as_uri())}?mode={mode}" if path else ""
        self.connection = sqlite3.connect(
            uri, uri=True, timeout=10, isolation_level=None, check_same_thread=False
        )
        try:
            self.connection.executescript(
                "PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF; PRAGMA fullfsync = ON;"
                f"PRAGMA synchronous = {'FULL' if durable else 'OFF'};"
            )
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        self.connection.close()

    def migrate(self, target_version: int | None = None) -> None:
        """Upgrade the schema, by default to the latest, with one transaction for each format."""
        first_version = self.get_version()
        for version, script in enumerate(MIGRATIONS[first_version:target_version], first_version):
            with self.connection:
                self.connection.executescript(
                    f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {version + 1};"
                )

    def get_version(self) -> int:
        version: int = self.connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise ProjectError("This project was saved by a newer ProtoLab. Update to open it.")
        return version

    def get_state(self) -> tuple[Any, ...]:
        """Return the revision and, from format 2, the count of all write transactions."""
        row: tuple[Any, ...] | None = self.connection.execute("SELECT * FROM state").fetchone()
        if row is None or not isinstance(row[0], int):
            raise DamagedDatabaseError("The state row is missing.")
        return row

    def check_integrity(self) -> None:
        if self.connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise DamagedDatabaseError("The integrity check failed.")

    def read_snapshot(self) -> Snapshot:
        with self.connection:
            self.connection.execute("BEGIN")
            try:
                records = (
                    record
                    for table in SNAPSHOT_TABLES.values()
                    for record in table.select_records(self.connection, "ORDER BY id")
                )
                return Snapshot.from_records(records, self.get_state()[0])
            except ProjectError as error:
                raise DamagedDatabaseError(str(error)) from error

    def write(self, action: WriteAction) -> None:
        """Run `action` in one transaction."""
        with self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            action(self.connection)
            self.connection.execute("UPDATE state SET write_count = write_count + 1")

    def copy_to_temporary(self) -> Database:
        copy = Database()
        self.connection.backup(copy.connection)
        return copy

    def save_as(self, path: Path, durable: bool = True) -> None:
        """Atomically replace `path`, and discard its journal, with a copy of this database."""
        partial_path = path.with_name(f".{path.stem}{PARTIAL_SUFFIX}")
        for pattern in (f"{partial_path.name}*", f"{path.name}-*"):
            for leftover in path.parent.glob(pattern):
                leftover.unlink()
        try:
            with closing(Database(partial_path, create=True, durable=durable)) as copy:
                self.connection.backup(copy.connection)
        except sqlite3.Error as error:
            partial_path.unlink(missing_ok=True)
            raise ProjectError(f"{path} could not be written: {error}.") from error
        replace_path(partial_path, path)
        sync_directory(path.parent)


def write_change_set(connection: sqlite3.Connection, change_set: ChangeSet, revision: int) -> None:
    for record_type, records in change_set.final_records.items():
        table = SNAPSHOT_TABLES[record_type]
        table.delete_records(connection, [key for key, record in records.items() if record is None])
        table.upsert_records(connection, filter(None, records.values()))
    DETECTIONS.upsert_records(connection, change_set.detections)
    connection.execute("UPDATE state SET revision = ?", (revision,))


def to_sqlite_uri(file_uri: str) -> str:
    """Move the host of a Windows network path into the path: SQLite rejects an authority."""
    return file_uri if file_uri.startswith("file:///") else file_uri.replace("//", "////", 1)
