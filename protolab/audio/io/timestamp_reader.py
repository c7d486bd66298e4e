"""Random access in formats whose timestamps are exact to the sample."""

from collections.abc import Iterator
from itertools import chain, dropwhile

from protolab.audio.io.container import AudioPacket, AudioTrack
from protolab.audio.io.frame_reader import (
    PRE_ROLL_SECONDS,
    FrameReader,
    StreamClock,
    TimedFrame,
    try_decode_packet,
)
from protolab.audio.io.ogg_pages import DecodedPacket, align_ogg_pages

_GAP_TOLERANCE_SECONDS = 0.02
_TAIL_SECONDS = 0.05


def has_exact_timestamps(track: AudioTrack) -> bool:
    if track.format_name in ("wav", "w64", "aiff", "au"):
        return track.codec_name.startswith("pcm_")
    return track.format_name in ("flac", "ogg", "mov", "caf") and "adpcm" not in track.codec_name


class TimestampReader(FrameReader):
    """Seeks by timestamp, in constant time."""

    _origin_seconds = 0.0

    def read_frames(self, start_seconds: float) -> Iterator[TimedFrame]:
        is_stateless = self.track.codec_name.startswith(("pcm_", "flac", "alac"))
        pre_roll = 0.0 if is_stateless else PRE_ROLL_SECONDS
        margin = pre_roll + 0.002  # A demuxer may round the timestamp up.
        # A seek into a damaged region, or past the real end, fails or lands too late.
        while start_seconds - margin > PRE_ROLL_SECONDS:
            self._initial_frames = None
            if self.track.seek_timestamp(self._origin_seconds + start_seconds - margin):
                frames = self._decode_after_seek()
                first_frame = next(frames, None)
                if first_frame and first_frame.start_seconds <= start_seconds - pre_roll / 2:
                    return chain([first_frame], frames)
            margin = 4 * margin + 1
        return self._restart()

    def measure_duration(self) -> float:
        tail_start = self.track.declared_duration_seconds - _TAIL_SECONDS
        if tail_start > 2 * PRE_ROLL_SECONDS or tail_start <= 0:
            tail_start = self._find_last_packet(tail_start)
        frames = self.read_frames(tail_start)
        return max((frame.start_seconds + frame.duration_seconds for frame in frames), default=0.0)

    def _find_last_packet(self, hint_seconds: float) -> float:
        """Return the position of the last packet. The header's duration is only a hint."""
        self._initial_frames = None
        last_seconds = None
        if hint_seconds > 0 and self.track.seek_timestamp(self._origin_seconds + hint_seconds):
            last_seconds = self._skip_to_end()
        if last_seconds is None:
            self.track.reopen()
            last_seconds = self._skip_to_end()
        return last_seconds or 0.0

    def _skip_to_end(self) -> float | None:
        last_tick = None
        for packet in self.track.read_packets():
            if packet.size and packet.pts is not None and not packet.is_discard:
                last_tick = packet.pts
        if last_tick is None:
            return None
        return last_tick * self.track.seconds_per_tick - self._origin_seconds

    def _decode_from_start(self) -> Iterator[TimedFrame]:
        return self._flatten(self._decode_all_packets(), is_after_seek=False)

    def _decode_after_seek(self) -> Iterator[TimedFrame]:
        return self._flatten(self._decode_remaining_packets(), is_after_seek=True)

    def _flatten(
        self, packets: Iterator[DecodedPacket], is_after_seek: bool
    ) -> Iterator[TimedFrame]:
        if self.track.format_name == "ogg":
            return align_ogg_pages(packets, self.track, is_after_seek)
        return (frame for _, frames in packets for frame in frames)

    def _decode_all_packets(self) -> Iterator[DecodedPacket]:
        clock = StreamClock(_GAP_TOLERANCE_SECONDS, follows_overlaps=True)
        packets = self.track.read_packets()
        for packet in packets:
            if self._follows_damaged_start(packet):
                clock.origin_seconds = 0.0
            frames = self._decode_packet(packet, clock)
            self._origin_seconds = clock.origin_seconds or 0.0
            yield packet, frames
            if clock.origin_seconds is not None:
                break
        for packet in packets:
            yield packet, self._decode_packet(packet, clock)

    def _decode_remaining_packets(self) -> Iterator[DecodedPacket]:
        clock = StreamClock(
            _GAP_TOLERANCE_SECONDS, follows_overlaps=True, origin_seconds=self._origin_seconds
        )
        packets = self.track.read_packets()
        if self.track.format_name == "ogg" and self.track.codec_name not in ("vorbis", "opus"):
            # For other codecs, FFmpeg labels the first page with the seek target's timestamp.
            first_page_offset = next(packets).pos
            packets = dropwhile(lambda packet: packet.pos == first_page_offset, packets)
        for packet in packets:
            frames = try_decode_packet(packet)
            if frames and frames[0].pts is not None:
                timestamp_seconds = frames[0].pts * self.track.seconds_per_tick
                clock.position_seconds = timestamp_seconds - self._origin_seconds
                yield packet, clock.append_frames(frames)
                break
        for packet in packets:
            yield packet, self._decode_packet(packet, clock)

    def _follows_damaged_start(self, packet: AudioPacket) -> bool:
        """Whether the bytes before a late first packet could have held the missing audio.

        A stream captured from a broadcast also starts late, but has no such bytes.
        """
        track = self.track
        start_seconds = (packet.pts or 0) * track.seconds_per_tick
        if track.format_name not in ("flac", "ogg") or start_seconds <= _GAP_TOLERANCE_SECONDS:
            return False
        byte_fraction = (packet.pos or 0) / track.source.byte_count
        return byte_fraction * track.declared_duration_seconds > start_seconds / 4
