"""Grouping survey counts into report rows and detection histories."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np

from protolab.common.errors import UsageError
from protolab.services.reporting.counts import SurveyCell, SurveyCounts

_KEY_GETTERS: dict[str, Callable[[SurveyCell], Any]] = {
    "site": lambda cell: cell.recording.site,
    "date": lambda cell: cell.date and cell.date.isoformat(),
    "hour": lambda cell: cell.hour,
    "recording": lambda cell: cell.path,
}
MAX_OCCASIONS = 10_000


class ReportRow(dict[str, Any]):
    """A table row whose columns are readable both as items and as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


@dataclass(frozen=True, eq=False)
class GroupedCounts:
    keys: list[tuple[Any, ...]]  # Sorted, with unknown dates and hours last
    counts: np.ndarray  # [groups, classes]
    recorded_seconds: np.ndarray  # [groups]


@dataclass(frozen=True, eq=False)
class DetectionHistory:
    """`presence` is [classes, sites, occasions]: 1, 0, or NaN where nothing was recorded."""

    sites: list[str]
    occasion_dates: list[date]  # The first day of each
    presence: np.ndarray


def group_counts(survey: SurveyCounts, by: Sequence[str]) -> GroupedCounts:
    if unknown := [name for name in by if name not in _KEY_GETTERS]:
        raise UsageError(f"by must be among {', '.join(_KEY_GETTERS)}, got {unknown[0]!r}.")
    getters = [_KEY_GETTERS[name] for name in by]
    cell_keys = [tuple(get_key(cell) for get_key in getters) for cell in survey.cells]
    keys = sorted(set(cell_keys), key=lambda key: [(value is None, value) for value in key])
    indexes = {key: index for index, key in enumerate(keys)}
    rows = np.array([indexes[key] for key in cell_keys], np.int64)
    counts = np.zeros((len(keys), len(survey.classes)), np.int64)
    np.add.at(counts, rows, survey.counts)
    seconds = np.bincount(rows, [cell.recorded_seconds for cell in survey.cells], len(keys))
    return GroupedCounts(keys, counts, seconds)


def build_report_rows(survey: SurveyCounts, by: Sequence[str]) -> list[ReportRow]:
    """Return a row for each class in each recorded group, zero counts included."""
    grouped, labels = group_counts(survey, by), [each.name for each in survey.classes]
    columns = (grouped.keys, grouped.counts.tolist(), grouped.recorded_seconds.round(3).tolist())
    return [
        ReportRow(zip(by, key, strict=True), label=label, count=count, recorded_seconds=seconds)
        for key, counts, seconds in zip(*columns, strict=True)
        for label, count in zip(labels, counts, strict=True)
    ]


def build_detection_history(survey: SurveyCounts, occasion_days: int = 1) -> DetectionHistory:
    """Occasions are consecutive periods from the first recorded date."""
    if occasion_days < 1:
        raise UsageError(f"occasion_days must be at least 1, got {occasion_days}.")
    grouped = group_counts(survey, ["site", "date"])
    dated = [
        (row, site, date.fromisoformat(day))
        for row, (site, day) in enumerate(grouped.keys)
        if day and grouped.recorded_seconds[row]
    ]
    if not dated:
        raise UsageError("No scanned recording has a start time, so there are no occasions.")
    sites = {site: index for index, site in enumerate(sorted({site for _, site, _ in dated}))}
    first_date, last_date = min(day for *_, day in dated), max(day for *_, day in dated)
    if (occasion_count := (last_date - first_date).days // occasion_days + 1) > MAX_OCCASIONS:
        raise UsageError(
            f"{first_date} to {last_date} makes more than {MAX_OCCASIONS:,} occasions. "
            "Correct the start times, or use longer occasions."
        )
    presence = np.full((len(survey.classes), len(sites), occasion_count), np.nan)
    for row, site, day in dated:
        cell = presence[:, sites[site], (day - first_date).days // occasion_days]
        cell[:] = np.fmax(cell, grouped.counts[row] > 0)
    dates = [first_date + timedelta(index * occasion_days) for index in range(occasion_count)]
    return DetectionHistory(list(sites), dates, presence)
