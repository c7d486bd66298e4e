"""Options that several commands share, and their value parsers."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from protolab.backbones.catalog import BACKBONES, BUILT_IN
from protolab.domain.records import MAX_CHANNEL_COUNT, METHODS, SPEED_RANGE, TIME_SCALE_NAMES


def parse_bounded[N: (int, float)](
    convert: Callable[[str], N], low: float, high: float = math.inf
) -> Callable[[str], N]:
    """Return an argparse `type` for numbers from `low` to `high`."""

    def number(text: str) -> N:  # argparse shows this name in its messages.
        if not low <= (value := convert(text)) <= high:
            limit = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
            raise ArgumentTypeError(f"must be {limit}, got {text}")
        return value

    return number


def parse_text(text: str) -> str:
    """Decode a non-empty argument as UTF-8, in any locale."""
    if not text.strip():
        raise ArgumentTypeError("must not be empty")
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def add_project_argument(parser: ArgumentParser, paths_help: str = "", nargs: str = "+") -> None:
    parser.add_argument("project", type=Path, help="the project's folder")
    if paths_help:
        parser.add_argument("paths", nargs=nargs, type=Path, metavar="path", help=paths_help)


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def add_device_option(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=["cpu", "cuda", "mps"], help="default: the fastest")


def add_model_options(parser: ArgumentParser) -> None:
    names = ", ".join([BUILT_IN, *BACKBONES])
    parser.add_argument("--backbone", help=f"{names}, a trained folder, an ONNX file, or A+B")
    parser.add_argument("--method", choices=METHODS, help="how clips are compared")
    add_device_option(parser)


def add_classification_options(parser: ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument(
        "--sensitivity", type=parse_bounded(float, 0, 1), help="0 to 1; higher accepts more sounds"
    )
    parser.add_argument(
        "--speed",
        type=parse_bounded(float, *SPEED_RANGE),
        help="playback speed for the model, such as 0.125 for bats",
    )


def add_detection_options(parser: ArgumentParser) -> None:
    add_classification_options(parser)
    parser.add_argument("--time-scale", choices=TIME_SCALE_NAMES, help="default: from the examples")


def add_microphone_options(parser: ArgumentParser) -> None:
    parser.add_argument("--input", help="the microphone's name, or part of it")
    parser.add_argument(
        "--channel", type=parse_bounded(int, 1, MAX_CHANNEL_COUNT), help="from 1; default: a mix"
    )
