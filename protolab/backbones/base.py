"""The backbone interface: clips are split into windows, embedded in batches, and pooled."""

import hashlib
import logging
import os
import threading
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import normalize

from protolab.audio.dsp.windows import resample_without_offset, split_into_windows
from protolab.audio.io.decode import decode_file
from protolab.audio.sound import Samples, Sound, batch_sounds
from protolab.backbones.parallel import MAX_WORKER_COUNT, map_batches_parallel
from protolab.common.errors import AudioError
from protolab.fewshot.space import Embedding, EmbeddingSpace

type AudioInput = str | os.PathLike[str] | tuple[ArrayLike, float] | Sound
_MAX_IN_FLIGHT_SAMPLE_COUNT = 30_000_000  # About ten minutes
_GPU_BATCH_FACTOR = 8
_WINDOWING_VERSION = b"1"  # Increment when the windowing changes, to invalidate cached embeddings.


def compute_fingerprint(*parts: bytes) -> str:
    """Return an identifier of the embedding space that `parts` define."""
    digest = hashlib.sha256(_WINDOWING_VERSION)
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]


def pool_windows(window_embeddings: Tensor, weights: Tensor) -> Tensor:
    """Map [windows, dimensions] and `weights` [clips, windows] to unit [clips, dimensions]."""
    return normalize(weights @ window_embeddings)


class Backbone:
    """Embeds clips of any length and sample rate.

    Args:
        network: Maps [windows, window_length] samples to unit vectors [windows, dimensions].
        rate: The network's sample rate in Hz.
        cpu_batch_size: The number of windows whose activations fit a CPU's cache.
        optimized_network: A faster equivalent of `network` on `device`, for inference only.

    Attributes:
        notes: Caveats about the model, to show to the user.
    """

    def __init__(
        self,
        name: str,
        network: nn.Module,
        rate: int,
        window_length: int,
        space: EmbeddingSpace,
        device: torch.device,
        *,
        cpu_batch_size: int = 32,
        optimized_network: nn.Module | None = None,
    ) -> None:
        self.name, self.rate, self.window_length, self.space = name, rate, window_length, space
        self.network = network.eval().requires_grad_(False)
        self.device = device
        self.notes: list[str] = []
        self._cpu_batch_size, self._inference_network = cpu_batch_size, optimized_network or network
        # Windowing makes many short NumPy calls, and threads would contend for the GIL at each.
        self._windowing_lock = threading.Lock()

    @property
    def max_frequency_hz(self) -> float:
        return self.rate / 2

    @property
    def batch_size(self) -> int:
        """The number of windows in one forward pass."""
        return self._cpu_batch_size * (1 if self.device.type == "cpu" else _GPU_BATCH_FACTOR)

    def embed(self, items: Iterable[AudioInput]) -> list[Embedding]:
        """Return one embedding for each path or (samples, sample rate) pair."""
        if isinstance(items, str | os.PathLike):
            raise TypeError("items must be a list, such as embed([path]), not a single path.")
        vectors = self.embed_sounds(map(load_audio_input, items)).numpy()
        return [Embedding(vector, self.space) for vector in vectors]

    def embed_sounds(self, sounds: Iterable[Sound]) -> Tensor:
        """Return [sounds, dimensions]. Only a few batches of audio are in memory at a time."""
        batches = batch_sounds(enumerate(sounds), self.batch_size)
        embeddings = [batch_embeddings for _, batch_embeddings in self.embed_batches(batches)]
        return torch.cat(embeddings) if embeddings else torch.zeros(0, 0)

    def embed_batches[Key](
        self, batches: Iterable[tuple[Key, Sequence[Sound]]]
    ) -> Iterator[tuple[Key, Tensor]]:
        """Yield each batch's key and embeddings in order, prefetching the following batches."""

        def embed_keyed_batch(batch: tuple[Key, Sequence[Sound]]) -> tuple[Key, Tensor]:
            key, sounds = batch
            return key, self.embed_batch(sounds) if sounds else torch.zeros(0, 0)

        def get_memory_fraction(batch: tuple[Key, Sequence[Sound]]) -> float:
            return sum(len(sound.samples) for sound in batch[1]) / _MAX_IN_FLIGHT_SAMPLE_COUNT

        worker_count = MAX_WORKER_COUNT if self.device.type == "cpu" else 1
        return map_batches_parallel(embed_keyed_batch, batches, worker_count, get_memory_fraction)

    def embed_batch(self, sounds: Sequence[Sound]) -> Tensor:
        """Return [sounds, dimensions], computed on the calling thread."""
        return self._embed_clips([resample_without_offset(sound, self.rate) for sound in sounds])

    def _embed_clips(self, clips: Sequence[Samples]) -> Tensor:
        with self._windowing_lock:
            splits = [split_into_windows(clip, self.rate, self.window_length) for clip in clips]
        clip_windows, clip_weights = zip(*splits, strict=True)
        windows = torch.from_numpy(np.concatenate(clip_windows) if splits[1:] else clip_windows[0])
        # Inference mode is faster, but weights moved to a device under it could not be trained.
        with torch.inference_mode() if self.device.type == "cpu" else torch.no_grad():
            batches = windows.chunk(max(1, round(len(windows) / self.batch_size)))
            embeddings = torch.cat([self._embed_windows(batch) for batch in batches])
        return pool_windows(embeddings, torch.block_diag(*map(torch.from_numpy, clip_weights)))

    def _embed_windows(self, windows: Tensor) -> Tensor:
        if self.device.type != "cpu":
            try:
                network = self._inference_network.to(self.device)
                return torch.as_tensor(network(windows.to(self.device))).cpu()
            except (RuntimeError, AssertionError) as error:  # Out of memory, or a driver failure
                logging.getLogger(__name__).warning("Falling back to the CPU: %s", error)
                self.device = torch.device("cpu")
                self._inference_network = self.network.to(self.device)
        return torch.as_tensor(self._inference_network(windows))


def load_audio_input(item: AudioInput) -> Sound:
    if isinstance(item, Sound):
        return item
    if isinstance(item, str | os.PathLike):
        try:
            return decode_file(item)
        except AudioError as error:
            raise AudioError(f"{os.fspath(item)}: {error}") from error
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise TypeError(
            f"Each item must be a path or a (samples, sample rate) pair, got {type(item).__name__}."
        )
    return Sound.from_array(*item)
