"""Choosing the classes in whose detection the clip model takes part."""

from collections.abc import Mapping

import torch
from torch import Tensor

from protolab.audio.dsp.envelope import choose_time_scale
from protolab.backbones.catalog import BUILT_IN
from protolab.common.jobs import Job
from protolab.detection.clip_scoring import ClipModel, SegmentLimits
from protolab.detection.near_misses import NearMissFilter
from protolab.detection.scoring import PreparedClass
from protolab.domain.records import Annotation
from protolab.services.classification.classifier import FittedClassifier
from protolab.services.scanning.support_sets import ClassExamples, SupportSetBuilder
from protolab.services.session import Session

# The first examples choose the time scale, so that later ones leave cached segments valid.
_TIME_SCALE_EXAMPLE_COUNT = 5
# A segment's duration, relative to the examples'. Reverberation adds a constant.
_MIN_DURATION_RATIO, _MAX_DURATION_RATIO = 0.55, 1.6
_MIN_PATTERN_SECONDS = 0.5
_REVERBERATION_SECONDS = 0.3


def _list_durations(examples: ClassExamples) -> list[float]:
    return [end - start for spans in examples.shape.spans for start, end in spans]


def _is_pattern(examples: ClassExamples) -> bool:
    shape = examples.shape
    return min(_list_durations(examples)) >= _MIN_PATTERN_SECONDS * shape.speed and not shape.is_hit


def _get_segment_limits(examples: ClassExamples, prepared: PreparedClass) -> SegmentLimits:
    """A segment that holds part of a long sound, or several sounds, is not an event."""
    shape, durations = examples.shape, _list_durations(examples)
    longest = _MAX_DURATION_RATIO * max(durations) + _REVERBERATION_SECONDS * shape.speed
    shortest = _MIN_DURATION_RATIO * min(durations) if _is_pattern(examples) else 0.0
    return SegmentLimits(shortest, longest, prepared.frequency_range)


def build_clip_model(
    session: Session,
    classifier: FittedClassifier,
    builder: SupportSetBuilder,
    classes: Mapping[ClassExamples, PreparedClass],
    frames_only: bool,
) -> Job[ClipModel]:
    """Use the clip model for classes whose examples were recorded alone, or that have none.

    A backbone other than the built-in one also verifies the other classes.
    """
    settings = classifier.settings
    audible = [item for item in classes if item.shape.speed == settings.speed and not frames_only]
    isolated = [item for item in audible if item.shape.is_isolated]
    exclusive_ids = {item.id for item in classifier.classes if not item.background}
    exclusive_ids -= {item.class_id for item in classes}
    exclusive_ids |= {item.class_id for item in isolated if item.shape.is_sustained}
    verified = isolated if settings.backbone == BUILT_IN else audible
    envelopes = [
        [example.shape.envelope for example in item.examples if example.shape.envelope]
        for item in isolated
    ]
    negatives: dict[int, Tensor] = {}
    for item in verified:
        if regions := builder.negative_regions[item.class_id]:
            annotations = [
                Annotation(index, each.recording_id, each.start, each.end, channel=each.channel)
                for index, each in enumerate(regions)
            ]
            service = session.embedding_service
            embedded = yield from service.embed_annotations(classifier.snapshot, annotations)
            if embedded.annotations:
                negatives[item.class_id] = embedded.embeddings
    example_ids = torch.tensor([each.class_id for each in classifier.examples.annotations])
    examples = {
        item.class_id: classifier.examples.embeddings[example_ids == item.class_id]
        for item in verified
    }
    generic = classifier.backbone.space.negative_embeddings
    near_miss_filters = {
        item.class_id: NearMissFilter.fit(
            examples[item.class_id], generic, _is_pattern(item), item.shape.is_hit
        )
        for item in verified
        if settings.backbone == BUILT_IN
        and generic is not None
        and item.class_id not in exclusive_ids
    }
    return ClipModel(
        classifier.backbone,
        classifier.require_model(),
        class_ids=tuple(item.id for item in classifier.classes),
        speed=settings.speed,
        time_scale=builder.time_scale
        or choose_time_scale([each[:_TIME_SCALE_EXAMPLE_COUNT] for each in envelopes if each]),
        exclusive_ids=frozenset(exclusive_ids),
        segment_limits={
            item.class_id: _get_segment_limits(item, classes[item])
            for item in isolated
            if item.class_id not in exclusive_ids
        },
        verified_ids=frozenset(item.class_id for item in verified) - exclusive_ids,
        examples=examples,
        negatives=negatives,
        near_miss_filters=near_miss_filters,
    )


def describe_clip_inputs(classifier: FittedClassifier, builder: SupportSetBuilder) -> object:
    """Return what determines the clip model's scores, without labels, for a fingerprint."""
    return (
        classifier.backbone.space.fingerprint,
        classifier.require_model().method,
        classifier.examples.keys,
        [annotation.class_id for annotation in classifier.examples.annotations],
        [
            (item.id, item.background, item.weighted_phrases, item.attributes)
            for item in classifier.classes
        ],
        [[region.key for region in regions] for regions in builder.negative_regions.values()],
    )
