"""The options of the `evaluate` and `train` commands."""

from argparse import ArgumentParser
from pathlib import Path

from protolab.backbones.catalog import BACKBONES
from protolab.cli.options import (
    add_device_option,
    add_json_option,
    add_model_options,
    parse_bounded,
)
from protolab.training.config import TrainingConfig


def add_evaluate_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="path",
        help="a project, or a directory of classes, of labelled recordings or of such sets",
    )
    parser.add_argument("--ways", type=parse_bounded(int, 2), help="classes per episode (5)")
    parser.add_argument("--shots", type=parse_bounded(int, 1), help="examples per class (5)")
    parser.add_argument(
        "--episodes", type=parse_bounded(int, 1, 100_000), default=200, help="default: 200"
    )
    parser.add_argument("--seed", type=parse_bounded(int, 0), default=0, help="default: 0")
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="save plots there")
    parser.add_argument(
        "--models", action="store_true", help="compare the installed models on a project"
    )
    add_json_option(parser)
    add_model_options(parser)


def add_train_arguments(parser: ArgumentParser) -> None:
    """Options that are not given are None, so that each kind of training has its own defaults."""
    defaults = TrainingConfig()
    parser.add_argument(
        "directories",
        nargs="+",
        type=Path,
        metavar="folder",
        help="a directory of class directories",
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FOLDER",
        help="the output directory; run again with the same one to resume",
    )
    parser.add_argument(
        "--steps",
        type=parse_bounded(int, 0, 2**31),
        help=f"training steps (default for a backbone: {defaults.steps}; 0 fits a teacher's head)",
    )
    parser.add_argument(
        "--seed", type=parse_bounded(int, 0, 2**31), help=f"default: {defaults.seed}"
    )
    parser.add_argument(
        "--max-seconds",
        type=parse_bounded(float, 1, 1e8),
        metavar="SECONDS",
        help="with --refine or --detector, shorten the schedule to end after this training time",
    )
    add_device_option(parser)

    backbone = parser.add_argument_group("backbone training")
    for name, minimum, summary in (
        ("ways", 2, "classes per episode"),
        ("shots", 1, "examples per class"),
        ("queries", 1, "queries per class"),
    ):
        backbone.add_argument(
            f"--{name}",
            type=parse_bounded(int, minimum, 2**31),
            help=f"{summary} (default: {getattr(defaults, name)})",
        )
    teachers = [name for name in BACKBONES if name.startswith("whisper")]
    backbone.add_argument("--teacher", choices=teachers, help="a model to distil from")
    backbone.add_argument(
        "--distillation",
        type=parse_bounded(float, 0, 1000),
        help=f"the weight of the distillation loss (default: {defaults.distillation:g})",
    )
    backbone.add_argument(
        "--described",
        nargs="+",
        type=Path,
        metavar="FOLDER",
        help="those of the directories whose class names describe the sounds, for zero-shot use",
    )

    refinement = parser.add_argument_group(
        "refining a trained backbone",
        "--ways and --teacher also apply. A directory may hold packed shards, and its name may "
        "start with note_, word_, speech_, music_ or noise_.",
    )
    refinement.add_argument(
        "--refine", metavar="MODEL", help="continue from built-in, or from a trained model's path"
    )
    refinement.add_argument(
        "--undescribed",
        nargs="+",
        metavar="NAME",
        help="collections whose class names do not describe the sounds",
    )

    detector = parser.add_argument_group("detector training")
    detector.add_argument(
        "--detector", action="store_true", help="train the event detector on synthetic scenes"
    )
    detector.add_argument(
        "--episodes", type=parse_bounded(int, 1, 4096), help="episodes per step; more suit a GPU"
    )
    detector.add_argument(
        "--synthetic-classes",
        type=parse_bounded(int, 0, 1_000_000),
        metavar="COUNT",
        help="synthesised classes to add; each takes 0.8 MB",
    )
    detector.add_argument(
        "--initial-weights", type=Path, metavar="FILE", help="default: random weights"
    )
