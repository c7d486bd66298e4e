"""Estimating precision from a random sample of detections, stratified by score.

Each detection has a pseudo-random rank that depends only on its ID. A stratum's sample is its
longest run of answered detections from the first rank. So skipping hard cases cannot bias it, and
it remains a uniform sample when recordings are added.

Intervals are Clopper-Pearson's, extended to unequal weights as Fay and Feuer (1997) extend the
Poisson interval. They apply to the unanswered detections only, since the answered ones are known.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from protolab.detection.interface import MIN_CANDIDATE_CONFIDENCE

STRATUM_EDGES = (MIN_CANDIDATE_CONFIDENCE, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99)
ERROR_RATE = 0.05
_INITIAL_ANSWER_COUNT = 2  # Of each stratum, which are asked first so that the curve appears


@dataclass(frozen=True)
class Stratum:
    """The detections from `min_score` up to the next stratum's."""

    min_score: float
    detection_count: int
    answer_count: int
    correct_count: int


@dataclass(frozen=True)
class PrecisionEstimate:
    """The precision of the detections that score at least `threshold`, with its 95% interval.

    `simultaneous_low` is a lower bound that holds for all thresholds of the curve at once, with
    95% confidence. Unlike `low`, it stays valid for a threshold that was chosen from the curve.
    """

    threshold: float
    detection_count: int
    answer_count: int
    precision: float
    low: float
    high: float
    simultaneous_low: float


class StratifiedSampler:
    """The order in which one population of detections is sampled."""

    def __init__(self, detection_ids: ArrayLike, scores: ArrayLike) -> None:
        ids = np.asarray(detection_ids, np.int64)
        order = np.argsort(_hash_ids(ids))
        indices = np.digitize(np.asarray(scores, float), STRATUM_EDGES)[order] - 1
        self._ranked_ids = {
            edge: members
            for index, edge in enumerate(STRATUM_EDGES)
            if len(members := ids[order][indices == index])
        }

    def count_strata(self, verdicts: Mapping[int, bool]) -> list[Stratum]:
        """Return the non-empty strata by rising score. `verdicts` is by detection ID."""
        strata = []
        for edge, ids in self._ranked_ids.items():
            answer_count = correct_count = 0
            for key in ids[: len(verdicts)].tolist():
                if key not in verdicts:
                    break
                answer_count, correct_count = answer_count + 1, correct_count + verdicts[key]
            strata.append(Stratum(edge, len(ids), answer_count, correct_count))
        return strata

    def list_next(self, verdicts: Mapping[int, bool], count: int) -> list[int]:
        """Return the IDs of the next `count` detections to ask about.

        A stratum's share is its weight in the precision at its own lower edge, reduced for low
        scores. It does not depend on the answers.
        """
        queue, count_above = [], 0
        for edge, ids in reversed(self._ranked_ids.items()):
            count_above += len(ids)
            share = edge * len(ids) / count_above
            for rank, key in enumerate(ids[: len(verdicts) + count].tolist()):
                if key not in verdicts:
                    is_initial = rank < _INITIAL_ANSWER_COUNT
                    queue.append((rank if is_initial else (rank + 0.5) / share, -edge, key))
        return [key for *_, key in sorted(queue)[:count]]


def estimate_precision_curve(strata: Sequence[Stratum]) -> list[PrecisionEstimate]:
    """Return an estimate at each stratum's edge above which every stratum has an answer."""
    curve = []
    for index in reversed(range(len(strata))):
        above = strata[index:]
        if not above[0].answer_count:
            break
        precision, low, high = _estimate_precision(above, ERROR_RATE / 2)
        curve.append(
            PrecisionEstimate(
                threshold=above[0].min_score,
                detection_count=sum(item.detection_count for item in above),
                answer_count=sum(item.answer_count for item in above),
                precision=precision,
                low=low,
                high=high,
                simultaneous_low=_estimate_precision(above, ERROR_RATE / max(2, len(strata)))[1],
            )
        )
    return curve[::-1]


def choose_threshold(
    curve: Sequence[PrecisionEstimate], target_precision: float
) -> PrecisionEstimate | None:
    """Return the lowest threshold whose precision is shown to reach `target_precision`."""
    return next((item for item in curve if item.simultaneous_low >= target_precision), None)


def _estimate_precision(
    strata: Sequence[Stratum], tail_probability: float
) -> tuple[float, float, float]:
    """Return the estimate, and the bounds that each fail with at most `tail_probability`."""
    total, answered, correct = np.array(
        [(item.detection_count, item.answer_count, item.correct_count) for item in strata], float
    ).T
    unanswered_count = (total - answered).sum()
    counts = np.zeros(3)  # Of the correct unanswered detections
    if unanswered_count:
        weights = (total - answered) / unanswered_count / answered  # Of one answer
        # A finite number of unanswered detections varies about the rate.
        inflation = 1 + 1 / (unanswered_count * (answered @ weights**2))
        max_correct, max_wrong = (
            math.ceil(unanswered_count * _bound_rate(weights, *pair, inflation, tail_probability))
            for pair in ((correct, answered - correct), (answered - correct, correct))
        )
        counts[:] = (
            unanswered_count * (correct @ weights),
            unanswered_count - max_wrong,
            max_correct,
        )
    precision, low, high = ((correct.sum() + counts) / total.sum()).clip(0, 1).tolist()
    return precision, low, high


def _bound_rate(
    weights: np.ndarray,
    counts: np.ndarray,
    other_counts: np.ndarray,
    inflation: float,
    tail_probability: float,
) -> float:
    """Return an upper bound on the weighted rate of an outcome. The arrays are [strata].

    It assumes one more such outcome of the largest weight, because a sparsely sampled stratum
    can hide many.
    """
    from scipy.special import betaincinv  # Slow to import

    if not (other_rate := other_counts @ weights):
        return 1.0
    extra_weight = inflation * weights.max()
    rate = counts @ weights + extra_weight
    scale = (inflation * (counts @ weights**2) + extra_weight**2) / rate
    other_scale = inflation * (other_counts @ weights**2) / other_rate
    # The quantile of X / (X + Y), for gamma variables with these means and scales
    quantile = betaincinv(rate / scale, other_rate / other_scale, 1 - tail_probability)
    return float(quantile * scale / (quantile * scale + (1 - quantile) * other_scale))


def _hash_ids(ids: np.ndarray) -> np.ndarray:
    """The SplitMix64 finalizer. Stored samples depend on it, so it must not change."""
    values = ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))
