"""Copy the first few files of every class, for fitting a head to a slow model."""

import argparse
import shutil
from collections import Counter
from pathlib import Path

from protolab.audio.io.files import find_audio_files

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("directories", nargs="+", type=Path)
    arguments, counts = parser.parse_args(), Counter[Path]()
    for directory in arguments.directories:
        for file in find_audio_files([directory]):
            counts[file.parent] += 1
            if counts[file.parent] <= arguments.count:
                target = arguments.out / file.relative_to(directory.parent)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, target)
