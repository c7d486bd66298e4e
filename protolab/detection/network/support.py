"""The support set of a class: its prototype, its frequency bands and how much its examples vary."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from protolab.detection.network.encoder import EMBEDDING_SIZE
from protolab.detection.network.events import (
    GROUP_COUNT,
    PAIR_FEATURE_COUNT,
    EventFeatures,
    compare_events,
    compute_levels,
    concatenate_events,
)

STATISTIC_COUNT = 3 * PAIR_FEATURE_COUNT + 6

# Roles of the events of a support set. A rival is an example of another class, so the class may
# be audible in it too. A negative is known not to be the class.
PADDING, POSITIVE, NEGATIVE, RIVAL = range(4)

_KERNEL_SHARPNESS = 4.0
_RIDGE_PENALTY = 0.1
_RIVAL_RIDGE_PENALTY = 0.4


@dataclass(frozen=True)
class ClassSummary:
    """What the positive examples of a class have in common."""

    examples: EventFeatures  # [..., examples]
    is_valid: Tensor  # [..., examples]
    prototype: EventFeatures  # [..., 1]
    band_weights: Tensor  # [..., bands], with a sum of 1
    statistics: Tensor  # [..., STATISTIC_COUNT]


@dataclass(frozen=True)
class Support:
    """The events that a candidate is compared with. The summary's examples come first."""

    summary: ClassSummary
    references: EventFeatures  # [..., references]
    roles: Tensor  # [..., references]
    prototype_similarities: Tensor  # [..., references, PAIR_FEATURE_COUNT]
    ridge_coefficients: Tensor  # [..., references, 2]


def _compute_band_weights(examples: EventFeatures, shares: Tensor, band_mask: Tensor) -> Tensor:
    """Weight the bands in which most examples exceed their background."""
    spectrum = examples.segments[..., 1:-1, EMBEDDING_SIZE:].detach()
    profile = (spectrum.square().mean(-2).sqrt() * shares[..., None]).sum(-2) * band_mask
    profile = profile / (profile.amax(-1, keepdim=True) + 1e-4)
    padded = F.pad(profile, (1, 1))
    widened = padded[..., :-2].maximum(padded[..., 2:]).maximum(profile)
    weights = (widened**3 + 0.01) * band_mask
    return weights / weights.sum(-1, keepdim=True)


def summarize_class(
    examples: EventFeatures, is_valid: Tensor, band_mask: Tensor, is_sustained: Tensor
) -> ClassSummary:
    """`is_valid` is [..., examples], `band_mask` [..., bands] and `is_sustained` [...]."""
    count = is_valid.sum(-1, keepdim=True).clamp(min=1)
    shares = is_valid / count
    log_durations = examples.durations.log()
    mean_segments = (examples.segments * shares[..., None, None]).sum(-3, keepdim=True)
    mean_log_duration = (log_durations * shares).sum(-1, keepdim=True)
    band_weights = _compute_band_weights(examples, shares, band_mask)
    with torch.no_grad():
        other_count = (count - 1).clamp(min=1)
        excess = (mean_segments - examples.segments) / other_count[..., None, None]
        leave_one_out = EventFeatures(
            mean_segments + excess,
            (mean_log_duration + (mean_log_duration - log_durations) / other_count).exp(),
        )
        to_others = compare_events(examples, leave_one_out, band_weights)
        to_others = to_others.diagonal(dim1=-3, dim2=-2).mT
        is_self = torch.eye(is_valid.shape[-1], dtype=torch.bool, device=is_valid.device)
        is_excluded = (is_self | ~is_valid[..., None, :])[..., None]
        pairwise = compare_events(examples, examples, band_weights)
        to_nearest = pairwise.masked_fill(is_excluded, -1).amax(-2)
        consistency = [
            (to_others * shares[..., None]).sum(-2),
            to_others.masked_fill(~is_valid[..., None], 1).amin(-2),
            (to_nearest * shares[..., None]).sum(-2),
        ]
        deviations = (log_durations - mean_log_duration).abs()
        statistics = [
            torch.cat(consistency, -1) * (count > 1),
            (count == 1).float(),
            2 / count.clamp(max=10),
            mean_log_duration * 0.5 - 1.3,
            (deviations * shares).sum(-1, keepdim=True) * 3,
            (compute_levels(examples, band_weights) * shares).sum(-1, keepdim=True) * 2,
            is_sustained[..., None].float(),
        ]
    prototype = EventFeatures(mean_segments, mean_log_duration.exp())
    return ClassSummary(examples, is_valid, prototype, band_weights, torch.cat(statistics, -1))


def compute_kernel(similarities: Tensor) -> Tensor:
    """Reduce the last axis of `compare_events` features to a positive semi-definite kernel."""
    cosine = similarities[..., : 2 * GROUP_COUNT].mean(-1)
    return 0.3 * cosine + 0.7 * (_KERNEL_SHARPNESS * (cosine - 1)).exp()


def build_support(summary: ClassSummary, negatives: EventFeatures, roles: Tensor) -> Support:
    """Add `negatives`, whose `roles` [..., negatives] are `NEGATIVE`, `RIVAL` or `PADDING`."""
    references = concatenate_events([summary.examples, negatives])
    roles = torch.cat([summary.is_valid * POSITIVE, roles], -1)
    keys = concatenate_events([references, summary.prototype])
    similarities = compare_events(references, keys, summary.band_weights)
    is_valid = roles != PADDING
    kernel = (
        compute_kernel(similarities[..., :-1, :]) * is_valid[..., None] * is_valid[..., None, :]
    )
    penalties = torch.where(roles == RIVAL, _RIVAL_RIDGE_PENALTY, _RIDGE_PENALTY)
    targets = torch.stack([roles == POSITIVE, roles > POSITIVE], -1).float()
    coefficients = torch.linalg.solve_ex(kernel + penalties.diag_embed(), targets).result
    return Support(summary, references, roles, similarities[..., -1, :], coefficients)
