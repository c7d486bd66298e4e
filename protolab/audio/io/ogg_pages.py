"""Placement of the Ogg page that follows lost pages.

A page's granule position gives its end, but FFmpeg derives its start from the previous page that
it read. After a loss, the page is therefore early, and the gap appears one page too late.
"""

from collections.abc import Iterator

from protolab.audio.io.container import AudioPacket, AudioTrack
from protolab.audio.io.frame_reader import TimedFrame

type DecodedPacket = tuple[AudioPacket, list[TimedFrame]]

_MIN_GAP_SECONDS = 0.02
_MAX_PAGE_HEADER_BYTES = 282
_MAX_PAGE_SECONDS = 6.0


def align_ogg_pages(
    packets: Iterator[DecodedPacket], track: AudioTrack, is_after_seek: bool
) -> Iterator[TimedFrame]:
    """Yield the frames, with each page moved to end where the next one starts.

    Yields nothing if a seek landed on the last page, for which FFmpeg has no valid timestamp.
    """
    held_frames: list[TimedFrame] = []  # Those of a page whose position is still uncertain
    declared_duration_seconds = track.declared_duration_seconds
    header_bytes = track.stream.codec_context.extradata_size + _MAX_PAGE_HEADER_BYTES
    page_offset, page_end_offset = -1, -1 if is_after_seek else header_bytes
    is_anchored, is_holding = not is_after_seek, False
    for packet, frames in packets:
        if not frames:
            continue
        offset = packet.pos if packet.size and packet.pos is not None else page_offset
        start_seconds = frames[0].start_seconds
        if held_frames and (
            (gap_seconds := _measure_gap(held_frames, start_seconds)) or offset != page_offset
        ):
            yield from _shift_frames(held_frames, gap_seconds)
            held_frames, is_anchored, is_holding = [], True, False
        if offset != page_offset:
            is_anchored |= start_seconds < declared_duration_seconds - _MAX_PAGE_SECONDS
            follows_skipped_bytes = 0 <= page_end_offset < offset - _MAX_PAGE_HEADER_BYTES
            is_holding = follows_skipped_bytes or not is_anchored
            page_offset = page_end_offset = offset
        page_end_offset += packet.size
        if is_holding:
            held_frames += frames
        else:
            yield from frames
    if held_frames and is_anchored:
        yield from _shift_frames(held_frames, _measure_gap(held_frames, declared_duration_seconds))


def _measure_gap(frames: list[TimedFrame], next_start_seconds: float) -> float:
    gap_seconds = next_start_seconds - frames[-1].start_seconds - frames[-1].duration_seconds
    return gap_seconds if gap_seconds > _MIN_GAP_SECONDS else 0.0


def _shift_frames(frames: list[TimedFrame], seconds: float) -> list[TimedFrame]:
    if not seconds:
        return frames
    return [frame._replace(start_seconds=frame.start_seconds + seconds) for frame in frames]
