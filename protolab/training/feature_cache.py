"""Training windows on disk: quantised mel spectrograms of two views, and teacher features."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
import torch
from torch import Tensor, nn

from protolab.audio.dsp.windows import resample_without_offset, split_into_windows, trim_silence
from protolab.audio.io.decode import decode_file
from protolab.audio.io.files import get_group_key
from protolab.audio.sound import Samples, Sound
from protolab.backbones import whisper_encoder
from protolab.backbones.devices import autocast_bfloat16
from protolab.backbones.network import FRAME_COUNT, MEL_BAND_COUNT, SAMPLE_RATE
from protolab.common.atomic import write_atomically
from protolab.common.errors import AudioError, ModelError
from protolab.common.jobs import Job, Progress
from protolab.training.augmentation import RoomAugmentation, create_mel_frontend
from protolab.training.corpus import CorpusClass

_CODES_PER_DECADE = 25.5  # One byte spans 100 dB.
_POWER_BY_CODE = 10 ** ((torch.arange(256) - 255) / _CODES_PER_DECADE) * (torch.arange(256) > 0)
_MAX_WINDOWS_PER_CLIP = 16
_BATCH_SIZE = 64
_TEACHER_REVERB_PROBABILITY = 0.12  # Lets the teacher's whitening discount reverberation
_TRANSPOSITION_SPEEDS = (0.62, 1.6)  # Each turns a class into a new one.
_MAX_POSITION_ATTEMPTS = 5


@dataclass(frozen=True)
class FeatureCache:
    mel_codes: np.ndarray  # uint8 [windows, 2, bands, frames]: the dry and the reverberant view
    teacher_features: np.ndarray | None  # float16 [windows, features]
    classes: np.ndarray  # [windows], indices into the corpus
    variants: np.ndarray  # [windows]: 0, or the number of the transposition
    clips: np.ndarray  # [windows]
    groups: np.ndarray  # [windows]: the speaker or source recording
    failures: list[str]

    def read_power(self, windows: np.ndarray, views: np.ndarray | int = 0) -> Tensor:
        """Return mel power [windows, bands, frames]."""
        power: Tensor = _POWER_BY_CODE[torch.from_numpy(self.mel_codes[windows, views]).int()]
        return power


def open_feature_cache(directory: Path) -> FeatureCache | None:
    """Memory-map the cache in `directory`. Return `None` if it is absent or incomplete."""
    if not (directory / "index.json").exists():
        return None
    index = json.loads((directory / "index.json").read_bytes())
    rows = np.array(index["rows"]).reshape(-1, 4)
    mel_codes = _map_file(directory / "mels").reshape(len(rows), 2, MEL_BAND_COUNT, FRAME_COUNT)
    teacher_features = None
    if index["taught"]:
        teacher_features = _map_file(directory / "teacher").view(np.float16).reshape(len(rows), -1)
    classes, variants, clips, groups = rows.T
    return FeatureCache(
        mel_codes, teacher_features, classes, variants, clips, groups, index["failures"]
    )


def build_feature_cache(
    corpus: Sequence[CorpusClass],
    directory: Path,
    teacher: nn.Module | None,
    device: torch.device,
    seed: int,
) -> Job[FeatureCache]:
    """Write the cache. Unreadable and silent files are skipped, and listed in `failures`."""
    directory.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    mel, add_reverb = create_mel_frontend(), RoomAugmentation()
    files = [(index, path) for index, entry in enumerate(corpus) for path in entry.paths]
    group_indices: dict[str, int] = {}
    rows: list[tuple[int, int, int, int]] = []
    failures: list[str] = []
    batch: list[Samples] = []

    with (
        (directory / "mels").open("wb") as mel_file,
        (directory / "teacher").open("wb") as teacher_file,
    ):

        @torch.inference_mode()
        def flush_batch() -> None:
            dry = torch.from_numpy(np.stack(batch))
            batch.clear()
            reverberant = add_reverb(dry)
            codes = torch.stack([_quantize_power(mel(view)) for view in (dry, reverberant)], 1)
            mel_file.write(codes.numpy().tobytes())
            if teacher is not None:
                is_reverberant = torch.rand(len(dry), 1) < _TEACHER_REVERB_PROBABILITY
                windows = torch.where(is_reverberant, reverberant, dry)
                teacher_file.write(_compute_teacher_features(teacher, windows, device).tobytes())

        for clip_index, (class_index, path) in enumerate(files):
            try:
                sound = decode_file(path)
                if sound.is_silent:
                    raise AudioError("it is silent")
            except AudioError as error:
                failures.append(f"{path}: {error}")
                note = f"Skipped {failures[-1]}"
                yield Progress("Preparing", clip_index + 1, len(files), note=note)
                continue
            entry = corpus[class_index]
            group_key = f"{entry.collection_index}/{get_group_key(path)}"
            group_index = group_indices.setdefault(group_key, len(group_indices))
            windows = _split_windows(sound) if entry.is_held_out else _sample_windows(sound, rng)
            for variant, window in windows:
                rows.append((class_index, variant, clip_index, group_index))
                batch.append(window)
                if len(batch) == _BATCH_SIZE:
                    flush_batch()
            yield Progress("Preparing", clip_index + 1, len(files))
        if batch:
            flush_batch()
    if not rows:
        raise ModelError(f"None of the {len(files)} files could be used. {failures[0]}.")
    index = {"rows": rows, "failures": failures, "taught": teacher is not None}
    write_atomically(directory / "index.json", json.dumps(index).encode())
    cache = open_feature_cache(directory)
    assert cache is not None
    return cache


def _compute_teacher_features(
    teacher: nn.Module, windows: Tensor, device: torch.device
) -> np.ndarray:
    samples = np.stack(
        [soxr.resample(row, SAMPLE_RATE, whisper_encoder.SAMPLE_RATE) for row in windows.numpy()]
    )
    samples /= np.abs(samples).max(1, keepdims=True) + 1e-9
    with autocast_bfloat16(device):
        features: Tensor = teacher(torch.from_numpy(samples).to(device))
    return features.half().cpu().numpy()


def _split_windows(sound: Sound) -> Iterator[tuple[int, Samples]]:
    """Yield (variant 0, window) with the windowing used at inference."""
    samples = resample_without_offset(sound, SAMPLE_RATE)
    for window in split_into_windows(samples, SAMPLE_RATE, SAMPLE_RATE)[0][:_MAX_WINDOWS_PER_CLIP]:
        yield 0, window


def _sample_windows(sound: Sound, rng: np.random.Generator) -> Iterator[tuple[int, Samples]]:
    """Yield (variant, window) at random offsets and speeds; the first window is unaltered."""
    samples = trim_silence(resample_without_offset(sound, SAMPLE_RATE), SAMPLE_RATE)
    window_count = min(_MAX_WINDOWS_PER_CLIP, max(2, round(3 * len(samples) / SAMPLE_RATE)))
    variants = [0] * window_count
    if len(samples) > 1.5 * SAMPLE_RATE:
        variants += [1, 2] * math.ceil(window_count / 6)
    peak = float(np.abs(samples).max())
    for index, variant in enumerate(variants):
        speed = _TRANSPOSITION_SPEEDS[variant - 1] if variant else 1.0
        speed *= math.exp(rng.uniform(-0.14, 0.14)) if index else 1.0
        length = round(SAMPLE_RATE * speed)
        for _ in range(_MAX_POSITION_ATTEMPTS):  # Avoid offsets in a pause.
            start = int(rng.integers(max(1, len(samples) - length * 9 // 10))) if index else 0
            excerpt = samples[start : start + length]
            if np.abs(excerpt).max() > 0.1 * peak:
                break
        window = Sound(excerpt, length).resample(SAMPLE_RATE)[:SAMPLE_RATE]
        window = window / max(1e-12, float(np.abs(window).max()))
        yield variant, np.pad(window, (0, SAMPLE_RATE - len(window)))


def _quantize_power(power: Tensor) -> Tensor:
    relative = power / power.amax((1, 2), keepdim=True).clamp(min=1e-20) + 1e-12
    return (relative.log10() * _CODES_PER_DECADE + 255).round().clamp(0, 255).byte()


def _map_file(path: Path) -> np.ndarray:
    return np.asarray(np.memmap(path, np.uint8, "r"))
