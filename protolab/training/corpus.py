"""A training corpus: collections of class directories, split into training and validation."""

import hashlib
import re
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path

from protolab.audio.io.files import find_audio_files, normalize_file_name
from protolab.common.errors import ModelError

DESCRIPTION_FILENAME = "description.txt"
_VALIDATION_FRACTION = 0.12
VALIDATION_WAYS = 5
MIN_VALIDATION_CLIP_COUNT = 6

type _Collection = dict[str, list[Path]]


@dataclass(frozen=True)
class CorpusClass:
    collection_index: int  # Of the directory that it is in
    name: str
    paths: tuple[Path, ...]
    is_held_out: bool


def read_corpus(directories: Sequence[Path]) -> list[CorpusClass]:
    """Return a class for every directory under `directories` that directly holds audio files."""
    collections = [_read_collection(directory) for directory in directories]
    held_out = [select_held_out(collection) for collection in collections]
    if not any(held_out):
        held_out = [_select_held_out_of_small(collection) for collection in collections]
    corpus = [
        CorpusClass(index, name, tuple(paths), is_held_out=name in held_out[index])
        for index, collection in enumerate(collections)
        for name, paths in collection.items()
    ]
    if not any(held_out):
        raise ModelError(
            "Training needs a directory with at least 4 class directories of 2 or more clips each: "
            f"2 for training and 2 for validation. Found {len(corpus)}."
        )
    return corpus


def read_class_description(entry: CorpusClass) -> str:
    """Return the text of the class's description.txt, or else its directory's name as words."""
    path = entry.paths[0].with_name(DESCRIPTION_FILENAME)
    if not path.exists():
        return re.sub(r"[_-]+", " ", entry.name.rpartition("/")[2])
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError as error:
        raise ModelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _read_collection(directory: Path) -> _Collection:
    if not directory.is_dir():
        raise ModelError(f"{directory} is not a directory.")
    collection: _Collection = {}
    for path in find_audio_files([directory]):
        name = normalize_file_name(path.parent.relative_to(directory).as_posix())
        collection.setdefault(name, []).append(path)
    return collection


def select_held_out(collection: Mapping[str, Sized]) -> set[str]:
    """Return the validation classes, given each class's clips. A small collection has none."""
    names = _shuffle_class_names(collection, MIN_VALIDATION_CLIP_COUNT)
    if len(names) < 4 * VALIDATION_WAYS:
        return set()
    return set(names[: max(VALIDATION_WAYS + 1, round(len(names) * _VALIDATION_FRACTION))])


def _select_held_out_of_small(collection: _Collection) -> set[str]:
    names = _shuffle_class_names(collection, min_clip_count=2)
    return set(names[: max(2, len(names) // 4)]) if len(names) >= 4 else set()


def _shuffle_class_names(collection: Mapping[str, Sized], min_clip_count: int) -> list[str]:
    """Order by hash, so that the split is the same for every seed and runs are comparable."""
    names = [name for name, paths in collection.items() if len(paths) >= min_clip_count]
    return sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())
