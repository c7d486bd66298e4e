"""Splitting chained Ogg and concatenated FLAC files into independently decodable links.

Each link restarts its timestamps, and may have its own sample rate and codec headers.
"""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import BinaryIO

from protolab.audio.io.container import AudioTrack
from protolab.audio.io.source import AudioSource

_OGG_PAGE = b"OggS\0"
_OGG_HEADER_LENGTH = 27
_MAX_OGG_PAGE_LENGTH = 65_307
_LINK_MARKERS = {b"OggS": re.compile(b"OggS\0\x02"), b"fLaC": re.compile(b"fLaC[\0\x80]\0\0\x22")}
_SCAN_BLOCK_BYTES = 1 << 20
_MAX_UNCONDITIONAL_SCAN_BYTES = 8 << 20
_SAMPLE_POINT_COUNT = 8


@lru_cache(maxsize=256)
def find_links(source: AudioSource) -> tuple[AudioSource, ...]:
    """Return the links in file order; for any other file, only `source`.

    A large file is scanned only if sampled positions show more than one sequence.
    """
    with source.path.open("rb") as file:
        magic = file.read(4)
        if magic not in _LINK_MARKERS:
            return (source,)
        is_ogg = magic == b"OggS"
        if source.byte_count > _MAX_UNCONDITIONAL_SCAN_BYTES and (
            _is_single_ogg_sequence(file, source) if is_ogg else _is_single_flac_sequence(source)
        ):
            return (source,)
        offsets = sorted({0, *_find_marker_offsets(file, _LINK_MARKERS[magic])})
        if is_ogg:  # Multiplexed streams of one link begin on adjacent pages.
            adjacent_offsets = {_find_ogg_page_end(file, offset) for offset in offsets}
            offsets = [offset for offset in offsets if offset not in adjacent_offsets]
    if len(offsets) == 1:
        return (source,)
    return tuple(
        replace(source, start_byte=start, end_byte=end, is_whole_file=False)
        for start, end in pairwise([*offsets, source.end_byte])
    )


def _find_marker_offsets(file: BinaryIO, marker: re.Pattern[bytes]) -> Iterator[int]:
    offset = file.seek(0)
    while block := file.read(_SCAN_BLOCK_BYTES + 8):  # Overlap, for a marker on a boundary
        yield from (offset + match.start() for match in marker.finditer(block))
        offset = file.seek(offset + _SCAN_BLOCK_BYTES)


def _find_ogg_page_end(file: BinaryIO, offset: int) -> int:
    file.seek(offset + _OGG_HEADER_LENGTH - 1)
    segment_count = int.from_bytes(file.read(1))
    return offset + _OGG_HEADER_LENGTH + segment_count + sum(file.read(segment_count))


def _get_sample_offsets(source: AudioSource) -> list[int]:
    last_offset = max(0, source.byte_count - 2 * _MAX_OGG_PAGE_LENGTH)
    return [last_offset * index // _SAMPLE_POINT_COUNT for index in range(_SAMPLE_POINT_COUNT + 1)]


def _is_single_ogg_sequence(file: BinaryIO, source: AudioSource) -> bool:
    """Whether the sampled pages share one serial number and have increasing page numbers."""
    serial_numbers, page_numbers = set(), []
    for offset in _get_sample_offsets(source):
        file.seek(offset)
        for page in file.read(2 * _MAX_OGG_PAGE_LENGTH).split(_OGG_PAGE)[1:]:
            if len(page) >= 17:
                serial_numbers.add(page[9:13])
                page_numbers.append(int.from_bytes(page[13:17], "little"))
    return len(serial_numbers) == 1 and page_numbers == sorted(page_numbers)


def _is_single_flac_sequence(source: AudioSource) -> bool:
    """Whether the sampled timestamps increase, and end at the declared duration."""
    with closing(AudioTrack(source)) as track:
        ticks = []
        for offset in _get_sample_offsets(source)[1:]:
            if not track.seek_byte(offset):
                return False
            # The first packet after a byte seek is the rest of a frame, without a timestamp.
            ticks.append(next((p.pts for p in track.read_packets() if p.pts is not None), 0))
        ticks += [(p.pts or 0) + (p.duration or 0) for p in track.read_packets() if p.size]
        return ticks == sorted(ticks) and ticks[-1] == track.stream.duration
