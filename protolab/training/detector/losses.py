"""The losses of a batch of episodes: both stages, a contrastive term and distillation."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from protolab.detection.network.encoder import EMBEDDING_SIZE
from protolab.detection.network.events import (
    EventFeatures,
    concatenate_events,
    describe_events,
    normalize_vectors,
)
from protolab.detection.network.frontend import SPECTRUM_SIZE
from protolab.detection.network.model import DetectorNetwork
from protolab.detection.network.proposals import (
    ACTIVITY,
    END,
    LOG_DURATION,
    ONSET,
    estimate_starts,
    find_peaks,
)
from protolab.detection.network.support import (
    NEGATIVE,
    RIVAL,
    ClassSummary,
    build_support,
    summarize_class,
)
from protolab.detection.network.verifier import (
    VerifierInputs,
    compare_candidates,
    describe_proposals,
)
from protolab.training.detector.bank import TEACHER_SIZE
from protolab.training.detector.episodes import SCENE_COUNT, Batch
from protolab.training.detector.families import CLASS_COUNT
from protolab.training.detector.scenes import SCENE_FRAMES

LOSS_WEIGHTS = {
    "activity": 2.0,
    "onset": 4.0,
    "end": 6.0,
    "duration": 0.4,
    "verifier": 1.0,
    "contrastive": 0.08,
    "distillation": 0.8,
}

_CANDIDATE_COUNT = 24
_NEGATIVE_COUNT = 10
_SHOTS_PER_RIVAL = 2
_CONTRASTIVE_SCALE = 14.0


@dataclass(frozen=True)
class Candidates:
    """Each tensor is [episodes, scenes, classes, candidates]."""

    starts: Tensor
    ends: Tensor
    is_valid: Tensor
    priorities: Tensor
    targets: Tensor  # 1 for a correct detection, 0 for a false one
    overlaps: Tensor  # The highest IoU with an event of the class


@dataclass(frozen=True)
class Outcome:
    losses: dict[str, Tensor]
    candidates: Candidates
    verifier_inputs: VerifierInputs
    logits: Tensor  # The verifier's, for `candidates`
    has_examples: Tensor  # [episodes, scenes, classes]


def _average(values: Tensor, weights: Tensor) -> Tensor:
    weights = weights.expand_as(values)
    return (values * weights).sum() / weights.sum().clamp(min=1)


def compute_verifier_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return _average(F.binary_cross_entropy_with_logits(logits, targets, reduction="none"), weights)


def _describe_spans(frames: Tensor, starts: Tensor, ends: Tensor) -> EventFeatures:
    """Describe spans [episodes, ...] of the joined scenes [episodes, frames, d]."""
    events = describe_events(frames, starts.flatten(1), ends.maximum(starts + 1).flatten(1))
    shape = starts.shape[1:]
    return EventFeatures(events.segments.unflatten(1, shape), events.durations.unflatten(1, shape))


def _compute_frame_losses(
    scores: Tensor, batch: Batch, has_examples: Tensor
) -> tuple[dict[str, Tensor], Tensor]:
    """Return the first stage's losses, and the activity targets [..., frames]."""
    starts, ends = batch.events[..., None].unbind(-2)
    durations = ends - starts
    is_event = durations > 0
    time = torch.arange(SCENE_FRAMES, device=scores.device)
    coverage = (ends.minimum(time + 1) - starts.maximum(time)).clamp(0, 1)
    activity = coverage.sum(-2).clamp(max=1)
    short_event_weights = (coverage * (8 / durations.clamp(min=3))).amax(-2)

    def compute_heat_map(centers: Tensor, deviation: Tensor) -> Tensor:
        return ((time - centers) / deviation).square().mul(-0.5).exp() * is_event

    onsets = compute_heat_map(starts, 0.7 + 0.005 * durations).amax(-2)
    endings, nearest = compute_heat_map(ends - 1, 0.7 + 0.035 * durations.clamp(max=60)).max(-2)
    log_durations = (time + 1 - starts[..., 0].gather(-1, nearest)).clamp(min=1).log()
    has_examples = has_examples[..., None]
    has_bounds = has_examples & ~batch.is_sustained[:, None, None, None]

    def compute_loss(channel: int, targets: Tensor, weights: Tensor) -> Tensor:
        logits = scores[..., channel]
        return F.binary_cross_entropy_with_logits(logits, targets, weights, reduction="none")

    duration_errors = F.smooth_l1_loss(
        scores[..., LOG_DURATION], log_durations, reduction="none", beta=0.05
    )
    losses = {
        "activity": _average(
            compute_loss(ACTIVITY, activity, 1 + short_event_weights), has_examples
        ),
        "onset": _average(compute_loss(ONSET, onsets, 1 + 2 * onsets), has_bounds),
        "end": _average(compute_loss(END, endings, 1 + 2 * endings), has_bounds),
        "duration": _average(duration_errors, endings * has_bounds),
    }
    return losses, activity


def compute_overlaps(starts: Tensor, ends: Tensor, events: Tensor) -> Tensor:
    """Return the IoU [..., candidates, events]; half a frame on each side is tolerated."""
    event_starts, event_ends = events[..., None, :, :].unbind(-1)
    starts, ends = starts[..., None], ends[..., None]
    intersection = ends.minimum(event_ends) - starts.maximum(event_starts) + 1
    union = ends.maximum(event_ends) - starts.minimum(event_starts) + 1
    return intersection.clamp(min=0) / union * (event_ends > event_starts)


def _select_candidates(
    scores: Tensor, batch: Batch, activity: Tensor, durations: Tensor, candidate_count: int
) -> Candidates:
    """Sample the first stage's peaks; the candidates of a sustained class are random windows."""
    is_sustained = batch.is_sustained[:, None, None, None]
    noise = torch.randn_like(activity)
    is_peak = find_peaks(scores[..., END])
    window_length = durations[..., None].round().long()
    time = torch.arange(SCENE_FRAMES, device=scores.device)
    is_window = (time >= window_length) & (scores[..., ACTIVITY] > -3) & (time % 25 == 0)
    priorities = torch.where(is_sustained, scores[..., ACTIVITY], scores[..., END]) + noise
    priorities = priorities.where(torch.where(is_sustained, is_window, is_peak), -torch.inf)
    priorities, last_frames = priorities.topk(candidate_count)
    ends = last_frames + 1
    starts = torch.where(
        is_sustained, (ends - window_length).clamp(min=0), estimate_starts(scores, ends)
    )

    overlaps, nearest = compute_overlaps(starts, ends, batch.events).max(-1)
    event_starts, event_ends = (bounds.gather(-1, nearest) for bounds in batch.events.unbind(-1))
    is_premature = event_ends - ends > 3 + 0.2 * (event_ends - event_starts).clamp(max=60)
    targets = (overlaps - 0.25) / 0.3 * ~(is_premature & batch.is_ordered[:, None, :, None])
    totals = F.pad(activity.cumsum(-1), (1, 0))
    coverage = (totals.gather(-1, ends) - totals.gather(-1, starts)) / (ends - starts)
    targets = torch.where(is_sustained, (coverage - 0.3) / 0.4, targets).clamp(0, 1)
    overlaps = torch.where(is_sustained, coverage, overlaps)
    return Candidates(starts, ends, priorities.isfinite(), priorities, targets, overlaps)


def _draw_negatives(
    joined_frames: Tensor, candidates: Candidates, summary: ClassSummary
) -> tuple[EventFeatures, Tensor]:
    """Return the false candidates of the other scenes and rival examples, with their roles."""
    device = joined_frames.device
    offsets = torch.arange(SCENE_COUNT, device=device)[:, None, None] * SCENE_FRAMES

    def join_other_scenes(values: Tensor) -> Tensor:
        return torch.cat([values.roll(shift, 1) for shift in range(1, SCENE_COUNT)], -1)

    false_priorities = candidates.priorities.where(candidates.overlaps < 0.12, -torch.inf)
    priorities, chosen = join_other_scenes(false_priorities).topk(_NEGATIVE_COUNT)
    starts, ends = (
        join_other_scenes(bounds + offsets).gather(-1, chosen)
        for bounds in (candidates.starts, candidates.ends)
    )
    shape = (*chosen.shape[:-1], 1)
    counts = torch.randint(-_NEGATIVE_COUNT, _NEGATIVE_COUNT + 1, shape, device=device)
    is_used = priorities.isfinite() & (torch.arange(_NEGATIVE_COUNT, device=device) < counts)
    parts, roles = [_describe_spans(joined_frames, starts, ends)], [is_used * NEGATIVE]
    rival_probability = torch.rand(shape, device=device) * 2 - 0.6
    shots = summary.examples.select(slice(_SHOTS_PER_RIVAL))
    for shift in range(1, CLASS_COUNT):
        parts.append(EventFeatures(shots.segments.roll(shift, 2), shots.durations.roll(shift, 2)))
        is_used = torch.rand(shape, device=device) < rival_probability
        roles.append((summary.is_valid[..., :_SHOTS_PER_RIVAL].roll(shift, 2) & is_used) * RIVAL)
    return concatenate_events(parts), torch.cat(roles, -1)


def _compute_contrastive_loss(
    joined_frames: Tensor, batch: Batch, summary: ClassSummary, has_examples: Tensor
) -> Tensor:
    """Classify each class's first event in a scene among the prototypes of all the episodes."""
    starts, ends = batch.events[..., 0, :].round().long().clamp(max=SCENE_FRAMES).unbind(-1)
    offsets = torch.arange(SCENE_COUNT, device=starts.device)[:, None] * SCENE_FRAMES
    queries = _describe_spans(joined_frames, starts + offsets, ends + offsets).segments

    def embed(segments: Tensor) -> Tensor:
        embeddings = segments[..., 1:-1, :EMBEDDING_SIZE].transpose(0, 1).flatten(1, 2)
        views = [normalize_vectors(embeddings.flatten(-2)), normalize_vectors(embeddings.mean(-2))]
        return torch.cat(views, -1) * 0.5**0.5

    logits = embed(queries) @ embed(summary.prototype.segments[..., 0, :, :]).mT
    identities = batch.identities.flatten()
    is_same = (identities[:, None] == identities) & (identities >= 0)
    is_excluded = is_same | ~has_examples.transpose(0, 1).flatten(1)[:, None]
    is_excluded &= ~torch.eye(len(identities), dtype=torch.bool, device=starts.device)
    logits = (logits * _CONTRASTIVE_SCALE).masked_fill(is_excluded, -30)
    losses = -logits.log_softmax(-1).diagonal(dim1=-2, dim2=-1)
    return _average(losses, (has_examples & (ends > starts)).transpose(0, 1).flatten(1))


def _draw_band_masks(examples: EventFeatures) -> Tensor:
    """Imitate frequency boxes: sometimes keep only the bands around the first example's peak."""
    spectrum = examples.segments[..., 0, 1:-1, EMBEDDING_SIZE:].mean(-2)
    distances = torch.arange(SPECTRUM_SIZE, device=spectrum.device) - spectrum.argmax(-1, True)
    below, above, chance = torch.rand(*spectrum.shape[:-1], 3, device=spectrum.device).split(1, -1)
    return (
        ((distances >= -2 - 14 * below) & (distances <= 2 + 14 * above)) | (chance > 0.1)
    ).float()


def compute_losses(
    network: DetectorNetwork,
    frames: Tensor,
    batch: Batch,
    teacher_frames: Tensor,
    candidate_count: int = _CANDIDATE_COUNT,
) -> Outcome:
    """`frames` [scenes, frames, d] are the encoder's output for the scenes of `batch`."""
    episode_count = len(batch.events)
    frames, speech_frames = frames.split([episode_count * SCENE_COUNT, len(batch.teacher_indices)])
    frames = frames.unflatten(0, (episode_count, SCENE_COUNT))
    joined_frames = frames.flatten(1, 2)
    example_starts, example_ends = batch.examples.unbind(-1)
    examples = _describe_spans(joined_frames, example_starts, example_ends)
    is_valid = example_ends > example_starts
    has_examples = is_valid.any(-1)
    is_sustained = batch.is_sustained[:, None, None].expand_as(has_examples)
    summary = summarize_class(examples, is_valid, _draw_band_masks(examples), is_sustained)
    template = network.head.build_template(summary)
    scores = network.head(frames, template)
    losses, activity = _compute_frame_losses(scores, batch, has_examples)

    scores = scores.detach()
    candidates = _select_candidates(scores, batch, activity, template.duration, candidate_count)
    offsets = torch.arange(SCENE_COUNT, device=frames.device)[:, None, None] * SCENE_FRAMES
    inputs = compare_candidates(
        _describe_spans(joined_frames, candidates.starts + offsets, candidates.ends + offsets),
        describe_proposals(scores, candidates.starts, candidates.ends),
        build_support(summary, *_draw_negatives(joined_frames, candidates, summary)),
    )
    logits = network.verifier.compute_logits(inputs)
    is_scored = candidates.is_valid & has_examples[..., None]
    losses["verifier"] = compute_verifier_loss(logits, candidates.targets, is_scored)
    losses["contrastive"] = _compute_contrastive_loss(joined_frames, batch, summary, has_examples)
    targets = teacher_frames[batch.teacher_indices].float()
    cosines = (normalize_vectors(speech_frames[..., :TEACHER_SIZE]) * targets).sum(-1)
    losses["distillation"] = _average(1 - cosines, targets.norm(dim=-1))
    return Outcome(losses, candidates, inputs, logits, has_examples)
