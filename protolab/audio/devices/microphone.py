"""Microphone capture with failure detection and automatic reconnection."""

import threading
import time
from collections.abc import Callable

import numpy as np

from protolab.audio.devices.host_process import PortAudioProcess
from protolab.audio.devices.portaudio_host import BLOCK_HEADER
from protolab.audio.devices.ring_buffer import RingBuffer
from protolab.audio.downmix import StreamDownmixer
from protolab.audio.sound import convert_to_float
from protolab.common.errors import DeviceError

_STALL_TIMEOUT_SECONDS = 1.5
_SILENCE_TIMEOUT_SECONDS = 1.5
_RETRY_INTERVAL_SECONDS = 1.0
_WATCHDOG_INTERVAL_SECONDS = 0.1
_OVERFLOW_WARNING_SECONDS = 10.0
SILENT_INPUT_MESSAGE = (
    "The microphone gives only silence. Check that it is not muted and that ProtoLab may use it."
)
OVERFLOW_MESSAGE = "Some microphone input was lost because the computer was too busy."


class Microphone:
    """Fills `ring_buffer` from a background thread until closed.

    Args:
        name: A device name or part of one; empty for the default device.
        channel: Counts from 1; 0 mixes the first two channels.
        on_audio: Called on the capture thread after each block and each disconnection.
            The attribute may be replaced at any time.
        min_sample_rate: A rate to request if the device's default is lower, as for ultrasound.
    """

    def __init__(
        self,
        name: str = "",
        channel: int = 0,
        on_audio: Callable[[], None] = lambda: None,
        min_sample_rate: int = 0,
    ) -> None:
        self.name, self.channel, self.min_sample_rate = name, channel, min_sample_rate
        self.ring_buffer: RingBuffer | None = None  # New for each connection; None without one
        self.connected_at = 0.0  # time.monotonic() at the ring buffer's first sample
        self.error = ""
        self.overflow_count = 0
        self.on_audio = on_audio
        self._process: PortAudioProcess | None = None
        self._last_block_at = self._last_signal_at = self._last_overflow_at = 0.0
        self._closed = threading.Event()
        self._first_attempt_finished = threading.Event()
        self._threads = [
            threading.Thread(target=target, name="microphone", daemon=True)
            for target in (self._maintain_connection, self._run_watchdog)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def status_message(self) -> str:
        """Why no audio is arriving, or an empty string."""
        if self.ring_buffer is None:
            return self.error
        is_silent = time.monotonic() - self._last_signal_at > _SILENCE_TIMEOUT_SECONDS
        return SILENT_INPUT_MESSAGE if is_silent else ""

    @property
    def warning_message(self) -> str:
        """`OVERFLOW_MESSAGE` for 10 s after input was lost, or an empty string."""
        is_recent = time.monotonic() - self._last_overflow_at < _OVERFLOW_WARNING_SECONDS
        return OVERFLOW_MESSAGE if self.overflow_count and is_recent else ""

    def wait_until_open(self) -> None:
        """Block until the first connection attempt ends. Raises `DeviceError` if it failed."""
        self._first_attempt_finished.wait()
        if self.ring_buffer is None:
            raise DeviceError(self.error)

    def close(self) -> None:
        self._closed.set()
        if process := self._process:
            process.kill()
        for thread in self._threads:
            thread.join(0.5)

    def _maintain_connection(self) -> None:
        arguments = ("record", self.name, self.channel, self.min_sample_rate)
        while not self._closed.is_set():
            try:
                with PortAudioProcess(*arguments) as self._process:
                    if not self._closed.is_set():
                        self._receive_blocks(self._process)
                self.error = "The microphone stopped. It may have been unplugged."
            except (DeviceError, OSError) as error:
                self.error = str(error)
            self.ring_buffer = self._process = None
            self._first_attempt_finished.set()
            self.on_audio()
            self._closed.wait(_RETRY_INTERVAL_SECONDS)

    def _receive_blocks(self, process: PortAudioProcess) -> None:
        stream_format = process.read_message()
        ring_buffer, downmixer = RingBuffer(stream_format["sample_rate"]), StreamDownmixer()
        channel_count = stream_format["channel_count"]
        byte_count = BLOCK_HEADER.size + stream_format["block_length"] * channel_count * 4
        with process.kill_on_timeout():
            data = process.stdout.read(byte_count)
        self.connected_at = self._last_signal_at = time.monotonic()
        while len(data) == byte_count:
            self._last_block_at = time.monotonic()
            has_overflowed, lost_count = BLOCK_HEADER.unpack_from(data)
            if has_overflowed:
                self._last_overflow_at = self._last_block_at
                self.overflow_count += 1
                ring_buffer.write(np.zeros(lost_count, np.float32))  # Keeps later times right.
            interleaved = np.frombuffer(data, np.float32, offset=BLOCK_HEADER.size)
            channels = convert_to_float(interleaved.reshape(-1, channel_count).T)
            samples = (
                channels[self.channel - 1] if self.channel else downmixer.process_block(channels)
            )
            ring_buffer.write(samples)
            if samples.max() > samples.min():
                self._last_signal_at = self._last_block_at
            self.ring_buffer = ring_buffer
            self._first_attempt_finished.set()
            self.on_audio()
            data = process.stdout.read(byte_count)

    def _run_watchdog(self) -> None:
        """Kill a stream that stops delivering: a frozen sound server reports no error."""
        was_stalled = False
        while not self._closed.wait(_WATCHDOG_INTERVAL_SECONDS):
            is_overdue = time.monotonic() - self._last_block_at > _STALL_TIMEOUT_SECONDS
            is_stalled = self.ring_buffer is not None and is_overdue
            # Two consecutive checks, since this whole process may have been suspended.
            if is_stalled and was_stalled and (process := self._process):
                process.kill()
            was_stalled = is_stalled
