"""Finding the recordings and audio files that a label file names."""

import os
import re
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath

from protolab.audio.io.files import (
    AUDIO_SUFFIXES,
    count_common_suffix_parts,
    find_audio_files,
    normalize_file_name,
)
from protolab.common.errors import LabelError
from protolab.domain.records import Recording
from protolab.domain.snapshot import Snapshot
from protolab.formats.label_studio import get_upload_key
from protolab.formats.tables import is_audio_name
from protolab.storage.export_paths import build_export_paths
from protolab.storage.media import MediaStore

type _PathIndex = dict[tuple[str, str], list[str]]  # Paths by kind of key and key


class AudioNotFoundError(LabelError):
    """The audio of a label file is missing or ambiguous, so the user has to locate it."""


class AudioIndex:
    """The audio files that the label files of one import can name. Each directory is read once."""

    def __init__(self, snapshot: Snapshot, media: MediaStore) -> None:
        self.snapshot, self._media = snapshot, media
        export_paths = build_export_paths(snapshot, media)
        self.recordings = {path: snapshot.recordings[key] for key, path in export_paths.items()}
        self._indexes: dict[tuple[Path, bool], _PathIndex] = {}

    def get_recording(self, path: str) -> Recording | None:
        """A stored clip no longer stands for its original file once that has other content."""
        recording = self.recordings.get(path)
        is_original = recording and not recording.on_timeline and recording.path == path
        if recording and is_original and os.path.isfile(path):
            return recording if self._media.hash_file(Path(path)) == recording.digest else None
        return recording

    @cached_property
    def recording_index(self) -> _PathIndex:
        return _index_paths(path for path, each in self.recordings.items() if each.on_timeline)

    def index_directory(self, directory: Path, is_recursive: bool) -> _PathIndex:
        """Without `is_recursive`, subdirectories are searched one level down."""
        if (key := (directory, is_recursive)) not in self._indexes:
            files: Iterable[Path] = (
                find_audio_files([directory])
                if is_recursive
                else (
                    path
                    for path in (*directory.glob("*"), *directory.glob("*/*"))
                    if path.suffix.lower() in AUDIO_SUFFIXES and not path.name.startswith(".")
                )
            )
            self._indexes[key] = _index_paths(map(os.path.abspath, files))
        return self._indexes[key]


class AudioLocator:
    """Resolves the audio paths of one label file. It never chooses between equal matches.

    Args:
        audio_path: The audio file, or a directory to search. By default the project's recordings,
            the label file's directory and its subdirectories one level down are searched.
    """

    def __init__(self, label_path: Path, audio_path: Path | None, index: AudioIndex) -> None:
        self._label_path, self._audio_path = Path(os.path.abspath(label_path)), audio_path
        self._index = index

    def resolve_paths(self, names: Collection[str]) -> dict[str, str | AudioNotFoundError]:
        """Return the path for each name, or the reason why there is none.

        The name "" stands for the audio file that is named like the label file.
        """
        if self._audio_path and not self._audio_path.is_dir() and len(names) == 1:
            return dict.fromkeys(names, os.path.abspath(self._audio_path))
        results: dict[str, str | AudioNotFoundError] = {}
        names_by_path: dict[str, list[str]] = {}
        for name in names:
            try:
                results[name] = path = self._resolve_path(name)
                names_by_path.setdefault(path, []).append(name)
            except AudioNotFoundError as error:
                results[name] = error
        for path, matching_names in names_by_path.items():
            for name in self._find_displaced_names(path, matching_names):
                results[name] = AudioNotFoundError(
                    f"it was not found, and other rows also match {path}"
                )
        return results

    def are_file_stems(self, values: Collection[str]) -> bool:
        """Return whether the distinct `values` of a column are audio file names without suffix."""
        stems = {value.casefold() for value in values}
        default_path = self._audio_path or self._label_path
        if default_path.name.casefold().partition(".")[0] in stems and not default_path.is_dir():
            return len(stems) > 1
        indexes = (self._nearby_index, self._index.recording_index)
        known = [stem for stem in stems if any(("stem", stem) in index for index in indexes)]
        return 2 * len(known) > len(stems) > 1

    def _resolve_path(self, name: str) -> str:
        if name and not self._audio_path:
            if name in self._index.recordings and PureWindowsPath(name).anchor:
                return name
            if path := self._find_exact_path(name):
                return path
        nearby = self._find_by_name(name, self._nearby_index)
        known = [] if self._audio_path else self._find_by_name(name, self._index.recording_index)
        nearby_paths = set(nearby)
        directory = str(PureWindowsPath(name or self._label_path).parent)
        scores = {
            path: (
                0 if name else len(PureWindowsPath(path).stem),
                count_common_suffix_parts(str(PureWindowsPath(path).parent), directory),
                path in nearby_paths,
            )
            for path in (*nearby, *known)
        }
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        if len(ranked) > 1 and scores[ranked[0]] == scores[ranked[1]]:
            raise AudioNotFoundError(f"it could be {ranked[0]} or {ranked[1]}")
        if not ranked or (name and _is_in_sibling_directory(ranked[0], name)):
            location = f" in {self._audio_path}" if self._audio_path else ""
            raise AudioNotFoundError(f"it was not found{location}")
        return ranked[0]

    def _find_exact_path(self, name: str) -> str | None:
        # Accessing a network path would send data to a host that the label file chose.
        if self._audio_path or re.match(r"[\\/]{2}", name):
            return None
        path = self._label_path.parent / name.replace("\\", os.sep)
        return os.path.abspath(path) if os.path.isfile(path) else None

    def _find_by_name(self, name: str, index: _PathIndex) -> list[str]:
        file_name = _fold_name(name or self._label_path.name)
        if not name:  # "a.wav" belongs to "a.txt", "a.wav.csv" and "a.Table.1.selections.txt".
            stems = (file_name[: match.start()] for match in re.finditer(r"\.", file_name))
            return [path for stem in stems for path in index.get(("stem", stem), ())]
        if not is_audio_name(file_name):
            return index.get(("name", file_name)) or index.get(("stem", file_name), [])
        upload_key = get_upload_key(file_name)
        return index.get(("name", file_name)) or index.get(("upload", upload_key), [])

    def _find_displaced_names(self, path: str, names: list[str]) -> list[str]:
        """Of names in different directories that all match `path`, at most one can mean it."""
        directories = {
            name: parts
            for name in names
            if (parts := [part.casefold() for part in PureWindowsPath(name).parent.parts])
            and not name.startswith("/data/upload/")
            and self._find_exact_path(name) != path
        }
        if len(names) == 1 or not directories:
            return []
        scores = {name: count_common_suffix_parts(name, path) for name in names}
        best_score = max(scores.values())
        best = {tuple(parts) for name, parts in directories.items() if scores[name] == best_score}
        return [name for name in directories if len(best) > 1 or scores[name] < best_score]

    @property
    def _nearby_index(self) -> _PathIndex:
        directory = self._audio_path or self._label_path.parent
        return self._index.index_directory(directory, is_recursive=bool(self._audio_path))


def _fold_name(path: str) -> str:
    return normalize_file_name(path.replace("\\", "/").rpartition("/")[2]).casefold()


def _get_index_keys(path: str) -> tuple[tuple[str, str], ...]:
    name = _fold_name(path)
    return ("name", name), ("stem", name.rpartition(".")[0]), ("upload", get_upload_key(name))


def _index_paths(paths: Iterable[str]) -> _PathIndex:
    index: _PathIndex = {}
    for path in paths:
        for key in _get_index_keys(path):
            index.setdefault(key, []).append(path)
    return index


def _is_in_sibling_directory(path: str, name: str) -> bool:
    """Return whether `path` is, say, north/a.wav, and `name` a missing a.wav in south beside it."""
    expected, actual = PureWindowsPath(name).parent.name, Path(path).parent
    if expected in ("", "..") or expected.casefold() == actual.name.casefold():
        return False
    sibling = actual.parent / expected
    return (
        actual.is_absolute()
        and os.path.isdir(sibling)
        and any(entry.suffix.lower() in AUDIO_SUFFIXES for entry in sibling.glob("*"))
    )
