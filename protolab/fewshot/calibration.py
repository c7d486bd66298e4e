"""Temperature scaling, so that predictions with a confidence of 80% are 80% correct."""

import torch
from torch import Tensor

from protolab.fewshot.geometry import LeaveOneOutComparison

_BASE_INVERSE_TEMPERATURE = 9.3
_PRIOR_SPREAD = 1.15  # Squared distance between two clips of one class
_PRIOR_EXAMPLE_COUNT = 1.0  # The weight of `_PRIOR_SPREAD`
_SPREAD_OFFSET = 0.1
_LOG_PRIOR_STD = 0.35
_LOG_SCALE_GRID = torch.linspace(-1.5, 1.5, 25)
_LABEL_NOISE_PROBABILITY = 0.003  # Bounds the influence of a mislabelled example
_MAX_EXAMPLE_COUNT = 400
_BIN_COUNT = 15


def fit_inverse_temperature(leave_one_out: LeaveOneOutComparison) -> float:
    """Return the posterior geometric mean of the inverse temperature.

    The prior is log-normal around a value derived from the within-class spread, and the
    likelihood is that of the leave-one-out predictions.
    """
    stride = len(leave_one_out.example_indices) // _MAX_EXAMPLE_COUNT + 1
    classes = leave_one_out.classes[::stride, None]
    distances = leave_one_out.prototype_distances[::stride]
    # A query is compared with a prototype of one more example, which is closer by this factor.
    size_correction = 1 - 1 / leave_one_out.support_set.class_sizes[classes].square()
    target_distances = distances.gather(1, classes) * size_correction
    distances = distances.scatter(1, classes, target_distances)
    spread = (float(target_distances.sum()) + _PRIOR_EXAMPLE_COUNT * _PRIOR_SPREAD) / (
        len(target_distances) + _PRIOR_EXAMPLE_COUNT
    )
    candidates = _BASE_INVERSE_TEMPERATURE / (spread + _SPREAD_OFFSET) * _LOG_SCALE_GRID.exp()
    likelihoods = 1 / (candidates[:, None, None] * (target_distances - distances)).exp().sum(2)
    log_prior = -(_LOG_SCALE_GRID / _LOG_PRIOR_STD).square() / 2
    log_posterior = (likelihoods + _LABEL_NOISE_PROBABILITY).log().sum(1) + log_prior
    return float((log_posterior.softmax(0) @ candidates.log()).exp())


def compute_calibration_error(confidences: Tensor, is_correct: Tensor) -> float:
    """Return the expected calibration error over 15 confidence bins of equal width."""
    bins = (confidences * _BIN_COUNT).long().clamp(max=_BIN_COUNT - 1)
    gaps = torch.zeros(_BIN_COUNT).index_add(0, bins, confidences - is_correct.float())
    return float(gaps.abs().sum() / len(confidences))
