"""A small spectrogram of a span with the audio around it."""

import math
from dataclasses import dataclass

import numpy as np

from protolab.audio.dsp.spectrogram import compute_spectrogram
from protolab.common.errors import AudioError
from protolab.domain.records import Recording
from protolab.domain.selection import Span
from protolab.storage.media import MediaStore

_COLUMN_COUNT, _ROW_COUNT = 192, 96
_MAX_MARGIN_SECONDS, _MAX_SPAN_SECONDS, _POINT_SECONDS = 5.0, 30.0, 0.25
_MIN_RANGE_DB, _MAX_RANGE_DB = 30.0, 70.0
_BAND_HEADROOM = 1.4
_AUDIBLE_TOP_HZ, _MAX_AUDIBLE_RATE = 16_000, 96_000


@dataclass(frozen=True, eq=False)
class ContextSpectrogram:
    """`levels` is [columns, rows] from 0 to 1, with the lowest frequency first.

    `box` is the span's left, right, bottom and top as fractions, or None if it fills the image.
    """

    levels: np.ndarray
    box: tuple[float, float, float, float] | None


def compute_context_spectrogram(
    media: MediaStore, recording: Recording, span: Span
) -> ContextSpectrogram:
    """The frequency axis ends a little above the span's band. Raises `AudioError`."""
    seconds = min(span.end - span.start, _MAX_SPAN_SECONDS) or _POINT_SECONDS
    margin = min(_MAX_MARGIN_SECONDS, max(0.5 * seconds, min(0.6, 1.5 * seconds)))
    margin = margin if recording.on_timeline else 0.0
    start, end = max(0.0, span.start - margin), span.start + seconds + margin
    sound = media.read_span(recording, start, end, span.channel)
    if not len(sound.samples):
        raise AudioError("the span is beyond the end of the audio")
    nyquist_hz = sound.sample_rate / 2
    high_hz = min(nyquist_hz, max(0.0, span.high_hz or 0.0))
    low_hz = min(high_hz, max(0.0, span.low_hz or 0.0))
    default_top_hz = _AUDIBLE_TOP_HZ if sound.sample_rate <= _MAX_AUDIBLE_RATE else nyquist_hz
    top_hz = min(nyquist_hz, _BAND_HEADROOM * high_hz or default_top_hz)
    # The axis is linear below the corner frequency, and logarithmic above it.
    corner_hz = max(top_hz / 20, 4 * low_hz)
    axis_length = math.log1p(top_hz / corner_hz)
    # Balance the time and frequency resolutions over the visible range.
    ideal_size = math.sqrt(4 * len(sound.samples) * nyquist_hz / top_hz)
    fft_size = int(np.clip(2 ** round(math.log2(ideal_size)), 128, 2048))
    edges_hz = corner_hz * np.expm1(np.linspace(0, axis_length, _ROW_COUNT + 1))
    edges = (edges_hz / nyquist_hz * fft_size / 2).astype(int).clip(max=fft_size // 2 - 1)
    levels_db = compute_spectrogram(sound, _COLUMN_COUNT, fft_size)
    levels_db = np.maximum.reduceat(levels_db, edges, axis=1)[:, :_ROW_COUNT]
    bottom, top = (math.log1p(hz / corner_hz) / axis_length for hz in (low_hz, high_hz or top_hz))
    left, right = (min(1.0, (t - start) / sound.duration_seconds) for t in (span.start, span.end))
    # The contrast follows the span, so that a louder neighbour does not hide it.
    inside_db = levels_db[
        _to_slice(left, right, levels_db.shape[0]), _to_slice(bottom, top, levels_db.shape[1])
    ]
    floor_db = max(float(np.percentile(levels_db, 30)), float(inside_db.max()) - _MAX_RANGE_DB)
    range_db = max(float(inside_db.max()) - floor_db, _MIN_RANGE_DB)
    box = (left, right, bottom, top) if recording.on_timeline else None
    return ContextSpectrogram(((levels_db - floor_db) / range_db).clip(0, 1), box)


def _to_slice(low: float, high: float, size: int) -> slice:
    first = min(int(low * size), size - 1)
    return slice(first, max(first + 1, math.ceil(high * size)))
