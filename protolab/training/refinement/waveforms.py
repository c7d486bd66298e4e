"""All training audio in one device tensor, with its tables of clips and classes."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from protolab.backbones.network import HOP_LENGTH, SAMPLE_RATE
from protolab.common.errors import ModelError
from protolab.training.corpus import select_held_out
from protolab.training.detector.shards import Shard
from protolab.training.refinement import labels

_LEAD_LENGTH = SAMPLE_RATE // 50  # `split_into_windows` leaves this much before an onset.
_FADE_LENGTH = 160
_START_CANDIDATE_COUNT = 2


@dataclass(frozen=True)
class SoundClass:
    kind: str
    collection: str  # Classes of one collection are contrasted with each other.
    description: str  # Empty where the label does not describe the sound
    is_held_out: bool
    clip_spans: list[tuple[int, int]]  # Start and end in `WaveformStore.samples`


class WaveformStore:
    def __init__(
        self, shards: Iterable[Shard], device: torch.device, undescribed: Collection[str] = ()
    ) -> None:
        """`undescribed` names the collections whose labels are not descriptions."""
        spans: dict[tuple[str, str], dict[str, list[tuple[int, int]]]] = defaultdict(dict)
        parts, energies, offset = [], [], 0
        for shard in shards:
            samples = shard.samples.to(device).float()
            samples = functional.pad(samples, (0, -len(samples) % HOP_LENGTH))
            # Instruments are pooled, so that a class spans players and libraries.
            collection = "instruments" if shard.kind == "note" else shard.collection
            for clip in shard.clips:
                label = (
                    labels.identify_instrument(clip.label) if shard.kind == "note" else clip.label
                )
                start, end = (offset + round(time * SAMPLE_RATE) for time in (clip.start, clip.end))
                spans[shard.kind, collection].setdefault(label, []).append((start, end))
            parts.append(samples.half())
            energies.append(samples.view(-1, HOP_LENGTH).square().sum(1))
            offset += len(samples)
        if not parts:
            raise ModelError("The training directories contain no audio.")
        self.device = device
        self.samples = torch.cat(parts)
        self._frame_energies = torch.cat(energies)
        self.classes = [
            sound_class
            for (kind, collection), by_label in sorted(spans.items())
            for sound_class in _create_classes(kind, collection, by_label, undescribed)
        ]
        clips = torch.tensor([span for item in self.classes for span in item.clip_spans])
        self.clip_starts, self.clip_ends = clips.to(device).unbind(1)
        self.clip_counts = torch.tensor([len(c.clip_spans) for c in self.classes], device=device)
        self.first_clips = self.clip_counts.cumsum(0) - self.clip_counts

    def sample_clips(self, classes: Tensor, count: int) -> Tensor:
        """Return clip indices [classes, count], distinct as far as each class's size allows."""
        sizes = self.clip_counts[classes, None]
        shape = (len(classes), count)
        strata = torch.arange(count, device=self.device) + torch.rand(shape, device=self.device)
        rotation = torch.rand(len(classes), 1, device=self.device) * sizes
        indices = (strata * sizes / count).long() + rotation.long()
        return self.first_clips[classes, None] + indices % sizes

    def sample_starts(self, clips: Tensor, speeds: Tensor, onset_probability: float) -> Tensor:
        """Return a window start in each clip: its onset, or the louder of two random positions."""
        starts, ends = self.clip_starts[clips, None], self.clip_ends[clips, None]
        slack = (ends - starts - 0.9 * SAMPLE_RATE * speeds[:, None]).clamp(min=0)
        fractions = torch.rand(len(clips), _START_CANDIDATE_COUNT, device=self.device)
        fractions[:, 0] *= torch.rand(len(clips), device=self.device) >= onset_probability
        candidates = starts + (slack * fractions).long()
        offsets = torch.arange(0, SAMPLE_RATE * 4 // 5, HOP_LENGTH, device=self.device)
        frames = (candidates[..., None] + offsets).minimum(ends[..., None] - 1) // HOP_LENGTH
        energies = self._frame_energies[frames.clamp(max=len(self._frame_energies) - 1)].sum(2)
        energies[:, 0] *= 4  # The first candidate is kept unless it is 6 dB quieter.
        return candidates.gather(1, energies.argmax(1, keepdim=True))[:, 0]

    def read_windows(self, starts: Tensor, ends: Tensor, speeds: Tensor) -> Tensor:
        """Return peak-normalised windows [n, SAMPLE_RATE], zero from `ends` on."""
        times = torch.arange(SAMPLE_RATE, device=self.device) - _LEAD_LENGTH
        positions = times * speeds[:, None]
        whole = positions.floor()
        indices = (starts[:, None] + whole.long() - 1).clamp_(0, len(self.samples) - 4)
        before, left, right, after = (self.samples[tap:][indices].float() for tap in range(4))
        # Catmull-Rom interpolation: linear interpolation leaves images that the network hears.
        fraction = positions - whole
        cubic = 3 * (left - right) + after - before
        quadratic = 2 * before - 5 * left + 4 * right - after
        slope = torch.addcmul(right - before, fraction, torch.addcmul(quadratic, fraction, cubic))
        windows = torch.addcmul(left, fraction, slope, value=0.5)
        margin = torch.minimum(positions, (ends - starts)[:, None] - positions)
        return normalize_peaks(windows * (margin / _FADE_LENGTH).clamp(0, 1))


def normalize_peaks(windows: Tensor) -> Tensor:
    return windows / (windows.abs().amax(1, keepdim=True) + 1e-9)


def _create_classes(
    kind: str,
    collection: str,
    spans: dict[str, list[tuple[int, int]]],
    undescribed: Collection[str],
) -> list[SoundClass]:
    held_out: Collection[str] = ()
    if kind == "note":
        held_out = labels.VALIDATION_INSTRUMENTS
    elif kind in ("sound", "word"):
        held_out = select_held_out(spans)
    is_described = kind in ("sound", "note", "noise") and collection not in undescribed
    return [
        SoundClass(
            kind,
            collection,
            labels.describe_label(label) if is_described else "",
            label in held_out,
            clip_spans,
        )
        for label, clip_spans in sorted(spans.items())
    ]
