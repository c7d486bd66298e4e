"""Linking recordings with their site and start time, and editing those in bulk."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import replace
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from itertools import batched
from pathlib import Path
from typing import Any

from protolab.audio.io.decode import AudioInfo
from protolab.audio.io.files import normalize_file_name
from protolab.common.errors import AudioError, InvalidValueError, UsageError
from protolab.common.jobs import Job, Progress
from protolab.common.report import Report, format_count
from protolab.domain.records import Recording, generate_id
from protolab.domain.snapshot import Snapshot
from protolab.domain.transaction import Transaction
from protolab.formats.recorder_metadata import read_recorder_metadata
from protolab.services.audio_files import list_audio_files
from protolab.services.import_export.relinking import find_earlier_record
from protolab.storage.media import MediaStore

MAX_RECORDINGS = 200_000
_THREAD_COUNT = 4
_READ_BATCH_SIZE, _COMMIT_BATCH_SIZE = 16, 400
_MAX_NAMED_FILES = 5
# Directories that recorders create on their cards: Song Meter's, and AudioMoth's daily ones
_RECORDER_DIRECTORY = re.compile(r"data\d?|(19|20)\d\d-?[01]\d-?[0-3]\d", re.IGNORECASE)


@dataclass(frozen=True)
class RecordingEdit:
    """Changes to apply to several recordings. None and 0 leave a value unchanged."""

    site: str | None = None
    start_time: datetime | None = None
    shift_seconds: float = 0  # Corrects a recorder's clock
    utc_offset_hours: float | None = None  # Of that clock; the time of day is kept


def link_recording(media: MediaStore, path: Path, info: AudioInfo | None = None) -> Recording:
    """Return a new record with the start time, site and time expansion that the file states."""
    recording, metadata = media.link_recording(path, info), read_recorder_metadata(path)
    return replace(
        recording,
        start_time=metadata.start_time.isoformat() if metadata.start_time else "",
        site=metadata.site,
        time_expansion=metadata.time_expansion,
    )


def link_deployment(
    media: MediaStore,
    snapshot: Snapshot,
    paths: Sequence[Path],
    site: str | None,
    report: Report[Any],
    on_batch: Callable[[list[Recording]], None],
    site_roots: Sequence[Path] | None = None,
) -> Job[None]:
    """Link every audio file under `paths`. `on_batch` is to call `add_linked_recordings`.

    Without `site`, a file's metadata names its site, or else its directory does. With
    `site_roots`, only the directories at or under those paths name sites.
    """
    yield Progress("Looking for recordings")
    files = list_audio_files(paths, report)
    if len(files) > MAX_RECORDINGS:
        raise InvalidValueError(
            f"At most {MAX_RECORDINGS:,} recordings can be added at once, got {len(files):,}."
        )
    roots = {Path(os.path.abspath(path)) for path in (paths if site_roots is None else site_roots)}

    def link_file(file: Path) -> Recording | AudioError:
        try:
            recording = link_recording(media, file)
        except AudioError as error:
            return error
        default_site, path = recording.site, Path(recording.path)
        if not default_site and (site_roots is None or not roots.isdisjoint(path.parents)):
            default_site = _get_site_name(path, roots)
        recording = replace(recording, site=default_site if site is None else site)
        earlier = find_earlier_record(media, snapshot, recording)
        return replace(recording, id=earlier.id) if earlier else recording

    pending: list[Recording] = []
    undated_paths, read_count = [], 0
    used_ids: set[int] = set()
    known_dates = {each.path for each in snapshot.timeline_recordings if each.start_time}
    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        for batch in batched(files, _READ_BATCH_SIZE, strict=False):
            for file, result in zip(batch, executor.map(link_file, batch), strict=True):
                if isinstance(result, AudioError):
                    report.add_failure(file, result)
                    continue
                # New IDs follow the order of the files, not that in which the threads finish.
                if result.id not in snapshot.recordings or result.id in used_ids:
                    result = replace(result, id=generate_id())
                used_ids.add(result.id)
                pending.append(result)
                if not result.start_time and result.path not in known_dates:
                    undated_paths.append(str(file))
            if len(pending) >= _COMMIT_BATCH_SIZE:
                on_batch(pending)
                pending = []
            read_count += len(batch)
            yield Progress("Linking", read_count, len(files))
    on_batch(pending)
    if undated_paths:
        names = ", ".join(undated_paths[:_MAX_NAMED_FILES])
        ellipsis = ", …" if len(undated_paths) > _MAX_NAMED_FILES else ""
        count = format_count(len(undated_paths), "recording")
        report.add_note(f"No start time could be read for {count}: {names}{ellipsis}")


def add_linked_recordings(
    transaction: Transaction,
    recordings: Iterable[Recording],
    report: Report[Recording],
    replace_site: bool = False,
) -> None:
    """Append the new recordings to `report`.

    A known one, by path or by ID, only gains the metadata that it lacks and its new location.
    """
    snapshot = transaction.snapshot
    known_by_path = {each.path: each for each in snapshot.timeline_recordings}
    for recording in recordings:
        known = known_by_path.get(recording.path) or snapshot.recordings.get(recording.id)
        if known is None:
            report.append(transaction.add_recording(recording))
            continue
        if known.path != recording.path:
            if not known.stored_name:
                transaction.relink_recordings({known.id: recording})
        elif known.file_size is not None and known.digest != recording.digest:
            if known.id in snapshot.labelled_recording_ids:
                cause = "it has changed since it was labelled. Relink it to accept the change"
                report.add_failure(recording.path, cause)
                continue
            if snapshot.imported_runs:  # A scan checks whether it has imported detections.
                continue
            transaction.relink_recordings({known.id: recording})
        transaction.update(
            known,
            site=recording.site if replace_site else known.site or recording.site,
            start_time=known.start_time or recording.start_time,
            time_expansion=recording.time_expansion,
        )


def find_recordings_under(snapshot: Snapshot, paths: Iterable[Path]) -> list[Recording]:
    """Return the timeline recordings whose path is one of `paths`, or lies under one."""
    roots = {Path(os.path.abspath(path)) for path in paths}
    recordings = [
        recording
        for recording in snapshot.timeline_recordings
        if not roots.isdisjoint((Path(recording.path), *Path(recording.path).parents))
    ]
    if not recordings:
        raise UsageError(f"No linked recording is at or under {', '.join(map(str, roots))}.")
    return recordings


def edit_recordings(
    transaction: Transaction, recordings: Iterable[Recording], edit: RecordingEdit
) -> None:
    """A shift or an offset leaves an unknown start time unknown."""
    for recording in recordings:
        start_time = edit.start_time or parse_start_time(recording)
        try:
            if start_time:
                start_time += timedelta(seconds=edit.shift_seconds)
            if start_time and edit.utc_offset_hours is not None:
                offset = timezone(timedelta(hours=edit.utc_offset_hours))
                start_time = start_time.replace(tzinfo=offset)
        except (OverflowError, ValueError) as error:
            raise InvalidValueError(f"The start time would be invalid: {error}.") from error
        transaction.update(
            recording,
            site=recording.site if edit.site is None else edit.site.strip(),
            start_time=start_time.isoformat() if start_time else "",
        )


def parse_start_time(recording: Recording) -> datetime | None:
    try:
        return datetime.fromisoformat(recording.start_time)
    except ValueError:
        return None


def _get_site_name(file: Path, roots: set[Path]) -> str:
    directory = file.parent
    if _RECORDER_DIRECTORY.fullmatch(directory.name) and not roots.isdisjoint(directory.parents):
        directory = directory.parent
    # The name of the home directory is the user's, and a site is shared with the project.
    return "" if directory == Path.home() else normalize_file_name(directory.name)
