"""An open project: its current snapshot, its write lock and its undo history."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from protolab.common.errors import ProjectError, ProjectNotFoundError
from protolab.domain.records import DetectionRun, Recording, SoundClass, reserve_ids_through
from protolab.domain.selection import Selection
from protolab.domain.snapshot import ChangeSet, Snapshot
from protolab.domain.transaction import Transaction
from protolab.storage.cache import Cache
from protolab.storage.database import write_change_set
from protolab.storage.detections import DetectionStore
from protolab.storage.media import MediaStore, list_stored_files
from protolab.storage.store import DATABASE_NAME, Store, create_database, is_project

LOCK_NAME = ".lock"
_MAX_UNDO_STEPS = 500
_SYSTEM_FILE_NAMES = ("desktop.ini", "thumbs.db")


def resolve_project_directory(path: str | os.PathLike[str]) -> Path:
    """`path` is a project's directory, or the database in it."""
    absolute_path = Path(os.path.abspath(path))
    return absolute_path.parent if absolute_path.name == DATABASE_NAME else absolute_path


def has_user_files(directory: Path) -> bool:
    """Whether `directory` contains anything but hidden files and those of a file manager."""
    return any(
        not path.name.startswith(".") and path.name.lower() not in _SYSTEM_FILE_NAMES
        for path in directory.iterdir()
    )


@dataclass(eq=False)
class UndoStep:
    """What one undo reverts. A long edit has several change sets, each committed separately."""

    title: str
    change_sets: list[ChangeSet]
    undo_group: object = None
    selection: Selection | None = None  # Before the edit


class Document:
    """Any process may read a project. Edits need its lock, and must come from one thread."""

    def __init__(self, path: str | os.PathLike[str], create: bool = False) -> None:
        self.directory = resolve_project_directory(path)
        self.lock_error = ""  # Why `try_to_lock` failed
        self._lock = FileLock(self.directory / LOCK_NAME, thread_local=False)
        if not is_project(self.directory):
            if not create:
                cause = "is not a ProtoLab project" if self.directory.exists() else "does not exist"
                raise ProjectNotFoundError(f"{self.directory} {cause}.")
            self._create_project()
        self.store = Store(self.directory)
        self.detections = DetectionStore(self.store)
        self.cache = Cache(self.directory)
        self.media = MediaStore(self.directory, self.cache)
        self.snapshot = self._read_snapshot()
        self.undo_steps: list[UndoStep] = []
        self.redo_steps: list[UndoStep] = []
        self._replaced_files: set[str] = set()  # Named by records that were changed or deleted
        self._may_have_orphans = False

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def was_recovered(self) -> bool:
        return self.store.was_recovered

    @property
    def is_locked(self) -> bool:
        return self._lock.is_locked

    def refresh(self) -> None:
        """Read what another process has written."""
        if not self.is_locked and not self.store.is_at_revision(self.snapshot.revision):
            self.snapshot = self._read_snapshot()

    def lock(self, timeout_seconds: float = 0) -> None:
        """Acquire the write lock, then save any recovery or migration."""
        self._acquire_lock(timeout_seconds)
        try:
            if not self.store.is_at_revision(self.snapshot.revision):
                self.snapshot = self._read_snapshot()
            self.store.begin_writing()
            self.media.remove_partial_files()
        except BaseException as error:
            self.store.end_writing()
            self._lock.release()
            if isinstance(error, OSError):
                raise self._create_write_error(error) from error
            raise

    def try_to_lock(self) -> None:
        try:
            self.lock()
        except ProjectError as error:
            self.lock_error = str(error)

    def unlock(self) -> None:
        """Clear the undo history, and delete the files and detections that only it referred to."""
        if not self.is_locked:
            return
        if candidates := self._replaced_files | self.media.written_files:
            self.media.delete_files(candidates - list_stored_files(self.snapshot.iter_records()))
        if self._may_have_orphans:
            with suppress(ProjectError):
                self.detections.delete_orphans()
        self._replaced_files, self.media.written_files = set(), set()
        self.undo_steps, self.redo_steps, self._may_have_orphans = [], [], False
        self.store.end_writing()
        self._lock.release()

    @contextmanager
    def hold_write_lock(self, timeout_seconds: float = 2) -> Iterator[None]:
        """Hold the lock for the block. An enclosing holder keeps it."""
        if self.is_locked:
            yield
            return
        self.lock(timeout_seconds)
        try:
            yield
        finally:
            self.unlock()

    def close(self) -> None:
        self.unlock()
        self.store.close()
        self.cache.close()

    @contextmanager
    def edit(
        self, title: str, undo_group: object = None, selection: Selection | None = None
    ) -> Iterator[Transaction]:
        """Commit the block's edits as one database transaction and one undo step.

        Consecutive edits with the same `undo_group` form a single undo step.
        """
        transaction = Transaction(self.snapshot)
        yield transaction
        change_set = transaction.build_change_set()
        if not (change_set.changes or change_set.detections):
            return
        self._commit_changes(change_set)
        change_set, steps = ChangeSet(change_set.changes), self.undo_steps
        if undo_group is not None and steps and steps[-1].undo_group is undo_group:
            steps[-1].change_sets.append(change_set)
        else:
            step = UndoStep(title, [change_set], undo_group, selection)
            self.undo_steps = [*steps[1 - _MAX_UNDO_STEPS :], step]
        self.redo_steps = []

    def undo(self) -> Iterator[ChangeSet]:
        """Yield each change set once it is committed. No other edit may come in between."""
        return self._apply_history_step(self.undo_steps, self.redo_steps)

    def redo(self) -> Iterator[ChangeSet]:
        return self._apply_history_step(self.redo_steps, self.undo_steps)

    def _apply_history_step(
        self, source_steps: list[UndoStep], target_steps: list[UndoStep]
    ) -> Iterator[ChangeSet]:
        """If a commit fails, the change sets reverted so far form a step of their own."""
        if not source_steps:
            return
        step = source_steps[-1]
        reverted = UndoStep(step.title, [], selection=step.selection)
        while step.change_sets:
            inverse = step.change_sets[-1].invert()
            self._commit_changes(inverse)
            step.change_sets.pop()
            reverted.change_sets.append(inverse)
            if len(reverted.change_sets) == 1:
                target_steps.append(reverted)
            if not step.change_sets:
                source_steps.pop()
            yield inverse

    def _commit_changes(self, change_set: ChangeSet) -> None:
        if not self.is_locked:
            raise ProjectError(self.lock_error or "This project is open for reading only.")
        for old, new in change_set.changes:
            if isinstance(new, Recording) and not old and new.stored_name:
                if self.media.is_missing(new):
                    raise ProjectError(f"The audio of {new.path} is no longer in the project.")
            elif new is None and isinstance(old, Recording | SoundClass | DetectionRun):
                self._may_have_orphans = True
        self.media.sync_files()
        revision = self.snapshot.revision + 1
        self.store.write(partial(write_change_set, change_set=change_set, revision=revision))
        self.snapshot = self.snapshot.apply_changes(change_set)
        self._replaced_files |= list_stored_files(old for old, _ in change_set.changes)

    def _read_snapshot(self) -> Snapshot:
        snapshot = self.store.read_snapshot()
        reserve_ids_through(max(record.id for record in snapshot.iter_records()))
        return snapshot

    def _create_project(self) -> None:
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            self._acquire_lock(10)
            try:
                if is_project(self.directory):
                    return
                if has_user_files(self.directory):
                    with suppress(OSError):
                        (self.directory / LOCK_NAME).unlink()
                    raise ProjectNotFoundError(
                        f"{self.directory} contains other files and is not a ProtoLab project. "
                        "Name a new or empty folder."
                    )
                create_database(self.directory)
            finally:
                self._lock.release()
        except OSError as error:
            raise ProjectError(f"{self.directory} cannot be created: {error.strerror}.") from error

    def _acquire_lock(self, timeout_seconds: float) -> None:
        if self.is_locked:
            return
        try:
            self._lock.acquire(timeout_seconds)
        except Timeout as error:
            raise ProjectError(
                f"“{self.name}” is being edited in another ProtoLab. Close that one to change it "
                "here."
            ) from error
        except OSError as error:
            raise self._create_write_error(error) from error

    def _create_write_error(self, error: OSError) -> ProjectError:
        message = f"“{self.name}” cannot be changed: {error.strerror or error}."
        if error.errno in (errno.ENOLCK, errno.EOPNOTSUPP):
            message += " Its file system has no locks; move it to a local disk."
        return ProjectError(message)
