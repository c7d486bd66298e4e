"""The recordings table: rows, sorting, filtering, file problems and bulk edits."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath
from typing import Any, Literal

from protolab.common.errors import AudioError, InvalidValueError
from protolab.common.jobs import Job, Progress
from protolab.common.report import format_count
from protolab.common.worker import Priority, as_job
from protolab.domain.records import Recording, SoundClass
from protolab.domain.transaction import Transaction
from protolab.services.import_export.deployments import RecordingEdit, edit_recordings
from protolab.storage.media import MediaStore, RecordingChangedError, get_display_name
from protolab.viewmodels.formatting import list_numbered_classes
from protolab.viewmodels.scanning import ScanState, ScanViewModel
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

__all__ = ["STATE_NAMES", "Problem", "RecordingEdit", "RecordingTableViewModel", "parse_date_time"]

type ProblemKind = Literal["missing", "changed", "failed"]
type RecordingState = ScanState | ProblemKind
type Column = Literal["name", "site", "start", "length", "state"] | int  # An int is a class ID.

STATE_NAMES: dict[RecordingState, str] = {
    "missing": "File missing",
    "changed": "File changed",
    "failed": "Failed",
    "unscanned": "Not scanned",
    "partial": "Partly scanned",
    "outdated": "Out of date",
    "scanned": "Scanned",
}
_FILE_CHECK_BATCH_SIZE = 100


@dataclass(frozen=True)
class Problem:
    kind: ProblemKind
    text: str


class RecordingTableViewModel:
    """`rows` are the recordings that pass the filters. Nothing is read while it is not active.

    `state_filter` may also be `undated`. `counts` are events by class ID and recording ID.
    """

    def __init__(self, workspace: Workspace, scanning: ScanViewModel) -> None:
        self.rows: list[Recording] = []
        self.names: dict[int, str] = {}
        self.sites: list[str] = []
        self.classes: list[SoundClass] = []
        self.counts: dict[int, Counter[int]] = {}
        self.text_filter, self.state_filter = "", ""
        self.site_filter: str | None = None
        self.sort_column: Column = "site"
        self.is_descending = self.is_collapsed = False
        self.updated: Signal[[]] = Signal()
        self._workspace, self._scanning = workspace, scanning
        self._recordings: list[Recording] = []  # By site, start time and name
        self._source_recordings: list[Recording] | None = None
        self._file_problems: dict[int, Problem] = {}
        self._counted_revision = -1
        self._is_active = self._is_counting = False
        workspace.changed.connect(self._refresh)
        scanning.updated.connect(self._refresh)

    @property
    def total_count(self) -> int:
        return len(self._recordings)

    def set_active(self, is_active: bool) -> None:
        """Becoming active checks the files again, since other programs move and change them."""
        self._is_active = is_active
        if is_active and self._source_recordings is self._workspace.snapshot.timeline_recordings:
            self.check_files()
        self._refresh()

    def set_filters(self, text: str, site: str | None, state: str) -> None:
        """Each word of `text` must occur in the name, the site or the start time."""
        self.text_filter, self.site_filter, self.state_filter = text, site, state
        self._update_rows()

    def set_sort_order(self, column: Column, is_descending: bool) -> None:
        self.sort_column, self.is_descending = column, is_descending
        self._update_rows()

    def get_state(self, recording_id: int) -> RecordingState:
        problem = self._file_problems.get(recording_id)
        return problem.kind if problem else self._scanning.status.get_state(recording_id)

    def get_problem(self, recording_id: int) -> Problem | None:
        if problem := self._file_problems.get(recording_id):
            return problem
        if self._scanning.status.get_state(recording_id) != "failed":
            return None
        cause = self._scanning.status.coverage[recording_id].error.rstrip(".")
        return Problem("failed", f"The scan failed: {cause}. Repair the file or remove it.")

    def get_count(self, recording_id: int, class_id: int) -> int | None:
        """Return None instead of 0 for a recording that has not been scanned completely."""
        count = self.counts[class_id][recording_id] if class_id in self.counts else None
        is_scanned = self._scanning.status.get_state(recording_id) in ("scanned", "outdated")
        return count if count or is_scanned else None

    def edit_recordings(self, recordings: Sequence[Recording], edit: RecordingEdit) -> None:
        with self._workspace.edit("Edit recordings") as transaction:
            stored = transaction.snapshot.recordings
            edit_recordings(transaction, [stored[r.id] for r in recordings if r.id in stored], edit)

    def remove_recordings(self, recordings: Sequence[Recording]) -> None:
        workspace = self._workspace

        def remove_batch(transaction: Transaction, batch: Sequence[Recording]) -> None:
            for recording in batch:
                if stored := transaction.snapshot.recordings.get(recording.id):
                    transaction.delete_recording(stored)

        if recordings:
            count = format_count(len(recordings), "recording")
            text = f"Removed {count}, with any labels. No file was deleted."
            workspace.edit_in_batches(
                "Remove recordings", recordings, remove_batch, lambda: workspace.offer_undo(text)
            )

    def check_files(self) -> None:
        media, recordings = self._workspace.media, self._recordings

        def find_problems() -> Job[dict[int, Problem]]:
            problems = {}
            for index, recording in enumerate(recordings):
                if index % _FILE_CHECK_BATCH_SIZE == 0:
                    yield Progress("")
                if problem := _check_file(media, recording):
                    problems[recording.id] = problem
            return problems

        def set_problems(problems: dict[int, Problem]) -> None:
            self._file_problems = problems
            self._update_rows()

        self._workspace.io_worker.submit(find_problems(), set_problems, Priority.BULK, "file check")

    def _refresh(self) -> None:
        if not self._is_active:
            return
        snapshot = self._workspace.snapshot
        self.classes = list_numbered_classes(snapshot)
        if snapshot.timeline_recordings is not self._source_recordings:
            self._source_recordings = recordings = snapshot.timeline_recordings
            self.names = names = _build_distinct_names(recordings)
            self.sites = sorted({recording.site for recording in recordings}, key=str.casefold)
            self._recordings = sorted(
                recordings, key=lambda r: (r.site.casefold(), r.start_time, names[r.id].casefold())
            )
            self.check_files()
        if self.site_filter not in self.sites:
            self.site_filter = None
        if isinstance(self.sort_column, int) and self.sort_column not in snapshot.classes:
            self.sort_column = "site"
        self._load_counts()
        self._update_rows()

    def _load_counts(self) -> None:
        """Let a count finish, or during a scan each would be replaced before it is shown."""
        if self._is_counting or self._counted_revision == self._scanning.revision:
            return

        def set_counts(counts: dict[int, Counter[int]]) -> None:
            self.counts, self._is_counting = counts, False
            self._refresh()

        def show_error(error: Exception) -> None:
            self._is_counting = False
            self._workspace.show_exception(error)

        self._is_counting, self._counted_revision = True, self._scanning.revision
        job = as_job(self._scanning.create_reader().count_events)
        self._workspace.view_worker.submit(job, set_counts, Priority.DEFERRED, on_error=show_error)

    def _update_rows(self) -> None:
        rows, names = self._recordings, self.names
        if self.site_filter is not None:
            rows = [row for row in rows if row.site == self.site_filter]
        if self.state_filter == "undated":
            rows = [row for row in rows if not row.start_time]
        elif self.state_filter:
            rows = [row for row in rows if self.get_state(row.id) == self.state_filter]
        for word in self.text_filter.casefold().split():
            rows = [r for r in rows if word in f"{names[r.id]} {r.site} {r.start_time}".casefold()]
        self.rows = sorted(rows, key=self._get_sort_key(), reverse=self.is_descending)
        self.updated.emit()

    def _get_sort_key(self) -> Callable[[Recording], Any]:
        match self.sort_column:
            case "name":
                return lambda row: self.names[row.id].casefold()
            case "site":
                return lambda row: row.site.casefold()
            case "start":
                return lambda row: row.start_time
            case "length":
                return lambda row: row.duration_seconds / row.time_expansion
            case "state":
                ranks = {state: rank for rank, state in enumerate(STATE_NAMES)}
                return lambda row: ranks[self.get_state(row.id)]
            case class_id:
                counts = self.counts.get(class_id, Counter())
                return lambda row: counts[row.id]


def parse_date_time(text: str) -> datetime | None:
    """Parse an ISO 8601 date with a time of day. Blank text gives None."""
    if not (text := text.strip()):
        return None
    message = f"The start time must have the form 2026-04-12 05:00:00, got “{text[:40]}”."
    if ":" not in text:  # A date alone would be read as midnight.
        raise InvalidValueError(message)
    try:
        return datetime.fromisoformat(text)
    except ValueError as error:
        raise InvalidValueError(message) from error


def _build_distinct_names(recordings: Sequence[Recording]) -> dict[int, str]:
    """Prefix parent directories to a name that occurs more than once in a site."""
    names, groups = {}, dict[tuple[str, str], list[Recording]]()
    for recording in recordings:
        names[recording.id] = name = get_display_name(recording)
        groups.setdefault((recording.site, name), []).append(recording)
    for group in (group for group in groups.values() if len(group) > 1):
        parts = [PurePath(recording.path.replace("\\", "/")).parts for recording in group]
        depth = 2
        while depth < max(map(len, parts)) and len({each[-depth:] for each in parts}) < len(parts):
            depth += 1
        for recording, each in zip(group, parts, strict=True):
            names[recording.id] = "/".join(each[-depth:])
    return names


def _check_file(media: MediaStore, recording: Recording) -> Problem | None:
    if media.is_missing(recording):
        return Problem("missing", "This file is missing. Relink it; its labels are kept.")
    try:
        media.get_content_hash(recording)
    except RecordingChangedError as error:
        return Problem("changed", f"This file is not used: {error}.")
    except AudioError as error:
        return Problem("failed", f"This file cannot be read: {error}. Repair it or remove it.")
    return None
