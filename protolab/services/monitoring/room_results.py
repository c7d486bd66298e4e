"""The results of a room test, and the statistics behind them. Imports no torch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import numpy as np

from protolab.common.report import format_count
from protolab.detection.interface import Event
from protolab.services.monitoring.events import EventExcerpt

TRIAL_GAINS_DB = (0, -6, -12)
_THRESHOLDS = np.arange(20, 100) / 100
_SAFETY_MARGIN = 0.1  # A longer stretch of the room has higher peaks than the test had.
_FALSE_ALARM_COST = 0.2  # As much as missing this share of the trials


@dataclass(frozen=True, eq=False)
class FalseAlarm:
    """A detection in the room's own audio. `excerpt` is only in memory."""

    event: Event
    excerpt: EventExcerpt


@dataclass(frozen=True, kw_only=True)
class ClassRoomResult:
    """Counts at `threshold`. Each of `example_count` examples gives several correlated trials.

    A class with fewer than two examples has no trials, and so no `suggested_threshold`.
    """

    class_id: int
    label: str
    threshold: float
    example_count: int
    trial_count: int
    miss_count: int
    room_seconds: float
    false_alarm_count: int
    suggested_threshold: float | None

    @property
    def miss_rate(self) -> float | None:
        return self.miss_count / self.trial_count if self.trial_count else None

    @property
    def false_alarms_per_hour(self) -> float:
        return self.false_alarm_count * 3600 / self.room_seconds

    @property
    def max_false_alarms_per_hour(self) -> float:
        """The one-sided 95% upper confidence limit of a Poisson rate."""
        from scipy.special import gammaincinv

        return float(gammaincinv(self.false_alarm_count + 1, 0.95)) * 3600 / self.room_seconds

    def to_dict(self) -> dict[str, object]:
        """Return the counts and the rates, for JSON."""
        values = asdict(self) | {
            "miss_rate": self.miss_rate,
            "false_alarms_per_hour": self.false_alarms_per_hour,
            "max_false_alarms_per_hour": self.max_false_alarms_per_hour,
        }
        del values["class_id"]
        return {k: round(v, 3) if isinstance(v, float) else v for k, v in values.items()}

    def format_misses(self) -> str:
        if self.miss_rate is None:
            return "Needs two examples"
        return f"{self.miss_count} of {self.trial_count} ({self.miss_rate:.0%})"

    def format_hourly_rate(self) -> str:
        limit = _format_rate(self.max_false_alarms_per_hour)
        if not self.false_alarm_count:
            return f"up to {limit}"
        return f"about {_format_rate(self.false_alarms_per_hour)}, up to {limit}"


@dataclass(frozen=True, eq=False)
class RoomTestResult:
    """`false_alarms` holds the most confident ones, at most a few dozen, in order of time."""

    room_seconds: float
    classes: list[ClassRoomResult]
    false_alarms: list[FalseAlarm] = field(default_factory=list)

    def describe_method(self) -> str:
        seconds = round(self.room_seconds)
        duration = f"{seconds} s" if seconds < 120 else format_count(seconds // 60, "minute")
        quieter = " and ".join(str(-gain) for gain in TRIAL_GAINS_DB[1:])
        return (
            f"Measured on {duration} of the room. Up to five examples of each class were left out "
            f"in turn and mixed into it, as recorded and {quieter} dB quieter; new sounds may "
            "differ more than these do. “Up to” is a 95% limit, which a longer test lowers."
        )


def suggest_threshold(
    threshold: float, trial_scores: Sequence[float], room_peaks: Sequence[float]
) -> float | None:
    """Return `threshold` if none is better, or else the middle of the best ones.

    A lower threshold must stay `_SAFETY_MARGIN` above every room peak that does not fire now.
    """
    if not trial_scores:
        return None
    candidates = np.append(_THRESHOLDS, threshold)
    miss_rates = np.searchsorted(np.sort(trial_scores), candidates) / len(trial_scores)
    false_alarm_counts = len(room_peaks) - np.searchsorted(np.sort(room_peaks), candidates)
    costs = miss_rates + _FALSE_ALARM_COST * false_alarm_counts
    highest_quiet_peak = max((peak for peak in room_peaks if peak < threshold), default=0.0)
    costs[candidates < min(threshold, highest_quiet_peak + _SAFETY_MARGIN)] = np.inf
    if costs[-1] <= costs.min() + 1e-9:
        return threshold
    best = candidates[costs <= costs.min() + 1e-9]
    return float(best[len(best) // 2])


def _format_rate(rate: float) -> str:
    return f"{float(f'{rate:.2g}'):,g}"
