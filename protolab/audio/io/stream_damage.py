"""Durations of damaged regions in MP3, ADTS and AC-3 streams, which store no timestamps."""

from array import array
from contextlib import closing
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from protolab.audio.io.container import AudioPacket, AudioTrack
from protolab.audio.io.source import AudioSource

_TAG_PREFIXES = (b"ID3", b"TAG", b"APETAG", b"LYRICS")
_MAX_XING_FRAME_BYTES = 1500
_XING_HAS_COUNTS = 3


@dataclass(frozen=True)
class FrameSyntax:
    """Bit masks over the first three bytes of a frame."""

    sync_word: int
    format_mask: int  # Bits that are constant within one encoding
    max_frame_bytes: int

    def read_format_key(self, packet: AudioPacket) -> int:
        """Return the constant header bits, or 0 if `packet` is not exactly one frame."""
        header = int.from_bytes(memoryview(packet)[:3])
        is_frame = header & self.sync_word == self.sync_word and packet.size <= self.max_frame_bytes
        return header & self.format_mask if is_frame else 0


FRAME_SYNTAXES = {
    "mp3": FrameSyntax(0xFFE000, 0xFFFE0C, 2881),
    "aac": FrameSyntax(0xFFF000, 0xFFF6FC, 8191),
    "ac3": FrameSyntax(0x0B7700, 0xFFFF00, 3840),
}


@dataclass(frozen=True)
class DamageMap:
    """Keys are byte offsets of packets."""

    invalid_offsets: frozenset[int] = frozenset()
    missing_seconds_before: dict[int, float] = field(default_factory=dict)


def locate_damage(source: AudioSource, syntax: FrameSyntax) -> DamageMap:
    """Demultiplex `source` once, and estimate the audio lost in each run of invalid bytes.

    The estimate is exact at a constant bit rate. At a variable one, the total is exact if a Xing
    header gives the frame count; otherwise the bit rate of the adjacent frames is assumed.
    """
    table = array("q")
    with closing(AudioTrack(source)) as track:
        for packet in track.read_packets():
            if packet.size:
                key = syntax.read_format_key(packet)
                duration = round(track.get_packet_seconds(packet) * 1e9)
                table.extend((packet.pos or 0, packet.size, duration, key))
    offsets, sizes, nanoseconds, keys = np.frombuffer(table, np.int64).reshape(-1, 4).T
    # Random bytes can imitate one header, but not three equal ones in a row.
    is_repeated = (keys[2:] == keys[1:-1]) & (keys[2:] == keys[:-2]) & (keys[2:] != 0)
    is_valid = np.isin(keys, keys[2:][is_repeated])
    if not is_valid.any():
        return DamageMap()
    invalid_offsets = frozenset(offsets[~is_valid].tolist())
    offsets, sizes, nanoseconds = offsets[is_valid], sizes[is_valid], nanoseconds[is_valid]
    ends = offsets + sizes
    indices = np.flatnonzero(offsets[1:] > ends[:-1]) + 1
    frame_counts = np.ones(len(indices))
    with source.path.open("rb") as file:
        for region, index in enumerate(indices):
            file.seek(int(ends[index - 1]))
            # A tag between two joined files is merged with the one frame after it.
            if not file.read(6).startswith(_TAG_PREFIXES):
                mean_size = sizes[max(0, index - 200) : index + 200].mean()
                frame_counts[region] = (offsets[index] - ends[index - 1]) / mean_size
        declared_count = _read_xing_frame_count(file, int(offsets[0]), int(ends[-1]))
    if len(indices) and declared_count is not None and declared_count >= len(offsets):
        frame_counts *= (declared_count - len(offsets)) / frame_counts.sum()
    frame_counts = np.diff(frame_counts.cumsum().round(), prepend=0)
    missing_seconds = frame_counts * nanoseconds[indices - 1] / 1e9
    return DamageMap(
        invalid_offsets, dict(zip(offsets[indices].tolist(), missing_seconds.tolist(), strict=True))
    )


def _read_xing_frame_count(file: BinaryIO, start_byte: int, end_byte: int) -> int | None:
    """Return the declared frame count, if the header describes exactly this byte range."""
    offset = file.seek(max(0, start_byte - _MAX_XING_FRAME_BYTES))
    data = file.read(start_byte - offset)
    index = max(data.rfind(b"Xing"), data.rfind(b"Info"))
    if index < 0:
        return None
    flags, frame_count, byte_count = (int.from_bytes(data[index + i :][:4]) for i in (4, 8, 12))
    is_complete = abs(byte_count - (end_byte - start_byte)) <= _MAX_XING_FRAME_BYTES
    return frame_count if flags & _XING_HAS_COUNTS == _XING_HAS_COUNTS and is_complete else None
