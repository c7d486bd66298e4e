"""Sort recorded sounds from Debian's packages into classes, by their file names."""

import hashlib
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from protolab.audio.io.files import find_audio_files
from protolab.training.corpus import DESCRIPTION_FILENAME

_TAKE_SUFFIX_PATTERN = re.compile(
    r"[-_ .]*(\d+|\b(softest|soft|med|hardest|hard)\b)[-_ .]*", re.IGNORECASE
)
_SPOKEN_DESCRIPTION_COUNT = 1500
_STOP_WORDS = frozenset({"default", "sel", "select", "complete", "ack", "sound"})


def collect_recordings(share_directory: Path, output_directory: Path) -> None:
    with zipfile.ZipFile(share_directory / "games/0ad/mods/public/public.zip") as archive:
        sounds = [n for n in archive.namelist() if re.match(r"audio/(?!music).*\.ogg$", n)]
        archive.extractall(share_directory / "0ad", sounds)
    stamps = list(find_audio_files([share_directory / "tuxpaint"]))
    # circAfrique's djembe is in the benchmark.
    kits = [
        p for p in find_audio_files([share_directory / "hydrogen"]) if "circAfrique" not in str(p)
    ]
    lmms = share_directory / "lmms/samples"
    games = ["0ad", "games/megaglest/techs", "games/megaglest/tilesets", "games/minetest"]

    effects = [
        p
        for p in find_audio_files(share_directory / game for game in games)
        if "music" not in str(p)
    ]
    effects += [p for p in stamps if "_desc" not in p.name and "/symbols/" not in str(p)]
    effects += find_audio_files(
        [share_directory / "scratch/Media/Sounds", lmms / "effects", lmms / "misc"]
    )
    _copy_into_classes(effects, output_directory / "effects")
    _copy_into_classes(
        [*kits, *find_audio_files([lmms / "drums", lmms / "latin"])], output_directory / "drums"
    )
    _copy_into_classes(
        find_audio_files([lmms / "instruments", lmms / "stringsnpads"]),
        output_directory / "effects",
    )

    spoken = [p for p in stamps if "_desc" in p.name and "/symbols/" not in str(p)]
    spoken = sorted(spoken, key=lambda p: _hash_bytes(p.name.encode()))[:_SPOKEN_DESCRIPTION_COUNT]
    spoken += find_audio_files([share_directory / "ktuberling/sounds"])
    spoken += [p for p in find_audio_files([share_directory / "klettres"]) if "/ml/" not in str(p)]
    _copy_into_classes(spoken, output_directory / "spoken", group_takes=False)


def _copy_into_classes(
    files: Iterable[Path], output_directory: Path, group_takes: bool = True
) -> None:
    """Numbered takes of a sound share a class; a file shipped twice counts once."""
    seen = set()
    for file in files:
        data = file.read_bytes()
        if _hash_bytes(data) in seen:
            continue
        seen.add(_hash_bytes(data))
        name = (
            _TAKE_SUFFIX_PATTERN.sub("", file.stem)
            if group_takes
            else f"{file.stem}-{_hash_bytes(data)[:4]}"
        )
        directory = output_directory / f"{file.parent.name}-{name}".lower()
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"{_hash_bytes(data)[:12]}{file.suffix}").write_bytes(data)
        if group_takes:
            (directory / DESCRIPTION_FILENAME).write_text(
                _build_description(file, name), encoding="utf-8"
            )


def is_held_out(stamp: Path) -> bool:
    """Half of Tux Paint's stamps stay out of g's training, to test pictures on."""
    return int(_hash_bytes(_TAKE_SUFFIX_PATTERN.sub("", stamp.stem).encode()), 16) % 2 == 0


def _build_description(file: Path, name: str) -> str:
    if "tuxpaint" in file.parts and is_held_out(file):
        return ""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().split()
    return " ".join(word for word in words if len(word) > 2 and word not in _STOP_WORDS)


def _hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
