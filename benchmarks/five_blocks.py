"""Train the plain prototypical network that the accuracy benchmark compares with."""

import argparse
from pathlib import Path

from safetensors.torch import save_file

from benchmarks.alternatives import train_five_blocks

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the --out folder of protolab train")
    parser.add_argument(
        "directories", nargs="+", type=Path, help="the directories that it trained on"
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=1500)
    arguments = parser.parse_args()
    network = train_five_blocks(arguments.run, arguments.directories, arguments.steps)
    save_file(
        {name: value.contiguous() for name, value in network.state_dict().items()}, arguments.out
    )
