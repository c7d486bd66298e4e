"""Pack the part of the detector's training audio that comes from Debian's packages.

    python -m benchmarks.corpus.detector_audio SHARE_DIRECTORY OUTPUT_DIRECTORY

SHARE_DIRECTORY is `usr/share` of the unpacked hydrogen-drumkits, klettres-data, lmms-common,
tuxpaint-stamps-default and wamerican-small. Needs the `espeak-ng`, `flite` and `ffmpeg` programs.
"""

import argparse
import random
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpus import speech
from benchmarks.corpus.pack import pack_collection
from protolab.audio.io.files import find_audio_files

_TAKE_SUFFIX = re.compile(r"[-_ .]*(\d+|(softest|soft|med|hardest|hard)\b)[-_ .]*", re.IGNORECASE)
_MAX_WORD_COUNT = 1800


def list_recordings(share_directory: Path) -> Iterator[tuple[str, str, str, Path]]:
    """Yield (collection, label, speaker, file). Numbered takes of a sound share a label."""
    lmms = share_directory / "lmms/samples"
    stamps = [
        path
        for path in find_audio_files([share_directory / "tuxpaint"])
        if "symbols" not in path.parts
    ]
    kits = find_audio_files([share_directory / "hydrogen", lmms / "drums", lmms / "latin"])
    sounds = {
        # circAfrique's djembe is in the clip benchmark.
        "sound_drums": [path for path in kits if "circAfrique" not in str(path)],
        "sound_stamps": [path for path in stamps if "_desc" not in path.name],
    }
    for collection, paths in sounds.items():
        for path in paths:
            yield collection, f"{path.parent.name}-{_TAKE_SUFFIX.sub('', path.stem)}", "", path
    generator = random.Random(0)
    descriptions = [path for path in stamps if "_desc_" in path.name]
    for path in generator.sample(descriptions, _MAX_WORD_COUNT):
        language = path.stem.rpartition("_desc_")[2]
        yield "word_stamps", f"{language}-{path.stem}", language, path
    syllables = [
        path for path in find_audio_files([share_directory / "klettres"]) if "ml" not in path.parts
    ]
    for path in syllables[:_MAX_WORD_COUNT]:
        language = path.parents[1].name
        yield "word_klettres", f"{language}-{path.stem}", language, path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("share_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    share_directory = arguments.share_directory.resolve()
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for index, (collection, label, speaker, path) in enumerate(
            list_recordings(share_directory)
        ):
            directory = root / collection / label
            directory.mkdir(parents=True, exist_ok=True)
            prefix = f"{speaker}__" if speaker else ""
            path.copy(directory / f"{prefix}{index:05}{path.suffix}")
        for directory in sorted(root.iterdir()):
            pack_collection(arguments.output_directory, directory.name, directory)
        speech.synthesize_words(share_directory, root)
        pack_collection(arguments.output_directory, "word_synthetic", root / "words")


if __name__ == "__main__":
    main()
