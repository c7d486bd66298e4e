"""The editor's spectrogram: loading the tiles in view, and pooling them to pixels."""

import math
import time
from collections import OrderedDict
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from protolab.common.errors import AudioError
from protolab.common.jobs import Progress
from protolab.common.worker import Priority, Task, as_job
from protolab.domain.records import Recording
from protolab.services.visualization.spectrogram_tiles import (
    LEVELS_PER_DB,
    MAX_TILE_HOP_LENGTH,
    TILE_COLUMN_COUNT,
    Overview,
    TileKey,
    compute_tile,
    fill_overview,
    pool_maximum,
)
from protolab.viewmodels.editor.viewport import Viewport
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

__all__ = ["FFT_SIZES", "LEVELS_PER_DB", "Layer", "SpectrogramViewModel", "pool_maximum"]

FFT_SIZES = (64, 128, 256, 512, 1024, 2048, 4096, 8192)
_MIN_HOP_LENGTH = 4
_MAX_CACHED_BYTES = 96 << 20
_PROGRESS_INTERVAL_SECONDS = 0.25
_MIN_RANGE_DB, _MAX_RANGE_DB, _FLOOR_MARGIN_DB = 45, 80, 15


@dataclass(frozen=True, eq=False)
class Layer:
    """`levels` is [columns, rows], lowest frequency first, and `peaks` is [columns]."""

    start: float
    end: float
    low_hz: float
    high_hz: float
    levels: np.ndarray
    peaks: np.ndarray


class SpectrogramViewModel:
    """`fft_size` 0 follows the zoom. `contrast` is from -1 to 1."""

    def __init__(self, workspace: Workspace) -> None:
        self.fft_size, self.contrast, self.is_greyscale = 0, 0.0, False
        self.error = ""
        self.revision = 0  # Increases with each `updated`
        self.updated: Signal[[]] = Signal()
        # The fraction of the frequency axis above which the whole recording shows nothing
        self.band_measured: Signal[[float]] = Signal()
        self._workspace = workspace
        self._source: tuple[Recording, int | None, Overview] | None = None
        self._tiles: OrderedDict[TileKey, np.ndarray] = OrderedDict()
        self._requested_keys: list[TileKey] = []
        self._tile_task: Task | None = None
        self._overview_task: Task | None = None
        self._last_complete_layer: Layer | None = None
        self._level_range: tuple[float, float] | None = None
        self._next_progress_time = 0.0

    def set_source(self, recording: Recording | None, channel: int | None) -> None:
        for task in filter(None, (self._tile_task, self._overview_task)):
            task.cancel()
        self._tiles.clear()
        self._requested_keys, self.error = [], ""
        self._source = self._last_complete_layer = self._level_range = None
        if recording:
            workspace, overview = self._workspace, Overview(recording)
            self._source = recording, channel, overview
            self._overview_task = workspace.view_worker.submit(
                fill_overview(overview, workspace.media, workspace.cache, recording, channel),
                lambda _: self._finish_overview(overview),
                Priority.BULK,
                on_error=self._set_error,
                on_progress=self._show_progress,
            )
        self._notify()

    def set_style(self, fft_size: int, contrast: float, is_greyscale: bool) -> None:
        self.fft_size, self.contrast, self.is_greyscale = fft_size, contrast, is_greyscale
        self._notify()

    def get_level_range(self) -> tuple[float, float]:
        """Return the levels of the colour map's first and last colour."""
        floor, ceiling = self._level_range or (128, 255)
        return floor + 0.7 * self.contrast * (ceiling - floor), ceiling

    def build_layers(self, viewport: Viewport, width: int, height: int) -> list[Layer]:
        """Return what is loaded, coarsest first, and request the rest. Sizes are in pixels."""
        if self._source is None or self.error:
            return []
        overview, rate = self._source[2], viewport.recording.sample_rate
        samples_per_pixel = max(_MIN_HOP_LENGTH, viewport.duration * rate / width)
        hop_length = 1 << round(math.log2(samples_per_pixel))
        crop_columns = partial(_crop_columns, viewport, width, height)
        self._requested_keys = []
        if hop_length > MAX_TILE_HOP_LENGTH:
            return [crop_columns(overview.columns, overview.hop_length, 0)]
        fft_size = self.fft_size or min(max(256, 4 * hop_length), 1024)
        tile_seconds = TILE_COLUMN_COUNT * hop_length / rate
        first, end = int(viewport.start / tile_seconds), math.ceil(viewport.end / tile_seconds)
        keys = [TileKey(hop_length, fft_size, index) for index in range(first, end)]
        self._requested_keys = keys + [
            TileKey(hop_length, fft_size, index)
            for index in (end, first - 1)
            if 0 <= index * tile_seconds < viewport.recording.duration_seconds
        ]
        self._load_next_tile()
        layers = []
        for is_loaded, group in groupby(keys, self._tiles.__contains__):
            if is_loaded:
                adjacent_keys = list(group)
                columns = np.concatenate([self._tiles[key] for key in adjacent_keys])
                offset = adjacent_keys[0].index * TILE_COLUMN_COUNT
                layers.append(crop_columns(columns, hop_length, offset))
        if all(key in self._tiles for key in keys):
            self._last_complete_layer = layers[0]
            return layers
        background = crop_columns(overview.columns, overview.hop_length, 0)
        return [background, *filter(None, [self._last_complete_layer]), *layers]

    def _load_next_tile(self) -> None:
        """Load one tile at a time, so that a moving view never builds up a queue."""
        for key in filter(self._tiles.__contains__, self._requested_keys):
            self._tiles.move_to_end(key)
        missing_keys = [key for key in self._requested_keys if key not in self._tiles]
        if missing_keys and self._source and not (self._tile_task and self._tile_task.is_running):
            workspace, key = self._workspace, missing_keys[0]
            job = as_job(partial(compute_tile, workspace.media, *self._source[:2], key))
            self._tile_task = workspace.view_worker.submit(
                job, partial(self._store_tile, key), on_error=self._set_error
            )

    def _store_tile(self, key: TileKey, columns: np.ndarray) -> None:
        self._tiles[key] = columns
        self._level_range = self._level_range or _estimate_level_range(columns)
        byte_count = sum(tile.nbytes for tile in self._tiles.values())
        while byte_count > _MAX_CACHED_BYTES:
            byte_count -= self._tiles.popitem(last=False)[1].nbytes
        self._load_next_tile()
        self._notify()

    def _show_progress(self, progress: Progress) -> None:
        if time.monotonic() > self._next_progress_time:
            self._next_progress_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
            self._show_overview()

    def _show_overview(self) -> None:
        if self._source:
            overview = self._source[2]
            self._level_range = _estimate_level_range(overview.columns[: overview.filled_count])
            self._notify()

    def _finish_overview(self, overview: Overview) -> None:
        self._show_overview()
        assert self._level_range is not None
        is_visible = overview.columns[:, :-1].max(0) > self._level_range[0]
        self.band_measured.emit(1 - int(is_visible[::-1].argmax()) / len(is_visible))

    def _set_error(self, error: Exception) -> None:
        if not isinstance(error, AudioError):
            raise error
        self.error = str(error)
        self._notify()

    def _notify(self) -> None:
        self.revision += 1
        self.updated.emit()


def _estimate_level_range(columns: np.ndarray) -> tuple[float, float]:
    """Span the levels from just below the noise floor to the loudest bin."""
    bin_maxima = columns[:, :-1].max(0)
    ceiling = float(bin_maxima.max())
    is_occupied = bin_maxima > ceiling - _MAX_RANGE_DB * LEVELS_PER_DB  # Not removed by a codec
    noise_floor = float(np.median(columns[:: max(1, len(columns) // 256), :-1][:, is_occupied]))
    range_db = (ceiling - noise_floor) / LEVELS_PER_DB + _FLOOR_MARGIN_DB
    level_count = min(max(range_db, _MIN_RANGE_DB), _MAX_RANGE_DB) * LEVELS_PER_DB
    floor = max(0.0, ceiling - level_count)
    return floor, floor + level_count


def _crop_columns(
    viewport: Viewport, width: int, height: int, columns: np.ndarray, hop_length: int, offset: int
) -> Layer:
    """`offset` is the index of `columns[0]` in the recording."""
    column_seconds = hop_length / viewport.recording.sample_rate
    first = min(max(0, int(viewport.start / column_seconds) - offset), len(columns) - 1)
    end = min(max(first + 1, math.ceil(viewport.end / column_seconds) - offset), len(columns))
    pooled = pool_maximum(columns[first:end], width)
    bin_count = columns.shape[1] - 1
    bin_hz = viewport.nyquist_hz / bin_count  # Bin i is centred on (i + 1) * bin_hz.
    low_bin = max(0, int(viewport.low_hz / bin_hz) - 1)
    end_bin = min(bin_count, math.ceil(viewport.high_hz / bin_hz))
    return Layer(
        start=(offset + first) * column_seconds,
        end=(offset + end) * column_seconds,
        low_hz=(low_bin + 0.5) * bin_hz,
        high_hz=(end_bin + 0.5) * bin_hz,
        levels=pool_maximum(pooled[:, low_bin:end_bin].T, height).T,
        peaks=pooled[:, -1],
    )
