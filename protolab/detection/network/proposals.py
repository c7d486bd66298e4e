"""The first stage: per-frame scores for each class, and the candidate events that they imply."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from protolab.detection.network.encoder import EMBEDDING_SIZE, FRAME_SIZE
from protolab.detection.network.events import (
    GROUP_COUNT,
    MAX_EVENT_FRAMES,
    SEGMENT_COUNT,
    compute_segment_bounds,
    normalize_vectors,
)
from protolab.detection.network.support import STATISTIC_COUNT, ClassSummary

# Channels of the scores: three logits, and the log of the duration in frames of an event whose
# last frame is this one.
ACTIVITY, ONSET, END, LOG_DURATION = range(4)
SCORE_COUNT = 4
STATE_SIZE = 48
KEY_EXAMPLE_COUNT = 8
PEAK_RADIUS_FRAMES = 2
HEAD_LOOKAHEAD_FRAMES = 3
MIN_END_LOGIT = -3.5

_DILATIONS = (1, 2, 4, 8, 16, 32, 1)
_KEYS_PER_EXAMPLE = 4
_INTERACTION_SIZE = 12
_CUE_SIZE = 8
_ONSET_SEARCH_FRAMES = 24
_FILTER_COUNTS = (
    SEGMENT_COUNT,
    GROUP_COUNT,
    _INTERACTION_SIZE,
    _CUE_SIZE,
    _KEYS_PER_EXAMPLE * KEY_EXAMPLE_COUNT,
)
_INPUT_SIZE = sum(_FILTER_COUNTS[:-1]) + _KEYS_PER_EXAMPLE + SEGMENT_COUNT + 8

HEAD_CONTEXT_FRAMES = MAX_EVENT_FRAMES + 2 * sum(_DILATIONS)


@dataclass(frozen=True)
class Template:
    """A class as the first stage needs it. No size depends on the number of examples."""

    embedding_filters: Tensor  # [..., filters, EMBEDDING_SIZE]
    spectrum_filters: Tensor  # [..., SEGMENT_COUNT + 1, bands]; the last holds the band weights
    modulation: Tensor  # [..., 2, STATE_SIZE]
    duration: Tensor  # [...], the geometric mean in frames


def stack_templates(templates: list[Template]) -> Template:
    names = [field.name for field in fields(Template)]
    return Template(*(torch.stack([getattr(item, name) for item in templates]) for name in names))


def _select_keys(summary: ClassSummary) -> Tensor:
    """Return unit vectors for each quarter of the first `KEY_EXAMPLE_COUNT` examples."""
    embeddings = summary.examples.segments[..., :KEY_EXAMPLE_COUNT, 1:-1, :EMBEDDING_SIZE]
    keys = normalize_vectors(embeddings.unflatten(-2, (_KEYS_PER_EXAMPLE, -1)).mean(-2))
    keys = keys * summary.is_valid[..., :KEY_EXAMPLE_COUNT, None, None]
    return F.pad(keys, (0, 0, 0, 0, 0, KEY_EXAMPLE_COUNT - keys.shape[-3])).flatten(-3, -2)


def _apply_filters(filters: Tensor, values: Tensor) -> Tensor:
    """Map [..., classes, filters, d] and [..., frames, d] to [..., classes, filters, frames]."""
    products = filters.flatten(-3, -2) @ values.mT
    return products.unflatten(-2, (-1, filters.shape[-2]))


def _average_past(values: Tensor, first_lag: Tensor, end_lag: Tensor) -> Tensor:
    """At frame t, average [..., rows, frames] from `t + 1 - first_lag` to `t - end_lag`."""
    totals = F.pad(values.cumsum(-1), (MAX_EVENT_FRAMES, 0))
    indices = torch.arange(values.shape[-1], device=values.device) + MAX_EVENT_FRAMES
    lower, upper = (totals.gather(-1, indices - lag[..., None]) for lag in (first_lag, end_lag))
    return (upper - lower) / (first_lag - end_lag)[..., None]


def _match_template(frames: Tensor, template: Template) -> Tensor:
    """Return [..., classes, features, frames]; aligned features end at their frame."""
    embeddings, spectrum = frames[..., :EMBEDDING_SIZE], frames[..., EMBEDDING_SIZE:].detach()
    products = _apply_filters(template.embedding_filters, normalize_vectors(embeddings))
    segments, groups, interactions, cues, keys = products.split(_FILTER_COUNTS, -2)
    nearest = keys.unflatten(-2, (KEY_EXAMPLE_COUNT, _KEYS_PER_EXAMPLE)).amax(-3)
    duration = template.duration.round().long().clamp(1, MAX_EVENT_FRAMES)[..., None]
    lower, upper = compute_segment_bounds(duration[..., 0])
    aligned = _average_past(segments, duration - lower, duration - upper)

    spectral = _apply_filters(template.spectrum_filters, spectrum)
    shapes, level = spectral[..., :-1, :], spectral[..., -1:, :]
    power = _apply_filters(template.spectrum_filters[..., -1:, :], spectrum.square())
    covariance = _average_past(shapes, duration - lower, duration - upper).mean(-2, keepdim=True)
    mean_level, mean_power = (_average_past(x, duration, duration * 0) for x in (level, power))
    deviation = ((mean_power - mean_level.square()).clamp(min=0) + 1e-4).sqrt()
    frame_deviation = ((power - level.square()).clamp(min=0) + 1e-4).sqrt()
    features = [
        segments,
        groups,
        interactions,
        cues,
        nearest,
        aligned,
        aligned.amin(-2, keepdim=True),
        covariance / deviation,
        (shapes.mean(-2, keepdim=True) / frame_deviation).clamp(-2, 2),
        shapes[..., :1, :],
        level,
        frame_deviation,
        mean_level,
        deviation,
    ]
    return torch.cat(features, -2) * 3


class ProposalHead(nn.Module):
    """A causal relation network that scores each class independently."""

    def __init__(self) -> None:
        super().__init__()
        self.interaction = nn.Parameter(torch.randn(_INTERACTION_SIZE, EMBEDDING_SIZE))
        self.cues = nn.Parameter(torch.randn(_CUE_SIZE, EMBEDDING_SIZE) * 0.1)
        self.modulation = nn.Sequential(
            nn.Linear(STATISTIC_COUNT, 96), nn.GELU(), nn.Linear(96, 2 * STATE_SIZE)
        )
        self.input = nn.Linear(_INPUT_SIZE, STATE_SIZE)
        self.blocks = nn.ModuleList(
            nn.Conv2d(STATE_SIZE, STATE_SIZE, (1, 3), dilation=(1, dilation))
            for dilation in _DILATIONS
        )
        self.output = nn.Linear(STATE_SIZE, SCORE_COUNT)
        with torch.no_grad():
            self.output.bias.copy_(torch.tensor([-2.0, -3.0, -3.0, 0.0]))

    def build_template(self, summary: ClassSummary) -> Template:
        segments = summary.prototype.segments[..., 0, 1:-1, :]
        embeddings, spectrum = segments.split([EMBEDDING_SIZE, FRAME_SIZE - EMBEDDING_SIZE], -1)
        mean = normalize_vectors(embeddings.mean(-2, keepdim=True))
        group_masks = torch.eye(GROUP_COUNT, device=mean.device)
        group_masks = group_masks.repeat_interleave(EMBEDDING_SIZE // GROUP_COUNT, 1)
        filters = [
            normalize_vectors(embeddings),
            normalize_vectors(mean * group_masks),
            mean * self.interaction,
            self.cues.expand(*mean.shape[:-2], -1, -1),
            _select_keys(summary),
        ]
        weights = summary.band_weights[..., None, :]

        def average(values: Tensor) -> Tensor:
            return (values * weights).sum(-1, keepdim=True).mean(-2, keepdim=True)

        centered = (spectrum - average(spectrum)).detach()
        shapes = centered * weights * (average(centered.square()) + 1e-4).rsqrt()
        return Template(
            embedding_filters=torch.cat(filters, -2),
            spectrum_filters=torch.cat([shapes, weights], -2),
            modulation=self.modulation(summary.statistics).unflatten(-1, (2, STATE_SIZE)),
            duration=summary.prototype.durations[..., 0],
        )

    def forward(self, frames: Tensor, template: Template) -> Tensor:
        """Map [..., frames, d] and templates [..., classes] to [..., classes, frames, scores]."""
        frames = F.pad(frames, (0, 0, 0, HEAD_LOOKAHEAD_FRAMES))
        hidden = self.input(_match_template(frames, template).mT)
        scale, shift = template.modulation.split(1, -2)
        hidden = torch.addcmul(shift, hidden, 1 + scale)
        shape = hidden.shape
        hidden = hidden.reshape(-1, 1, shape[-2], STATE_SIZE).permute(0, 3, 1, 2)
        for block, dilation in zip(self.blocks, _DILATIONS, strict=True):
            hidden = hidden + block(F.pad(hidden, (2 * dilation, 0)).relu_())
        hidden = hidden.permute(0, 2, 3, 1).reshape(shape)[..., HEAD_LOOKAHEAD_FRAMES:, :]
        logits, log_ratio = self.output(hidden.relu()).split([LOG_DURATION, 1], -1)
        return torch.cat([logits, log_ratio + template.duration.log()[..., None, None]], -1)


def find_peaks(logits: Tensor) -> Tensor:
    """Return a mask of the local maxima of [..., frames]; the first of equal values wins."""
    padded = F.pad(logits, (PEAK_RADIUS_FRAMES, PEAK_RADIUS_FRAMES), value=-torch.inf)
    frame_count = logits.shape[-1]
    is_peak = logits > MIN_END_LOGIT
    for offset in range(PEAK_RADIUS_FRAMES):
        earlier = padded.narrow(-1, offset, frame_count)
        later = padded.narrow(-1, 2 * PEAK_RADIUS_FRAMES - offset, frame_count)
        is_peak = is_peak & (logits > earlier) & (logits >= later)
    return is_peak


def estimate_starts(scores: Tensor, ends: Tensor) -> Tensor:
    """Return the first frames of the events with exclusive `ends` [..., events].

    The regressed duration is a Gaussian prior for the choice of a frame by its onset logit.
    """
    durations = scores[..., LOG_DURATION].gather(-1, ends - 1).exp().clamp(1, MAX_EVENT_FRAMES)
    offsets = torch.arange(-_ONSET_SEARCH_FRAMES, _ONSET_SEARCH_FRAMES + 1, device=ends.device)
    options = (durations.round().long()[..., None] + offsets).clamp(1, MAX_EVENT_FRAMES)
    starts = (ends[..., None] - options).clamp(min=0)
    onsets = F.logsigmoid(scores[..., ONSET].gather(-1, starts.flatten(-2))).reshape(starts.shape)
    deviations = (options - durations[..., None]) / (0.12 * durations[..., None] + 0.5)
    best = (onsets - 0.5 * deviations.square()).argmax(-1, keepdim=True)
    return starts.gather(-1, best)[..., 0]


def propose_events(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Return the starts and exclusive ends of the candidates in one class's [frames, scores]."""
    ends = find_peaks(scores[:, END]).nonzero()[:, 0] + 1
    return estimate_starts(scores, ends), ends
