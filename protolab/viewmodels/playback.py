"""Playback of a project's sounds, slowed where they would be inaudible."""

import math
from collections.abc import Callable

from protolab.audio.devices.player import Player
from protolab.audio.dsp.frequency_band import apply_band_pass
from protolab.audio.sound import MAX_CLIP_SECONDS, Sound
from protolab.domain.records import SPEED_RANGE
from protolab.domain.selection import Span
from protolab.storage.document import Document

_MAX_AUDIBLE_HZ = 16_000
_MAX_SLOWED_HZ = 6000
_MAX_AUDIO_SAMPLE_RATE = 96_000  # A higher rate is taken to record ultrasound.


class Playback(Player):
    def __init__(self, document: Document, on_error: Callable[[str], None]) -> None:
        super().__init__(on_error)
        self.span: Span | None = None  # The last one played
        self._document = document
        self._speed = 1.0

    @property
    def position(self) -> float | None:
        """The playback position in the recording of `span`, in seconds."""
        span, elapsed = self.span, self.elapsed_seconds
        if span is None or elapsed is None:
            return None
        return min(span.end, span.start + elapsed * self._speed)

    def get_default_speed(self, span: Span) -> float:
        """Return the project's speed if set, else a power of two that makes the band audible."""
        snapshot = self._document.snapshot
        recording = snapshot.recordings[span.recording_id]
        if snapshot.settings.speed != 1 or not recording.on_timeline:
            return snapshot.settings.speed
        if span.high_hz is None and recording.sample_rate <= _MAX_AUDIO_SAMPLE_RATE:
            return 1.0
        centre_hz = ((span.low_hz or 0) + (span.high_hz or recording.sample_rate / 2)) / 2
        if centre_hz <= _MAX_AUDIBLE_HZ:
            return 1.0
        return max(SPEED_RANGE[0], 2.0 ** math.floor(math.log2(_MAX_SLOWED_HZ / centre_hz)))

    def play(self, load_sound: Callable[[], Sound], speed: float | None = None) -> None:
        """`speed` defaults to the project's."""
        self._speed = factor = speed or self._document.snapshot.settings.speed
        self.span = None
        super().play(lambda: load_sound().change_speed(factor))

    def play_span(self, span: Span, speed: float | None = None, band_pass: bool = False) -> None:
        """Play the span's channel, for at most `MAX_CLIP_SECONDS` of listening."""
        recording = self._document.snapshot.recordings[span.recording_id]
        speed = speed or self.get_default_speed(span)
        end = min(span.end, span.start + MAX_CLIP_SECONDS * speed)

        def load_sound() -> Sound:
            sound = self._document.media.read_span(recording, span.start, end, span.channel)
            return apply_band_pass(sound, span.low_hz, span.high_hz) if band_pass else sound

        self.play(load_sound, speed)
        self.span = span
