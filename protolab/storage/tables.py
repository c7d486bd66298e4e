"""The explicit mapping between record fields and the stored column names."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain
from operator import attrgetter
from sqlite3 import Connection
from typing import Any

import msgspec
from msgspec import Struct

from protolab.common.errors import ProjectError
from protolab.domain.records import (
    Annotation,
    Detection,
    DetectionRun,
    Record,
    Recording,
    ReviewedInterval,
    ScanCoverage,
    Settings,
    SoundClass,
    Validation,
)
from protolab.storage.migrations import JSON_COLUMNS

_ROW_BATCH_SIZE = 256
_READ_BATCH_SIZE = 2000


class Table[R: Struct]:
    """`columns` lists the stored names; `column=field` maps one to a field of another name.

    NULL in a JSON column stands for the field's empty default.
    """

    def __init__(self, name: str, record_type: type[R], columns: str) -> None:
        pairs = [entry.split("=") for entry in columns.split()]
        self.name, self._record_type = name, record_type
        self.columns = [pair[0] for pair in pairs]
        self._fields = [pair[-1] for pair in pairs]
        self._json_indexes = [i for i, column in enumerate(self.columns) if column in JSON_COLUMNS]

    def select_records(
        self, connection: Connection, clause: str = "", parameters: Sequence[Any] = ()
    ) -> list[R]:
        """Return validated records. `clause` is the SQL that follows the table's name."""
        query = f"SELECT {', '.join(self.columns)} FROM {self.name} {clause}"
        list_type: Any = list[self._record_type]  # type: ignore[name-defined]
        records: list[R] = []
        try:
            for rows in batched(
                connection.execute(query, parameters), _READ_BATCH_SIZE, strict=False
            ):
                records += msgspec.convert([*map(self._decode_row, rows)], list_type, strict=False)
        except (OverflowError, TypeError, ValueError) as error:
            raise ProjectError(f"A row of the table {self.name} is invalid: {error}.") from error
        return records

    def upsert_records(self, connection: Connection, records: Iterable[R]) -> None:
        columns = ", ".join(self.columns)
        updates = ", ".join(f"{name} = excluded.{name}" for name in self.columns if name != "id")
        statement = f"INSERT INTO {self.name} ({columns}) VALUES {{}} ON CONFLICT DO UPDATE SET "
        execute_batched(connection, statement + updates, self.encode_records(records))

    def delete_records(self, connection: Connection, ids: Iterable[int]) -> None:
        statement = f"DELETE FROM {self.name} WHERE id IN (VALUES {{}})"
        execute_batched(connection, statement, ((record_id,) for record_id in ids))

    def encode_records(self, records: Iterable[R]) -> Iterator[Sequence[Any]]:
        for values in map(attrgetter(*self._fields), records):
            row = list(values)
            for index in self._json_indexes:
                is_empty = row[index] in (None, (), {})
                row[index] = None if is_empty else json.dumps(row[index], default=_encode_struct)
            yield row

    def _decode_row(self, row: Sequence[Any]) -> dict[str, Any]:
        values = dict(zip(self._fields, row, strict=True))
        for index in self._json_indexes:
            if row[index] is None:
                del values[self._fields[index]]
            else:
                values[self._fields[index]] = json.loads(row[index])
        return values


def execute_batched(connection: Connection, statement: str, rows: Iterable[Sequence[Any]]) -> None:
    """Run `statement` with `{}` replaced by the placeholders of many rows.

    `executemany` releases the GIL at every row, and is slow to regain it from a busy thread.
    """
    for batch in batched(rows, _ROW_BATCH_SIZE, strict=False):
        placeholders = ",".join([f"({','.join('?' * len(batch[0]))})"] * len(batch))
        connection.execute(statement.format(placeholders), list(chain.from_iterable(batch)))


def _encode_struct(value: Struct) -> object:
    return msgspec.to_builtins(value)


_REGION_COLUMNS = "id recording_id start_seconds=start end_seconds=end class_id channel"
_RUN_COLUMNS = "id name fingerprint example_ids settings"

SNAPSHOT_TABLES: dict[type[Record], Table[Any]] = {
    Settings: Table(
        "settings",
        Settings,
        "id project_uuid backbone adapted_from method sensitivity speed time_scale time_zone osc"
        " osc_host osc_port osc_stream midi midi_port log log_megabytes",
    ),
    SoundClass: Table(
        "classes",
        SoundClass,
        "id name colour background threshold hold_off osc midi_note notify description picture"
        " weighted_phrases sentence_embedding attributes validated_threshold",
    ),
    Recording: Table(
        "recordings",
        Recording,
        "id digest path stored_name duration_seconds sample_rate on_timeline channel_count"
        " file_size modified_ns start_time site time_expansion excerpts",
    ),
    Annotation: Table(
        "annotations",
        Annotation,
        f"{_REGION_COLUMNS} is_example origin low_hz high_hz annotator notes extra_columns"
        " detection_score",
    ),
    ReviewedInterval: Table("reviewed_intervals", ReviewedInterval, _REGION_COLUMNS),
    Validation: Table(
        "validations",
        Validation,
        f"{_REGION_COLUMNS} is_correct score sampling run_id detection_id low_hz high_hz annotator"
        " notes extra_columns label",
    ),
    DetectionRun: Table("imported_runs", DetectionRun, _RUN_COLUMNS),
}
SCAN_RUNS = Table("scan_runs", DetectionRun, _RUN_COLUMNS)
SCAN_COVERAGE = Table(
    "scan_coverage",
    ScanCoverage,
    "run_id recording_id digest scanned_seconds is_complete damaged_seconds error",
)
DETECTIONS = Table(
    "detections",
    Detection,
    f"{_REGION_COLUMNS} run_id score label low_hz high_hz notes extra_columns",
)
