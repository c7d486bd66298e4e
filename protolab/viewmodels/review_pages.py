"""Loading a page of the review grid, and merging it into the page on screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from protolab.domain.snapshot import Snapshot
from protolab.services.annotation.review_items import ReviewItem, ReviewOrder, rank_clips
from protolab.services.annotation.validation import (
    ValidationSample,
    list_sampled_items,
    load_sample,
)
from protolab.services.scanning.results import (
    Counts,
    DetectionFilter,
    DetectionOrder,
    DetectionReader,
)

if TYPE_CHECKING:
    from protolab.services.visualization.analysis import Analysis

type ReviewSource = Literal["detections", "clips", "selection", "search", "sample"]

PAGE_SIZE = 24


@dataclass(frozen=True)
class ReviewPage:
    """`total_count` items match, of which `bulk_count` can be accepted in bulk.

    `includes_current` says whether the selected item is among those that match.
    """

    items: list[ReviewItem] = field(default_factory=list)
    total_count: int = 0
    bulk_count: int = 0
    includes_current: bool = True
    counts: Counts | None = None
    sample: ValidationSample | None = None


def load_detections(
    reader: DetectionReader,
    criteria: DetectionFilter,
    order: ReviewOrder,
    offset: int,
    current: ReviewItem | None,
    counts: Counts | None,
) -> ReviewPage:
    """`counts` are those of an earlier page, if they still hold."""
    detection_order: DetectionOrder = "confident" if order == "confident" else "uncertain"
    with reader.store.read_connection():
        counts = reader.count_detections(criteria) if counts is None else counts
        total_count = counts.total()
        page = reader.list_page(criteria, detection_order, offset, PAGE_SIZE) if total_count else []
        items = [*map(ReviewItem.from_detection, page)]
        includes_current = current is not None and any(map(current.is_equivalent, items))
        if current and current.detection and not includes_current:
            criteria = replace(criteria, recording_ids=[current.span.recording_id])
            neighbours = map(ReviewItem.from_detection, reader.list_detections(criteria))
            includes_current = any(map(current.is_equivalent, neighbours))
    return ReviewPage(items, total_count, total_count - counts[None], includes_current, counts)


def load_clips(
    snapshot: Snapshot,
    analysis: Analysis | None,
    criteria: DetectionFilter,
    order: ReviewOrder,
    offset: int,
    current: ReviewItem | None,
) -> ReviewPage:
    if analysis is None:
        return ReviewPage()
    ids, predicted_ids = (
        _keep_unlabelled(snapshot, part) for part in rank_clips(analysis, criteria, order)
    )
    items = list_annotation_items(snapshot, analysis, ids[offset : offset + PAGE_SIZE])
    includes_current = current is not None and current.annotation_id in ids
    return ReviewPage(items, len(ids), len(predicted_ids), includes_current)


def load_sampled(
    reader: DetectionReader,
    class_id: int,
    use_latest_run: bool = False,
    previous: ValidationSample | None = None,
) -> ReviewPage:
    if (sample := load_sample(reader, class_id, use_latest_run, previous)) is None:
        return ReviewPage()
    items = list_sampled_items(reader, sample, PAGE_SIZE)
    return ReviewPage(items, len(items), sample=sample)


def list_annotation_items(
    snapshot: Snapshot, analysis: Analysis | None, annotation_ids: Sequence[int]
) -> list[ReviewItem]:
    annotations = filter(None, map(snapshot.annotations.get, annotation_ids))
    return [ReviewItem.from_annotation(annotation, analysis) for annotation in annotations]


def list_bulk_items(
    reader: DetectionReader,
    analysis: Analysis | None,
    source: ReviewSource,
    criteria: DetectionFilter,
) -> list[ReviewItem]:
    if source == "detections":
        return [*map(ReviewItem.from_detection, reader.list_detections(criteria))]
    ids = rank_clips(analysis, criteria, "confident")[1] if analysis else []
    return list_annotation_items(reader.snapshot, analysis, _keep_unlabelled(reader.snapshot, ids))


def is_available(snapshot: Snapshot, item: ReviewItem) -> bool:
    """Whether every record that `item` refers to still exists."""
    detection = item.detection
    return (
        item.span.recording_id in snapshot.recordings
        and (item.class_id is None or item.class_id in snapshot.classes)
        and (item.annotation_id is None or item.annotation_id in snapshot.annotations)
        and not (detection and detection.label and detection.run_id not in snapshot.imported_runs)
    )


def merge_pages(
    shown: Sequence[ReviewItem],
    ranked: Sequence[ReviewItem],
    is_pinned: Callable[[ReviewItem], bool],
) -> list[ReviewItem]:
    """Return `ranked`, arranged so that as few items as possible move on screen.

    A pinned item stays as it is, even if `ranked` lacks it.
    """
    remaining = list(ranked)
    slots: list[ReviewItem | None] = []
    for item in shown:
        equivalent = next(filter(item.is_equivalent, remaining), None)
        if equivalent:
            remaining.remove(equivalent)
        slots.append(item if is_pinned(item) else equivalent)
    slots += [None] * (PAGE_SIZE - len(slots))
    replacements = iter(remaining)
    return list(filter(None, (item or next(replacements, None) for item in slots)))


def _keep_unlabelled(snapshot: Snapshot, annotation_ids: Sequence[int]) -> list[int]:
    """The analysis can be older than `snapshot`."""
    annotations = snapshot.annotations
    return [key for key in annotation_ids if key in annotations and not annotations[key].class_id]
