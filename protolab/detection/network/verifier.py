"""The second stage: a calibrated logit for each candidate, from the examples and the negatives."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from protolab.detection.network.events import (
    PAIR_FEATURE_COUNT,
    SEGMENT_COUNT,
    EventFeatures,
    compare_events,
    concatenate_events,
    pool_segments,
)
from protolab.detection.network.proposals import END, LOG_DURATION, ONSET
from protolab.detection.network.support import (
    NEGATIVE,
    POSITIVE,
    RIVAL,
    STATISTIC_COUNT,
    Support,
    compute_kernel,
)

_PAIR_WIDTH = 48
_WIDTH = 128
_PROPOSAL_FEATURE_COUNT = 3 * (SEGMENT_COUNT + 2) + 2
_SIMILARITY_GAIN = 3.0


def describe_proposals(scores: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """Summarise first-stage `scores` [..., frames, scores] over events [..., events]."""
    probabilities = pool_segments(scores[..., :LOG_DURATION].sigmoid(), starts, ends).flatten(-2)
    bounds = [scores[..., ONSET].gather(-1, starts), scores[..., END].gather(-1, ends - 1)]
    return torch.cat([probabilities, torch.stack(bounds, -1).clamp(-8, 8) * 0.3], -1)


class VerifierInputs(NamedTuple):
    candidates: Tensor  # [..., candidates, d]
    pairs: Tensor  # [..., candidates, references, PAIR_FEATURE_COUNT]
    references: Tensor  # [..., references, PAIR_FEATURE_COUNT]
    role_flags: Tensor  # [..., references, 3]: positive, negative, rival


def compare_candidates(
    candidates: EventFeatures, proposals: Tensor, support: Support
) -> VerifierInputs:
    summary, roles = support.summary, support.roles
    keys = concatenate_events([support.references, summary.prototype])
    similarities = compare_events(candidates, keys, summary.band_weights)
    to_references, to_prototype = similarities[..., :-1, :], similarities[..., -1, :]
    features = [
        to_prototype * _SIMILARITY_GAIN,
        summary.statistics[..., None, :].expand(*to_prototype.shape[:-1], -1),
        proposals,
        compute_kernel(to_references) @ support.ridge_coefficients * _SIMILARITY_GAIN,
    ]
    role_flags = torch.stack([roles == POSITIVE, roles == NEGATIVE, roles == RIVAL], -1).float()
    return VerifierInputs(
        torch.cat(features, -1), to_references, support.prototype_similarities, role_flags
    )


class EventVerifier(nn.Module):
    """A relation network over the prototype, each reference event and a kernel ridge classifier."""

    def __init__(self) -> None:
        super().__init__()
        context_size = PAIR_FEATURE_COUNT + STATISTIC_COUNT + _PROPOSAL_FEATURE_COUNT + 2
        self.context = nn.Linear(context_size, _WIDTH)
        self.pair_input = nn.Linear(PAIR_FEATURE_COUNT, _PAIR_WIDTH)
        self.pair_context = nn.Linear(_WIDTH, _PAIR_WIDTH)
        self.pair_reference = nn.Linear(PAIR_FEATURE_COUNT + 3, _PAIR_WIDTH)
        self.pair_output = nn.Linear(_PAIR_WIDTH, _PAIR_WIDTH)
        self.output = nn.Sequential(
            nn.Linear(_WIDTH + 4 * _PAIR_WIDTH, _WIDTH),
            nn.GELU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.GELU(),
            nn.Linear(_WIDTH, 1),
        )

    def forward(self, candidates: EventFeatures, proposals: Tensor, support: Support) -> Tensor:
        """Return logits [..., candidates]; `proposals` come from `describe_proposals`."""
        return self.compute_logits(compare_candidates(candidates, proposals, support))

    def compute_logits(self, inputs: VerifierInputs) -> Tensor:
        context = F.gelu(self.context(inputs.candidates))
        references = torch.cat([inputs.references, inputs.role_flags], -1) * _SIMILARITY_GAIN
        pairs = (
            self.pair_input(inputs.pairs * _SIMILARITY_GAIN)
            + self.pair_context(context)[..., None, :]
            + self.pair_reference(references)[..., None, :, :]
        )
        pairs = self.pair_output(F.gelu(pairs)).relu()
        positives, negatives, rivals = (
            pairs * flags[..., None, :, None] for flags in inputs.role_flags.unbind(-1)
        )
        positive_count = inputs.role_flags[..., 0].sum(-1).clamp(min=1)[..., None, None]
        pooled = [
            context,
            positives.sum(-2) / positive_count,
            positives.amax(-2),
            negatives.amax(-2),
            rivals.amax(-2),
        ]
        logits: Tensor = self.output(torch.cat(pooled, -1))
        return logits[..., 0]
