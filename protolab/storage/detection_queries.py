"""Counting and paging the pending detections in SQL.

A detection is *pending* until an annotation or a verdict of the same class answers it.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from sqlite3 import Connection
from typing import Any, NamedTuple

from protolab.storage.detections import LATEST_COVERAGE

MAX_SCORE = 1e301  # Above every valid score
_MAX_RECORDINGS_WITHOUT_SCORE_INDEX = 200

# Half of the shorter span overlaps. A short mark inside a long detection does not answer it.
_MATCH_TEMPLATE = """EXISTS (SELECT 1 FROM {table} a
    WHERE a.recording_id = d.recording_id AND a.class_id = {class_id} AND {condition}
    AND a.start_seconds BETWEEN
        d.start_seconds - (SELECT max(end_seconds - start_seconds) FROM {table}) AND d.end_seconds
    AND 2 * (min(a.end_seconds, d.end_seconds) - max(a.start_seconds, d.start_seconds))
        >= min(a.end_seconds - a.start_seconds, d.end_seconds - d.start_seconds)
    AND d.end_seconds - d.start_seconds < max(3, 5 * (a.end_seconds - a.start_seconds))
    AND coalesce(a.channel = d.channel, 1))"""
_ANSWERED_RECORDINGS = (
    "SELECT recording_id FROM annotations UNION SELECT recording_id FROM validations"
)
_IS_ANSWERED = f"""(
    d.recording_id IN ({_ANSWERED_RECORDINGS}) AND (
    {_MATCH_TEMPLATE.format(table="annotations", class_id="g.class_id", condition="1")}
    OR {_MATCH_TEMPLATE.format(table="validations", class_id="g.class_id", condition="1")}
    OR (d.class_id IS NULL AND d.id IN (
        SELECT detection_id FROM validations WHERE detection_id IS NOT NULL))))"""


class ScoreRange(NamedTuple):
    """The detections of one class with `low <= score <= high` or, if both are None, no score.

    With `label`, it selects imported rows without a class ID that have this label. With neither
    `class_id` nor `label`, it selects those whose label is not in `resolved_labels`. With
    `merged_class_id`, it selects the rows of that class, which has been merged into `class_id`.
    """

    class_id: int | None
    low: float | None
    high: float | None
    label: str | None = None
    merged_class_id: int | None = None

    @property
    def stored_class_id(self) -> int | None:
        return None if self.label is not None else self.merged_class_id or self.class_id


@dataclass(frozen=True)
class RunQuery:
    """One scan run, or all imported runs."""

    run_ids: Sequence[int]
    recording_ids: Sequence[int]
    ranges: Sequence[ScoreRange]
    resolved_labels: Sequence[str] = ()
    include_answered: bool = False


def group_recordings_by_run(connection: Connection) -> dict[int, list[int]]:
    """Return the IDs of the recordings whose results each scan run holds."""
    rows = connection.execute(
        f"SELECT run_id, json_group_array(recording_id) FROM ({LATEST_COVERAGE})"
        " JOIN scan_coverage c USING (run_id, recording_id)"
        " JOIN recordings r ON r.id = recording_id AND r.digest = c.digest GROUP BY run_id"
    )
    return {run_id: json.loads(recording_ids) for run_id, recording_ids in rows}


def list_unassigned_labels(connection: Connection, run_ids: Sequence[int]) -> list[str]:
    """Return the labels of imported runs that had no class when they were imported."""
    query = (
        f"SELECT DISTINCT label FROM detections WHERE {_match_runs(run_ids)} AND class_id IS NULL"
    )
    return [label for (label,) in connection.execute(query)]


def count_by_recording(
    connection: Connection, query: RunQuery
) -> Iterator[tuple[int | None, dict[int, int]]]:
    """Yield each range's class ID, and its counts by recording ID."""
    for class_id, columns in _execute_by_range(
        connection,
        query,
        "SELECT json_array(json_group_array(recording_id), json_group_array(row_count)) FROM ("
        "SELECT recording_id, count(*) AS row_count FROM {source} GROUP BY recording_id)",
    ):
        yield class_id, dict(zip(*columns, strict=True))


def count_totals(connection: Connection, query: RunQuery) -> Counter[int | None]:
    """Return the counts by class ID.

    If most of a scan's recordings are included and have no answers, it is several times faster
    to count the whole run in the score index, and then correct for the other recordings.
    """
    totals: Counter[int | None] = Counter()
    covered_ids = _select_ids(
        connection, f"SELECT recording_id FROM scan_coverage WHERE {_match_runs(query.run_ids)}"
    )
    unanswered_ids = set(query.recording_ids) - _select_ids(connection, _ANSWERED_RECORDINGS)
    parts = [(1, query)]
    if covered_ids and 2 * len(unanswered_ids) > len(covered_ids):
        for class_id, low, high, *_ in query.ranges:
            totals[class_id] += connection.execute(
                "SELECT count(*) FROM detections INDEXED BY detections_by_score"
                f" WHERE {_match_runs(query.run_ids)} AND class_id = ? AND score BETWEEN ? AND ?",
                (class_id, low, high),
            ).fetchone()[0]
        other_ids = list(covered_ids - unanswered_ids)
        parts = [
            (-1, replace(query, recording_ids=other_ids, include_answered=True)),
            (1, replace(query, recording_ids=list(set(query.recording_ids) - unanswered_ids))),
        ]
    for sign, part in parts:
        for class_id, count in _execute_by_range(
            connection, part, "SELECT json_quote(count(*)) FROM {source}"
        ):
            totals[class_id] += sign * count
    return totals


def list_starts(
    connection: Connection, query: RunQuery
) -> Iterator[tuple[int | None, tuple[list[int], list[float]]]]:
    """Yield each range's class ID, and the recording IDs and start seconds of its rows."""
    yield from _execute_by_range(
        connection,
        query,
        "SELECT json_array(json_group_array(recording_id), json_group_array(start_seconds))"
        " FROM {source}",
    )


def rank_detections(
    connection: Connection, query: RunQuery, is_descending: bool, limit: int | None
) -> Iterator[tuple[int | None, list[tuple[int, float | None, int]]]]:
    """Yield each range's class ID, and (ID, score, recording ID) of its first `limit` rows.

    Rows are ordered by score, then recording ID, then ID.
    """
    direction = "DESC" if is_descending else "ASC"
    yield from _execute_by_range(
        connection,
        query,
        "SELECT json_group_array(json_array(id, score, recording_id)) FROM ("
        "SELECT id, score, recording_id FROM {source}"
        f" ORDER BY score {direction}, recording_id {direction}, id {direction}"
        f" LIMIT {-1 if limit is None else int(limit)})",
        use_score_index=len(query.recording_ids) > _MAX_RECORDINGS_WITHOUT_SCORE_INDEX,
    )


def list_held_out_scores(
    connection: Connection, run_id: int, class_id: int, example_ids: Sequence[int]
) -> tuple[list[int], list[float]]:
    """Return the IDs and scores of a class's detections, except on what the run learned from."""
    is_example = _MATCH_TEMPLATE.format(
        table="annotations",
        class_id=":class_id",
        condition="+a.id IN (SELECT value FROM json_each(:example_ids))",
    )
    is_negative = _MATCH_TEMPLATE.format(
        table="validations",
        class_id=":class_id",
        condition="+a.id < :run_id AND NOT a.is_correct AND a.sampling != 'stratified'",
    )
    ids, scores = connection.execute(
        "SELECT json_group_array(id), json_group_array(score)"
        " FROM detections d INDEXED BY detections_by_recording"
        " WHERE run_id = :run_id AND class_id = :class_id AND recording_id IN ("
        "SELECT id FROM recordings r JOIN scan_coverage c ON c.run_id = :run_id"
        " AND c.recording_id = r.id AND c.digest = r.digest)"
        f" AND NOT (recording_id IN ({_ANSWERED_RECORDINGS}) AND ({is_example} OR {is_negative}))",
        {"run_id": run_id, "class_id": class_id, "example_ids": json.dumps(list(example_ids))},
    ).fetchone()
    return json.loads(ids), json.loads(scores)


def _match_runs(run_ids: Sequence[int]) -> str:
    return f"run_id IN ({', '.join(str(int(run_id)) for run_id in run_ids)})"


def _select_ids(connection: Connection, query: str) -> set[int]:
    row = connection.execute(f"SELECT json_group_array(recording_id) FROM ({query})")
    return set(json.loads(row.fetchone()[0]))


def _execute_by_range(
    connection: Connection, query: RunQuery, subquery: str, use_score_index: bool = False
) -> Iterator[tuple[int | None, Any]]:
    """Run `subquery`, which selects one JSON value from `{source}`, for each range.

    One value for many rows avoids releasing the GIL at each, which is slow beside a busy thread.
    """
    # The other index would be searched once for each pair of a run and a recording.
    use_score_index |= (
        len(query.run_ids) > 1 and len(query.recording_ids) > _MAX_RECORDINGS_WITHOUT_SCORE_INDEX
    )
    for is_scored in (True, False):
        ranges = [item for item in query.ranges if (item.low is not None) == is_scored]
        if not (ranges and query.recording_ids):
            continue
        source = f"""detections d
            INDEXED BY {"detections_by_score" if use_score_index else "detections_by_recording"}
            WHERE d.{_match_runs(query.run_ids)} AND d.class_id IS g.stored_class_id
            AND {"d.score BETWEEN g.low AND g.high" if is_scored else "d.score IS NULL"}
            AND {"+" if use_score_index else ""}d.recording_id
                IN (SELECT value FROM json_each(?))
            AND (g.stored_class_id IS NOT NULL OR coalesce(
                d.label = g.label, d.label NOT IN (SELECT value FROM json_each(?))))
            AND NOT {"0" if query.include_answered else _IS_ANSWERED}"""
        values = [(*item[:4], item.stored_class_id) for item in ranges]
        rows = connection.execute(
            "WITH g (class_id, low, high, label, stored_class_id) AS MATERIALIZED"
            f" (VALUES {', '.join(['(?, ?, ?, ?, ?)'] * len(ranges))})"
            f" SELECT g.class_id, ({subquery.format(source=source)}) FROM g",
            [
                *chain.from_iterable(values),
                json.dumps(list(query.recording_ids)),
                json.dumps(list(query.resolved_labels)),
            ],
        )
        yield from ((class_id, json.loads(value)) for class_id, value in rows.fetchall())
