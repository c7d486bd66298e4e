"""Event rates by hour of the day, for the report's plots."""

from dataclasses import dataclass

import numpy as np

from protolab.services.reporting.counts import SurveyCounts
from protolab.services.reporting.tables import group_counts

MAX_CALENDAR_DAYS = 4000


@dataclass(frozen=True, eq=False)
class Activity:
    """`counts` is [dates, 24, classes] and `recorded_seconds` is [dates, 24].

    `dates` are consecutive days or, beyond `MAX_CALENDAR_DAYS`, only the recorded ones.
    """

    dates: np.ndarray  # datetime64[D]
    counts: np.ndarray
    recorded_seconds: np.ndarray

    def get_daily_rates(self) -> np.ndarray:
        """Return all classes' events per recorded hour, as [dates, 24]; NaN without effort."""
        return _divide_by_hours(self.counts.sum(2), self.recorded_seconds)

    def get_hourly_rates(self) -> np.ndarray:
        """Return events per recorded hour over all dates, as [classes, 24]; NaN without effort."""
        return _divide_by_hours(self.counts.sum(0).T, self.recorded_seconds.sum(0))


def compute_activity(survey: SurveyCounts) -> Activity | None:
    """Return None if no recording has a start time."""
    grouped = group_counts(survey, ["date", "hour"])
    if not (rows := [row for row, (day, _) in enumerate(grouped.keys) if day]):
        return None
    days = np.array([grouped.keys[row][0] for row in rows], "datetime64[D]")
    dates = np.unique(days)
    if int((dates[-1] - dates[0]).astype(int)) < MAX_CALENDAR_DAYS:
        dates = np.arange(dates[0], dates[-1] + np.timedelta64(1, "D"))
    indexes = np.searchsorted(dates, days), [grouped.keys[row][1] for row in rows]
    counts = np.zeros((len(dates), 24, len(survey.classes)), np.int32)
    seconds = np.zeros((len(dates), 24))
    counts[indexes], seconds[indexes] = grouped.counts[rows], grouped.recorded_seconds[rows]
    return Activity(dates, counts, seconds)


def _divide_by_hours(counts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    return 3600 * counts / np.where(seconds > 0, seconds, np.nan)
