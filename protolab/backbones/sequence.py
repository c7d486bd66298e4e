"""A descriptor of the order of events in a clip, which pooling over windows discards.

Each clip is aligned to a common time axis by the mean and deviation of its onset times. The dot
product of two descriptors then approximates the correlation of their aligned spectrograms.

Like `split_into_windows`, it runs on NumPy arrays, which is faster, or on tensors for the export.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from protolab.audio.dsp.windows import Array
from protolab.backbones.base import compute_fingerprint
from protolab.backbones.network import (
    EMBEDDING_SIZE,
    FFT_SIZE,
    MEL_BAND_COUNT,
    SAMPLE_RATE,
    MelPower,
)
from protolab.fewshot.sequence_gain import SEQUENCE_SCALE
from protolab.fewshot.space import EmbeddingSpace

SEQUENCE_SIZE = 64
_DESCRIPTOR_VERSION = b"2"  # Increment when descriptors change, to invalidate cached embeddings.
_HOP_LENGTH = 3 * FFT_SIZE // 4
_TIME_COEFFICIENT_COUNT = 10
_RELATIVE_FLOOR = 1e-3
_SPAN_DEVIATIONS = 4.0
# A clip whose onset times have a smaller standard deviation is one event, and has no order.
_MIN_DEVIATION_SECONDS, _DEVIATION_RAMP_SECONDS = 0.04, 0.05


def append_descriptors(pooled: Tensor, descriptors: Tensor) -> Tensor:
    """Concatenate unit [clips, d] and [clips, SEQUENCE_SIZE] to unit vectors; zero stays zero."""
    joined = torch.cat([pooled, descriptors * SEQUENCE_SCALE], 1)
    is_audible = pooled.square().sum(1, keepdim=True) > 0
    return joined * is_audible / (joined.square().sum(1, keepdim=True) + 1e-20).sqrt()


def extend_space(space: EmbeddingSpace) -> EmbeddingSpace:
    """Return the space of `append_descriptors`, given that of the pooled vectors."""
    return replace(
        space.transform(torch.eye(EMBEDDING_SIZE, EMBEDDING_SIZE + SEQUENCE_SIZE)),
        fingerprint=compute_fingerprint(space.fingerprint.encode(), _DESCRIPTOR_VERSION),
        sequence_size=SEQUENCE_SIZE,
    )


class SequenceEncoder:
    """Maps [samples] to [SEQUENCE_SIZE], of norm 1 for a sequence and 0 for a single event.

    Args:
        library: `numpy` or `torch`, which determines the type of the samples and the result.
    """

    def __init__(self, mel: MelPower, library: Any = np) -> None:
        self._mel, self._library = mel, library
        frequencies = np.pi * np.arange(1, _TIME_COEFFICIENT_COUNT + 1)[:, None]
        # NumPy guarantees this generator's stream in all versions, which cached embeddings need.
        shape = (_TIME_COEFFICIENT_COUNT * MEL_BAND_COUNT, SEQUENCE_SIZE)
        projection = np.random.RandomState(0).standard_normal(shape)
        self._frequencies = library.asarray(frequencies, dtype=library.float32)
        self._projection = library.asarray(projection, dtype=library.float32)

    def __call__(self, samples: Array) -> Array:
        library = self._library
        power = self._compute_power(samples)
        levels = library.sqrt(library.sqrt(power / (power.max() + 1e-20) + _RELATIVE_FLOOR))
        rises = (levels[1:] - levels[:-1]).clip(min=0)
        flux = library.sqrt((rises * rises).sum(1))
        median = flux[flux.argsort()[flux.shape[0] // 2]]
        weights = library.sqrt((flux - 0.15 * flux.max() - 0.8 * median).clip(min=0))
        weights = weights / (weights.sum() + 1e-20)
        times = library.arange(flux.shape[0], dtype=library.float32)
        times = times - (weights * times).sum()
        deviation = library.sqrt((weights * times * times).sum())
        positions = times / (_SPAN_DEVIATIONS * deviation + 1)
        is_inside = (abs(positions) <= 0.5) * library.ones_like(positions)
        basis = library.cos(self._frequencies * (positions + 0.5)) * is_inside
        basis = (basis - basis.sum(1)[:, None] / (is_inside.sum() + 1e-20)) * is_inside
        descriptor = (basis @ levels[1:]).reshape(-1) @ self._projection
        excess = deviation * (_HOP_LENGTH / SAMPLE_RATE) - _MIN_DEVIATION_SECONDS
        norm = library.sqrt((descriptor * descriptor).sum()) + 1e-20
        return descriptor * ((excess / _DEVIATION_RAMP_SECONDS).clip(min=0, max=1) / norm)

    def _compute_power(self, samples: Array) -> Array:
        """Return [frames, bands]. The first frame is silent, so that every clip has an onset."""
        library = self._library
        margin = library.zeros(FFT_SIZE, dtype=samples.dtype)
        padded = library.concatenate([margin, samples - samples.mean(), margin])[None]
        if library is np:
            return self._mel.compute_band_power(torch.from_numpy(padded), _HOP_LENGTH).numpy()[0]
        return self._mel.compute_band_power(padded, _HOP_LENGTH)[0]
