"""The timeline of one link: where each decoded frame lies, in seconds from the first sample.

Positions advance by the decoded sample count. A timestamp that is later than that count by more
than a tolerance marks a gap, which keeps its duration.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from protolab.audio.io.container import AudioPacket, AudioTrack
from protolab.audio.sound import check_format
from protolab.common.errors import AudioError

if TYPE_CHECKING:
    from av import AudioFrame

NO_SAMPLES_MESSAGE = "it holds no samples that can be read"
PRE_ROLL_SECONDS = 0.5  # Lossy decoders converge within this time after a seek.
_MAX_PACKET_SECONDS = 60.0
_MAX_OVERLAP_SECONDS = 1.0  # A larger step back is a clock restart.
_MAX_GAP_SECONDS = 48 * 3600


class TimedFrame(NamedTuple):
    start_seconds: float
    duration_seconds: float  # Shorter than the frame if that ends in encoder padding
    frame: AudioFrame | None  # None for a packet that cannot be decoded


@dataclass
class StreamClock:
    gap_tolerance_seconds: float  # Infinite where timestamps are not stored in the file
    follows_overlaps: bool = False
    position_seconds: float = 0.0
    origin_seconds: float | None = None  # The timestamp of position 0

    def synchronize(self, timestamp_seconds: float) -> None:
        """Move the position to a frame's timestamp if the two disagree beyond the tolerance."""
        if self.origin_seconds is None:
            self.origin_seconds = timestamp_seconds - self.position_seconds
        error = timestamp_seconds - self.origin_seconds - self.position_seconds
        if abs(error) <= self.gap_tolerance_seconds:
            return
        if error > _MAX_GAP_SECONDS:
            raise AudioError(f"it is damaged: its timestamps jump by {error / 3600:.0f} hours")
        if error < -_MAX_OVERLAP_SECONDS:
            self.origin_seconds += error
        elif error > 0 or self.follows_overlaps:
            self.position_seconds += error

    def append_frames(self, frames: list[AudioFrame]) -> list[TimedFrame]:
        """Assign consecutive positions to `frames`, and advance past them."""
        timed_frames = []
        for frame in frames:
            seconds = frame.samples / frame.sample_rate
            timed_frames.append(TimedFrame(self.position_seconds, seconds, frame))
            self.position_seconds += seconds
        return timed_frames


class FrameReader(ABC):
    """Reads frames from any position. Starting a read invalidates the previous iterator."""

    def __init__(self, track: AudioTrack) -> None:
        self.track = track
        frames = self._decode_from_start()
        leading_frames = []
        for timed_frame in frames:
            leading_frames.append(timed_frame)
            if (frame := timed_frame.frame) is not None:
                break
        else:
            raise AudioError(NO_SAMPLES_MESSAGE)
        self.sample_rate, self.channel_count = frame.sample_rate, frame.layout.nb_channels
        check_format(self.sample_rate, self.channel_count)
        self._initial_frames: Iterator[TimedFrame] | None = chain(leading_frames, frames)

    @abstractmethod
    def read_frames(self, start_seconds: float) -> Iterator[TimedFrame]:
        """Yield the frames from `start_seconds`, or from some earlier position, to the end."""

    @abstractmethod
    def measure_duration(self) -> float:
        """Return the position, in seconds, at which the last frame ends."""

    @abstractmethod
    def _decode_from_start(self) -> Iterator[TimedFrame]:
        """Decode a newly opened track."""

    def _restart(self) -> Iterator[TimedFrame]:
        frames, self._initial_frames = self._initial_frames, None
        if frames is None:
            self.track.reopen()
        return frames or self._decode_from_start()

    def _decode_packet(self, packet: AudioPacket, clock: StreamClock) -> list[TimedFrame]:
        """Decode `packet` and advance `clock`. A damaged packet keeps its declared duration."""
        frames = try_decode_packet(packet)
        if frames is None:
            if packet.is_discard:
                return []
            encoder_delay = max(0, -(packet.pts or 0)) * self.track.seconds_per_tick
            seconds = self.track.get_packet_seconds(packet) - encoder_delay
            seconds = min(max(0.0, seconds), _MAX_PACKET_SECONDS)
            clock.position_seconds += seconds
            return [TimedFrame(clock.position_seconds - seconds, seconds, None)]
        if frames and frames[0].pts is not None:
            clock.synchronize(frames[0].pts * self.track.seconds_per_tick)
        return clock.append_frames(frames)


def try_decode_packet(packet: AudioPacket) -> list[AudioFrame] | None:
    """Return `None` if the decoder rejects `packet`."""
    try:
        return packet.decode()
    except Exception as error:
        import av  # Deferred for start-up time, and kept off the per-packet path

        if isinstance(error, av.FFmpegError):
            return None
        raise
