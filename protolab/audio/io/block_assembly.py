"""Timed frames to fixed-length blocks of float samples, with silence where frames are missing."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import soxr

from protolab.audio.downmix import downmix
from protolab.audio.io.frame_reader import TimedFrame
from protolab.audio.io.timeline import Timeline
from protolab.audio.sound import Samples, check_format, convert_to_float

if TYPE_CHECKING:
    from av import AudioFifo, AudioFrame

_RUN_LENGTH = 1 << 15  # A run stays in the processor cache while it is converted.


def assemble_blocks(
    timeline: Timeline, start_index: int, end_index: int | None, block_length: int
) -> Iterator[tuple[Samples, int]]:
    """Yield [channel, sample] blocks from `start_index`, each with its count of missing samples.

    Only the last block is shorter than `block_length`. `end_index=None` reads to the end.
    """
    parts: list[Samples] = []
    filled_count = lost_count = 0
    for channels, is_lost in _read_contiguous_runs(timeline, start_index, end_index):
        while channels.shape[1]:
            part, channels = np.split(channels, [block_length - filled_count], axis=1)
            parts.append(part)
            filled_count += part.shape[1]
            lost_count += part.shape[1] if is_lost else 0
            if filled_count == block_length:
                yield np.concatenate(parts, axis=1), lost_count
                parts, filled_count, lost_count = [], 0, 0
    if parts:
        yield np.concatenate(parts, axis=1), lost_count


def _read_contiguous_runs(
    timeline: Timeline, start_index: int, end_index: int | None
) -> Iterator[tuple[Samples, bool]]:
    """Yield runs that cover the range exactly, each with whether it stands for missing audio."""
    sample_rate, channel_count, cursor = timeline.sample_rate, timeline.channel_count, start_index
    end_seconds = math.inf if end_index is None else end_index / sample_rate
    runs = _merge_frames(timeline, start_index / sample_rate, end_seconds)
    for start_seconds, duration_seconds, frame in runs:
        run_start = round((start_seconds + (0 if frame else duration_seconds)) * sample_rate)
        if frame and frame.sample_rate != sample_rate and abs(run_start - cursor) <= 1:
            run_start = cursor  # Resampling rounds the length of each run.
        gap_end = run_start if end_index is None else min(run_start, end_index)
        if gap_end > cursor:
            yield np.broadcast_to(np.float32(0), (channel_count, gap_end - cursor)), True
            cursor = gap_end
        if frame and run_start <= cursor:
            run_end = round((start_seconds + duration_seconds) * sample_rate)
            run_end = run_end if end_index is None else min(run_end, end_index)
            channels = _convert_frame(frame, sample_rate, channel_count)
            channels = channels[:, cursor - run_start : max(0, run_end - run_start)]
            cursor += channels.shape[1]
            yield channels, False


def _merge_frames(
    timeline: Timeline, start_seconds: float, end_seconds: float
) -> Iterator[TimedFrame]:
    """Merge adjacent frames of one format that overlap the range into longer runs."""
    from av import AudioFifo

    tolerance_seconds = 0.5 / timeline.sample_rate
    max_run_seconds = _RUN_LENGTH / timeline.sample_rate
    fifo: AudioFifo | None = None
    run_start = run_end = 0.0
    for timed_frame in timeline.read_frames(start_seconds):
        frame_start, duration_seconds, frame = timed_frame
        if frame_start + duration_seconds <= start_seconds:
            continue
        is_adjacent = abs(frame_start - run_end) <= tolerance_seconds
        is_extensible = is_adjacent and run_end - run_start < max_run_seconds
        if not (fifo and frame and is_extensible and _try_append(fifo, frame)):
            if fifo:
                yield TimedFrame(run_start, run_end - run_start, fifo.read())
            fifo, run_start = AudioFifo(), frame_start
            if not (frame and _try_append(fifo, frame)):
                fifo = None
                yield timed_frame
        run_end = frame_start + duration_seconds
        if run_end >= end_seconds:
            break
    if fifo:
        yield TimedFrame(run_start, run_end - run_start, fifo.read())


def _try_append(fifo: AudioFifo, frame: AudioFrame) -> bool:
    """Return `False` if `frame` has another format than the frames already in `fifo`."""
    frame.pts = None  # Otherwise the FIFO requires consecutive timestamps from 0.
    try:
        fifo.write(frame)
    except ValueError:
        return False
    return True


def _convert_frame(frame: AudioFrame, sample_rate: int, channel_count: int) -> Samples:
    """Return [channel, sample] in the file's format, from which a later frame's may differ."""
    frame_channel_count = frame.layout.nb_channels
    check_format(frame.sample_rate, frame_channel_count)
    array: np.ndarray = frame.to_ndarray()
    if not frame.format.is_planar:
        array = np.ascontiguousarray(array.reshape(-1, frame_channel_count).T)
    channels = convert_to_float(array)
    if frame_channel_count != channel_count:
        channels = np.tile(downmix(channels), (channel_count, 1))
    if frame.sample_rate != sample_rate:
        channels = soxr.resample(channels.T, frame.sample_rate, sample_rate).T
    return channels
