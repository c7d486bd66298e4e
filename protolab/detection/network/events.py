"""Fixed-size descriptions of events, and the similarities between them."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from protolab.detection.network.encoder import EMBEDDING_SIZE

SEGMENT_COUNT = 8
GROUP_COUNT = 4
MAX_EVENT_FRAMES = 200
MARGIN_FRAMES = 3
PAIR_FEATURE_COUNT = 2 * GROUP_COUNT + 3 * SEGMENT_COUNT + 2 + 5 + 4


@dataclass(frozen=True)
class EventFeatures:
    """Events whose frames are averaged in `SEGMENT_COUNT` equal segments and two margins."""

    segments: Tensor  # [..., events, SEGMENT_COUNT + 2, FRAME_SIZE]
    durations: Tensor  # [..., events], in frames

    def select(self, indices: Tensor | slice) -> EventFeatures:
        return EventFeatures(self.segments[..., indices, :, :], self.durations[..., indices])


def concatenate_events(parts: list[EventFeatures]) -> EventFeatures:
    return EventFeatures(
        torch.cat([part.segments for part in parts], -3),
        torch.cat([part.durations for part in parts], -1),
    )


def compute_segment_bounds(durations: Tensor) -> tuple[Tensor, Tensor]:
    """Return the first and end frames [..., `SEGMENT_COUNT`], relative to the event's start."""
    indices = torch.arange(SEGMENT_COUNT, device=durations.device)
    lower = durations[..., None] * indices // SEGMENT_COUNT
    upper = durations[..., None] * (indices + 1) // SEGMENT_COUNT
    return lower, upper.maximum(lower + 1)


def pool_segments(values: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """Average `values` [..., frames, d] in the segments of events [..., events].

    Frames outside `values` count as zeros.
    """
    lower, upper = compute_segment_bounds(ends - starts)
    starts, ends = starts[..., None], ends[..., None]
    lower = torch.cat([starts - MARGIN_FRAMES, starts + lower, ends], -1)
    upper = torch.cat([starts, starts + upper, ends + MARGIN_FRAMES], -1)
    totals = F.pad(values.cumsum(-2), (0, 0, 1, 0))

    def gather_totals(bounds: Tensor) -> Tensor:
        indices = bounds.clamp(0, values.shape[-2]).flatten(-2)[..., None]
        gathered = totals.gather(-2, indices.expand(*indices.shape[:-1], values.shape[-1]))
        return gathered.reshape(*bounds.shape, values.shape[-1])

    return (gather_totals(upper) - gather_totals(lower)) / (upper - lower)[..., None]


def describe_events(frames: Tensor, starts: Tensor, ends: Tensor) -> EventFeatures:
    """`starts` and exclusive `ends` [..., events] index `frames` [..., frames, `FRAME_SIZE`]."""
    return EventFeatures(pool_segments(frames, starts, ends), (ends - starts).float())


def normalize_vectors(vectors: Tensor, epsilon: float = 1e-3) -> Tensor:
    """Scale the last axis to unit length; a vector near zero stays near zero."""
    return vectors * (vectors.square().sum(-1, keepdim=True) + epsilon).rsqrt()


def _standardize(values: Tensor, weights: Tensor) -> Tensor:
    """Map [..., rows, bands] to vectors whose dot products are weighted correlations."""
    mean = (values * weights).sum(-1, keepdim=True).mean(-2, keepdim=True)
    return normalize_vectors(((values - mean) * weights.sqrt()).flatten(-2), 1e-5)


def compute_levels(events: EventFeatures, band_weights: Tensor) -> Tensor:
    """Return [..., events]: the level above the background in the weighted bands."""
    spectrum = events.segments[..., 1:-1, EMBEDDING_SIZE:].detach()
    return ((spectrum.square().mean(-2) * band_weights[..., None, :]).sum(-1) + 1e-4).sqrt()


def _list_spectral_views(events: EventFeatures, band_weights: Tensor) -> list[Tensor]:
    spectrum = events.segments[..., EMBEDDING_SIZE:].detach()
    weights = band_weights[..., None, None, :]
    uniform = (weights > 0) / (weights > 0).sum(-1, keepdim=True)
    envelope = (spectrum * weights).sum(-1)
    return [
        _standardize(spectrum, uniform),
        _standardize(spectrum, weights),
        _standardize(spectrum[..., 1:-1, :].mean(-2, keepdim=True), uniform),
        _standardize(spectrum - spectrum.mean(-2, keepdim=True), weights),
        normalize_vectors(envelope - envelope.mean(-1, keepdim=True), 1e-5),
    ]


def _list_embedding_views(events: EventFeatures) -> tuple[Tensor, Tensor, Tensor]:
    """Unit vectors: each group's sequence, each group's mean, and each segment."""
    embeddings = events.segments[..., :EMBEDDING_SIZE]
    groups = embeddings[..., 1:-1, :].unflatten(-1, (GROUP_COUNT, -1)).movedim(-2, -4)
    return (
        normalize_vectors(groups.flatten(-2)),
        normalize_vectors(groups.mean(-2)),
        normalize_vectors(embeddings).flatten(-3, -2),
    )


def compare_events(queries: EventFeatures, keys: EventFeatures, band_weights: Tensor) -> Tensor:
    """Return [..., queries, keys, `PAIR_FEATURE_COUNT`]; `band_weights` [..., bands] sum to 1.

    The first `2 * GROUP_COUNT` features are cosines of groups of embedding dimensions.
    """
    views = zip(_list_embedding_views(queries), _list_embedding_views(keys), strict=True)
    aligned, pooled, segments = (query @ key.mT for query, key in views)
    segments = segments.unflatten(-1, (-1, SEGMENT_COUNT + 2))
    segments = segments.unflatten(-3, (-1, SEGMENT_COUNT + 2)).transpose(-3, -2)
    inner = segments[..., 1:-1, 1:-1]
    spectral_views = zip(
        _list_spectral_views(queries, band_weights),
        _list_spectral_views(keys, band_weights),
        strict=True,
    )
    duration_ratio = (queries.durations[..., None] / keys.durations[..., None, :]).log()
    query_levels = compute_levels(queries, band_weights)[..., None]
    key_levels = compute_levels(keys, band_weights)[..., None, :]
    scalars = [
        *(query @ key.mT for query, key in spectral_views),
        duration_ratio * 0.5,
        duration_ratio.abs() * 0.5,
        (query_levels / key_levels).log() * 0.5,
        query_levels + key_levels,
    ]
    features = [
        aligned.movedim(-3, -1),
        pooled.movedim(-3, -1),
        segments.diagonal(dim1=-2, dim2=-1),
        inner.amax(-1),
        inner.amax(-2),
        torch.stack(scalars, -1),
    ]
    return torch.cat(features, -1)
