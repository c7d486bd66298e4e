"""The window's current project: creating, opening, moving and closing it in the background."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from protolab.common.jobs import Job, Progress
from protolab.common.worker import Dispatch, Worker, as_job
from protolab.storage import archive, library
from protolab.storage.document import Document, resolve_project_directory
from protolab.storage.paths import find_unused_path, sanitize_file_name
from protolab.storage.preferences import Preferences
from protolab.storage.store import DATABASE_NAME, is_project
from protolab.viewmodels.messages import Message, format_error
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

type OpenedCallback = Callable[[], object] | None

_MOVE_TIMEOUT_SECONDS = 60  # A move between disks must not be interrupted.


@dataclass(frozen=True)
class LaunchOptions:
    """The command line's options."""

    device: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    microphone: str | None = None
    channel: int | None = None


class ProjectsViewModel:
    """Each `on_opened` is called once the project is `workspace` and `changed` was emitted."""

    def __init__(self, dispatch: Dispatch, options: LaunchOptions) -> None:
        self.options = options
        self.workspace: Workspace | None = None
        self.closing: Signal[[]] = Signal()  # `workspace` still accepts edits.
        self.changed: Signal[[]] = Signal()
        self.message_posted: Signal[[Message]] = Signal()
        self.worker = Worker("projects", dispatch, self.show_exception)
        self._dispatch = dispatch

    @property
    def directory(self) -> Path | None:
        return self.workspace.document.directory if self.workspace else None

    def get_default_parent(self) -> Path:
        """Return the directory in which new projects are created."""
        return library.get_projects_directory()

    def list_recent_projects(self) -> list[Path]:
        return list(filter(is_project, map(Path, Preferences.load().recent_projects)))

    def get_last_project(self) -> Path | None:
        """Return the project that was open when the window last closed."""
        path = Preferences.load().last_project
        return Path(path) if path and is_project(Path(path)) else None

    def create_project(
        self, directory: Path | None = None, on_opened: OpenedCallback = None
    ) -> None:
        self._load_project(as_job(partial(library.create_project, directory)), on_opened)

    def open_demo(self, directory: Path | None = None, on_opened: OpenedCallback = None) -> None:
        self._load_project(as_job(partial(library.create_demo_project, directory)), on_opened)

    def open_project(self, path: Path, on_opened: OpenedCallback = None) -> None:
        """Open a project's directory, or extract an archive and open that."""

        def find_directory() -> Job[Path]:
            if not path.is_file() or path.name == DATABASE_NAME:
                return path
            directory = find_unused_path(self.get_default_parent(), sanitize_file_name(path.stem))
            yield from archive.extract_archive(path, directory)
            return directory

        if self.directory == resolve_project_directory(path):
            self._replace_workspace(None)  # It holds the write lock.
        self._load_project(find_directory(), on_opened)

    def rename_project(self, name: str) -> None:
        directory = self.directory
        if directory and name.strip() and name != directory.name:
            self.move_project(directory.with_name(sanitize_file_name(name)))

    def move_project(self, target: Path) -> None:
        """Close, move and reopen the project. After a failure it reopens where it was."""
        if self.workspace is None or not self.workspace.check_writable():
            return
        directory = self.workspace.document.directory

        def reopen_project(error: Exception) -> None:
            text = f"The project was not moved. {format_error(error)}"
            if isinstance(error, PermissionError):
                text += " Close any program that has one of its files open."
            self.open_project(directory, partial(self.message_posted.emit, Message(text, True)))

        self._replace_workspace(None)
        job = library.move_project(directory, target)
        self.worker.submit(job, self.open_project, on_error=reopen_project)

    def close_project(self) -> None:
        """Close the project, and do not reopen it at the next start."""
        Preferences.update(last_project="")
        self._replace_workspace(None)

    def close(self) -> None:
        self._close_workspace()
        self.worker.close(_MOVE_TIMEOUT_SECONDS)

    def show_exception(self, error: Exception) -> None:
        self.message_posted.emit(Message(format_error(error), is_error=True))

    def _load_project(self, find_directory: Job[Path], on_opened: OpenedCallback) -> None:
        def load_document() -> Job[Document]:
            directory = yield from find_directory
            yield Progress("Opening")
            document = Document(directory)
            document.try_to_lock()
            document.snapshot.build_indexes()
            return document

        def show_document(document: Document) -> None:
            options = self.options
            workspace = Workspace(document, self._dispatch, options.device, options.overrides)
            workspace.message_posted.connect(self.message_posted.emit)
            Preferences.record_opened_project(document.directory)
            self._replace_workspace(workspace)
            if workspace.read_only_reason:
                workspace.show_error(f"Open for reading only. {workspace.read_only_reason}")
            elif document.was_recovered:
                workspace.show_error("The project's database was damaged, so its backup is used.")
            if on_opened:
                on_opened()

        self.worker.submit(load_document(), show_document, key="open")

    def _replace_workspace(self, workspace: Workspace | None) -> None:
        self._close_workspace()
        self.workspace = workspace
        self.changed.emit()

    def _close_workspace(self) -> None:
        if self.workspace:
            self.closing.emit()
            self.workspace.close()
            self.workspace = None
