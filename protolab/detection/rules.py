"""Each class's selection rule."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from protolab.audio.dsp.time_scales import TimeScale
from protolab.detection.examples import ClassShape
from protolab.detection.interface import DetectorClass
from protolab.detection.selection import ClassRule, MergeRule

_MAX_VERDICT_COUNT = 40
_OFFSET_PRIOR_PRECISION = 1.5
# A person may report only false alarms, so rejections can lower the scores only a little.
_OFFSET_RANGE = (-0.8, 1.5)
# Seconds at the analysis speed
_WAIT_RANGE = (0.15, 0.8)
_SUSTAINED_WAIT_SECONDS = 1.0
_SUSTAINED_GAP_SECONDS = 1.0
_SUSTAINED_MIN_SECONDS = 1.4
_EXCERPT_GAP_SECONDS = 0.3
_WINDOW_GAP_SECONDS = 2.0  # A louder sound removes this much from the windows of a long one.
_EXCERPT_WAIT_SECONDS = 0.7


def estimate_logit_offset(verdicts: Sequence[tuple[float, bool]]) -> float:
    """Correct a class's calibration from (confidence, is_correct) pairs of reviewed detections.

    This is one Newton step of a logistic regression on the offset, under a Gaussian prior.
    """
    recent = [(min(1.0, max(0.0, score)), flag) for score, flag in verdicts[-_MAX_VERDICT_COUNT:]]
    gradient = sum(is_correct - confidence for confidence, is_correct in recent)
    curvature = sum(confidence * (1 - confidence) for confidence, _ in recent)
    low, high = _OFFSET_RANGE
    return round(min(high, max(low, gradient / (curvature + _OFFSET_PRIOR_PRECISION))), 3)


def build_class_rule(
    info: DetectorClass,
    shape: ClassShape,
    rival_weights: Mapping[int, float],
    time_scale: TimeScale | None,
) -> ClassRule:
    """`time_scale` is the user's override, if any."""
    speed = shape.speed
    if shape.is_sustained:
        min_seconds = min(_SUSTAINED_MIN_SECONDS * speed, 0.6 * shape.duration_seconds)
        merge = MergeRule(_SUSTAINED_GAP_SECONDS * speed, min_seconds, piece_seconds=speed)
        return ClassRule(info, _SUSTAINED_WAIT_SECONDS * speed, rival_weights, merge)
    shortest, longest = (seconds * speed for seconds in _WAIT_RANGE)
    rule = ClassRule(info, min(max(shape.duration_seconds / 2, shortest), longest), rival_weights)
    if time_scale is None or time_scale.split_at_attacks or time_scale.split_at_dips:
        return rule
    merge = MergeRule(
        time_scale.min_gap_seconds * speed,
        max_seconds=time_scale.max_duration_seconds * speed,
        piece_seconds=2 * shape.duration_seconds,
    )
    return replace(rule, merge=merge)


def build_excerpt_rule(info: DetectorClass, time_scale: TimeScale, is_steady: bool) -> ClassRule:
    """Return the rule of a class that only the clip model detects."""
    merge = MergeRule(
        (_WINDOW_GAP_SECONDS if is_steady else _EXCERPT_GAP_SECONDS) * info.speed,
        piece_seconds=max(time_scale.max_duration_seconds, _WINDOW_GAP_SECONDS) * info.speed,
    )
    return ClassRule(info, _EXCERPT_WAIT_SECONDS * info.speed, merge=merge)
