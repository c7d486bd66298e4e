"""Pack notes and drum hits rendered from Debian's soundfonts, labelled with their instruments.

    python -m benchmarks.corpus.soundfont_shards SHARE_DIRECTORY OUTPUT_DIRECTORY

SHARE_DIRECTORY is `usr/share` of the unpacked fluidr3mono-gm-soundfont, timgm6mb-soundfont and
musescore-general-soundfont-small. Needs the `fluidsynth` and `ffmpeg` programs.
"""

import argparse
import tempfile
from pathlib import Path

from protolab.training.extras import DESCRIPTION_FILENAME

from benchmarks.corpus import soundfonts
from benchmarks.corpus.pack import pack_collection

_FIRST_SYNTHESIZER_PROGRAM = 80


def pack_rendered(rendered_directory: Path, output_directory: Path) -> None:
    """Pack every drum hit, and every second note of the acoustic General MIDI programs."""
    programs = [f"instruments/program-{number}" for number in range(_FIRST_SYNTHESIZER_PROGRAM)]
    collections = {
        "note_soundfonts": ([rendered_directory / name for name in programs], 2),
        "sound_soundfont_drums": (sorted(rendered_directory.glob("drums/*")), 1),
    }
    for name, (class_directories, stride) in collections.items():
        for class_directory in class_directories:
            label = (class_directory / DESCRIPTION_FILENAME).read_text("utf-8")
            destination = rendered_directory / name / label
            destination.mkdir(parents=True, exist_ok=True)
            for path in sorted(class_directory.glob("*.wav"))[::stride]:
                path.copy_into(destination)
        pack_collection(output_directory, name, rendered_directory / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("share_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        soundfonts.render_soundfonts(arguments.share_directory, Path(name))
        soundfonts.write_descriptions(arguments.share_directory, Path(name))
        pack_rendered(Path(name), arguments.output_directory)


if __name__ == "__main__":
    main()
