"""The clip classifier's roles in detection: classifying segments, and verifying candidates.

It is more accurate than the frame network for a sound that is heard alone, and needs no examples.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from torch import Tensor

from protolab.audio.dsp.time_scales import TimeScale
from protolab.backbones.base import Backbone
from protolab.detection.near_misses import NearMissFilter
from protolab.detection.scoring import MIN_LOGIT, Candidate
from protolab.detection.segments import WINDOW_SECONDS, Segmentation
from protolab.fewshot.classifier import FewShotClassifier, Scores

VERIFIER_MARGIN_SECONDS = 0.02

# A short sound is audible in up to three half-overlapping windows; its segment gives its bounds.
_MIN_WINDOW_COUNT = 4
_MIN_VERIFIED_LOGIT = -0.85
_FAMILIARITY_LOGIT_RANGE = (-4.0, 5.0)
# The weights of a verified candidate's logit.
_NETWORK_WEIGHT = 1.0
_FAMILIARITY_WEIGHT = 0.55
_VERIFIED_BIAS = -0.85
_CLOSE_MATCH_LOGIT = 1.9
_SEGMENT_BIAS = -0.7
_HIT_SEGMENT_BIAS = 0.0  # The next hit truncates a segment, which lowers its familiarity.
_MAX_RIVAL_LEAD = 6.0
# Cosines between prototypes from which two classes begin to exclude each other, and do so fully
_EXCLUSION_RANGE = (0.05, 0.25)
# Limits the logit by the difference between the cosines to the nearest example and negative
_NEGATIVE_SLOPE, _NEGATIVE_BIAS = 25.0, 1.0


def _compute_logits(probabilities: np.ndarray) -> np.ndarray:
    clipped = probabilities.astype(np.float64).clip(1e-4, 1 - 1e-4)
    return np.asarray(np.log(clipped / (1 - clipped)))


@dataclass(frozen=True)
class SegmentLimits:
    """The durations and frequencies that a segment of a class can have."""

    min_seconds: float
    max_seconds: float
    frequency_range: tuple[float, float]

    def apply_limits(self, candidate: Candidate) -> list[Candidate]:
        """Drop `candidate` if its duration is wrong; otherwise narrow it to the class's band."""
        if not self.min_seconds <= candidate.end - candidate.start <= self.max_seconds:
            return []
        low_hz, high_hz = self.frequency_range
        if low_hz < candidate.high_hz and candidate.low_hz < high_hz:
            low_hz, high_hz = max(low_hz, candidate.low_hz), min(high_hz, candidate.high_hz)
        return [candidate._replace(low_hz=low_hz, high_hz=high_hz)]


@dataclass(frozen=True, eq=False)
class ClipModel:
    """A fitted clip classifier. `class_ids` are in the order of its classes.

    Attributes:
        exclusive_ids: Classes that only this model detects, in segments and windows.
        segment_limits: The classes that it detects in segments as well, by ID.
        verified_ids: Classes whose candidates from the frame network it verifies.
        examples: Unit embeddings [examples, d] by class ID.
        negatives: Unit embeddings [negatives, d] of sounds known not to be a class, by its ID.
        near_miss_filters: By class ID.
    """

    backbone: Backbone
    classifier: FewShotClassifier
    class_ids: tuple[int, ...]
    speed: float
    time_scale: TimeScale
    exclusive_ids: frozenset[int] = frozenset()
    segment_limits: Mapping[int, SegmentLimits] = field(default_factory=dict)
    verified_ids: frozenset[int] = frozenset()
    examples: Mapping[int, Tensor] = field(default_factory=dict)
    negatives: Mapping[int, Tensor] = field(default_factory=dict)
    near_miss_filters: Mapping[int, NearMissFilter] = field(default_factory=dict)

    @property
    def uses_excerpts(self) -> bool:
        return bool(self.exclusive_ids or self.segment_limits)

    @property
    def segmentation(self) -> Segmentation:
        return Segmentation(self.time_scale, self.speed, has_windows=bool(self.exclusive_ids))

    @cached_property
    def exclusion_weights(self) -> np.ndarray:
        """[classes, classes], from 0 for sounds so unlike that both may be present, to 1."""
        prototypes = self.classifier.support_set.raw_prototypes.numpy()
        prototypes = prototypes / (np.linalg.norm(prototypes, axis=1, keepdims=True) + 1e-9)
        low, high = _EXCLUSION_RANGE
        return np.asarray(((prototypes @ prototypes.T - low) / (high - low)).clip(0, 1).round(2))

    def needs_verification(self, candidate: Candidate) -> bool:
        return (
            candidate.class_id in self.verified_ids
            and candidate.logit > _MIN_VERIFIED_LOGIT
            and not candidate.is_excerpt
        )

    def verify_candidates(
        self, candidates: Sequence[Candidate], embeddings: Tensor
    ) -> list[Candidate]:
        """Combine each logit with the classifier's evidence; `embeddings` is [candidates, d]."""
        scores = self.classifier.score_embeddings(embeddings)
        columns = np.array([self.class_ids.index(item.class_id) for item in candidates])
        network_logits = np.array([item.logit for item in candidates])
        exclusions = self.exclusion_weights[columns]
        log_probabilities = np.log(scores.probabilities + 1e-9)
        leads = log_probabilities - np.take_along_axis(log_probabilities, columns[:, None], 1)
        logits = _NETWORK_WEIGHT * network_logits + _weigh_familiarity(scores, columns)
        rival_penalties = (leads.clip(0, _MAX_RIVAL_LEAD) * exclusions).max(1)
        logits += _VERIFIED_BIAS - rival_penalties
        logits = self.filter_near_misses(logits, columns, embeddings)
        # Speech or music can dominate the embedding of a pattern that the network matches closely.
        filters = [self.near_miss_filters.get(item.class_id) for item in candidates]
        is_repeatable = [each is not None and each.penalty > 0 for each in filters]
        floors = network_logits - _CLOSE_MATCH_LOGIT - rival_penalties * scores.familiarity
        logits = np.where(is_repeatable, np.maximum(logits, floors), logits)
        # An embedding that an unlike class explains says nothing about a sound beneath it.
        masking = ((1 - exclusions) * scores.probabilities * scores.familiarities).max(1)
        logits += masking * (network_logits + _VERIFIED_BIAS - logits).clip(min=0)
        logits = self.apply_negatives(logits, columns, embeddings)
        return [
            candidate._replace(logit=round(logit, 3))
            for candidate, logit in zip(candidates, logits.tolist(), strict=True)
        ]

    def filter_near_misses(
        self, logits: np.ndarray, columns: np.ndarray, embeddings: Tensor
    ) -> np.ndarray:
        """Apply to each logit the filter of its class in `columns`."""
        logits = logits.copy()
        for column in np.unique(columns):
            if near_miss_filter := self.near_miss_filters.get(self.class_ids[column]):
                rows = np.flatnonzero(columns == column).tolist()
                logits[rows] = near_miss_filter.limit_logits(logits[rows], embeddings[rows])
        return logits

    def apply_negatives(
        self, logits: np.ndarray, columns: np.ndarray, embeddings: Tensor
    ) -> np.ndarray:
        """Limit the logits of sounds that are nearer to a negative of their class in `columns`."""
        for class_id, negatives in self.negatives.items():
            if class_id in self.examples:
                to_examples = (embeddings @ self.examples[class_id].T).amax(1)
                margins = (to_examples - (embeddings @ negatives.T).amax(1)).numpy()
                limited = np.minimum(logits, _NEGATIVE_SLOPE * margins + _NEGATIVE_BIAS)
                logits = np.where(columns == self.class_ids.index(class_id), limited, logits)
        return logits


def _weigh_familiarity(scores: Scores, columns: np.ndarray) -> np.ndarray:
    familiarities = np.take_along_axis(scores.familiarities, columns[:, None], 1)[:, 0]
    return _FAMILIARITY_WEIGHT * _compute_logits(familiarities).clip(*_FAMILIARITY_LOGIT_RANGE)


class ExcerptScorer:
    """Turns consecutive excerpts into candidates of the class that the classifier finds best."""

    def __init__(self, model: ClipModel) -> None:
        self.model = model
        self._windows: deque[Candidate] = deque(maxlen=_MIN_WINDOW_COUNT)

    def score_excerpts(self, spans: np.ndarray, embeddings: Tensor) -> list[Candidate]:
        """`spans` is [excerpts, 5], as from `stack_spans`, and `embeddings` [excerpts, d]."""
        if len(spans) == 0:
            return []
        model = self.model
        scores = model.classifier.score_embeddings(embeddings)
        columns = scores.best_class
        class_ids = [model.class_ids[column] for column in columns.tolist()]
        logits = np.where(
            [class_id in model.exclusive_ids for class_id in class_ids],
            _compute_logits(scores.familiarity),
            _weigh_familiarity(scores, columns)
            + (_HIT_SEGMENT_BIAS if model.time_scale.split_at_attacks else _SEGMENT_BIAS),
        )
        logits = model.filter_near_misses(logits, columns, embeddings)
        logits = model.apply_negatives(logits, columns, embeddings).round(3)
        candidates = []
        for (start, end, is_window, low_hz, high_hz), class_id, logit in zip(
            spans.tolist(), class_ids, logits.tolist(), strict=True
        ):
            candidate = Candidate(end, start, class_id, logit, low_hz, high_hz, is_excerpt=True)
            if is_window:
                candidates += self._add_window(candidate)
            elif class_id in model.exclusive_ids:
                candidates.append(candidate)
            elif limits := model.segment_limits.get(class_id):
                candidates += limits.apply_limits(candidate)
        return [candidate for candidate in candidates if candidate.logit > MIN_LOGIT]

    def _add_window(self, window: Candidate) -> list[Candidate]:
        """Return a candidate between the centres of the last windows, if they all agree."""
        windows = self._windows
        if windows and (window.class_id != windows[-1].class_id or window.start >= windows[-1].end):
            windows.clear()
        windows.append(window)
        if len(windows) < _MIN_WINDOW_COUNT or window.class_id not in self.model.exclusive_ids:
            return []
        half_window = WINDOW_SECONDS * self.model.speed / 2
        return [
            window._replace(
                start=windows[0].start + half_window,
                end=window.end - half_window,
                logit=min(item.logit for item in windows),
            )
        ]
