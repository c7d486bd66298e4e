"""Finding audio files, and deriving class names from their directories."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path

_AUDIO_EXTENSIONS = (
    "wav wave bwf rf64 w64 flac mp3 mp2 mpga ogg oga opus spx m4a m4b m4r qta aac adts ac3 eac3 "
    "aif aiff aifc caf au snd wma amr awb 3ga wv ape tta mka weba"
)
_VIDEO_EXTENSIONS = "3gp 3g2 mp4 m4v mov mkv webm avi wmv asf ogv mpg mpeg mts m2ts flv"
# These are found too, so that decoding reports them by name.
_UNSUPPORTED_EXTENSIONS = "w4v wac zc dss ds2 dvf msv sph voc gsm ra dsf dff dts mpc shn m4p aax"
AUDIO_SUFFIXES = frozenset(
    f".{name}" for name in f"{_AUDIO_EXTENSIONS} {_VIDEO_EXTENSIONS}".split()
)
_FOUND_SUFFIXES = AUDIO_SUFFIXES | {f".{name}" for name in _UNSUPPORTED_EXTENSIONS.split()}
_AUDIO_SIGNATURE = re.compile(
    rb"(RIFF|RIFX|RF64|BW64)....WAVE|FORM....AIF[FC]|riff\x2e\x91|fLaC|OggS\0|ID3[\2-\4]|caff\0"
    rb"|\.snd\0|#!AMR|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75|\xff[\xf1\xf9\xf2\xf3\xfa\xfb\xe3]"
    rb"|....ftyp(M4|mp4|iso|qt|3g|dash)",
    re.DOTALL,
)
BACKGROUND_NAMES = frozenset({"background", "noise", "other", "silence", "_background_noise_"})


def find_audio_files(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Yield each given file, and the audio files at any depth in each given directory, once.

    Within a directory, a file counts as audio by its suffix or else by its first bytes.
    """
    visited: set[str] = set()
    for path in map(Path, paths):
        for file in _walk_directory(path, visited) if os.path.isdir(path) else [path]:
            absolute_path = os.path.abspath(file)
            if absolute_path not in visited and not file.name.startswith("._"):
                visited.add(absolute_path)
                yield file


def find_class_files(directory: Path) -> dict[str, list[Path]]:
    """Group the audio files below `directory` by class name.

    Each subdirectory is a class. Files directly in `directory` form a class named after it.
    A directory that holds only one other directory, as after unzipping, is skipped.
    """
    files = list(find_audio_files([directory]))
    if not files:
        return {}
    root = Path(os.path.commonpath([file.parent for file in files]))
    files_by_class: dict[str, list[Path]] = {}
    for file in files:
        parts = file.relative_to(root).parts
        class_name = parts[0] if len(parts) > 1 else Path(os.path.abspath(root)).name
        files_by_class.setdefault(normalize_file_name(class_name), []).append(file)
    return files_by_class


def get_group_key(path: Path) -> str:
    """Return the key shared by files of one speaker or recording, named `<group>__<rest>`."""
    return path.stem.split("__")[0] if "__" in path.stem else str(path)


def normalize_file_name(name: str) -> str:
    """Return NFC text for a file name, which may hold bytes that the locale cannot decode."""
    text = name.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    return unicodedata.normalize("NFC", text)


def index_by_file_name(files: Iterable[Path]) -> dict[str, list[Path]]:
    """Group `files` by their normalized, case-folded names."""
    files_by_name: dict[str, list[Path]] = {}
    for file in files:
        files_by_name.setdefault(normalize_file_name(file.name).casefold(), []).append(file)
    return files_by_name


def count_common_suffix_parts(first_path: str, second_path: str) -> int:
    """Count the equal trailing components of two paths, ignoring case and separator style."""
    parts = (re.split(r"[\\/]+", path.casefold())[::-1] for path in (first_path, second_path))
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*parts, strict=False))))


def get_natural_sort_key(name: str) -> str:
    """Return a key under which "take2" sorts before "take10"."""
    return re.sub(r"[0-9]+", lambda digits: "\0" + digits[0].zfill(20), name.casefold())


def _walk_directory(directory: Path, visited: set[str]) -> Iterator[Path]:
    real_path = os.path.realpath(directory)
    if real_path in visited:  # A symbolic link cycle
        return
    visited.add(real_path)
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: get_natural_sort_key(entry.name))
    except OSError:
        yield directory  # Decoding it fails, so it is reported with the other failures.
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.is_dir():
            yield from _walk_directory(Path(entry.path), visited)
        elif is_audio_file(entry.path):
            yield Path(entry.path)


def is_audio_file(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` counts as audio, by its suffix or else by its first bytes."""
    if os.path.splitext(path)[1].lower() in _FOUND_SUFFIXES:
        return True
    try:
        if not os.path.isfile(path):  # Opening a named pipe would block.
            return False
        with open(path, "rb", buffering=0) as file:
            return _AUDIO_SIGNATURE.match(file.read(16)) is not None
    except OSError:
        return False
