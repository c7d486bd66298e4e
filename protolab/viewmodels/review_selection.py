"""The review item that the workspace's selection stands for, and the keys that answer it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from protolab.domain.records import Annotation, Detection, SoundClass
from protolab.domain.selection import Selection, Span
from protolab.domain.transaction import Transaction
from protolab.services.annotation import answers
from protolab.services.annotation.review_items import ReviewItem
from protolab.viewmodels import labelling
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

_MAX_HISTORY_LENGTH = 1000


class ReviewSelection:
    """A selected detection is a span in `Workspace.selection`.

    Items are remembered by their selection, so that undo restores the item with the span.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.item: ReviewItem | None = None
        self.changed: Signal[[]] = Signal()
        self._workspace = workspace
        self._history: dict[Selection, ReviewItem] = {}
        self._edited_items: dict[int, list[ReviewItem]] = {}  # By recording ID
        workspace.selection_changed.connect(self._follow_selection)

    @property
    def detection(self) -> Detection | None:
        return self.item.detection if self.item else None

    def select_item(self, item: ReviewItem) -> None:
        self.item = item = self.apply_edits(item)
        selection = _to_selection(item)
        self._history.pop(selection, None)
        self._history[selection] = item
        if len(self._history) > _MAX_HISTORY_LENGTH:
            del self._history[next(iter(self._history))]
        self._workspace.select(selection.annotation_ids, selection.span)
        self.changed.emit()

    def select_detection(self, detection: Detection) -> None:
        self.select_item(ReviewItem.from_detection(detection))

    def move_detection(self, span: Span) -> None:
        """Give the selected detection the bounds with which it is accepted, also in bulk."""
        if self.item and self.item.detection:
            item, edited = replace(self.item, span=span), self._edited_items
            others = [
                each for each in edited.get(span.recording_id, ()) if not each.is_equivalent(item)
            ]
            self._edited_items = edited | {span.recording_id: [*others, item]}
            self.select_item(item)

    def apply_edits(self, item: ReviewItem) -> ReviewItem:
        """Return `item` with the bounds that it was dragged to, if any. Any thread may call it."""
        for edited in self._edited_items.get(item.span.recording_id, ()):
            if edited.is_equivalent(item):
                return replace(item, span=edited.span)
        return item

    def get_detection_span(self, detection: Detection) -> Span:
        """Return the bounds at which to draw `detection`."""
        return self.apply_edits(ReviewItem.from_detection(detection)).span

    def label(self, sound_class: SoundClass | None, is_example: bool | None = None) -> None:
        """Confirm, correct or reject the selected detection, or else label the selection."""
        if self.item and self.item.detection:
            self._select_result(self.answer_items([self.item], sound_class))
        else:
            labelling.label_selection(self._workspace, sound_class, is_example)

    def label_as_new_class(self) -> None:
        def correct_item(transaction: Transaction, item: ReviewItem) -> Annotation | None:
            return answers.answer_item(transaction, item, transaction.add_class())

        if self.item and self.item.detection:
            self._select_result(self._edit_items("Label", [self.item], correct_item))
        else:
            labelling.label_selection(self._workspace, None, is_example=True, as_new_class=True)

    def accept(self, as_examples: bool = False) -> None:
        if self.item and self.item.detection:
            self._select_result(self.accept_items([self.item]))
        else:
            labelling.accept_selection(self._workspace, as_examples)

    def delete(self) -> None:
        """Reject the selected detection, or else delete the selected annotations."""
        if self.detection:
            self.label(None)
        else:
            labelling.delete_selection(self._workspace)

    def accept_items(self, items: Sequence[ReviewItem]) -> list[Annotation]:
        return self._edit_items("Accept", items, answers.accept_item)

    def answer_items(
        self, items: Sequence[ReviewItem], sound_class: SoundClass | None
    ) -> list[Annotation]:
        def answer_item(transaction: Transaction, item: ReviewItem) -> Annotation | None:
            return answers.answer_item(transaction, item, sound_class)

        return self._edit_items("Label" if sound_class else "Reject", items, answer_item)

    def _edit_items(
        self,
        title: str,
        items: Sequence[ReviewItem],
        apply: Callable[[Transaction, ReviewItem], Annotation | None],
    ) -> list[Annotation]:
        with self._workspace.edit(title) as transaction:
            results = [apply(transaction, self.apply_edits(item)) for item in items]
        return list(filter(None, results))

    def _select_result(self, annotations: list[Annotation]) -> None:
        self._workspace.select(annotation.id for annotation in annotations)

    def _follow_selection(self) -> None:
        selection, previous = self._workspace.selection, self.item
        if previous and _to_selection(previous) == selection:
            return
        if item := self._history.get(selection):
            self.select_item(item)
        elif previous and previous.detection and _is_edge_drag(previous.span, selection.span):
            assert selection.span is not None
            self.move_detection(selection.span)
        else:
            self.item = None
            self.changed.emit()


def _to_selection(item: ReviewItem) -> Selection:
    if item.annotation_id is None:
        return Selection(span=item.span)
    return Selection((item.annotation_id,))


def _is_edge_drag(old: Span, new: Span | None) -> bool:
    """Whether `new` keeps the start or the end of `old`."""
    return (
        new is not None
        and (new.recording_id, new.channel) == (old.recording_id, old.channel)
        and (new.start == old.start or new.end == old.end)
    )
