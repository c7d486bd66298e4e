"""Build the part of the built-in model's training data that comes from Debian's packages.

    apt-get install fluidsynth espeak-ng flite
    python -m benchmarks.corpus.build OUT

OUT gains one folder of class folders for each collection. The data packages are downloaded
and unpacked in OUT/.packages, not installed.
"""

import argparse
import subprocess
from pathlib import Path

from benchmarks.corpus import recordings, soundfonts, speech

PACKAGES = [
    "0ad-data",
    "fluidr3mono-gm-soundfont",
    "hydrogen-drumkits",
    "klettres-data",
    "ktuberling-data",
    "lmms-common",
    "megaglest-data",
    "minetest-data",
    "musescore-general-soundfont-small",
    "scratch",
    "timgm6mb-soundfont",
    "tuxpaint-stamps-default",
    "wamerican-small",
]


def extract_packages(directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    for package in PACKAGES:
        if not any(directory.glob(f"{package}_*.deb")):
            subprocess.run(["apt-get", "download", package], cwd=directory, check=True)
        archive = next(directory.glob(f"{package}_*.deb"))
        subprocess.run(["dpkg", "-x", archive, directory], check=True)
    return directory / "usr/share"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    output_directory = parser.parse_args().out.absolute()
    share_directory = extract_packages(output_directory / ".packages")
    recordings.collect_recordings(share_directory, output_directory)
    soundfonts.render_soundfonts(share_directory, output_directory)
    soundfonts.write_descriptions(share_directory, output_directory)
    speech.synthesize_words(share_directory, output_directory)


if __name__ == "__main__":
    main()
