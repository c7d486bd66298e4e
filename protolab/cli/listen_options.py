"""The options of `listen` and `test-room`. Only light imports."""

from argparse import ArgumentParser
from pathlib import Path

from protolab.cli import options
from protolab.cli.options import parse_bounded


def add_listen_arguments(parser: ArgumentParser) -> None:
    options.add_project_argument(parser)
    parser.add_argument("--seconds", type=parse_bounded(float, 0), help="stop after this long")
    options.add_json_option(parser)
    options.add_microphone_options(parser)
    parser.add_argument("--osc", metavar="HOST:PORT", help="send /protolab/event messages there")
    parser.add_argument(
        "--osc-stream", choices=["protolab", "wekinator"], help="also send each class's score"
    )
    parser.add_argument(
        "--osc-class-addresses",
        action="store_true",
        default=None,
        help="also send /protolab/class/NAME with the confidence and the loudness",
    )
    parser.add_argument(
        "--midi", nargs="?", const="", metavar="PORT", help="play notes; default: on a new port"
    )
    parser.add_argument("--midi-file", type=Path, metavar="FILE", help="save the events as notes")
    parser.add_argument(
        "--webhook",
        metavar="URL",
        help="POST each event as JSON; a bearer token is read from PROTOLAB_WEBHOOK_TOKEN",
    )
    parser.add_argument(
        "--mqtt",
        metavar="HOST:PORT",
        help="publish each event; reads PROTOLAB_MQTT_USERNAME and PROTOLAB_MQTT_PASSWORD",
    )
    parser.add_argument(
        "--allow-outputs",
        action="store_true",
        help="from now on, allow the outputs that someone else saved in this project",
    )
    options.add_detection_options(parser)


def add_room_test_arguments(parser: ArgumentParser) -> None:
    options.add_project_argument(parser)
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        help="a recording of the room without the classes' sounds; default: the microphone",
    )
    parser.add_argument(
        "--seconds", type=parse_bounded(float, 10), default=60, help="of listening; default: 60"
    )
    options.add_json_option(parser)
    options.add_microphone_options(parser)
    parser.add_argument("--apply-thresholds", action="store_true", help="save the suggested ones")
    parser.add_argument(
        "--keep-false-alarms",
        action="store_true",
        help="save about 5 s of the room's audio around each, as a negative",
    )
    options.add_detection_options(parser)
