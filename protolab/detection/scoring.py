"""Frames to candidate events: the network's two stages, on a stream or on one chunk of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from protolab.detection.frames import get_frame_seconds
from protolab.detection.network.encoder import EMBEDDING_SIZE, FRAME_SIZE, dequantize_frames
from protolab.detection.network.events import (
    MARGIN_FRAMES,
    MAX_EVENT_FRAMES,
    EventFeatures,
    describe_events,
)
from protolab.detection.network.frontend import compute_spectrum_edges
from protolab.detection.network.model import ClassModel, DetectorNetwork
from protolab.detection.network.proposals import (
    ACTIVITY,
    END,
    HEAD_CONTEXT_FRAMES,
    HEAD_LOOKAHEAD_FRAMES,
    SCORE_COUNT,
    estimate_starts,
    find_peaks,
    stack_templates,
)
from protolab.detection.network.verifier import describe_proposals

# These map the verifier's logit to log-odds. `benchmarks.detector_threshold` fits them.
LOGIT_THRESHOLD = -0.6
LOGIT_SCALE = 0.7
# Candidates with a lower logit, a confidence of about 0.05, are discarded.
MIN_LOGIT = -3.0
# A candidate is known this many frames after its end.
LAG_FRAMES = HEAD_LOOKAHEAD_FRAMES + MARGIN_FRAMES
# The frames before a chunk that determine its candidates
HISTORY_FRAMES = HEAD_CONTEXT_FRAMES + MAX_EVENT_FRAMES + MARGIN_FRAMES + LAG_FRAMES
SUSTAINED_WINDOW_FRAMES = 50
SUSTAINED_HOP_FRAMES = 25

_VERIFIER_BATCH_SIZE = 128
_RECENT_FRAME_COUNT = 10
_MIN_ACTIVITY_LOGIT = -0.5
_MIN_BAND_WEIGHT_RATIO = 0.03
_MIN_BAND_LEVEL_RATIO = 0.4
_MAX_BAND_LEVEL_DROP = 0.5  # 25 dB
_SPECTRUM_EDGES = compute_spectrum_edges()


class Candidate(NamedTuple):
    """A possible event, in seconds and hertz of the original audio. Sorts by `end`."""

    end: float
    start: float
    class_id: int
    logit: float
    low_hz: float
    high_hz: float
    is_excerpt: bool = False  # From the clip model, not from the frame network


@dataclass(frozen=True, eq=False)
class PreparedClass:
    """A class as the network scores it. `fingerprint` identifies its candidates in any audio."""

    class_id: int
    model: ClassModel
    speed: float
    is_sustained: bool
    fingerprint: str
    band_weights: Tensor  # [bands], of the examples without mixtures
    frequency_range: tuple[float, float]  # In Hz of the original audio

    @property
    def duration_frames(self) -> int:
        return round(float(self.model.template.duration))


def estimate_frequency_bounds(events: EventFeatures, band_weights: Tensor) -> Tensor:
    """Return [events, 2]: the range, in Hz at `SAMPLE_RATE`, of the class's bands that are loud."""
    is_class_band = band_weights >= _MIN_BAND_WEIGHT_RATIO * band_weights.amax()
    levels = events.segments[:, 1:-1, EMBEDDING_SIZE:].amax(1) * is_class_band
    peaks = levels.amax(1, keepdim=True)
    min_levels = (peaks * _MIN_BAND_LEVEL_RATIO).maximum(peaks - _MAX_BAND_LEVEL_DROP)
    is_loud = (levels >= min_levels) & is_class_band
    low_hz = torch.where(is_loud, _SPECTRUM_EDGES[:-1], _SPECTRUM_EDGES[-1]).amin(1)
    high_hz = torch.where(is_loud, _SPECTRUM_EDGES[1:], _SPECTRUM_EDGES[0]).amax(1)
    return torch.stack([low_hz, high_hz], 1)


def find_active_bounds(activity: Tensor, starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
    """Shrink windows to their first and last frames with a positive `activity` logit."""
    indices = (ends[:, None] + torch.arange(-SUSTAINED_WINDOW_FRAMES, 0)).maximum(starts[:, None])
    is_active = activity[indices] > 0
    is_active = is_active | ~is_active.any(1, keepdim=True)
    return (
        torch.where(is_active, indices, ends[:, None]).amin(1),
        torch.where(is_active, indices, starts[:, None]).amax(1) + 1,
    )


def find_candidate_ends(entry: PreparedClass, scores: Tensor, first_frame: int = 0) -> Tensor:
    """Return a mask of candidates' last frames, given `scores` [frames, 4] from `first_frame`."""
    if entry.is_sustained:
        return (torch.arange(scores.shape[0]) + first_frame + 1) % SUSTAINED_HOP_FRAMES == 0
    return find_peaks(scores[:, END])


def verify_candidates(
    network: DetectorNetwork, entry: PreparedClass, frames: Tensor, scores: Tensor, ends: Tensor
) -> Tensor:
    """Return [candidates, 5]: end and start in frames, logit, and low and high frequency."""
    if entry.is_sustained:
        starts = (ends - SUSTAINED_WINDOW_FRAMES).clamp(min=0)
    else:
        starts = estimate_starts(scores, ends)
    events = describe_events(frames, starts, ends)
    logits = network.verifier(events, describe_proposals(scores, starts, ends), entry.model.support)
    logits = LOGIT_SCALE * (logits - LOGIT_THRESHOLD)
    frequencies = (estimate_frequency_bounds(events, entry.band_weights) / entry.speed).round()
    if entry.is_sustained:
        starts, ends = find_active_bounds(scores[:, ACTIVITY], starts, ends)
    return torch.cat([torch.stack([ends.float(), starts.float(), logits], 1), frequencies], 1)


class CandidateScorer:
    """Scores consecutive frames against `classes`, which all have the same speed.

    To start inside a stream, pass the `history` of up to `HISTORY_FRAMES` int8 frames that precede
    frame `position`. The candidates are then those that an unbroken scorer would return next.
    """

    def __init__(
        self,
        network: DetectorNetwork,
        classes: Sequence[PreparedClass],
        history: Tensor | None = None,
        position: int = 0,
    ) -> None:
        self._network, self._classes = network, classes
        self._template = stack_templates([entry.model.template for entry in classes])
        longest_duration = max(entry.duration_frames for entry in classes)
        self._context_count = HEAD_CONTEXT_FRAMES - MAX_EVENT_FRAMES + longest_duration
        self._frame_seconds = get_frame_seconds(classes[0].speed)
        self._frames = torch.zeros(0, FRAME_SIZE) if history is None else dequantize_frames(history)
        self._scores = torch.zeros(len(classes), 0, SCORE_COUNT)
        self._origin = position - len(self._frames)  # The stream index of `_frames[0]`

    @property
    def horizon_seconds(self) -> float:
        """Every candidate that ends by this time has been returned."""
        return (self._origin + len(self._frames) - LAG_FRAMES) * self._frame_seconds

    def find_active_classes(self) -> set[int]:
        """Return the IDs of the classes, other than sustained ones, active in the latest frames."""
        is_active = self._scores[:, -_RECENT_FRAME_COUNT:, ACTIVITY] > _MIN_ACTIVITY_LOGIT
        return {
            entry.class_id
            for entry, flag in zip(self._classes, is_active.any(1).tolist(), strict=True)
            if flag and not entry.is_sustained
        }

    @torch.inference_mode()
    def process_frames(self, frames: Tensor) -> list[Candidate]:
        """Consume int8 `frames` [frames, `FRAME_SIZE`] and return the new candidates."""
        if len(frames) == 0:
            return []
        previous_end = max(0, len(self._frames) - LAG_FRAMES)
        self._frames = torch.cat([self._frames, dequantize_frames(frames)])
        last_end = len(self._frames) - LAG_FRAMES
        if last_end <= 0:
            return []
        self._extend_scores()
        candidates = []
        for index, entry in enumerate(self._classes):
            is_end = find_candidate_ends(entry, self._scores[index], self._origin)
            ends = is_end[previous_end:last_end].nonzero()[:, 0] + previous_end + 1
            if len(ends):
                candidates += self._verify_candidates(entry, self._scores[index], ends)
        discarded_count = max(0, len(self._frames) - HISTORY_FRAMES)
        self._frames = self._frames[discarded_count:]
        self._scores = self._scores[:, discarded_count:]
        self._origin += discarded_count
        return candidates

    def _extend_scores(self) -> None:
        scored_count = self._scores.shape[1]
        first = max(0, scored_count - self._context_count)
        scores = self._network.head(self._frames[first:], self._template)
        new_scores = scores[:, scored_count - first : -HEAD_LOOKAHEAD_FRAMES]
        self._scores = torch.cat([self._scores, new_scores], 1)

    def _verify_candidates(
        self, entry: PreparedClass, scores: Tensor, ends: Tensor
    ) -> list[Candidate]:
        candidates, seconds = [], self._frame_seconds
        for batch_ends in ends.split(_VERIFIER_BATCH_SIZE):
            first = max(0, int(batch_ends[0]) - MAX_EVENT_FRAMES - MARGIN_FRAMES)
            excerpt = slice(first, int(batch_ends[-1]) + MARGIN_FRAMES)
            rows = verify_candidates(
                self._network, entry, self._frames[excerpt], scores[excerpt], batch_ends - first
            )
            offset = self._origin + first
            candidates += [
                Candidate(
                    (end + offset) * seconds, (start + offset) * seconds, entry.class_id, *rest
                )
                for end, start, *rest in rows[rows[:, 2] > MIN_LOGIT].tolist()
            ]
        return candidates
