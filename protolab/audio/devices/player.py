"""Non-blocking playback."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from protolab.audio.devices.host_process import PortAudioProcess
from protolab.audio.sound import Sound
from protolab.common.errors import ProtoLabError

_SAMPLE_RATE = 48_000
_REVERBERATION_SECONDS = 0.3


class Player:
    """Plays one sound at a time. `on_error` is called on the playback thread."""

    def __init__(self, on_error: Callable[[str], None]) -> None:
        self._on_error = on_error
        self._generation = 0  # Incremented by `stop`; a thread of an earlier one is obsolete.
        self._process: PortAudioProcess | None = None
        self._started_at: float | None = None
        self._audible_until = 0.0
        self.is_playing = False

    @property
    def elapsed_seconds(self) -> float | None:
        """The position in the current sound, or `None` if none is being output."""
        started_at = self._started_at
        return None if started_at is None or not self.is_playing else time.monotonic() - started_at

    @property
    def is_audible(self) -> bool:
        """Whether a microphone could still pick up the playback."""
        return self.is_playing or time.monotonic() < self._audible_until

    def play(self, load_sound: Callable[[], Sound]) -> None:
        """Replace the current sound. `load_sound` runs on the playback thread."""
        self.stop()
        self.is_playing = True
        threading.Thread(
            target=self._run_playback,
            args=(load_sound, self._generation),
            name="player",
            daemon=True,
        ).start()

    def stop(self) -> None:
        self._generation += 1
        if process := self._process:
            process.kill()
        self._mark_finished()

    def _mark_finished(self) -> None:
        if self.is_playing:
            self._audible_until = time.monotonic() + _REVERBERATION_SECONDS
        self.is_playing, self._started_at = False, None

    def _run_playback(self, load_sound: Callable[[], Sound], generation: int) -> None:
        try:
            with PortAudioProcess("play", _SAMPLE_RATE) as process:
                sound = load_sound()
                data = np.clip(sound.resample(_SAMPLE_RATE), -1, 1).tobytes()
                if generation == self._generation:
                    self._process = process
                    # If the process has exited, its message gives the cause.
                    with process.kill_on_timeout(), suppress(OSError):
                        process.stdin.write(data)
                        process.stdin.close()
                    self._started_at = time.monotonic()
                    process.read_message(sound.duration_seconds)
        except (ProtoLabError, OSError) as error:
            if generation == self._generation:
                self._on_error(str(error))
        finally:
            if generation == self._generation:
                self._mark_finished()
