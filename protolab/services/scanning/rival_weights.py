"""How far two classes exclude each other."""

from collections.abc import Sequence

from protolab.detection.clip_scoring import ClipModel
from protolab.services.scanning.region_reader import Region
from protolab.services.scanning.support_sets import MAX_MIXTURE_SIMILARITY, ClassExamples

_FULL_EXCLUSION_SIMILARITY = 0.75


def _find_polyphonic_ids(classes: Sequence[ClassExamples]) -> set[int]:
    """Return the classes with an example that coincides with an example of another class."""
    by_recording: dict[int, list[tuple[int, Region]]] = {}
    for item in classes:
        for example in item.examples:
            by_recording.setdefault(example.region.recording_id, []).append(
                (item.class_id, example.region)
            )
    return {
        class_id
        for members in by_recording.values()
        for class_id, region in members
        if any(other_id != class_id and region.overlaps(other) for other_id, other in members)
    }


def _compute_weight(first: ClassExamples, second: ClassExamples, clip_model: ClipModel) -> float:
    if {first.class_id, second.class_id} <= clip_model.verified_ids:
        row, column = (clip_model.class_ids.index(item.class_id) for item in (first, second))
        return float(clip_model.exclusion_weights[row, column])
    excess = first.measure_similarity(second) - MAX_MIXTURE_SIMILARITY
    return min(1.0, max(0.0, excess / (_FULL_EXCLUSION_SIMILARITY - MAX_MIXTURE_SIMILARITY)))


def compute_rival_weights(
    classes: Sequence[ClassExamples], clip_model: ClipModel
) -> dict[int, dict[int, float]]:
    """Return `ClassRule.rival_weights` by class ID.

    Similar classes explain the same sound. Unlike ones, such as a kick and a hi-hat, do not, and
    neither do classes that are marked as sounding together with others.
    """
    polyphonic_ids = _find_polyphonic_ids(classes)
    return {
        own.class_id: {
            other.class_id: round(_compute_weight(own, other, clip_model), 2)
            for other in classes
            if other is not own
            and own.is_comparable(other)
            and not {own.class_id, other.class_id} & polyphonic_ids
        }
        for own in classes
    }
