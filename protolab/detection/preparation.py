"""From the frames of examples and negatives to a class's model."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from protolab.detection.examples import ClassShape, Span
from protolab.detection.frames import get_frame_seconds
from protolab.detection.network.encoder import EMBEDDING_SIZE, dequantize_frames
from protolab.detection.network.events import (
    MAX_EVENT_FRAMES,
    EventFeatures,
    concatenate_events,
    describe_events,
    normalize_vectors,
)
from protolab.detection.network.model import DetectorNetwork
from protolab.detection.scoring import (
    LOGIT_SCALE,
    LOGIT_THRESHOLD,
    SUSTAINED_WINDOW_FRAMES,
    CandidateScorer,
    PreparedClass,
    estimate_frequency_bounds,
)

_MAX_EVENTS_PER_EXAMPLE = 6
_MAX_POSITIVE_COUNT = 32
_MAX_NEGATIVE_COUNT = 24
_MAX_RIVAL_COUNT = 16
_MAX_MINED_COUNT = 12
_MIN_MINED_LOGIT = -1.1


@dataclass(frozen=True, eq=False)
class FrameExcerpt:
    """Int8 `frames` of a recording at `speed`, from its frame `first_frame`."""

    frames: Tensor
    first_frame: int
    speed: float

    def describe_spans(self, spans: Sequence[Span], is_sustained: bool) -> EventFeatures:
        """Describe `spans`, in the recording's seconds, as whole events or as windows of them."""
        frame_seconds = get_frame_seconds(self.speed)
        bounds = []
        for start, end in spans:
            first = round(start / frame_seconds) - self.first_frame
            first = min(max(0, first), len(self.frames) - 1)
            last = min(round(end / frame_seconds) - self.first_frame, len(self.frames))
            last = max(first + 1, last)
            if is_sustained and last - first > SUSTAINED_WINDOW_FRAMES:
                count = round((last - first) / SUSTAINED_WINDOW_FRAMES)
                starts = torch.linspace(first, last - SUSTAINED_WINDOW_FRAMES, count).long()
                bounds += [(index, index + SUSTAINED_WINDOW_FRAMES) for index in starts.tolist()]
            else:
                bounds.append((max(first, last - MAX_EVENT_FRAMES), last))
        starts, ends = torch.tensor(bounds, dtype=torch.long).reshape(-1, 2).unbind(1)
        return describe_events(dequantize_frames(self.frames), starts, ends)


def _select_evenly(events: EventFeatures, max_count: int) -> EventFeatures:
    count = len(events.durations)
    if count <= max_count:
        return events
    return events.select(torch.linspace(0, count - 1, max_count).round().long())


def combine_examples(examples: Sequence[EventFeatures]) -> EventFeatures:
    """Join the events of each example, interleaved so that any prefix covers many examples."""
    limit = min(_MAX_EVENTS_PER_EXAMPLE, max(1, _MAX_POSITIVE_COUNT // len(examples)))
    parts = [_select_evenly(events, limit) for events in examples]
    ranks = torch.cat([torch.arange(len(part.durations)) for part in parts])
    return concatenate_events(parts).select(ranks.argsort(stable=True))


def _flatten_embeddings(events: EventFeatures) -> Tensor:
    return normalize_vectors(events.segments[:, 1:-1, :EMBEDDING_SIZE].flatten(1))


def compute_prototype(parts: Sequence[EventFeatures]) -> Tensor:
    """Return the unit mean [d] of the events' embedding sequences."""
    return normalize_vectors(_flatten_embeddings(concatenate_events([*parts])).mean(0))


def _select_hardest(
    parts: Sequence[EventFeatures], examples: EventFeatures, max_count: int
) -> EventFeatures | None:
    """Return the `max_count` events of `parts` that are nearest to one of `examples`."""
    if not parts:
        return None
    events = concatenate_events(list(parts))
    similarities = (_flatten_embeddings(events) @ _flatten_embeddings(examples).T).amax(1)
    order = similarities.argsort(descending=True, stable=True)
    return events.select(order[:max_count].sort().values)


@torch.inference_mode()
def prepare_class(
    network: DetectorNetwork,
    class_id: int,
    shape: ClassShape,
    examples: EventFeatures,
    *,
    mixtures: Sequence[EventFeatures] = (),
    rejections: Sequence[EventFeatures] = (),
    negatives: Sequence[EventFeatures] = (),
    rivals: Sequence[EventFeatures] = (),
    frequency_range: tuple[float, float] | None = None,
) -> PreparedClass:
    """Build a class's model. `frequency_range` is the examples' box, in Hz of the original audio.

    `mixtures` are further positives, in which other sounds are audible too.
    `rejections` have a quota of their own, so that other `negatives` cannot displace them.
    """
    negatives = [
        events
        for parts in (rejections, negatives)
        if (events := _select_hardest(parts, examples, _MAX_NEGATIVE_COUNT))
    ]
    box = frequency_range and (frequency_range[0] * shape.speed, frequency_range[1] * shape.speed)
    prepare = partial(network.prepare_class, frequency_range=box, is_sustained=shape.is_sustained)
    model = prepare(
        concatenate_events([examples, *mixtures]),
        negatives=concatenate_events(negatives) if negatives else None,
        rivals=_select_hardest(rivals, examples, _MAX_RIVAL_COUNT),
    )
    summary = (prepare(examples) if mixtures else model).support.summary
    bounds = estimate_frequency_bounds(summary.prototype, summary.band_weights)
    low_hz, high_hz = (bounds[0] / shape.speed).round().tolist()
    digest = hashlib.sha256(repr((shape.speed, shape.is_sustained, frequency_range)).encode())
    digest.update(repr((LOGIT_THRESHOLD, LOGIT_SCALE)).encode())
    support = model.support
    for tensor in (support.references.segments, support.references.durations, support.roles):
        digest.update(tensor.numpy().tobytes())
    return PreparedClass(
        class_id,
        model,
        shape.speed,
        shape.is_sustained,
        digest.hexdigest()[:32],
        summary.band_weights,
        (low_hz, high_hz),
    )


def mine_negative_spans(
    network: DetectorNetwork,
    entry: PreparedClass,
    excerpt: FrameExcerpt,
    free_spans: Sequence[Span],
) -> list[Span]:
    """Return a class's best candidates inside `free_spans`, where it is known to be absent."""
    offset = excerpt.first_frame * get_frame_seconds(excerpt.speed)
    candidates = CandidateScorer(network, [entry]).process_frames(excerpt.frames)
    spans: list[Span] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.logit):
        start, end = candidate.start + offset, candidate.end + offset
        free_seconds = sum(max(0, min(end, span[1]) - max(start, span[0])) for span in free_spans)
        is_new = all(min(end, span[1]) - max(start, span[0]) < (end - start) / 2 for span in spans)
        if is_new and candidate.logit > _MIN_MINED_LOGIT and free_seconds >= 0.8 * (end - start):
            spans.append((start, end))
        if len(spans) == _MAX_MINED_COUNT:
            break
    return spans
