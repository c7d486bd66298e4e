"""Decoding files to mono audio. All four functions agree on one timeline.

`channel` counts from 1; `None` is the mix of all channels. Damage and gaps become silence of the
same duration, counted in `Sound.lost_seconds`. Every failure is raised as `AudioError`.
"""

import math
import os
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from protolab.audio.downmix import DOWNMIX_BLOCK_LENGTH, downmix
from protolab.audio.io.block_assembly import assemble_blocks
from protolab.audio.io.frame_reader import NO_SAMPLES_MESSAGE
from protolab.audio.io.timeline import Timeline, open_timeline
from protolab.audio.sound import MAX_CLIP_SECONDS, Sound, check_length
from protolab.common.errors import AudioError

_BLOCK_LENGTH = 8 * DOWNMIX_BLOCK_LENGTH
_MAX_UNCHECKED_BYTES = 16 << 20


@dataclass(frozen=True)
class AudioInfo:
    duration_seconds: float
    sample_rate: int
    channel_count: int


def probe_audio(path: str | os.PathLike[str]) -> AudioInfo:
    """Return a file's format, and its duration from the samples rather than from the header."""
    with open_timeline(path) as timeline:
        sample_rate = timeline.sample_rate
        sample_count = round(timeline.measure_duration() * sample_rate)
        return AudioInfo(sample_count / sample_rate, sample_rate, timeline.channel_count)


def decode_file(
    path: str | os.PathLike[str],
    max_seconds: float = MAX_CLIP_SECONDS,
    *,
    channel: int | None = None,
) -> Sound:
    """Decode a whole file. One longer than `max_seconds` is refused without being loaded."""
    with open_timeline(path) as timeline:
        sample_rate = timeline.sample_rate
        if math.isfinite(max_seconds) and (
            timeline.declared_duration_seconds > max_seconds
            or timeline.byte_count > _MAX_UNCHECKED_BYTES
        ):
            for frame in timeline.read_frames(max_seconds):
                end_seconds = frame.start_seconds + frame.duration_seconds
                check_length(round(end_seconds * sample_rate), sample_rate, max_seconds)
        blocks, sample_count = [], 0
        for block in _read_blocks(timeline, channel):
            sample_count += len(block.samples)
            check_length(sample_count, sample_rate, max_seconds)
            blocks.append(block)
    if not blocks:
        raise AudioError(NO_SAMPLES_MESSAGE)
    return _concatenate_blocks(blocks, sample_rate)


def decode_blocks(path: str | os.PathLike[str], *, channel: int | None = None) -> Generator[Sound]:
    """Decode a file as consecutive blocks of one sample rate, in constant memory."""
    with open_timeline(path) as timeline:
        yield from _read_blocks(timeline, channel)


def decode_span(
    path: str | os.PathLike[str],
    start_seconds: float,
    end_seconds: float,
    *,
    channel: int | None = None,
) -> Sound:
    """Decode the samples that the same slice of `decode_file` has; none if past the end."""
    with open_timeline(path) as timeline:
        sample_rate = timeline.sample_rate
        start_index = max(0, round(start_seconds * sample_rate))
        end_index = max(start_index, round(end_seconds * sample_rate))
        # The mix is decided per block, so the blocks must be those of a full decode.
        alignment = DOWNMIX_BLOCK_LENGTH if channel is None and timeline.channel_count > 1 else 1
        margin = start_index % alignment
        blocks = _read_blocks(
            timeline, channel, start_index - margin, end_index + -end_index % alignment
        )
        sound = _concatenate_blocks(list(blocks), sample_rate)
    samples = sound.samples[margin : margin + end_index - start_index]
    if sound.lost_seconds:  # The loss may lie in the margins.
        silent_seconds = (len(samples) - np.count_nonzero(samples)) / sample_rate
        return Sound(samples, sample_rate, min(sound.lost_seconds, float(silent_seconds)))
    return Sound(samples, sample_rate)


def _read_blocks(
    timeline: Timeline, channel: int | None, start_index: int = 0, end_index: int | None = None
) -> Iterator[Sound]:
    sample_rate, channel_count = timeline.sample_rate, timeline.channel_count
    if channel is not None and not 1 <= channel <= channel_count:
        noun = "channel" if channel_count == 1 else "channels"
        raise AudioError(f"it has {channel_count} {noun}, so there is no channel {channel}")
    for channels, lost_count in assemble_blocks(timeline, start_index, end_index, _BLOCK_LENGTH):
        samples = downmix(channels) if channel is None else channels[channel - 1].copy()
        yield Sound(samples, sample_rate, lost_count / sample_rate)


def _concatenate_blocks(blocks: list[Sound], sample_rate: int) -> Sound:
    if len(blocks) == 1:
        return blocks[0]
    samples = np.concatenate([np.zeros(0, np.float32), *(block.samples for block in blocks)])
    return Sound(samples, sample_rate, sum(block.lost_seconds for block in blocks))
