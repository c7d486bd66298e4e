"""A whole project as one zip file: a manifest, and media files named by their content."""

import lzma
import math
import re
import shutil
import sqlite3
import tempfile
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from copy import replace
from pathlib import Path

from protolab.audio.io.files import AUDIO_SUFFIXES
from protolab.audio.io.wav import encode_wav
from protolab.common.atomic import open_atomically, replace_path
from protolab.common.errors import AudioError, ProjectError
from protolab.common.jobs import Job, Progress
from protolab.domain.constraints import update_record
from protolab.domain.records import STORED_NAME_PATTERN, Excerpt, Record, Recording, RecordingRegion
from protolab.domain.snapshot import ChangeSet, Snapshot
from protolab.storage.database import Database, write_change_set
from protolab.storage.document import Document
from protolab.storage.hashing import hash_bytes
from protolab.storage.library import check_target_unused, copy_database
from protolab.storage.manifest import DETECTIONS_NAME, read_manifest, write_manifest
from protolab.storage.media import AUDIO, MediaStore, get_display_name, list_stored_files
from protolab.storage.paths import check_output_path, sanitize_file_name
from protolab.storage.redaction import redact_directories
from protolab.storage.store import DATABASE_NAME

SUFFIX = ".protolab"
EXCERPT_MARGIN_SECONDS = 6
_MAX_EXCERPT_SECONDS = 600
_COPY_BLOCK_BYTES = 1 << 22
_MAX_EXPANSION_RATIO = 50
_MALFORMED_ARCHIVE_ERRORS = (
    zipfile.BadZipFile, zlib.error, lzma.LZMAError, sqlite3.Error, AttributeError, EOFError,
    KeyError, NotImplementedError, OverflowError, RuntimeError, TypeError, ValueError,
)  # fmt: skip


def write_archive(
    document: Document, snapshot: Snapshot, target: Path, include_recordings: bool = True
) -> Job[None]:
    """Write `snapshot` and its detections. Directory names and the project's UUID are left out.

    Without `include_recordings`, a timeline recording keeps only the audio around its examples
    and verdicts.
    """
    check_output_path(target, snapshot)
    media = document.media
    records: list[Record] = [replace(snapshot.settings, project_uuid="")]
    records += [r for r in snapshot.iter_records() if r is not snapshot.settings]
    names = list_stored_files(r for r in records if not isinstance(r, Recording))
    files = {name: media.directory / name for name in names}
    with open_atomically(target) as output, zipfile.ZipFile(output, "w") as archive:
        for index, record in enumerate(records):
            if not isinstance(record, Recording):
                continue
            try:
                if include_recordings or not record.on_timeline:
                    records[index] = packed = _pack_recording(record, media)
                    files[f"{AUDIO}/{packed.stored_name}"] = media.get_path(record)
                else:
                    records[index] = _pack_excerpts(record, snapshot, media, archive)
            except AudioError as error:
                raise ProjectError(f"{record.path} cannot be exported: {error}.") from error
            yield Progress("Checking the audio", index, len(records))
        with closing((yield from copy_database(document, Snapshot.from_records(records)))) as copy:
            copy.write(redact_directories)
            yield from write_manifest(archive, copy)
        total_bytes, copied_bytes = sum(path.stat().st_size for path in files.values()), 0
        for name, path in sorted(files.items()):
            with path.open("rb") as source, archive.open(name, "w", force_zip64=True) as member:
                while block := source.read(_COPY_BLOCK_BYTES):
                    copied_bytes += member.write(block)
                    yield Progress("Exporting", copied_bytes >> 20, total_bytes >> 20)


def extract_archive(file: Path, target: Path) -> Job[None]:
    """Create a project from an untrusted archive. Only members that it refers to are read."""
    check_target_unused(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            zipfile.ZipFile(file) as archive,
            tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as temporary_directory,
            closing(Database()) as database,
        ):
            max_bytes = _MAX_EXPANSION_RATIO * file.stat().st_size + 2**24
            if any(
                i.file_size > max_bytes for i in archive.infolist() if i.filename == DETECTIONS_NAME
            ):
                raise ProjectError("It would unpack to far more than its own size.")
            directory = Path(temporary_directory, "project")
            directory.mkdir()
            yield from read_manifest(archive, database)
            members = _restore_names(database)
            yield from _extract_members(archive, members, directory, max_bytes)
            database.save_as(directory / DATABASE_NAME)
            replace_path(directory, target)
    except OSError as error:
        raise ProjectError(f"{file} cannot be opened: {error.strerror or error}.") from error
    except (ProjectError, *_MALFORMED_ARCHIVE_ERRORS) as error:
        cause = f" {error}" if isinstance(error, ProjectError) else ""
        raise ProjectError(f"{file.name} is damaged, or not a ProtoLab project.{cause}") from error


def _pack_recording(recording: Recording, media: MediaStore) -> Recording:
    path, digest = media.get_verified_path(recording), recording.digest
    if recording.on_timeline:
        digest = media.hash_file(path) if recording.file_size is None else digest
        recording = replace(recording, digest=digest, file_size=path.stat().st_size)
    suffix = path.suffix.lower() if path.suffix.lower() in AUDIO_SUFFIXES else ".wav"
    name = get_display_name(recording)
    return update_record(recording, path=name, stored_name=digest + suffix, excerpts=())


def _pack_excerpts(
    recording: Recording, snapshot: Snapshot, media: MediaStore, archive: zipfile.ZipFile
) -> Recording:
    excerpts = []
    for start, end, channel in _list_excerpt_spans(recording, snapshot):
        data = encode_wav(media.read_span(recording, start, end, channel))
        excerpts.append(Excerpt(start, end, channel, f"{hash_bytes(data)}.wav"))
        if (name := f"{AUDIO}/{excerpts[-1].stored_name}") not in archive.NameToInfo:
            archive.writestr(name, data)
    name = get_display_name(recording)
    return replace(recording, path=name, stored_name="", excerpts=tuple(excerpts))


def _list_excerpt_spans(
    recording: Recording, snapshot: Snapshot
) -> Iterator[tuple[float, float, int | None]]:
    """Yield the merged spans, on whole seconds, that the detector learns from."""
    regions: list[RecordingRegion] = [
        *(each for each in snapshot.get_annotations(recording.id) if each.is_example),
        *(
            each
            for each in snapshot.get_validations(recording.id)
            if not each.is_correct and each.sampling != "stratified"
        ),
        *(
            each
            for each in snapshot.reviewed_intervals.values()
            if each.recording_id == recording.id
        ),
    ]
    for channel in {region.channel for region in regions}:
        spans: list[tuple[float, float]] = []
        for region in sorted(regions, key=lambda region: region.start):
            if region.channel != channel:
                continue
            start = float(max(0, math.floor(region.start - EXCERPT_MARGIN_SECONDS)))
            end = min(math.ceil(region.end + EXCERPT_MARGIN_SECONDS), recording.duration_seconds)
            if spans and start <= spans[-1][1] and end - spans[-1][0] <= _MAX_EXCERPT_SECONDS:
                start, previous_end = spans.pop()
                end = max(end, previous_end)
            if start < end:
                spans.append((start, float(min(end, start + _MAX_EXCERPT_SECONDS))))
        yield from ((start, end, channel) for start, end in spans)


def _restore_names(database: Database) -> dict[str, str]:
    """Give the project a new UUID and its audio files their original names.

    Return the archive member of each file to create, by its path within the project.
    """
    snapshot = database.read_snapshot()
    settings = replace(snapshot.settings, project_uuid=uuid.uuid4().hex)
    changes: list[tuple[Record, Record]] = [(snapshot.settings, settings)]
    members = {}
    for recording in snapshot.recordings.values():
        name = get_display_name(recording)
        if not recording.stored_name:
            if name != recording.path:
                raise ProjectError("It refers to files outside itself.")
            continue
        stored_suffix = Path(recording.stored_name).suffix
        if Path(name).suffix.lower() in AUDIO_SUFFIXES - {stored_suffix}:  # Stored as WAV
            name += stored_suffix
        if Path(name).suffix.lower() == stored_suffix:
            stem, suffix = sanitize_file_name(Path(name).stem, 200), Path(name).suffix
            renamed = update_record(recording, stored_name=f"{recording.id:016x}/{stem}{suffix}")
            changes.append((recording, renamed))
            members[f"{AUDIO}/{renamed.stored_name}"] = f"{AUDIO}/{recording.stored_name}"
    change_set = ChangeSet(tuple(changes))
    database.write(lambda connection: write_change_set(connection, change_set, 0))
    names = list_stored_files(snapshot.apply_changes(change_set).iter_records())
    return {name: members.get(name, name) for name in names}


def _extract_members(
    archive: zipfile.ZipFile, members: dict[str, str], directory: Path, max_bytes: int
) -> Job[None]:
    infos = {name: archive.getinfo(member) for name, member in members.items()}
    if sum(info.file_size for info in set(infos.values())) > max_bytes:
        raise ProjectError("It would unpack to far more than its own size.")
    total_bytes, copied_bytes = sum(info.file_size for info in infos.values()), 0
    if total_bytes > shutil.disk_usage(directory).free:
        raise OSError(0, "there is not enough free space")
    for name, info in infos.items():
        if not re.search(STORED_NAME_PATTERN, name.partition("/")[2]):
            raise ProjectError(f"The file name {name!r} is invalid.")
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        with archive.open(info) as source, open_atomically(directory / name) as output:
            while block := source.read(_COPY_BLOCK_BYTES):
                copied_bytes += output.write(block)
                yield Progress("Unpacking", copied_bytes >> 20, total_bytes >> 20)
