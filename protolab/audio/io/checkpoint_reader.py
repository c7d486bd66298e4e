"""Random access in formats whose timestamps are absent or approximate (MP3, ADPCM, WebM, WMA).

Reading records checkpoints: the clock's state at a packet, identified by its byte offset. A later
read seeks to before a checkpoint and restores that state on reaching the packet, so positions
equal those of a full decode, and any number of spans takes linear time in total.
"""

import math
import threading
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain

from protolab.audio.io.container import AudioPacket, AudioTrack
from protolab.audio.io.frame_reader import (
    PRE_ROLL_SECONDS,
    FrameReader,
    StreamClock,
    TimedFrame,
    try_decode_packet,
)
from protolab.audio.io.source import AudioSource
from protolab.audio.io.stream_damage import FRAME_SYNTAXES, DamageMap, locate_damage

_CHECKPOINT_INTERVAL_SECONDS = 1.0
_UNSKIPPED_SECONDS = 1.0  # Encoder delay can shorten the first packets.
_LOOKAHEAD_SECONDS = 60.0  # How far past its start a span is indexed in advance
_UNTIMED_FORMATS = frozenset({"wav", "w64", "aiff", "au", "mp3", "aac", "ac3", "eac3", "amr"})
_GAP_TOLERANCE_SECONDS = 0.05
_ASF_GAP_TOLERANCE_SECONDS = 0.2  # Its timestamps belong to groups of frames.


@dataclass(frozen=True, slots=True)
class _Checkpoint:
    byte_offset: int
    timestamp_seconds: float
    position_seconds: float
    origin_seconds: float | None


@dataclass
class _SeekIndex:
    """Shared between threads; it only grows."""

    checkpoints: list[_Checkpoint] = field(default_factory=list)
    next_checkpoint_seconds: float = 0.0
    trimmed_seconds: dict[int, float] = field(default_factory=dict)  # By packet offset
    damage: DamageMap | None = None
    duration_seconds: float | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def add_checkpoint(self, checkpoint: _Checkpoint) -> None:
        with self.lock:
            if checkpoint.position_seconds >= self.next_checkpoint_seconds:
                self.checkpoints.append(checkpoint)
                self.next_checkpoint_seconds = (
                    checkpoint.position_seconds + _CHECKPOINT_INTERVAL_SECONDS
                )


@lru_cache(maxsize=32)
def _get_seek_index(source: AudioSource) -> _SeekIndex:
    return _SeekIndex()


class CheckpointReader(FrameReader):
    def __init__(self, track: AudioTrack) -> None:
        self._index = _get_seek_index(track.source)
        self._is_untimed = track.format_name in _UNTIMED_FORMATS
        self._syntax = FRAME_SYNTAXES.get(track.format_name)
        # FFmpeg trims an MP3's encoder padding by a packet count, which a seek invalidates.
        self._trims_by_count = track.format_name == "mp3"
        self._skip_until_seconds = 0.0
        super().__init__(track)

    def read_frames(self, start_seconds: float) -> Iterator[TimedFrame]:
        target_seconds = start_seconds - PRE_ROLL_SECONDS
        if self._trims_by_count:
            self._extend_index(start_seconds)
        self._skip_until_seconds = target_seconds
        checkpoints = self._index.checkpoints
        last_index = bisect_right(checkpoints, target_seconds, key=lambda c: c.position_seconds) - 1
        step = 1
        while last_index - step > 0:
            self._initial_frames = None
            if frames := self._resume(checkpoints[last_index - step], last_index):
                return frames
            step *= 4
        return self._restart()

    def measure_duration(self) -> float:
        if self._index.duration_seconds is None:
            for _ in self.read_frames(math.inf):
                pass
        assert self._index.duration_seconds is not None
        return self._index.duration_seconds

    def _extend_index(self, start_seconds: float) -> None:
        """Index from the start to well past `start_seconds`; doubling keeps the total linear."""
        index = self._index
        is_covered = index.next_checkpoint_seconds > start_seconds + _LOOKAHEAD_SECONDS
        if start_seconds <= _UNSKIPPED_SECONDS or is_covered or index.duration_seconds is not None:
            return
        self._skip_until_seconds = 2 * (start_seconds + _LOOKAHEAD_SECONDS)
        for frame in self._restart():
            if frame.start_seconds >= self._skip_until_seconds:
                break

    def _create_clock(self) -> StreamClock:
        if self._is_untimed:
            return StreamClock(math.inf)
        is_asf = self.track.format_name == "asf"
        return StreamClock(_ASF_GAP_TOLERANCE_SECONDS if is_asf else _GAP_TOLERANCE_SECONDS)

    def _decode_from_start(self) -> Iterator[TimedFrame]:
        return self._decode(self.track.read_packets(), self._create_clock(), is_resumed=False)

    def _resume(self, seek_target: _Checkpoint, last_index: int) -> Iterator[TimedFrame] | None:
        """Seek, warm up the decoder, and continue from a checkpoint up to `last_index`."""
        track, checkpoints = self.track, self._index.checkpoints
        if not (
            track.seek_byte(seek_target.byte_offset)
            if self._is_untimed
            else track.seek_timestamp(seek_target.timestamp_seconds)
        ):
            return None
        packets = track.read_packets()
        is_warm, previous_offset = False, -1
        for packet in packets:
            offset = packet.pos or -1
            if offset > checkpoints[last_index].byte_offset:
                break
            if is_warm and offset > previous_offset:
                checkpoint = checkpoints[
                    bisect_right(checkpoints, offset, key=lambda c: c.byte_offset) - 1
                ]
                if checkpoint.byte_offset == offset:
                    clock = replace(
                        self._create_clock(),
                        position_seconds=checkpoint.position_seconds,
                        origin_seconds=checkpoint.origin_seconds,
                    )
                    return self._decode(chain([packet], packets), clock, is_resumed=True)
            is_warm = bool(try_decode_packet(packet)) or is_warm
            previous_offset = max(previous_offset, offset)
        return None

    def _decode(
        self, packets: Iterator[AudioPacket], clock: StreamClock, is_resumed: bool
    ) -> Iterator[TimedFrame]:
        index = self._index
        is_indexing = not (is_resumed and self._trims_by_count)
        previous_offset = -1
        # Packets with the signature of two equally long decoded ones are counted, not decoded.
        decoded_signature = previous_decoded = None
        decoded_seconds = 0.0
        for packet, format_key, missing_seconds in self._drop_damaged_packets(packets):
            offset = packet.pos or -1
            if offset > previous_offset:  # Several packets can share their page's offset.
                previous_offset = offset
                if is_indexing and clock.position_seconds >= index.next_checkpoint_seconds:
                    self._add_checkpoint(packet, clock)
            if missing_seconds:
                clock.position_seconds += missing_seconds
                self.track.stream.codec_context.flush_buffers()  # The bit reservoir is stale.
            signature = (format_key or packet.size, packet.duration)
            if self._trims_by_count and (
                packet.has_sidedata("skip_samples") or offset in index.trimmed_seconds
            ):
                decoded_signature = None
                yield from self._decode_padded_packet(packet, clock, is_resumed)
            elif (
                signature == decoded_signature
                and clock.position_seconds > _UNSKIPPED_SECONDS
                and clock.position_seconds + 2 * decoded_seconds < self._skip_until_seconds
            ):
                clock.position_seconds += decoded_seconds
            else:
                frames = self._decode_packet(packet, clock)
                if self._is_untimed and len(frames) == 1 and frames[0].frame is not None:
                    decoded_seconds = frames[0].duration_seconds
                    is_repeated = previous_decoded == (signature, decoded_seconds)
                    decoded_signature = signature if is_repeated else None
                    previous_decoded = (signature, decoded_seconds)
                yield from frames
        if is_indexing:
            index.duration_seconds = clock.position_seconds

    def _add_checkpoint(self, packet: AudioPacket, clock: StreamClock) -> None:
        timestamp_seconds = (packet.pts or 0) * self.track.seconds_per_tick
        self._index.add_checkpoint(
            _Checkpoint(
                packet.pos or 0, timestamp_seconds, clock.position_seconds, clock.origin_seconds
            )
        )

    def _decode_padded_packet(
        self, packet: AudioPacket, clock: StreamClock, is_resumed: bool
    ) -> list[TimedFrame]:
        """Record how FFmpeg trims `packet` when reading from the start, or else repeat that."""
        import av

        offset, start_seconds = packet.pos or -1, clock.position_seconds
        if not is_resumed:
            frames = self._decode_packet(packet, clock)
            self._index.trimmed_seconds[offset] = clock.position_seconds - start_seconds
            return frames
        untrimmed_packet: AudioPacket = av.Packet(bytes(packet))  # type: ignore[assignment]
        untrimmed_packet.stream, untrimmed_packet.duration = packet.stream, packet.duration
        frames = self._decode_packet(untrimmed_packet, clock)
        if (seconds := self._index.trimmed_seconds.get(offset)) is None:
            return frames
        clock.position_seconds = start_seconds + seconds
        return [frame._replace(duration_seconds=seconds) for frame in frames[:1]]

    def _drop_damaged_packets(
        self, packets: Iterator[AudioPacket]
    ) -> Iterator[tuple[AudioPacket, int, float]]:
        """Yield each valid packet, its format key (0 if none), and the seconds lost before it."""
        index, syntax = self._index, self._syntax
        expected: tuple[int, int] | None = None  # Format key and byte offset
        for packet in packets:
            if syntax is None or not packet.size:
                yield packet, 0, 0.0
                continue
            format_key, offset = syntax.read_format_key(packet), packet.pos or 0
            is_regular = format_key and expected in (None, (format_key, offset))
            expected = (format_key, offset + packet.size)
            if index.damage is None and not is_regular:
                index.damage = locate_damage(self.track.source, syntax)
            if index.damage is None:
                yield packet, format_key, 0.0
            elif offset not in index.damage.invalid_offsets:
                yield packet, format_key, index.damage.missing_seconds_before.get(offset, 0.0)
