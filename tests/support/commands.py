"""Running the command line, in this process or in one of its own."""

import contextlib
import io
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from protolab.cli.parser import parse_arguments
from protolab.cli.runner import run_command

ROOT = Path(__file__).parents[2]


@dataclass
class CommandResult:
    exit_status: int
    stdout: str
    stderr: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


def run_cli(*arguments):
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            status = run_command(parse_arguments([str(argument) for argument in arguments]))
        except SystemExit as stop:
            status = stop.code
    return CommandResult(status, stdout.getvalue(), stderr.getvalue())


def start_python(*arguments, env=(), **options):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **dict(env)}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={name: value for name, value in environment.items() if value is not None},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", **options},
    )


def run_python(*arguments, **options):
    with start_python(*arguments, **options) as process:
        try:
            stdout, stderr = process.communicate()
        finally:
            process.kill()
    return CommandResult(process.returncode, stdout, stderr)


def wait_until(condition, timeout_seconds=30):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result
