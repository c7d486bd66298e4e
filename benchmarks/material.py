"""Large inputs for the timing benchmarks, generated from the training recordings."""

import wave
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from protolab.audio.io.decode import decode_file
from protolab.audio.io.files import find_class_files

SAMPLE_RATE = 32_000


def write_wav(path: Path, blocks: Iterable[np.ndarray], sample_rate: int = SAMPLE_RATE) -> Path:
    """Write `blocks` as one 16-bit mono file, without holding them all in memory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, sample_rate, 0, "NONE", ""))
        for block in blocks:
            file.writeframes((block.clip(-1, 1) * 32_767).astype("<i2").tobytes())
    return path


def write_clips(
    data_directory: Path, output_directory: Path, class_count: int, clip_count: int, seed: int = 0
) -> Path:
    """Write `clip_count` distinct clips of up to one second into class directories."""
    rng = np.random.default_rng(seed)
    classes = list(_load_source_clips(data_directory).items())[:class_count]
    for index in range(clip_count):
        name, sources = classes[index % class_count]
        samples = sources[rng.integers(len(sources))]
        start = max(
            0, int(np.abs(samples).argmax()) - rng.integers(SAMPLE_RATE // 8, SAMPLE_RATE // 2)
        )
        excerpt = samples[start : start + rng.integers(SAMPLE_RATE // 2, SAMPLE_RATE)]
        noise = 1e-3 * rng.standard_normal(len(excerpt))
        write_wav(output_directory / name / f"{index}.wav", [excerpt + noise])
    return output_directory


@cache
def _load_source_clips(data_directory: Path) -> dict[str, list[np.ndarray]]:
    return {
        name: [decode_file(path).resample(SAMPLE_RATE) for path in paths[::4]]
        for dataset in ("arabic_commands", "esc10")
        for name, paths in find_class_files(data_directory / "train" / dataset).items()
    }
