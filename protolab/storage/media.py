"""A project's media: stored files, named by their content, and linked recordings."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from protolab.audio.io.decode import AudioInfo, decode_file, decode_span, probe_audio
from protolab.audio.io.files import AUDIO_SUFFIXES, normalize_file_name
from protolab.audio.io.wav import encode_wav
from protolab.audio.sound import MAX_CLIP_SECONDS, Sound
from protolab.common.atomic import PARTIAL_SUFFIX, sync_directory, write_atomically
from protolab.common.errors import AudioError, ProjectError
from protolab.domain.records import Record, Recording, Settings, SoundClass, generate_id
from protolab.storage.cache import Cache
from protolab.storage.hashing import (
    FileHasher,
    get_file_status,
    hash_bytes,
    to_audio_error,
)
from protolab.storage.read_ahead import ReadAheadDecoder

AUDIO, PICTURES, MODELS = MEDIA_DIRECTORIES = ("audio", "pictures", "models")
MAX_RECORDING_HOURS = 48
_POINT_LABEL_SECONDS = 0.5


class RecordingChangedError(AudioError):
    """The file is not the one that was annotated."""


def get_display_name(recording: Recording) -> str:
    """Return the recording's original file name."""
    return normalize_file_name(recording.path.replace("\\", "/").rpartition("/")[2])


def list_stored_files(records: Iterable[Record | None]) -> set[str]:
    """Return the files that `records` refer to, relative to the project's directory."""
    names = set()
    for record in records:
        if isinstance(record, Recording):
            if record.stored_name:
                names.add(f"{AUDIO}/{record.stored_name}")
            names.update(f"{AUDIO}/{excerpt.stored_name}" for excerpt in record.excerpts)
        elif isinstance(record, SoundClass) and record.picture:
            names.add(f"{PICTURES}/{record.picture}")
        elif isinstance(record, Settings):
            for part in (*record.backbone.split("+"), *record.adapted_from.split("+")):
                if part.startswith(f"{MODELS}/"):
                    names.add(f"{MODELS}/{Path(part.partition('@')[0]).name}")
    return names


class MediaStore:
    """Reading is thread-safe. Methods that hash a file can take seconds."""

    def __init__(self, directory: Path, cache: Cache) -> None:
        self.directory = directory
        self.written_files: set[str] = set()  # Since the project was locked
        hasher = FileHasher(cache)
        self.hash_file, self.hash_file_sample = hasher.hash_file, hasher.hash_file_sample
        self._unsynced_directories: set[Path] = set()
        self._last_decoded: tuple[tuple[Path, int | None], Sound] | None = None
        self._span_reader = ReadAheadDecoder()

    def get_path(self, recording: Recording) -> Path:
        if recording.stored_name:
            return self.directory.joinpath(AUDIO, recording.stored_name)
        return Path(recording.path)

    def get_export_path(self, recording: Recording) -> str:
        """Return the path that exported labels give: one with the original name if possible."""
        if not recording.stored_name or Path(recording.path).is_absolute():
            return recording.path
        if recording.on_timeline and "/" not in recording.stored_name:
            return recording.path
        return str(self.get_path(recording))

    def is_missing(self, recording: Recording) -> bool:
        """A linked recording with a relative path is missing: only its name is known."""
        path = self.get_path(recording)
        return not (path.is_absolute() and os.path.isfile(path))

    def get_content_hash(self, recording: Recording) -> str:
        """Return the key of the recording's audio in caches, after checking it for changes.

        Raises `RecordingChangedError`. A missing file keeps its stored digest.
        """
        if not recording.on_timeline or self.is_missing(recording):
            return recording.digest
        path = self.get_path(recording)
        status = get_file_status(path)
        if (status.st_size, status.st_mtime_ns) == (recording.file_size, recording.modified_ns):
            return recording.digest
        if not self.matches_file(recording, path):
            raise RecordingChangedError(
                "it has changed since it was added, so its labels may no longer match. Relink the "
                "original, or accept the changed file"
            )
        return self.hash_file(path)

    def get_verified_path(self, recording: Recording) -> Path:
        """Return the recording's file. Raises `AudioError` if it is missing or has changed."""
        if self.is_missing(recording):
            advice = "" if recording.stored_name else "; relink it"
            raise AudioError(f"its audio is missing{advice}")
        self.get_content_hash(recording)
        return self.get_path(recording)

    def matches_file(self, recording: Recording, path: Path) -> bool:
        """Whether the file at `path` has the recording's content."""
        if recording.file_size is not None:
            same_size = get_file_status(path).st_size == recording.file_size
            return same_size and self.hash_file(path) == recording.digest
        return self.hash_file_sample(path) == recording.digest

    def link_recording(self, path: Path, info: AudioInfo | None = None) -> Recording:
        """Return a new record for a file that stays where it is."""
        status, info = get_file_status(path), info or probe_audio(path)
        if info.duration_seconds > MAX_RECORDING_HOURS * 3600:
            raise AudioError(f"it is longer than the limit of {MAX_RECORDING_HOURS} hours")
        return Recording(
            id=generate_id(),
            digest=self.hash_file(path),
            path=os.path.abspath(path),
            stored_name="",
            duration_seconds=info.duration_seconds,
            sample_rate=info.sample_rate,
            on_timeline=True,
            channel_count=info.channel_count,
            file_size=status.st_size,
            modified_ns=status.st_mtime_ns,
        )

    def store_bytes(self, subdirectory: str, data: bytes, suffix: str) -> str:
        """Return the stored name. Storing the same data again repairs a damaged copy."""
        path = self.directory / subdirectory / (hash_bytes(data) + suffix)
        try:
            if not path.exists() or path.read_bytes() != data:
                path.parent.mkdir(exist_ok=True)
                write_atomically(path, data)
                self.written_files.add(f"{subdirectory}/{path.name}")
                self._unsynced_directories.add(path.parent)
        except OSError as error:
            raise ProjectError(f"Could not write in {path.parent}: {error.strerror}.") from error
        return path.name

    def store_sound(self, sound: Sound, name: str, original: Path | None = None) -> Recording:
        """Store `original` unchanged, or `sound` as WAV if that file is far larger, as video is."""
        suffix, data = original.suffix.lower() if original else "", b""
        try:
            max_size = 8 * len(sound.samples) + 2**20
            if original and suffix in AUDIO_SUFFIXES and original.stat().st_size < max_size:
                data = original.read_bytes()
        except OSError as error:
            raise to_audio_error(error) from error
        stored_name = self.store_bytes(AUDIO, data or encode_wav(sound), suffix if data else ".wav")
        return Recording(
            id=generate_id(),
            digest=stored_name.partition(".")[0],
            path=name,
            stored_name=stored_name,
            duration_seconds=sound.duration_seconds,
            sample_rate=sound.sample_rate,
        )

    def read_span(
        self, recording: Recording, start: float, end: float, channel: int | None = None
    ) -> Sound:
        """Decode a span. On the timeline, a point (`start == end`) stands for 0.5 s around it."""
        if not recording.on_timeline:
            key = (self.get_verified_path(recording), channel)
            last = self._last_decoded  # The segments of one take are usually read consecutively.
            if last is None or last[0] != key:
                last = self._last_decoded = (key, decode_file(key[0], channel=channel))
            return last[1].slice_seconds(start, end)
        if end <= start:
            start, end = max(0, start - _POINT_LABEL_SECONDS / 2), end + _POINT_LABEL_SECONDS / 2
        end = min(end, start + MAX_CLIP_SECONDS)
        if recording.excerpts and self.is_missing(recording):
            last_second = min(end, recording.duration_seconds)
            for excerpt in recording.excerpts:
                if (
                    excerpt.channel == channel
                    and excerpt.start <= start <= last_second <= excerpt.end
                ):
                    path = self.directory / AUDIO / excerpt.stored_name
                    return decode_span(path, start - excerpt.start, end - excerpt.start)
        path = self.get_verified_path(recording)
        return self._span_reader.read_span(path, recording.digest, start, end, channel)

    def sync_files(self) -> None:
        """Make the names of the files stored so far durable."""
        while self._unsynced_directories:
            sync_directory(self._unsynced_directories.pop())

    def delete_files(self, names: Iterable[str]) -> None:
        for path in (self.directory / name for name in names):
            with suppress(OSError):
                path.unlink()
                if path.parent.parent != self.directory:
                    path.parent.rmdir()

    def remove_partial_files(self) -> None:
        for subdirectory in MEDIA_DIRECTORIES:
            for path in (self.directory / subdirectory).glob(f".*{PARTIAL_SUFFIX}"):
                path.unlink(missing_ok=True)
