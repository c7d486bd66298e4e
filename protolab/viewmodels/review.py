"""The review grid: what it lists, its page and cursor, and answering from the keyboard."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from protolab.common.report import format_count
from protolab.common.worker import Task, as_job
from protolab.domain.records import SoundClass
from protolab.domain.transaction import check_capacity
from protolab.services.annotation import answers
from protolab.services.annotation.answers import Answer
from protolab.services.annotation.review_items import ReviewItem, ReviewOrder
from protolab.services.scanning.results import DetectionFilter
from protolab.viewmodels import review_pages
from protolab.viewmodels.review_pages import PAGE_SIZE, ReviewPage, ReviewSource
from protolab.viewmodels.review_search import SearchViewModel
from protolab.viewmodels.review_selection import ReviewSelection
from protolab.viewmodels.scanning import ScanViewModel
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.validation import ValidationViewModel
from protolab.viewmodels.workspace import Workspace

__all__ = ["PAGE_SIZE", "Answer", "ReviewItem", "ReviewOrder", "ReviewSource", "ReviewViewModel"]

_FIXED_SOURCES = ("selection", "search")  # Their items stay listed once they are answered.


class ReviewViewModel:
    """Answered items stay on the page until all are answered. The others follow the ranking.

    `offset` counts the unanswered items before the page or, in a fixed list, all items.
    """

    def __init__(self, workspace: Workspace, scanning: ScanViewModel) -> None:
        self.selection = ReviewSelection(workspace)
        self.search = SearchViewModel(workspace)
        self.validation = ValidationViewModel(workspace, scanning, self._reset_page)
        self.criteria = DetectionFilter()
        self.order: ReviewOrder = "uncertain"
        self.items: list[ReviewItem] = []
        self.offset = self.total_count = self.bulk_count = 0
        self.search_title = ""
        self.listed_annotation_ids: Sequence[int] = ()  # Of the source "selection"
        self.updated: Signal[[]] = Signal()
        self.show_requested: Signal[[]] = Signal()
        self._workspace, self._scanning = workspace, scanning
        self._chosen_source: ReviewSource | None = None
        self._search_results: list[ReviewItem] = []
        self._extra_items: list[ReviewItem] = []  # Selected together with the current one
        self._page, self._page_inputs = ReviewPage(), tuple[object, ...]()
        self._load_task: Task | None = None
        self._should_select_first = self._is_shown = False
        scanning.updated.connect(self._load_page)
        scanning.review_requested.connect(self._show_detections)
        workspace.analysed.connect(self._load_page)
        workspace.changed.connect(self._drop_unavailable)
        self.selection.changed.connect(self._follow_selection)
        self.search.found.connect(self._show_search_results)

    @property
    def source(self) -> ReviewSource:
        has_detections = self._scanning.status.coverage or self._workspace.snapshot.imported_runs
        return self._chosen_source or ("detections" if has_detections else "clips")

    @property
    def is_loading(self) -> bool:
        return bool(self._load_task and self._load_task.is_running)

    @property
    def title(self) -> str:
        """The tab's title, with the count that the grid shows."""
        has_count = self.total_count and self.source in ("detections", "clips")
        return f"Review ({self.total_count:,})" if has_count else "Review"

    @property
    def has_predictions(self) -> bool:
        """Whether an export with predictions could differ from one without."""
        snapshot = self._workspace.snapshot
        has_unlabelled = any(clip.class_id is None for clip in snapshot.queries)
        return bool(self._scanning.thresholds and (snapshot.timeline_recordings or has_unlabelled))

    @property
    def current_index(self) -> int | None:
        return self._find_index(self.selection.item)

    @property
    def selected_indexes(self) -> list[int]:
        indexes = map(self._find_index, (self.selection.item, *self._extra_items))
        return sorted({index for index in indexes if index is not None})

    @property
    def page_count(self) -> int:
        """How many of `total_count` are on this page."""
        if self.source in _FIXED_SOURCES:
            return len(self.items)
        return sum(not self.get_answer(item) for item in self.items)

    @property
    def has_next_page(self) -> bool:
        return self.source != "sample" and self.offset + self.page_count < self.total_count

    def get_answer(self, item: ReviewItem) -> Answer | None:
        return answers.get_answer(self._workspace.snapshot, self.selection.apply_edits(item))

    def set_source(self, source: ReviewSource | None) -> None:
        """None chooses the detections if there are any, and otherwise the clips."""
        self._chosen_source = source
        self._reset_page()

    def set_filter(self, **values: Any) -> None:
        """Replace `class_id`, `site`, `min_score` or `max_score`. None removes a restriction."""
        self.criteria = replace(self.criteria, **values)
        self._reset_page()

    def set_order(self, order: ReviewOrder) -> None:
        self.order = order
        self._reset_page()

    def show_grid(self) -> None:
        """Prepare for the keyboard. Several annotations selected elsewhere become the list."""
        self._is_shown = True
        if len(annotation_ids := self._workspace.selection.annotation_ids) > 1:
            self.listed_annotation_ids = annotation_ids
            self.set_source("selection")
        elif self.current_index is None:
            self._workspace.select()
            self._should_select_first = True
            self._load_page()

    def hide_grid(self) -> None:
        """While hidden, the grid leaves the selection alone. A list from the map is closed."""
        self._is_shown = False
        if self.source == "selection":
            self._chosen_source, self.items, self.offset = None, [], 0
            self._load_page()

    def turn_page(self, is_forward: bool) -> None:
        if is_forward and self.has_next_page:
            self._reset_page(self.offset + self.page_count)
        elif not is_forward and self.offset:
            self._reset_page(max(0, self.offset - PAGE_SIZE))

    def select_items(self, current_index: int, indexes: Sequence[int] = ()) -> None:
        """Move the cursor, and play its item if it has moved."""
        has_moved = current_index != self.current_index
        self.selection.select_item(self.items[current_index])
        self._extra_items = [self.items[index] for index in indexes]
        self.updated.emit()
        if has_moved:
            self._workspace.play_selection()

    def accept(self) -> None:
        self._answer_selected(self.selection.accept_items)

    def answer(self, sound_class: SoundClass | None) -> None:
        """Give the selected items a class. None rejects them."""
        self._answer_selected(partial(self.selection.answer_items, sound_class=sound_class))

    def accept_all(self) -> None:
        """Label all that match the filter, without making them examples."""
        workspace, source = self._workspace, self.source
        arguments = self._scanning.create_reader(), workspace.analysis, source, self.criteria

        def list_items() -> list[ReviewItem]:
            items = review_pages.list_bulk_items(*arguments)
            return answers.select_for_bulk(map(self.selection.apply_edits, items))

        def commit_items(items: list[ReviewItem]) -> None:
            check_capacity(workspace.snapshot, len(items) if source == "detections" else 0, ())
            text = f"Accepted {format_count(len(items), source.removesuffix('s'))}."
            workspace.select()
            self.items, self.offset, self.bulk_count = [], 0, 0
            workspace.edit_in_batches(
                "Accept all", items, answers.accept_in_bulk, partial(workspace.offer_undo, text)
            )

        if self.bulk_count and not workspace.is_saving and workspace.check_writable():
            workspace.view_worker.submit(as_job(list_items), commit_items, key="accept all")

    def _answer_selected(self, apply: Callable[[list[ReviewItem]], object]) -> None:
        if not (indexes := self.selected_indexes):
            return
        items = [self.items[index] for index in indexes]
        pending_count = self.page_count
        apply(items)
        self.total_count -= pending_count - self.page_count
        following = [*range(indexes[-1] + 1, len(self.items))]
        if self.source not in _FIXED_SOURCES:
            following += range(min(indexes[-1], len(self.items)))
            following = [index for index in following if not self.get_answer(self.items[index])]
        if following:
            self.select_items(following[0])
        elif self.source in _FIXED_SOURCES:
            self.turn_page(is_forward=True)
        else:
            self._reset_page(self.offset)

    def _find_index(self, item: ReviewItem | None) -> int | None:
        indexes = (i for i, other in enumerate(self.items) if item and item.is_equivalent(other))
        return next(indexes, None)

    def _reset_page(self, offset: int = 0) -> None:
        self.items, self.offset, self._should_select_first = [], offset, True
        self._workspace.select()
        self._load_page()
        self.updated.emit()

    def _show_detections(self) -> None:
        self.criteria = DetectionFilter()
        self.set_source("detections")
        self.show_requested.emit()

    def _show_search_results(self, title: str, results: list[ReviewItem]) -> None:
        self.search_title, self._search_results = title, results
        self.set_source("search")
        self.show_requested.emit()

    def _drop_unavailable(self) -> None:
        snapshot = self._workspace.snapshot
        self.items = [item for item in self.items if review_pages.is_available(snapshot, item)]
        if self.criteria.class_id not in (None, *snapshot.classes):
            self.criteria = replace(self.criteria, class_id=None)
        self.updated.emit()

    def _follow_selection(self) -> None:
        """Bring an item onto the page if undo or the editor has selected it."""
        self._extra_items, item, source = [], self.selection.item, self.source
        is_queued = item and _get_source(item) == source and not self.get_answer(item)
        if item and is_queued and self.current_index is None:
            self.items = [item, *self.items][:PAGE_SIZE]
            self._load_page()
        self.updated.emit()

    def _load_page(self) -> None:
        inputs = self._scanning.revision, self.source, self.criteria
        load = self._create_loader(are_counts_valid=inputs == self._page_inputs)

        def show_page(page: ReviewPage) -> None:
            if inputs[1] == "sample":
                page = self.validation.set_page(page)
            self._page, self._page_inputs = page, inputs
            if self.offset and not page.items:
                self.offset = max(0, min(self.offset, page.total_count) - PAGE_SIZE)
                self._load_page()
            else:
                self._merge_page(page)

        self._load_task = self._workspace.view_worker.submit(as_job(load), show_page, key="review")

    def _create_loader(self, are_counts_valid: bool) -> Callable[[], ReviewPage]:
        reader, analysis = self._scanning.create_reader(), self._workspace.analysis
        snapshot, page = reader.snapshot, slice(self.offset, self.offset + PAGE_SIZE)
        arguments = self.criteria, self.order, self.offset, self.selection.item
        match self.source:
            case "detections":
                counts = self._page.counts if are_counts_valid else None
                return partial(review_pages.load_detections, reader, *arguments, counts)
            case "clips":
                return partial(review_pages.load_clips, snapshot, analysis, *arguments)
            case "sample":
                return self.validation.create_loader(reader)
            case "selection":
                ids = [key for key in self.listed_annotation_ids if key in snapshot.annotations]
                items = review_pages.list_annotation_items(snapshot, analysis, ids[page])
                return partial(ReviewPage, items, len(ids))
            case "search":
                items = [
                    *filter(partial(review_pages.is_available, snapshot), self._search_results)
                ]
                return partial(ReviewPage, items[page], len(items))

    def _merge_page(self, page: ReviewPage) -> None:
        snapshot, current = self._workspace.snapshot, self.selection.item
        selected = [self.items[index] for index in self.selected_indexes]
        ranked = [item for item in page.items if review_pages.is_available(snapshot, item)]
        self.total_count, self.bulk_count = page.total_count, page.bulk_count
        if self.source in _FIXED_SOURCES:
            self.items = ranked
        else:
            # The selected items stay, so that a key never answers a sound that was not heard.
            self.items = review_pages.merge_pages(
                self.items, ranked, lambda item: item in selected or bool(self.get_answer(item))
            )
            if current and selected and not (page.includes_current or self.get_answer(current)):
                self.total_count += 1
        self._scanning.priority_recording_ids = [item.span.recording_id for item in self.items]
        should_select = self._should_select_first
        self._should_select_first &= not self.items
        if should_select and self._is_shown and self.items and self.current_index is None:
            unanswered = (i for i, item in enumerate(self.items) if not self.get_answer(item))
            self.select_items(0 if self.source in _FIXED_SOURCES else next(unanswered, 0))
        self.updated.emit()


def _get_source(item: ReviewItem) -> ReviewSource | None:
    """Return the queue that `item` belongs to. Fixed lists are not queues."""
    if item.detection:
        return "sample" if item.is_sampled else "detections"
    return "clips" if item.similarity is None else None
