"""Event F1 on synthetic scenes of classes that training does not use."""

from collections import defaultdict

import numpy as np

from protolab.training.detector.episodes import Batch
from protolab.training.detector.losses import Outcome, compute_overlaps
from protolab.training.detector.scenes import SCENE_FRAMES

_MIN_IOU = 0.3
_MAX_SHARED_FRACTION = 0.4


class EventCounter:
    """Counts of matches, detections and events for each family of sources."""

    def __init__(self) -> None:
        self._counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))

    def add_outcome(self, batch: Batch, outcome: Outcome) -> None:
        candidates = outcome.candidates
        overlaps = compute_overlaps(candidates.starts, candidates.ends, batch.events).cpu().numpy()
        logits = outcome.logits.where(candidates.is_valid, -1).cpu().numpy()
        starts, ends = candidates.starts.cpu().numpy(), candidates.ends.cpu().numpy()
        events = batch.events.cpu().numpy()
        is_complete = (events[..., 1] > events[..., 0]) & (events[..., 1] <= SCENE_FRAMES)
        is_scored = outcome.has_examples & ~batch.is_sustained[:, None, None]
        for task in map(tuple, is_scored.nonzero().tolist()):
            kept: list[int] = []
            first, last = starts[task], ends[task]
            for index in np.argsort(-logits[task])[: (logits[task] > 0).sum()]:
                shared = np.minimum(last[kept], last[index]) - np.maximum(first[kept], first[index])
                shorter = np.minimum(last[kept] - first[kept], last[index] - first[index])
                if not (shared > _MAX_SHARED_FRACTION * shorter).any():
                    kept.append(index)
            is_found = (overlaps[task][kept] >= _MIN_IOU).any(0)
            match_count = min(len(kept), is_found.sum())
            counts = (match_count, len(kept), (is_complete[task] | is_found).sum())
            self._counts[batch.family_names[task[0]]] += counts

    def compute_f1_scores(self) -> dict[str, float]:
        return {
            name: float(2 * matches / max(1, detections + events))
            for name, (matches, detections, events) in sorted(self._counts.items())
        }
