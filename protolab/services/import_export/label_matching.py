"""Matching of imported rows to the annotations that they repeat or correct."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from protolab.domain.records import Annotation, Detection, Validation
from protolab.domain.snapshot import Snapshot
from protolab.formats.label import Label, LabelStatus

type RegionKey = tuple[int, int, int | None, int | None, int | None]
type Region = Label | Annotation | Detection | Validation

_MIN_INTERSECTION_OVER_UNION = 0.5


def get_region_key(region: Region) -> RegionKey:
    """Return the times in milliseconds, the channel, and the band in hertz."""
    start, low_hz, high_hz = region.start, region.low_hz, region.high_hz
    return (
        round(start * 1000),
        round((start if region.end is None else region.end) * 1000),
        region.channel,
        None if low_hz is None else round(low_hz),
        None if high_hz is None else round(high_hz),
    )


def match_annotations(
    labels: Sequence[Label], annotations: Sequence[Annotation], snapshot: Snapshot, origin: str
) -> dict[int, Annotation]:
    """Return the annotation that each label stands for, by index in `labels`.

    A label replaces an annotation of another class only if its file is a revision: it supplied
    that annotation, is an export, or mostly repeats the project. Otherwise both classes hold.

    Args:
        labels: One file's labels for the recording of `annotations`.
        origin: The origin of the annotations that were imported from a file of this name.
    """
    matches: dict[int, Annotation] = {}
    unmatched: dict[tuple[int, int], list[Annotation]] = {}
    for annotation in annotations:
        unmatched.setdefault(get_region_key(annotation)[:2], []).append(annotation)
    if not unmatched:
        return matches
    spans = [get_region_key(label)[:2] for label in labels]

    def match_equal_spans(is_match: Callable[[Label, Annotation], bool]) -> None:
        for index, label in enumerate(labels if len(matches) < len(labels) else ()):
            candidates = [] if index in matches else unmatched.get(spans[index], [])
            for position, candidate in enumerate(candidates):
                if is_match(label, candidate):
                    matches[index] = candidates.pop(position)
                    break

    def has_same_class(label: Label, annotation: Annotation) -> bool:
        return label.text == snapshot.get_label(annotation)

    match_equal_spans(lambda x, a: has_same_class(x, a) and get_region_key(x) == get_region_key(a))
    match_equal_spans(lambda x, a: has_same_class(x, a) and _is_compatible(x, a))
    is_repeat = 2 * len(matches) >= len(labels) > 1

    def is_correction(label: Label, annotation: Annotation) -> bool:
        if label.status not in (LabelStatus.CONFIRMED, LabelStatus.BULK_ACCEPTED):
            return False
        if annotation.class_id is None or not label.text:
            return _is_compatible(label, annotation)
        is_revision = annotation.origin == origin or is_repeat or bool(label.origin)
        return is_revision and _is_compatible(label, annotation)

    match_equal_spans(is_correction)
    remaining = [a for group in unmatched.values() for a in group if a.origin == origin]

    def is_moved(label: Label, annotation: Annotation) -> bool:
        return (
            (is_repeat or has_same_class(label, annotation))
            and label.channel in (None, annotation.channel)
            and _is_overlapping(label, annotation)
        )

    _match_moved_spans(labels, sorted(remaining, key=lambda a: a.start), matches, is_moved)
    return matches


def _match_moved_spans(
    labels: Sequence[Label],
    annotations: list[Annotation],
    matches: dict[int, Annotation],
    is_moved: Callable[[Label, Annotation], bool],
) -> None:
    """Add to `matches` the labels whose bounds were edited. `annotations` is sorted by start."""
    starts = [annotation.start for annotation in annotations]
    matched_ids: set[int] = set()
    for index, label in enumerate(labels):
        if index in matches or not label.text or label.status is not LabelStatus.CONFIRMED:
            continue
        end = _get_end(label)
        first, last = bisect_left(starts, 2 * label.start - end), bisect_left(starts, end)
        candidates = (
            annotation
            for annotation in annotations[first:last]
            if annotation.id not in matched_ids and is_moved(label, annotation)
        )
        if match := next(candidates, None):
            matches[index] = match
            matched_ids.add(match.id)


def _get_end(region: Region) -> float:
    return region.start if region.end is None else region.end


def _is_compatible(label: Label, annotation: Annotation) -> bool:
    """Return whether the channel and band agree, as far as `label` states them."""
    pairs = zip(get_region_key(label)[2:], get_region_key(annotation)[2:], strict=True)
    return all(stated is None or stated == stored for stated, stored in pairs)


def _is_overlapping(label: Label, annotation: Annotation) -> bool:
    starts, ends = (label.start, annotation.start), (_get_end(label), annotation.end)
    return min(ends) - max(starts) >= _MIN_INTERSECTION_OVER_UNION * (max(ends) - min(starts))
