"""Creating, copying and moving project directories."""

import errno
import os
import shutil
import tempfile
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import platformdirs

from protolab.audio.io.decode import decode_file
from protolab.audio.io.files import find_audio_files, find_class_files
from protolab.common.atomic import replace_path
from protolab.common.errors import ProjectError
from protolab.common.jobs import Job, Progress
from protolab.common.resources import get_resource_path
from protolab.domain.snapshot import ChangeSet, Snapshot
from protolab.storage.database import Database, write_change_set
from protolab.storage.detections import delete_orphans
from protolab.storage.document import Document
from protolab.storage.media import list_stored_files
from protolab.storage.paths import find_unused_path
from protolab.storage.store import DATABASE_NAME, is_project
from protolab.storage.tables import SNAPSHOT_TABLES


def get_projects_directory() -> Path:
    return platformdirs.user_documents_path() / "ProtoLab"


def create_project(directory: Path | None = None) -> Path:
    """Create a project with two empty classes."""
    directory = directory or find_unused_path(get_projects_directory(), "Untitled")
    with (
        closing(Document(directory, create=True)) as document,
        document.hold_write_lock(),
        document.edit("Start") as transaction,
    ):
        transaction.add_class()
        transaction.add_class()
    return document.directory


def create_demo_project(directory: Path | None = None) -> Path:
    """Create a copy of the demo. Without `directory`, an unmodified earlier copy is reused."""
    default = get_projects_directory() / "Demo"
    if directory is None and is_project(default):
        with suppress(ProjectError), closing(Document(default)) as earlier:
            if earlier.snapshot.revision == 1 and earlier.snapshot.queries:
                return default
    directory = directory or find_unused_path(default.parent, default.name)
    with closing(Document(directory, create=True)) as document:
        if document.snapshot.revision:
            raise ProjectError(f"{directory} is a project already. Name a new folder for the demo.")
        files_by_label = find_class_files(get_resource_path("demo", "examples"))
        files_by_label[""] = list(find_audio_files([get_resource_path("demo", "to-label")]))
        with document.hold_write_lock(), document.edit("Demo") as transaction:
            for label, files in files_by_label.items():
                class_id = transaction.get_or_add_class(label).id if label else None
                for file in files:
                    clip = document.media.store_sound(decode_file(file), file.name, file)
                    clip = transaction.add_recording(clip)
                    transaction.add_annotation(
                        clip, 0, clip.duration_seconds, class_id=class_id, is_example=bool(label)
                    )
    return document.directory


def check_target_unused(target: Path) -> None:
    if os.path.lexists(target):
        raise ProjectError(f"{target} exists already.")


def copy_database(document: Document, snapshot: Snapshot) -> Job[Database]:
    """Return a temporary database of `snapshot` and the document's detections."""
    yield Progress("Copying")
    with document.store.read_database() as database:
        copy = database.copy_to_temporary()
    with ExitStack() as stack:
        stack.enter_context(closing(copy))
        change_set = ChangeSet(tuple((None, record) for record in snapshot.iter_records()))
        copy.connection.execute("PRAGMA foreign_keys = OFF")
        for table in SNAPSHOT_TABLES.values():
            copy.connection.execute(f"DELETE FROM {table.name}")
        copy.write(partial(write_change_set, change_set=change_set, revision=snapshot.revision))
        copy.write(delete_orphans)
        stack.pop_all()
    return copy


def copy_project(document: Document, snapshot: Snapshot, target: Path) -> Job[Path]:
    """Copy `snapshot` and its media. `target` appears only once it is complete."""
    check_target_unused(target)
    names = sorted(list_stored_files(snapshot.iter_records()))
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as temporary_directory:
        directory = Path(temporary_directory, "project")
        directory.mkdir()
        for index, name in enumerate(names):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(document.directory / name, directory / name)
            yield Progress("Copying", index + 1, len(names))
        with closing((yield from copy_database(document, snapshot))) as database:
            database.save_as(directory / DATABASE_NAME)
        replace_path(directory, target)
    return target


def move_project(directory: Path, target: Path) -> Job[Path]:
    """Move a closed project. If this raises, the project is still whole at `directory`."""
    if not (target.exists() and target.samefile(directory)):  # A change of letter case
        check_target_unused(target)
    if directory in target.parents:
        raise ProjectError("A project cannot be moved into itself.")
    yield Progress("Moving")
    try:
        os.rename(directory, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as temporary_directory:
            copy = shutil.copytree(directory, Path(temporary_directory, "project"), symlinks=True)
            replace_path(copy, target)
        shutil.rmtree(directory, ignore_errors=True)
    return target
