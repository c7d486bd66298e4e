import numpy as np
import pytest
from scipy.stats import binomtest

from protolab.services.annotation.precision import (
    StratifiedSampler,
    Stratum,
    choose_threshold,
    estimate_precision_curve,
)


def test_one_large_stratum_gives_the_clopper_pearson_interval():
    (estimate,) = estimate_precision_curve([Stratum(0.5, 10**7, 50, 45)])
    expected = binomtest(45, 50).proportion_ci()
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected), abs=1e-4)


def test_strata_are_weighted_by_their_detection_counts():
    curve = estimate_precision_curve([Stratum(0.5, 900, 10, 2), Stratum(0.9, 100, 10, 10)])
    assert [item.precision for item in curve] == pytest.approx([0.28, 1])


def test_many_answers_in_one_stratum_do_not_vouch_for_another():
    curve = estimate_precision_curve([Stratum(0.5, 300, 6, 6), Stratum(0.9, 900, 90, 90)])
    assert curve[0].low < 0.75 + 0.25 * binomtest(6, 6).proportion_ci().low


def test_a_census_has_no_uncertainty():
    (estimate,) = estimate_precision_curve([Stratum(0.5, 20, 20, 18)])
    assert estimate.low == estimate.precision == estimate.high == 0.9


def test_the_curve_ends_at_the_first_stratum_without_answers():
    strata = [Stratum(0.2, 50, 5, 5), Stratum(0.5, 50, 0, 0), Stratum(0.9, 50, 5, 5)]
    assert [item.threshold for item in estimate_precision_curve(strata)] == [0.9]


def test_a_few_correct_answers_do_not_justify_a_threshold():
    assert choose_threshold(estimate_precision_curve([Stratum(0.9, 5000, 20, 20)]), 0.9) is None
    assert choose_threshold(estimate_precision_curve([Stratum(0.9, 5000, 40, 40)]), 0.9)


def test_answers_after_a_skipped_detection_do_not_count():
    sampler = StratifiedSampler(range(100), [0.6] * 100)
    ids = sampler.list_next({}, 10)
    verdicts = {key: True for key in ids if key != ids[3]}
    assert sampler.count_strata(verdicts) == [Stratum(0.5, 100, 3, 3)]
    assert sampler.list_next(verdicts, 1) == [ids[3]]


@pytest.mark.parametrize(("count", "exponent"), [(150, 1), (3000, 0.3), (3000, 3)])
def test_intervals_cover_the_precision_and_thresholds_reach_the_target(rng, count, exponent):
    scores = rng.uniform(0.05, 1, count)
    is_correct = rng.random(count) < scores**exponent
    is_covered, is_reached = [], []
    for first_id in range(0, 60 * count, count):
        sampler = StratifiedSampler(first_id + np.arange(count), scores)
        verdicts = {key: bool(is_correct[key - first_id]) for key in sampler.list_next({}, 96)}
        curve = estimate_precision_curve(sampler.count_strata(verdicts))
        actual = {item: is_correct[scores >= item.threshold].mean() for item in curve}
        is_covered.append([item.low <= actual[item] <= item.high for item in curve])
        if chosen := choose_threshold(curve, 0.7):
            is_reached.append(actual[chosen] >= 0.7)
    assert np.mean(is_covered, 0).min() >= 0.9 and np.mean(is_reached) >= 0.95
