"""The client side of the PortAudio subprocess."""

import json
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

from protolab.common.errors import DeviceError
from protolab.common.subprocesses import build_subprocess_command

_RESPONSE_TIMEOUT_SECONDS = 8.0


@dataclass(frozen=True)
class InputDevice:
    name: str
    channel_count: int


class PortAudioProcess:
    """One run of `portaudio_host.py` with `arguments`. Leaving the context kills it."""

    def __init__(self, *arguments: object) -> None:
        self._process = subprocess.Popen(
            build_subprocess_command("audio", *arguments),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # ALSA logs an error for every absent device.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self._process.stdin and self._process.stdout
        self.stdin, self.stdout = self._process.stdin, self._process.stdout

    def read_message(self, extra_timeout_seconds: float = 0) -> dict[str, Any]:
        """Read one JSON line. Raises `DeviceError` for an error message or a timeout."""
        with self.kill_on_timeout(extra_timeout_seconds):
            line = self.stdout.readline()
        if not line:
            raise DeviceError("The sound system does not answer.")
        message: dict[str, Any] = json.loads(line)
        if "error" in message:
            raise DeviceError(message["error"])
        return message

    @contextmanager
    def kill_on_timeout(self, extra_timeout_seconds: float = 0) -> Iterator[None]:
        timer = threading.Timer(_RESPONSE_TIMEOUT_SECONDS + extra_timeout_seconds, self.kill)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def kill(self) -> None:
        """Thread-safe. A blocked reader of `stdout` then gets end-of-file."""
        self._process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._process.wait()
        self.stdout.close()
        with suppress(OSError):
            self.stdin.close()


def list_input_devices() -> list[InputDevice]:
    with PortAudioProcess("list") as process:
        return [InputDevice(*fields) for fields in process.read_message()["inputs"]]
