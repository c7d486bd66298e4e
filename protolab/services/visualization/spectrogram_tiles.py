"""Spectrograms of recordings at any zoom: tiles on demand, and a cached overview.

A *column* covers `hop_length` samples. It holds one byte for each frequency bin, lowest first, and
a last one for the peak amplitude, all from `SILENCE_DB` (0) to full scale (255). Each is a maximum
over the column's samples, so a short call survives any amount of pooling.
"""

import math
from dataclasses import dataclass

import numpy as np

from protolab.audio.dsp.spectrogram import SILENCE_DB, compute_spectrogram
from protolab.audio.io.decode import decode_blocks, decode_span
from protolab.audio.sound import Sound
from protolab.common.jobs import Job, Progress
from protolab.domain.records import Recording
from protolab.storage.cache import Cache
from protolab.storage.media import MediaStore

TILE_COLUMN_COUNT = 256
MAX_TILE_HOP_LENGTH = 16_384  # A wider view is drawn from the overview.
LEVELS_PER_DB = 255 / -SILENCE_DB
_MAX_OVERVIEW_COLUMN_COUNT = 32_768
_MIN_OVERVIEW_HOP_LENGTH = 2048
_OVERVIEW_FFT_SIZE = 512


@dataclass(frozen=True)
class TileKey:
    hop_length: int
    fft_size: int
    index: int


class Overview:
    """The columns of a whole recording. `fill_overview` writes them from left to right."""

    def __init__(self, recording: Recording) -> None:
        sample_count = max(1, round(recording.duration_seconds * recording.sample_rate))
        exponent = math.ceil(math.log2(sample_count / _MAX_OVERVIEW_COLUMN_COUNT))
        self.hop_length = max(_MIN_OVERVIEW_HOP_LENGTH, 1 << max(0, exponent))
        shape = math.ceil(sample_count / self.hop_length), _OVERVIEW_FFT_SIZE // 2 + 1
        self.columns = np.zeros(shape, np.uint8)
        self.filled_count = 0


def compute_tile(
    media: MediaStore, recording: Recording, channel: int | None, key: TileKey
) -> np.ndarray:
    """Return [TILE_COLUMN_COUNT, fft_size / 2 + 1]. Adjacent tiles join without a seam."""
    margin_count, rate = math.ceil(key.fft_size / 2 / key.hop_length), recording.sample_rate
    start = (key.index * TILE_COLUMN_COUNT - margin_count) * key.hop_length
    samples = np.zeros((TILE_COLUMN_COUNT + 2 * margin_count) * key.hop_length, np.float32)
    path = media.get_verified_path(recording)
    decoded = decode_span(path, start / rate, (start + len(samples)) / rate, channel=channel)
    samples[max(0, -start) :][: len(decoded.samples)] = decoded.samples
    columns = _compute_columns(Sound(samples, rate), key.hop_length, key.fft_size)
    return columns[margin_count:-margin_count]


def fill_overview(
    overview: Overview, media: MediaStore, cache: Cache, recording: Recording, channel: int | None
) -> Job[None]:
    """Read the overview from the cache, or compute it in constant memory."""
    path, columns = media.get_verified_path(recording), overview.columns
    cache_key = f"overview-2/{media.get_content_hash(recording)}/{channel or 'mix'}"
    if (cached := cache.get(cache_key)) and len(cached) == columns.nbytes:
        columns[:] = np.frombuffer(cached, np.uint8).reshape(columns.shape)
        overview.filled_count = len(columns)
        return
    margin = _MIN_OVERVIEW_HOP_LENGTH
    batch_length = max(TILE_COLUMN_COUNT * margin, overview.hop_length)

    def append_columns(samples: np.ndarray) -> None:
        sound = Sound(samples, recording.sample_rate)
        batch = _compute_columns(sound, margin, _OVERVIEW_FFT_SIZE)[1:-1]
        batch = batch.reshape(-1, overview.hop_length // margin, batch.shape[1]).max(1)
        target = columns[overview.filled_count :][: len(batch)]
        target[:] = batch[: len(target)]
        overview.filled_count += len(target)

    pending = np.zeros(margin, np.float32)
    for block in decode_blocks(path, channel=channel):
        pending = np.concatenate([pending, block.samples])
        while len(pending) >= batch_length + 2 * margin:
            append_columns(pending[: batch_length + 2 * margin])
            pending = pending[batch_length:]
            yield Progress("Drawing", overview.filled_count, len(columns))
    append_columns(np.pad(pending, (0, -(len(pending) - margin) % overview.hop_length + margin)))
    overview.filled_count = len(columns)
    cache.put({cache_key: columns.tobytes()})


def pool_maximum(values: np.ndarray, max_count: int) -> np.ndarray:
    """Reduce axis 0 to at most `max_count` entries, to which every input entry contributes."""
    if len(values) <= max_count:
        return values
    edges = np.arange(max_count + 1) * len(values) // max_count
    result = values[edges[1:] - 1]
    # `np.maximum.reduceat` is many times slower along the first axis.
    for offset in range(len(values) // max_count):
        np.maximum(result, values[edges[:-1] + offset], out=result)
    return np.asarray(result)


def _compute_columns(sound: Sound, hop_length: int, fft_size: int) -> np.ndarray:
    peaks = np.abs(sound.samples).reshape(-1, hop_length).max(1, keepdims=True)
    levels_db = np.hstack(
        [compute_spectrogram(sound, len(peaks), fft_size), 20 * np.log10(peaks + 1e-9)]
    )
    return np.asarray(((levels_db - SILENCE_DB) * LEVELS_PER_DB).clip(0, 255), np.uint8)
