"""The sources of a room test's audio, as consecutive blocks."""

import threading
import time
from collections.abc import Generator
from pathlib import Path

import numpy as np

from protolab.audio.devices.microphone import Microphone
from protolab.audio.io.decode import decode_blocks
from protolab.audio.sound import Sound
from protolab.common.errors import AudioError, DeviceError

type RoomAudio = Generator[Sound]

_POLL_INTERVAL_SECONDS = 0.05


def read_room_file(path: Path) -> RoomAudio:
    try:
        yield from decode_blocks(path)
    except AudioError as error:
        raise AudioError(f"{path}: {error}") from error


def record_room(
    microphone: Microphone, duration_seconds: float, stop: threading.Event | None = None
) -> RoomAudio:
    """Yield what arrives until `duration_seconds` or `stop`. Each step waits at most 50 ms.

    Raises `DeviceError` if the microphone is missing, silent or disconnected.
    """
    while (ring_buffer := microphone.ring_buffer) is None:
        if microphone.error:
            raise DeviceError(microphone.error)
        time.sleep(_POLL_INTERVAL_SECONDS)
        yield Sound(np.zeros(0, np.float32), 1)
    next_index = ring_buffer.written_count
    end_index = next_index + round(duration_seconds * ring_buffer.sample_rate)
    while next_index < end_index and not (stop and stop.is_set()):
        time.sleep(_POLL_INTERVAL_SECONDS)
        if microphone.ring_buffer is not ring_buffer or microphone.status_message:
            raise DeviceError(microphone.status_message or microphone.error)
        samples = ring_buffer.read(next_index, end_index)
        next_index += len(samples)
        yield Sound(samples, ring_buffer.sample_rate)
