"""Scan runs and detections, which are stored outside the snapshot and the undo history."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from sqlite3 import Connection
from typing import Protocol

from protolab.domain.records import Detection, DetectionRun, ScanCoverage, reserve_ids_through
from protolab.storage.database import Database, WriteAction
from protolab.storage.tables import DETECTIONS, SCAN_COVERAGE, SCAN_RUNS

type DatabaseConnection = Connection  # Opaque outside this package
type RecordingScan = tuple[ScanCoverage, Sequence[Detection]]

# A recording's results are those of the latest run that covers it.
LATEST_COVERAGE = "SELECT max(run_id) AS run_id, recording_id FROM scan_coverage GROUP BY 2"
_SAMPLED_RUN_IDS = (
    "SELECT run_id FROM validations WHERE sampling = 'stratified' AND run_id IS NOT NULL"
)


class DatabaseAccess(Protocol):
    def read_database(self) -> AbstractContextManager[Database]: ...

    def write(self, action: WriteAction) -> None: ...


class PrivateDatabaseAccess:
    """Access to a temporary database that only one thread uses."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def read_database(self) -> AbstractContextManager[Database]:
        return nullcontext(self._database)

    def write(self, action: WriteAction) -> None:
        self._database.write(action)


class DetectionStore:
    """Thread-safe. Writes need the project's lock, and block edits while they last.

    Rows can refer to a run, class or recording whose deletion can still be undone, so readers
    pass the IDs of their snapshot.
    """

    def __init__(self, store: DatabaseAccess) -> None:
        self._store = store

    @contextmanager
    def read_connection(self) -> Iterator[Connection]:
        """Hold the database, so that no other thread writes between the block's queries."""
        with self._store.read_database() as database:
            yield database.connection

    def list_scan_runs(self) -> list[DetectionRun]:
        """Return the runs, oldest first."""
        with self.read_connection() as connection:
            return SCAN_RUNS.select_records(connection, "ORDER BY id")

    def reserve_ids(self) -> None:
        """Keep new IDs above the stored ones, which another machine's clock may have made."""
        with self.read_connection() as connection:
            for table in (SCAN_RUNS, DETECTIONS):
                query = f"SELECT coalesce(max(id), 0) FROM {table.name}"
                reserve_ids_through(connection.execute(query).fetchone()[0])

    def get_coverage(self, run_id: int) -> dict[int, ScanCoverage]:
        """Return a run's coverage by recording ID."""
        return self._select_coverage("WHERE run_id = ?", run_id)

    def get_latest_coverage(self) -> dict[int, ScanCoverage]:
        """Return each recording's coverage in the latest run that has any, by recording ID."""
        return self._select_coverage(f"WHERE (run_id, recording_id) IN ({LATEST_COVERAGE})")

    def save_scans(self, run: DetectionRun, scans: Sequence[RecordingScan]) -> None:
        """Store `run` with the results of some recordings, in one transaction.

        Earlier results of those recordings are deleted, unless their run has a validation sample.
        """

        def replace_rows(connection: Connection) -> None:
            SCAN_RUNS.upsert_records(connection, [run])
            for coverage, detections in scans:
                _delete_scan(connection, run.id, coverage.recording_id)
                DETECTIONS.upsert_records(connection, detections)
            SCAN_COVERAGE.upsert_records(connection, [coverage for coverage, _ in scans])
            _delete_superseded_scans(connection)

        self._store.write(replace_rows)

    def list_detections(self, run_ids: Collection[int], recording_id: int) -> list[Detection]:
        """Return the detections of `run_ids` in one recording, by start time."""
        with self.read_connection() as connection:
            return DETECTIONS.select_records(
                connection,
                "WHERE run_id IN (SELECT value FROM json_each(?)) AND recording_id = ?"
                " ORDER BY start_seconds, id",
                (json.dumps(list(run_ids)), recording_id),
            )

    def get_detections(self, detection_ids: Sequence[int]) -> list[Detection]:
        """Return those of `detection_ids` that exist, in the given order."""
        with self.read_connection() as connection:
            detections = DETECTIONS.select_records(
                connection,
                "WHERE id IN (SELECT value FROM json_each(?))",
                (json.dumps(list(detection_ids)),),
            )
        by_id = {detection.id: detection for detection in detections}
        return [by_id[key] for key in detection_ids if key in by_id]

    def delete_orphans(self) -> None:
        self._store.write(delete_orphans)

    def _select_coverage(self, clause: str, *parameters: int) -> dict[int, ScanCoverage]:
        with self.read_connection() as connection:
            rows = SCAN_COVERAGE.select_records(connection, clause, parameters)
        return {coverage.recording_id: coverage for coverage in rows}


def _delete_scan(connection: Connection, run_id: int, recording_id: int) -> None:
    for table in (SCAN_COVERAGE, DETECTIONS):
        connection.execute(
            f"DELETE FROM {table.name} WHERE run_id = ? AND recording_id = ?",
            (run_id, recording_id),
        )


def _delete_superseded_scans(connection: Connection) -> None:
    superseded = connection.execute(
        f"SELECT run_id, recording_id FROM scan_coverage WHERE run_id NOT IN ({_SAMPLED_RUN_IDS})"
        f" EXCEPT {LATEST_COVERAGE}"
    )
    for run_id, recording_id in superseded.fetchall():
        _delete_scan(connection, run_id, recording_id)
    connection.execute(
        "DELETE FROM scan_runs"
        " WHERE NOT EXISTS (SELECT 1 FROM scan_coverage WHERE run_id = scan_runs.id)"
    )


def delete_orphans(connection: Connection) -> None:
    """Delete the rows whose run, recording or class no longer exists."""
    connection.execute(
        "DELETE FROM scan_coverage WHERE recording_id NOT IN (SELECT id FROM recordings)"
    )
    connection.execute(
        "DELETE FROM detections WHERE recording_id NOT IN (SELECT id FROM recordings)"
        " OR run_id NOT IN (SELECT id FROM scan_runs UNION SELECT id FROM imported_runs)"
        " OR (label = '' AND class_id NOT IN (SELECT id FROM classes))"
    )
