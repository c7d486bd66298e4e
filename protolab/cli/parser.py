"""The commands and their options. Only light imports, so that `--help` is immediate."""

import argparse
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from protolab.cli import options
from protolab.cli.listen_options import add_listen_arguments, add_room_test_arguments
from protolab.cli.model_options import add_evaluate_arguments, add_train_arguments
from protolab.cli.options import parse_bounded, parse_text
from protolab.common.version import __version__

LABEL_FORMATS = ("audacity", "raven", "csv", "label-studio")


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """`command` is None for the window, and includes the action of `labels` and `recordings`."""
    if not argv or argv[0] not in COMMANDS:
        return _build_window_parser().parse_args(argv)
    summary, add_arguments = COMMANDS[argv[0]]
    parser = ArgumentParser(
        f"protolab {argv[0]}", description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(command=argv[0])
    add_arguments(parser)
    if argv[0] in ("labels", "recordings"):
        return parser.parse_args(argv[1:])
    return parser.parse_intermixed_args(argv[1:])


def _build_window_parser() -> ArgumentParser:
    listing = "\n".join(f"  {name:<12}{summary}" for name, (summary, _) in COMMANDS.items())
    parser = ArgumentParser(
        prog="protolab",
        description="Learn sounds from a few examples. Without a command, opens the window.",
        epilog=f"commands (each has its own --help):\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(command=None)
    parser.add_argument("project", nargs="?", type=Path, help="a project folder or .protolab file")
    parser.add_argument("--demo", action="store_true", help="open a copy of the demo project")
    parser.add_argument("--listen", action="store_true", help="start listening at once")
    parser.add_argument("--version", action="version", version=f"ProtoLab {__version__}")
    options.add_model_options(parser)
    options.add_microphone_options(parser)
    return parser


def _add_actions(parser: ArgumentParser, command: str, **summaries: str) -> list[ArgumentParser]:
    actions, parsers = parser.add_subparsers(required=True), []
    for action, summary in summaries.items():
        name = action.rstrip("_")
        parsers.append(actions.add_parser(name, help=summary))
        parsers[-1].set_defaults(command=f"{command} {name}")
    return parsers


def _add_add_arguments(parser: ArgumentParser) -> None:
    options.add_project_argument(parser, paths_help="audio files or folders")
    parser.add_argument(
        "--class",
        dest="label",
        type=parse_text,
        metavar="NAME",
        help="default: sub-folders name the classes",
    )
    parser.add_argument("--background", action="store_true", help="these are “none of these”")
    parser.add_argument("--cut", action="store_true", help="cut files that hold several sounds")
    options.add_detection_options(parser)


def _add_classify_arguments(parser: ArgumentParser) -> None:
    options.add_project_argument(parser, paths_help="audio files or folders")
    options.add_json_option(parser)
    options.add_classification_options(parser)


def _add_scan_arguments(parser: ArgumentParser) -> None:
    options.add_project_argument(
        parser,
        paths_help="recordings or folders; default: the project's recordings, stored as a run",
        nargs="*",
    )
    options.add_json_option(parser)
    parser.add_argument("--out", type=Path, help="also write the events as a label file")
    parser.add_argument("--format", choices=LABEL_FORMATS, help="of --out; default: by its suffix")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster to do the work")
    options.add_detection_options(parser)


def _add_recordings_arguments(parser: ArgumentParser) -> None:
    adding, listing, setting = _add_actions(
        parser,
        "recordings",
        add="link recordings, with their site and start time",
        list="print each recording's site, start, length and scan state",
        set="correct the site or start time of recordings",
    )
    options.add_project_argument(adding, paths_help="recordings or folders of them")
    adding.add_argument(
        "--site",
        type=parse_text,
        metavar="NAME",
        help="default: the metadata's, or the folder's name",
    )
    options.add_project_argument(listing)
    options.add_json_option(listing)
    options.add_project_argument(setting, paths_help="linked recordings or folders of them")
    setting.add_argument("--site", type=parse_text, metavar="NAME")
    setting.add_argument(
        "--start",
        type=datetime.fromisoformat,
        metavar="TIME",
        help="such as 2026-04-12T05:00+02:00",
    )
    setting.add_argument(
        "--shift", type=float, default=0, metavar="SECONDS", help="add this to each start time"
    )
    setting.add_argument(
        "--utc-offset",
        type=parse_bounded(float, -23, 23),
        metavar="HOURS",
        help="the zone that the recorder's clock was set to",
    )


def _add_report_arguments(parser: ArgumentParser) -> None:
    options.add_project_argument(parser)
    parser.add_argument(
        "--by",
        nargs="+",
        choices=["site", "date", "hour", "recording"],
        default=["site"],
        help="how to group the counts; default: site",
    )
    options.add_json_option(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write the rows as CSV")
    parser.add_argument(
        "--history", type=Path, metavar="FILE", help="also write a site-by-occasion CSV"
    )
    parser.add_argument(
        "--occasion-days", type=parse_bounded(int, 1), default=1, metavar="N", help="default: 1"
    )
    parser.add_argument("--time-zone", metavar="NAME", help="such as Europe/Oslo")


def _add_describe_arguments(parser: ArgumentParser) -> None:
    options.add_project_argument(parser)
    parser.add_argument(
        "label",
        nargs="?",
        type=parse_text,
        metavar="class",
        help="not needed with a CSV of attributes",
    )
    parser.add_argument("--text", default="", help="such as “a dog barking far away”")
    parser.add_argument(
        "--image", type=Path, metavar="FILE", help="a picture of the sound's source"
    )
    parser.add_argument(
        "--attributes",
        nargs="+",
        default=[],
        metavar="NAME=VALUE",
        help="or one CSV file of all classes",
    )
    options.add_model_options(parser)


def _add_labels_arguments(parser: ArgumentParser) -> None:
    importing, exporting = _add_actions(
        parser,
        "labels",
        import_="Audacity, Raven, CSV, BirdNET, Kaleidoscope or Label Studio",
        export="write the project's labels",
    )
    options.add_project_argument(importing)
    importing.add_argument("file", type=Path, help="the label file")
    importing.add_argument(
        "--audio", type=Path, help="its audio file, or a folder; default: nearby"
    )
    importing.add_argument("--column", default="", help="the column that holds the labels")
    # Accepted for symmetry with the export; the content decides the format.
    importing.add_argument("--format", choices=LABEL_FORMATS, help=argparse.SUPPRESS)
    options.add_detection_options(importing)
    options.add_project_argument(exporting)
    exporting.add_argument(
        "out", type=Path, help="a file; for Audacity and several recordings, a folder"
    )
    exporting.add_argument("--format", choices=LABEL_FORMATS, help="default: by the file's suffix")
    exporting.add_argument(
        "--predictions", action="store_true", help="scan, and add the detections"
    )
    exporting.add_argument(
        "--measure", action="store_true", help="add each label's peak frequency and bandwidth"
    )
    options.add_detection_options(exporting)


def _add_adapt_arguments(parser: ArgumentParser) -> None:
    options.add_project_argument(parser)
    options.add_device_option(parser)


def _add_export_arguments(parser: ArgumentParser) -> None:
    options.add_project_argument(parser)
    parser.add_argument("out", type=Path, help="FILE.protolab, FILE.onnx, or with --clips a folder")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--clips", action="store_true", help="one folder of clips for each class")
    kinds.add_argument("--detector", action="store_true", help="with FILE.onnx: the event detector")
    kinds.add_argument(
        "--no-recordings", action="store_true", help="leave out the bulk audio of linked recordings"
    )
    options.add_classification_options(parser)


def _add_unpack_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a .protolab file")
    parser.add_argument("project", type=Path, help="the new project's folder")


def _add_relink_arguments(parser: ArgumentParser) -> None:
    options.add_project_argument(parser)
    parser.add_argument("folder", type=Path, help="where the recordings are now")
    parser.add_argument(
        "--accept-changed",
        action="store_true",
        help="use recordings that were modified in place; labels keep their times",
    )


COMMANDS: dict[str, tuple[str, Callable[[ArgumentParser], None]]] = {
    "add": ("add examples to a project, creating it if needed", _add_add_arguments),
    "classify": ("label audio files", _add_classify_arguments),
    "listen": ("label the microphone, and fire the project's triggers", add_listen_arguments),
    "test-room": ("measure misses and false alarms in a room", add_room_test_arguments),
    "recordings": ("link, list or correct a survey's recordings", _add_recordings_arguments),
    "scan": ("find events in long recordings", _add_scan_arguments),
    "report": ("count the events of the last scan by site and time", _add_report_arguments),
    "describe": ("make a class from text, a picture or attributes", _add_describe_arguments),
    "labels": ("import or export label files", _add_labels_arguments),
    "evaluate": ("measure accuracy on clips, or event F1 on recordings", add_evaluate_arguments),
    "train": ("train a model on folders of class folders", add_train_arguments),
    "adapt": ("fine-tune the model on a project's examples, if that helps", _add_adapt_arguments),
    "export": ("write a project as one file, as ONNX, or as clips", _add_export_arguments),
    "unpack": ("make a project folder from an exported file", _add_unpack_arguments),
    "relink": ("find a project's recordings in the folder they moved to", _add_relink_arguments),
}
