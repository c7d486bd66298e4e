"""Finding linked recordings that have moved or changed."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from protolab.audio.io.files import count_common_suffix_parts, find_audio_files, index_by_file_name
from protolab.common.errors import AudioError
from protolab.common.jobs import Job, Progress
from protolab.domain.records import Recording
from protolab.domain.snapshot import Snapshot
from protolab.storage.hashing import get_file_status
from protolab.storage.media import MediaStore, get_display_name


@dataclass(frozen=True)
class RelinkResult:
    linked_files: dict[int, Recording]  # For `Transaction.relink_recordings`
    unresolved_count: int


def find_recordings(
    media: MediaStore, snapshot: Snapshot, directory: Path, accept_changed: bool = False
) -> Job[RelinkResult]:
    """Search `directory` for the content of each missing or changed recording.

    With `accept_changed`, a changed file under `directory` whose original is not found replaces
    it, and the annotations keep their times.
    """
    yield Progress("Looking for the recordings")
    files, recordings = list(find_audio_files([directory])), snapshot.timeline_recordings
    index = _FileIndex(media, files, used_paths={Path(each.path) for each in recordings})
    linked_files, unresolved_count = {}, 0
    for position, recording in enumerate(recordings):
        yield Progress("Looking for the recordings", position, len(recordings))
        with suppress(AudioError):
            media.get_verified_path(recording)
            continue
        match = yield from index.find_file(recording)
        if match is None and accept_changed and index.has_original_path(recording):
            match = Path(recording.path)
        try:
            if match:
                linked_files[recording.id] = media.link_recording(match)
        except AudioError:
            match = None
        unresolved_count += match is None
    return RelinkResult(linked_files, unresolved_count)


def find_earlier_record(
    media: MediaStore, snapshot: Snapshot, recording: Recording
) -> Recording | None:
    """Return the project's record of a newly linked file that has moved, or was unpacked.

    It has the same name and content, and its own file is missing or is a stored copy.
    """
    candidates = snapshot.find_recordings(recording.digest)
    if snapshot.has_sampled_digests:
        candidates += snapshot.find_recordings(media.hash_file_sample(Path(recording.path)))
    if any(each.on_timeline and each.path == recording.path for each in candidates):
        return None
    matches = [
        each
        for each in candidates
        if each.on_timeline
        and get_display_name(each) == get_display_name(recording)
        and (each.stored_name or media.is_missing(each))
    ]
    if len(matches) > 1:
        matches = [each for each in matches if each.site in Path(recording.path).parts]
    return matches[0] if len(matches) == 1 else None


class _FileIndex:
    """Finds files by content. Each is hashed once at most, and only if a name does not match."""

    def __init__(self, media: MediaStore, files: list[Path], used_paths: set[Path]) -> None:
        self._media, self._used_paths = media, used_paths
        self._files_by_name = index_by_file_name(files)
        self._files_by_digest: dict[str, list[Path]] = {}
        # By size. The key None serves the records of format 1, which have no size.
        self._unhashed_files: dict[int | None, list[Path]] = {None: files}
        for file in files:
            with suppress(AudioError):
                self._unhashed_files.setdefault(get_file_status(file).st_size, []).append(file)

    def find_file(self, recording: Recording) -> Job[Path | None]:
        """Of files with equal content, prefer the recording's name, then an unused one."""
        for file in self._rank_files(recording, self._list_same_name(recording)):
            with suppress(AudioError):
                if self._media.matches_file(recording, file):
                    return self._use_file(file)
        media, size = self._media, recording.file_size
        for file in self._unhashed_files.pop(size, []):
            with suppress(AudioError):
                digest = media.hash_file_sample(file) if size is None else media.hash_file(file)
                self._files_by_digest.setdefault(digest, []).append(file)
            yield Progress("Looking for the recordings")
        matches = self._rank_files(recording, self._files_by_digest.get(recording.digest, []))
        return self._use_file(matches[0]) if matches else None

    def has_original_path(self, recording: Recording) -> bool:
        path = Path(recording.path)
        same_name = self._list_same_name(recording)
        return path.is_absolute() and any(file.resolve() == path.resolve() for file in same_name)

    def _list_same_name(self, recording: Recording) -> list[Path]:
        return self._files_by_name.get(get_display_name(recording).casefold(), [])

    def _rank_files(self, recording: Recording, files: list[Path]) -> list[Path]:
        return sorted(
            files,
            key=lambda file: (
                Path(os.path.abspath(file)) in self._used_paths,
                -count_common_suffix_parts(recording.path, str(file)),
                recording.site not in file.parts,
            ),
        )

    def _use_file(self, file: Path) -> Path:
        self._used_paths.add(Path(os.path.abspath(file)))
        return file
