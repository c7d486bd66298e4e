"""Pack a directory of class directories into Opus shards for the detector's training.

    python -m benchmarks.corpus.pack OUTPUT_DIRECTORY NAME SOURCE_DIRECTORY

NAME starts with the kind of audio, as in `word_arabic`. Needs the `ffmpeg` program.
"""

import argparse
import json
import subprocess
from dataclasses import asdict
from pathlib import Path

from protolab.training.detector.shards import get_collection_kind, read_class_directories

_SAMPLE_RATE = 48_000
_BIT_RATES = {"word": 20_000, "speech": 20_000, "music": 24_000, "noise": 28_000}
_DEFAULT_BIT_RATE = 32_000


def pack_collection(output_directory: Path, name: str, source_directory: Path) -> None:
    kind = get_collection_kind(name)
    command = (
        f"ffmpeg -v error -y -f f32le -ar {_SAMPLE_RATE} -i - -c:a libopus -compression_level 2 "
        f"-cutoff 20000 -b:a {_BIT_RATES.get(kind, _DEFAULT_BIT_RATE)}"
    )
    output_directory.mkdir(parents=True, exist_ok=True)
    for number, shard in enumerate(read_class_directories(source_directory, _SAMPLE_RATE, kind)):
        path = output_directory / f"{name}-{number:03}.opus"
        subprocess.run([*command.split(), path], input=shard.samples.numpy().tobytes(), check=True)
        index = {"collection": name, "kind": kind, "clips": [asdict(clip) for clip in shard.clips]}
        path.with_suffix(".json").write_text(json.dumps(index), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("name")
    parser.add_argument("source_directory", type=Path)
    arguments = parser.parse_args()
    pack_collection(arguments.output_directory, arguments.name, arguments.source_directory)


if __name__ == "__main__":
    main()
