"""Playing scenes to `protolab listen` through PortAudio, and timing its OSC messages."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass

import numpy as np
import psutil
import soxr
from pythonosc.osc_message import OscMessage

from benchmarks import common
from benchmarks.live_scenes import Scene
from benchmarks.room_sounds import SAMPLE_RATE
from protolab.api.project import Project
from protolab.audio.devices.microphone import Microphone
from tests.support import sound_server

_TAIL_SECONDS = 0.5


@dataclass(frozen=True)
class Playback:
    """Times are seconds from the moment at which the scene's start reached an application.

    `events` are the scene's, on that clock. `cpu_share` covers the command and its subprocess.
    """

    events: list[tuple[float, float, str]]
    messages: list[tuple[float, str]]
    cpu_share: float


class _ReferenceMicrophone:
    """Records when each sample arrives, so that the virtual device's own delay cancels."""

    def __init__(self) -> None:
        self._arrivals: list[tuple[int, float]] = []
        self._first_index: int | None = None
        self._microphone = Microphone()
        self._microphone.wait_until_open()
        self._microphone.on_audio = self._record_arrival

    def get_arrival_times(self, scene_seconds: Sequence[float]) -> np.ndarray:
        assert self._first_index is not None, "the scene was not heard"
        counts, times = np.array(self._arrivals).T
        indices = self._first_index + np.array(scene_seconds) * self._sample_rate
        return times[np.searchsorted(counts, indices)]

    def close(self) -> None:
        self._microphone.close()

    def _record_arrival(self) -> None:
        if ring_buffer := self._microphone.ring_buffer:
            start_index = self._arrivals[-1][0] if self._arrivals else 0
            self._arrivals.append((ring_buffer.written_count, time.monotonic()))
            self._sample_rate = ring_buffer.sample_rate
            if self._first_index is None:
                indices = np.flatnonzero(np.abs(ring_buffer.read(start_index)) > 1e-6)
                self._first_index = start_index + int(indices[0]) if len(indices) else None


class _Player:
    """One sound server, one `protolab listen`, and its OSC receiver."""

    def __init__(self, project: Project, stack: ExitStack) -> None:
        self._server = stack.enter_context(common.start_sound_server())
        self._socket = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        self._socket.bind(("127.0.0.1", 0))
        self._socket.settimeout(0.1)
        self._process = stack.enter_context(
            _start_listening(project, self._socket.getsockname()[1])
        )
        self._reference = stack.enter_context(closing(_ReferenceMicrophone()))

    def play_scene(self, scene: Scene) -> Playback:
        samples = soxr.resample(scene.samples, SAMPLE_RATE, sound_server.SAMPLE_RATE)
        processes = [self._process, *self._process.children()]
        for process in processes:
            process.cpu_percent()
        player, messages, deadline = self._server.play(samples), [], np.inf
        while time.monotonic() < deadline:
            with suppress(TimeoutError):
                datagram = self._socket.recv(1024)
                messages.append((time.monotonic(), OscMessage(datagram).params[0]))
            if player.poll() is not None:
                deadline = min(deadline, time.monotonic() + _TAIL_SECONDS)
        cpu_share = sum(process.cpu_percent() for process in processes) / 100
        origin = self._reference.get_arrival_times([0])[0]
        events = [
            (*(self._reference.get_arrival_times([start, end]) - origin).tolist(), label)
            for start, end, label in scene.events
        ]
        return Playback(events, [(at - origin, label) for at, label in messages], cpu_share)


def play_scenes(project: Project, scenes: Sequence[Scene]) -> list[Playback]:
    """Play the scenes at the same time, each through a sound server of its own."""
    with ExitStack() as stack, ThreadPoolExecutor(len(scenes)) as pool:
        players = [_Player(project, stack) for _ in scenes]
        return list(pool.map(_Player.play_scene, players, scenes))


@contextmanager
def _start_listening(project: Project, osc_port: int) -> Iterator[psutil.Popen]:
    command = [sys.executable, "-m", "protolab", "listen", project.path, "--osc", str(osc_port)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            while (line := process.stderr.readline()).strip() != b"Listening":
                assert line, "protolab listen exited"
            yield process
        finally:
            process.terminate()
