"""The things that a person reviews: detections, clips, annotations and search results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from protolab.domain.records import Annotation, Detection
from protolab.domain.selection import Span
from protolab.services.scanning.results import DetectionFilter

if TYPE_CHECKING:
    from protolab.services.visualization.analysis import Analysis

type ReviewOrder = Literal["uncertain", "confident", "novel"]


@dataclass(frozen=True, slots=True)
class ReviewItem:
    """`class_id` is the proposed class. `span` differs from the detection's if it was edited."""

    span: Span
    class_id: int | None = None
    score: float | None = None  # A detector's score or a classifier's confidence
    detection: Detection | None = None
    annotation_id: int | None = None
    similarity: float | None = None  # A search result's cosine, which is never stored
    is_sampled: bool = False  # Drawn at random for validation

    @classmethod
    def from_detection(cls, detection: Detection, is_sampled: bool = False) -> ReviewItem:
        span = get_detection_span(detection)
        return cls(span, detection.class_id, detection.score, detection, is_sampled=is_sampled)

    @classmethod
    def from_annotation(cls, annotation: Annotation, analysis: Analysis | None) -> ReviewItem:
        """Propose the annotation's own class or, if it has none, the predicted one."""
        class_id, score = annotation.class_id, None
        prediction = analysis.get_prediction(annotation.id) if analysis else None
        if class_id is None and prediction and prediction.is_known:
            class_id, score = prediction.best_class.id, prediction.confidence
        return cls(Span.from_annotation(annotation), class_id, score, annotation_id=annotation.id)

    def is_equivalent(self, other: ReviewItem) -> bool:
        """Whether both are the same clip, or the same detection before and after rescoring."""
        first, second = self.detection, other.detection
        if first is None or second is None:
            identity = (self.annotation_id or self.span, first)
            return identity == (other.annotation_id or other.span, second)
        if first.run_id == second.run_id or first.label or second.label:
            return first.id == second.id
        return first.class_id == second.class_id and is_same_event(
            get_detection_span(first), get_detection_span(second)
        )


def get_detection_span(item: Detection) -> Span:
    return Span(item.recording_id, item.start, item.end, item.low_hz, item.high_hz, item.channel)


def is_same_event(first: Span, second: Span) -> bool:
    """Whether the spans share at least half of the longer one, on compatible channels."""
    overlap = min(first.end, second.end) - max(first.start, second.start)
    return (
        first.recording_id == second.recording_id
        and 2 * overlap >= max(first.end - first.start, second.end - second.start)
        and (None in (first.channel, second.channel) or first.channel == second.channel)
    )


def compute_clip_order(
    confidence: np.ndarray, familiarity: np.ndarray, order: ReviewOrder
) -> np.ndarray:
    """Return the indices of the clips, in the order in which to review them."""
    keys = {
        "uncertain": confidence * familiarity**0.25,
        "confident": -confidence * familiarity,
        "novel": familiarity,
    }
    return np.argsort(keys[order], kind="stable")


def rank_clips(
    analysis: Analysis, criteria: DetectionFilter, order: ReviewOrder
) -> tuple[Sequence[int], Sequence[int]]:
    """Return the IDs of the unlabelled clips in review order, and of those with a prediction."""
    clips, scores = analysis.queries.annotations, analysis.scores
    ids = np.array([clip.id for clip in clips], np.int64)
    is_listed = np.array([clip.class_id is None for clip in clips], bool)
    if scores is None:
        return ids[is_listed].tolist(), []
    is_predicted = np.asarray(scores.is_accepted)
    if criteria.class_id is not None:
        class_ids = np.array([item.id for item in analysis.classifier.classes], np.int64)
        is_listed &= is_predicted & (class_ids[scores.best_class] == criteria.class_id)
    if criteria.min_score is not None:
        is_listed &= is_predicted & (scores.confidence >= criteria.min_score)
    if criteria.max_score is not None:
        is_listed &= ~is_predicted | (scores.confidence <= criteria.max_score)
    rows = compute_clip_order(scores.confidence, scores.familiarity, order)
    return ids[rows[is_listed[rows]]].tolist(), ids[is_listed & is_predicted].tolist()
