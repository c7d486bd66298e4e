"""The window's open project: synchronous edits, the selection, and background analysis."""

import gc
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from protolab.common.jobs import Job, Progress
from protolab.common.time_sliced_queue import TimeSlicedQueue
from protolab.common.worker import Dispatch, Priority, Task, Worker
from protolab.domain.records import Annotation, Settings
from protolab.domain.selection import Selection, Span
from protolab.domain.snapshot import Snapshot
from protolab.domain.transaction import Transaction
from protolab.services.audio_files import format_speed
from protolab.services.session import Session
from protolab.storage.document import Document
from protolab.viewmodels.messages import EXPECTED_ERRORS, Message, MessageAction, format_error
from protolab.viewmodels.playback import Playback
from protolab.viewmodels.signal import Signal

if TYPE_CHECKING:
    from protolab.services.classification.classifier import FittedClassifier
    from protolab.services.classification.embedding_service import EmbeddingService
    from protolab.services.visualization.analysis import Analysis

_EDIT_BATCH_SIZE = 400
_MAX_EDIT_BATCHES = 200
_MAX_RESELECTED = 100
_MAX_ANALYSIS_INTERVAL_SECONDS = 10
_DRAW_DELAY_PER_ANNOTATION, _MAX_DRAW_DELAY = 2e-6, 0.1  # Seconds


class Workspace:
    """Use it only on the main thread, on which `dispatch` runs functions."""

    def __init__(
        self,
        document: Document,
        dispatch: Dispatch,
        device: str | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self.session = Session(document, device, overrides)
        self.document, self.media, self.cache = document, document.media, document.cache
        self.device = device
        self.read_only_reason = document.lock_error
        # Collections that an edit leaves unchanged keep their identity in the next snapshot.
        self.changed: Signal[[]] = Signal()
        self.analysed: Signal[[]] = Signal()
        self.selection_changed: Signal[[]] = Signal()
        self.message_posted: Signal[[Message]] = Signal()
        self.analysis: Analysis | None = None
        self.model_error = ""
        self.selection = Selection()
        self.focused_class_ids: tuple[int, ...] = ()
        self.is_closed = False
        self._dispatch = dispatch
        self._published_snapshot, self._published_selection = self.snapshot, self.selection
        self._batched_edits = TimeSlicedQueue(self.dispatch, self._finish_time_slice)
        self._next_analysis_time = 0.0  # When an import in progress is next worth analysing
        self._analysis_callbacks: list[Callable[[Analysis], object]] = []
        create_worker = partial(Worker, dispatch=self.dispatch, on_error=self.show_exception)
        self.model_worker = create_worker("model")  # For all that uses the embedding service
        self.io_worker = create_worker("io")
        self.view_worker = create_worker("view")  # For what a view is waiting on
        self.layout_worker = create_worker("layout")  # For t-SNE, which cannot pause
        self.player = Playback(self.document, self.post_error)

    @property
    def snapshot(self) -> Snapshot:
        return self.document.snapshot

    @property
    def settings(self) -> Settings:
        """The settings in effect, including those given at launch."""
        return self.session.settings

    @property
    def tasks(self) -> list[Task]:
        return [*self.model_worker.tasks, *self.io_worker.tasks, *self.layout_worker.tasks]

    @property
    def is_saving(self) -> bool:
        return self._batched_edits.is_busy

    @property
    def current_analysis(self) -> Analysis | None:
        """The analysis, if it is of the latest snapshot and no edit is partly saved."""
        analysis = None if self.is_saving else self.analysis
        return analysis if analysis and analysis.classifier.snapshot is self.snapshot else None

    @property
    def embedding_service(self) -> EmbeddingService:
        """Only for jobs on `model_worker`."""
        return self.session.embedding_service

    def dispatch(self, action: Callable[[], object]) -> None:
        """From any thread, run `action` on the main thread. Expected errors become messages."""

        def run_action() -> None:
            if not self.is_closed:
                with self.report_errors():
                    action()

        self._dispatch(run_action)

    def close(self) -> None:
        self._batched_edits.drain()
        self.is_closed = True
        self.player.stop()
        for worker in (self.model_worker, self.io_worker, self.view_worker):
            worker.close(1.0)
        self.layout_worker.close(0)
        self.session.close()

    def show_message(self, text: str, action: MessageAction | None = None) -> None:
        self.message_posted.emit(Message(text, action=action))

    def show_error(self, text: str) -> None:
        self.message_posted.emit(Message(text, is_error=True))

    def show_exception(self, error: Exception) -> None:
        self.show_error(format_error(error))

    def post_error(self, text: str) -> None:
        """`show_error`, from any thread."""
        self.dispatch(partial(self.show_error, text))

    @contextmanager
    def report_errors(self) -> Iterator[None]:
        """Show an expected error of the block as a message."""
        try:
            yield
        except EXPECTED_ERRORS as error:
            self.show_exception(error)

    def check_writable(self) -> bool:
        """Return whether edits are possible, and show the reason if they are not."""
        if self.read_only_reason:
            self.show_error(self.read_only_reason)
        return not self.read_only_reason

    @contextmanager
    def edit(self, title: str, undo_group: object = None) -> Iterator[Transaction]:
        """Commit the block's edits. A refused edit changes nothing and raises `ProjectError`.

        Edits of one `undo_group` undo together. Views are notified of only some of them, or a
        long import would take quadratic time.
        """
        self._batched_edits.drain()
        before = self.snapshot
        with self._commit_edit(title, undo_group) as transaction:
            yield transaction
        if self.snapshot is not before:
            is_urgent = undo_group is None or time.monotonic() > self._next_analysis_time
            if is_urgent:
                self._publish_snapshot()
            self.schedule_analysis(is_urgent)  # Last, since it competes with the views for the GIL

    def edit_in_batches[T](
        self,
        title: str,
        items: Sequence[T],
        apply: Callable[[Transaction, Sequence[T]], object],
        done: Callable[[], object] = lambda: None,
    ) -> None:
        """Make one undo step, committed in batches so that the window stays responsive.

        An error stops the edit, and is shown as a message.
        """
        batch_size = max(_EDIT_BATCH_SIZE, len(items) // _MAX_EDIT_BATCHES)

        def commit_batches() -> Iterator[None]:
            with self.report_errors():
                for start in range(0, len(items), batch_size):
                    if start:
                        yield
                    with self._commit_edit(title, undo_group=commit_batches) as transaction:
                        apply(transaction, items[start : start + batch_size])
                done()

        self._batched_edits.drain()
        self._batched_edits.enqueue(commit_batches())

    def update_settings(self, title: str, **settings: Any) -> None:
        """Save settings. Each also replaces a value that was given at launch."""
        overridden = settings.keys() & self.session.overrides.keys()
        for name in overridden:
            del self.session.overrides[name]
        before = self.snapshot
        with self.edit(title) as transaction:
            transaction.update_settings(**settings)
        if overridden and self.snapshot is before:
            self.analysis = None
            self.changed.emit()
            self.schedule_analysis()

    def create_speed_action(self, speed: float) -> MessageAction:
        return f"Analyse {format_speed(speed)}", partial(self.update_settings, "Speed", speed=speed)

    def offer_undo(self, text: str) -> None:
        """Show `text` with an Undo button, which expires with the next edit."""
        snapshot = self.snapshot

        def undo_edit() -> None:
            if self.snapshot is snapshot:
                self.undo()
            else:
                self.show_message("There have been edits since. Use Edit ▸ Undo.")

        self.show_message(text, ("Undo", undo_edit))

    def undo(self) -> None:
        self._batched_edits.enqueue(self._apply_history_step(is_undo=True))

    def redo(self) -> None:
        self._batched_edits.enqueue(self._apply_history_step(is_undo=False))

    def schedule_analysis(self, is_urgent: bool = True) -> None:
        snapshot, focus, previous = self.snapshot, self.focused_class_ids, self.analysis
        start_time = time.monotonic()

        def run_analysis() -> Job[Analysis]:
            # A large analysis uses every core, so the window draws the edit first.
            time.sleep(min(_MAX_DRAW_DELAY, _DRAW_DELAY_PER_ANNOTATION * len(snapshot.annotations)))
            yield Progress("" if previous else "Loading the model")
            from protolab.services.visualization.analysis import analyse_snapshot

            if not previous:
                gc.freeze()  # Otherwise each full collection traverses torch's objects.
            analysis = yield from analyse_snapshot(self.session, snapshot, focus, previous)
            interval = min(_MAX_ANALYSIS_INTERVAL_SECONDS, 10 * (time.monotonic() - start_time))
            self._next_analysis_time = start_time + interval
            return analysis

        self.model_worker.submit(
            run_analysis(),
            self._set_analysis,
            priority=Priority.ACTION if is_urgent else Priority.DEFERRED,
            key="analysis",
            on_error=self._handle_analysis_error,
        )

    def call_when_analysed(self, action: Callable[[Analysis], object]) -> None:
        """Call `action` now, or as soon as the analysis has caught up with the edits."""
        if self.model_error:
            self.show_error(self.model_error)
        else:
            self._analysis_callbacks.append(action)
            self._run_analysis_callbacks()

    def call_when_saved(self, action: Callable[[Snapshot], object]) -> None:
        """Call `action` now, or as soon as a batched edit is complete."""

        def call_action() -> Iterator[None]:
            yield
            action(self.snapshot)

        if self.is_saving:
            self._batched_edits.enqueue(call_action())
        else:
            action(self.snapshot)

    def cancel_view_tasks(self) -> None:
        """Cancel the tasks whose key starts with `view/`."""
        for task in (*self.tasks, *self.view_worker.tasks):
            if task.key.startswith("view/"):
                task.cancel()

    def set_focus(self, class_ids: Iterable[int]) -> None:
        """Project the map through the prototypes of up to three classes."""
        self.focused_class_ids = tuple(class_ids)[-3:]
        self.schedule_analysis()

    def select(self, annotation_ids: Iterable[int] = (), span: Span | None = None) -> None:
        self.selection = Selection(tuple(annotation_ids), span).restrict_to(self.snapshot)
        self._publish_selection()

    def get_selected_annotations(self, limit: int | None = None) -> list[Annotation]:
        annotations = self.snapshot.annotations
        return [annotations[key] for key in self.selection.annotation_ids[:limit]]

    def get_selected_span(self) -> Span | None:
        """Return the first selected annotation's span, or the unlabelled span."""
        if annotations := self.get_selected_annotations(1):
            return Span.from_annotation(annotations[0])
        return self.selection.span

    def play_selection(self) -> None:
        if span := self.get_selected_span():
            self.player.play_span(span)

    def toggle_playback(self) -> None:
        if self.player.is_playing:
            self.player.stop()
        else:
            self.play_selection()

    @contextmanager
    def _commit_edit(self, title: str, undo_group: object) -> Iterator[Transaction]:
        try:
            with self.document.edit(title, undo_group, self.selection) as transaction:
                yield transaction
        except EXPECTED_ERRORS:
            self.selection = self.selection.restrict_to(self.snapshot)
            self.changed.emit()  # Views discard the refused input.
            raise

    def _apply_history_step(self, is_undo: bool) -> Iterator[None]:
        """Select the changed annotations if they are few, or else what was selected before."""
        steps = self.document.undo_steps
        selection = steps[-1].selection if is_undo and steps else None
        changed_ids = []
        with self.report_errors():
            for change_set in self.document.undo() if is_undo else self.document.redo():
                changed_ids += change_set.annotation_ids
                yield
        if 0 < len(changed_ids) <= _MAX_RESELECTED:
            self.selection = Selection(tuple(dict.fromkeys(changed_ids)))
        elif selection is not None and selection != Selection():
            self.selection = selection

    def _finish_time_slice(self) -> None:
        self.selection = self.selection.restrict_to(self.snapshot)
        if not self.is_saving:
            self._publish_snapshot()
            self._publish_selection()
            if not self.current_analysis:
                self.schedule_analysis()
            self._run_analysis_callbacks()

    def _publish_snapshot(self) -> None:
        before, snapshot = self._published_snapshot, self.snapshot
        if snapshot is before:
            return
        self._published_snapshot = snapshot
        for name in list(self.session.overrides):
            if getattr(snapshot.settings, name) != getattr(before.settings, name):
                del self.session.overrides[name]
        self.focused_class_ids = tuple(filter(snapshot.classes.get, self.focused_class_ids))
        self.selection = self.selection.restrict_to(snapshot)
        self.changed.emit()
        self._publish_selection()

    def _publish_selection(self) -> None:
        if self.selection != self._published_selection:
            self._published_selection = self.selection
            self.selection_changed.emit()

    def _set_analysis(self, analysis: Analysis) -> None:
        previous = self.analysis.classifier if self.analysis else None
        self.analysis, self.model_error = analysis, ""
        self._publish_snapshot()
        self.analysed.emit()
        self._run_analysis_callbacks()
        self._show_new_problems(analysis.classifier, previous)

    def _show_new_problems(
        self, current: FittedClassifier, previous: FittedClassifier | None
    ) -> None:
        for note in current.notes:
            if previous is None or note not in previous.notes:
                self.show_error(note)
        old_failures = previous.examples.failures if previous else {}
        if new_ids := current.examples.failures.keys() - old_failures.keys():
            path, cause = (
                current.get_example_path(min(new_ids)),
                current.examples.failures[min(new_ids)],
            )
            self.show_error(f"An example in {path} is not used: {cause}.")
        speed = current.suggested_speed
        if speed and (previous is None or previous.suggested_speed is None):
            text = "Some examples are too high for the map and the clip labels."
            self.show_message(text, self.create_speed_action(speed))

    def _run_analysis_callbacks(self) -> None:
        while self._analysis_callbacks and (analysis := self.current_analysis):
            self._analysis_callbacks.pop(0)(analysis)

    def _handle_analysis_error(self, error: Exception) -> None:
        is_new = str(error) != self.model_error
        self.analysis, self.model_error = None, str(error)
        self._analysis_callbacks.clear()
        self._publish_snapshot()
        self.analysed.emit()
        if is_new:
            self.show_exception(error)
