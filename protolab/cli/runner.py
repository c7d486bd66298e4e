"""Running a command, and turning its failures into messages and an exit status."""

import logging
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable

from protolab.api.project import Project
from protolab.cli import clips, files, survey
from protolab.cli.console import Console
from protolab.cli.evaluate import run_evaluate, run_train
from protolab.cli.listen import STOP_SIGNALS, run_listen, run_room_test
from protolab.common.errors import (
    ProjectNotFoundError,
    ProtoLabError,
    UsageError,
    translate_os_errors,
)
from protolab.common.report import logger

_OVERRIDE_OPTIONS = ("backbone", "method", "device", "sensitivity", "speed", "time_scale")
_RESUMABLE_COMMANDS = ("scan", "train", "add", "recordings add")
# Each returns whether some input failed.
_PROJECT_COMMANDS: dict[str, Callable[[Project, Namespace, Console], bool]] = {
    "add": clips.run_add,
    "classify": clips.run_classify,
    "describe": clips.run_describe,
    "adapt": clips.run_adapt,
    "listen": run_listen,
    "test-room": run_room_test,
    "recordings add": survey.run_recordings_add,
    "recordings list": survey.run_recordings_list,
    "recordings set": survey.run_recordings_set,
    "scan": survey.run_scan,
    "report": survey.run_report,
    "labels import": files.run_labels_import,
    "labels export": files.run_labels_export,
    "export": files.run_export,
    "relink": files.run_relink,
}


def run_command(arguments: Namespace) -> int:
    """Return 0, 1 for a failure, 2 for a usage error, or 130 after an interrupt."""
    console = Console()
    logger.addHandler(console)
    logger.setLevel(logging.INFO)
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        with translate_os_errors():
            return int(_dispatch_command(arguments, console))
    except BrokenPipeError:  # The reader has exited, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except ProtoLabError as error:
        console.print_message(f"protolab: {error}")
        return 2 if isinstance(error, UsageError | ProjectNotFoundError) else 1
    except KeyboardInterrupt:
        can_resume = arguments.command in _RESUMABLE_COMMANDS
        console.print_message(
            "Stopped. Run the same command to resume." if can_resume else "Stopped."
        )
        return 130
    finally:
        console.end_progress()
        logger.removeHandler(console)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _dispatch_command(arguments: Namespace, console: Console) -> bool:
    match arguments.command:
        case "evaluate":
            return run_evaluate(arguments, console)
        case "train":
            return run_train(arguments, console)
        case "unpack":
            Project.unpack(arguments.file, arguments.project).close()
            return False
    options = {name: getattr(arguments, name, None) for name in _OVERRIDE_OPTIONS}
    with Project.open(arguments.project, **options) as project:
        project.progress = console.show_progress
        return _PROJECT_COMMANDS[arguments.command](project, arguments, console)
