"""The spectrograms of the review grid, computed in the background."""

from functools import partial

from protolab.common.errors import AudioError
from protolab.common.worker import Priority, Task, as_job
from protolab.domain.records import Recording
from protolab.domain.selection import Span
from protolab.services.annotation.context_spectrogram import (
    ContextSpectrogram,
    compute_context_spectrogram,
)
from protolab.viewmodels.review_pages import PAGE_SIZE
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

__all__ = ["ContextSpectrogram", "ReviewImages"]

_MAX_CACHED_COUNT = 4 * PAGE_SIZE

type _Key = tuple[Recording, Span]


class ReviewImages:
    def __init__(self, workspace: Workspace) -> None:
        self.ready: Signal[[]] = Signal()
        self._workspace = workspace
        self._results: dict[_Key, ContextSpectrogram | AudioError] = {}
        self._tasks: dict[_Key, Task] = {}

    def get_spectrogram(self, span: Span) -> ContextSpectrogram | AudioError | None:
        """Return None until `ready` is emitted. Only the latest page of requests is served."""
        workspace = self._workspace
        if (recording := workspace.snapshot.recordings.get(span.recording_id)) is None:
            return None
        key = recording, span
        if key in self._results:
            self._results[key] = self._results.pop(key)  # Now the most recently used
            return self._results[key]

        def compute_spectrogram() -> ContextSpectrogram | AudioError:
            try:
                return compute_context_spectrogram(workspace.media, recording, span)
            except AudioError as error:
                return error

        if key not in self._tasks:
            if len(self._tasks) >= PAGE_SIZE:
                self._tasks.pop(next(iter(self._tasks))).cancel()
            self._tasks[key] = workspace.view_worker.submit(
                as_job(compute_spectrogram), partial(self._store_result, key), Priority.FOLLOW_UP
            )
        return None

    def _store_result(self, key: _Key, result: ContextSpectrogram | AudioError) -> None:
        del self._tasks[key]
        self._results[key] = result
        if len(self._results) > _MAX_CACHED_COUNT:
            del self._results[next(iter(self._results))]
        self.ready.emit()
