"""Training audio as shards: concatenated, labelled clips of one collection.

A collection is a directory of class directories, or a set of packed shards: `NAME.opus` with its
index in `NAME.json`, and optionally a teacher's frame embeddings in `NAME.safetensors`.
"""

import json
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from protolab.audio.io.decode import decode_blocks, decode_file
from protolab.audio.io.files import find_audio_files, get_group_key
from protolab.audio.sound import Sound
from protolab.common.errors import AudioError, ModelError
from protolab.detection.network.frontend import SAMPLE_RATE

# The kinds of recorded audio, and how many seconds of each file are used.
MAX_CLIP_SECONDS = {"sound": 8, "note": 1.6, "word": 2, "speech": 20, "music": 20, "noise": 30}

_logger = logging.getLogger(__name__)

_SHARD_SECONDS = 300
_GAP_SECONDS = 0.05
_DECODE_THREAD_COUNT = 16


@dataclass(frozen=True)
class Clip:
    start: float  # Seconds
    end: float
    label: str
    group: str = ""  # The speaker, where it is known


@dataclass(frozen=True)
class Shard:
    collection: str
    kind: str
    samples: Tensor
    clips: list[Clip]
    # Clips that mark recurring words inside the running speech of `clips`.
    units: Sequence[Clip] = ()
    teacher_frames: Tensor | None = None  # [frames, d]


def get_collection_kind(name: str) -> str:
    """A name such as `noise_kitchen` states its kind; any other collection holds sounds."""
    prefix = name.split("_")[0]
    return prefix if prefix in MAX_CLIP_SECONDS else "sound"


def _load_clip(path: Path, max_seconds: float, sample_rate: int) -> np.ndarray:
    """Return the trimmed and peak-normalised start of a file; empty if it is silent."""
    blocks: list[Sound] = []
    for block in decode_blocks(path):
        blocks.append(block)
        if sum(item.duration_seconds for item in blocks) > max_seconds + 3:
            break
    sound = Sound(np.concatenate([block.samples for block in blocks]), blocks[0].sample_rate)
    samples = sound.resample(sample_rate)
    if sound.is_silent or len(samples) < sample_rate // 100:
        return samples[:0]
    samples = samples - samples.mean()
    peak = np.abs(samples).max()
    (loud,) = np.where(np.abs(samples) > peak * 0.008)
    margin = sample_rate // 200
    clip = samples[max(0, loud[0] - margin) : loud[-1] + 2 * margin]
    clip = clip[: int(max_seconds * sample_rate)] * (0.8 / peak)
    clip[-margin:] *= np.linspace(1, 0, margin)
    return np.asarray(clip, np.float32)


def read_class_directories(directory: Path, sample_rate: int, kind: str) -> Iterator[Shard]:
    """Yield shards of the sounds under `directory`, each labelled with its subdirectory."""
    gap = np.zeros(int(_GAP_SECONDS * sample_rate), np.float32)
    parts: list[np.ndarray] = []
    clips: list[Clip] = []
    length = 0
    for path in sorted(find_audio_files([directory])):
        try:
            samples = _load_clip(path, MAX_CLIP_SECONDS[kind], sample_rate)
        except AudioError as error:
            _logger.warning("Skipped %s: %s", path, error)
            continue
        if len(samples) == 0:
            continue
        label = path.parent.relative_to(directory).as_posix()
        group = get_group_key(path) if "__" in path.stem else ""
        clips.append(
            Clip(length / sample_rate, (length + len(samples)) / sample_rate, label, group)
        )
        parts += [samples, gap]
        length += len(samples) + len(gap)
        if length > _SHARD_SECONDS * sample_rate:
            yield Shard(directory.name, kind, torch.from_numpy(np.concatenate(parts)), clips)
            parts, clips, length = [], [], 0
    if clips:
        yield Shard(directory.name, kind, torch.from_numpy(np.concatenate(parts)), clips)


def read_packed_shard(index_path: Path) -> Shard:
    teacher_path = index_path.with_suffix(".safetensors")
    try:
        index = json.loads(index_path.read_text("utf-8"))
        samples = decode_file(index_path.with_suffix(".opus")).resample(SAMPLE_RATE)
        return Shard(
            collection=index["collection"],
            kind=index["kind"],
            samples=torch.from_numpy(samples),
            clips=[Clip(**clip) for clip in index["clips"]],
            units=[Clip(**clip) for clip in index.get("units", [])],
            teacher_frames=load_file(teacher_path)["frames"] if teacher_path.exists() else None,
        )
    except (AudioError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{index_path} is not the index of a readable shard: {error}") from error


def find_packed_shards(directory: Path) -> list[Path]:
    return sorted(path for path in directory.glob("*.json") if path.with_suffix(".opus").exists())


def read_shards(directories: Sequence[Path]) -> Iterator[Shard]:
    """Yield the shards of each directory, which holds packed shards or class directories."""
    for directory in directories:
        if not directory.is_dir():
            raise ModelError(f"{directory} is not a directory.")
        if index_paths := find_packed_shards(directory):
            with ThreadPoolExecutor(_DECODE_THREAD_COUNT) as pool:
                yield from pool.map(read_packed_shard, index_paths)
        else:
            resolved = directory.resolve()
            kind = get_collection_kind(resolved.name)
            shards = read_class_directories(resolved, SAMPLE_RATE, kind)
            if (first := next(shards, None)) is None:
                raise ModelError(f"{directory} holds no usable audio.")
            yield first
            yield from shards
