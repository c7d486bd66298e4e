"""The database part of an archive: `project.json` and `detections.jsonl`.

Keys are the table and column names of the archive's format, so that the database migrations
upgrade archives too.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from sqlite3 import Connection
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from protolab.common.errors import ProjectError
from protolab.common.jobs import Job, Progress
from protolab.storage.database import Database
from protolab.storage.migrations import FORMAT_VERSION, JSON_COLUMNS
from protolab.storage.tables import DETECTIONS, execute_batched

MANIFEST_NAME = "project.json"
DETECTIONS_NAME = "detections.jsonl"
_MAX_MANIFEST_BYTES = 500_000_000
_MAX_LINE_BYTES = 1_000_000
_ROW_BATCH_SIZE = 5000


def write_manifest(archive: ZipFile, database: Database) -> Job[None]:
    connection = database.connection
    tables = {name: list(_read_rows(connection, name)) for name in _list_tables(connection)}
    # `json.dumps` would hold the GIL until it had finished.
    manifest = "".join(json.JSONEncoder().iterencode({"format": FORMAT_VERSION, **tables}))
    archive.writestr(MANIFEST_NAME, manifest, ZIP_DEFLATED)
    info = ZipInfo(DETECTIONS_NAME)
    info.compress_type = ZIP_DEFLATED
    with archive.open(info, "w", force_zip64=True) as member:
        for rows in batched(_read_rows(connection, DETECTIONS.name), _ROW_BATCH_SIZE, strict=False):
            member.write("".join(f"{json.dumps(row)}\n" for row in rows).encode())
            yield Progress("Exporting detections")


def read_manifest(archive: ZipFile, database: Database) -> Job[None]:
    """Fill an empty `database` from an untrusted archive, and migrate it to the latest format."""
    with archive.open(MANIFEST_NAME) as member:
        manifest = json.loads(member.read(_MAX_MANIFEST_BYTES))
    if not 1 <= manifest["format"] <= FORMAT_VERSION:
        raise ProjectError("It may need a newer ProtoLab.")
    database.migrate(manifest["format"])
    with database.connection as connection:
        connection.execute("BEGIN")
        for table_name in _list_tables(connection):
            connection.execute(f"DELETE FROM {table_name}")
            _insert_rows(connection, table_name, manifest[table_name])
        if manifest["format"] > 1:
            with archive.open(DETECTIONS_NAME) as member:
                lines = iter(lambda: member.readline(_MAX_LINE_BYTES), b"")
                for rows in batched(map(json.loads, lines), _ROW_BATCH_SIZE, strict=False):
                    _insert_rows(connection, DETECTIONS.name, rows)
                    yield Progress("Unpacking detections")
    database.migrate()


def _list_tables(connection: Connection) -> list[str]:
    names = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name")
    return [name for (name,) in names if name not in ("state", DETECTIONS.name)]


def _list_columns(connection: Connection, table_name: str) -> list[str]:
    return [row[1] for row in connection.execute(f"PRAGMA table_info({table_name})")]


def _read_rows(connection: Connection, table_name: str) -> Iterator[dict[str, Any]]:
    """NULL values are omitted."""
    columns = _list_columns(connection, table_name)
    for row in connection.execute(f"SELECT * FROM {table_name}"):
        yield {
            column: json.loads(value) if column in JSON_COLUMNS else value
            for column, value in zip(columns, row, strict=True)
            if value is not None
        }


def _insert_rows(connection: Connection, table_name: str, rows: Iterable[dict[str, Any]]) -> None:
    columns = _list_columns(connection, table_name)

    def encode_row(row: dict[str, Any]) -> Sequence[Any]:
        return [
            json.dumps(row[column]) if column in JSON_COLUMNS and column in row else row.get(column)
            for column in columns
        ]

    execute_batched(connection, f"INSERT INTO {table_name} VALUES {{}}", map(encode_row, rows))
