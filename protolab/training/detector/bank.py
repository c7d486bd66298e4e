"""All training audio in one tensor on the device, with the catalog of its events."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from protolab.common.jobs import Job, Progress
from protolab.detection.network.frontend import FRAME_LENGTH, HOP_LENGTH, SAMPLE_RATE
from protolab.training.detector import oscillators
from protolab.training.detector.catalog import Catalog, SoundClass, Span
from protolab.training.detector.shards import Clip, Shard

TEACHER_SIZE = 64

_HOP_RATE = SAMPLE_RATE // HOP_LENGTH
_EVENT_RANGE = 2e-3  # An event's bounds are 27 dB below its peak, and its core's 15 dB.
_CORE_RANGE = 0.03
_MAX_EVENTS_PER_CLIP = 16
_MAX_ATTACK_HOPS = 3
_BACKGROUND_KINDS = ("noise", "speech", "music")
_GENERATION_BATCH_SIZE = 4 * oscillators.SUNG_NOTE_COUNT

type Generator = Callable[[int, torch.device], Tensor]

# (kind, generator, share of the synthetic classes)
_GENERATORS: tuple[tuple[str, Generator, float], ...] = (
    ("call", oscillators.synthesize_calls, 0.76),
    ("voice", oscillators.synthesize_sung_notes, 0.08),
    ("tone", oscillators.synthesize_tones, 0.08),
    ("synthetic_hit", oscillators.synthesize_hits, 0.08),
)


@dataclass(frozen=True)
class Bank:
    samples: Tensor  # float16
    teacher_frames: Tensor  # [frames of recorded audio, TEACHER_SIZE]
    catalog: Catalog


def _measure_hops(samples: Tensor) -> tuple[Tensor, Tensor]:
    """Return each hop's energy, with rumble discounted, and its spectral centroid in Hz."""
    power = samples.unflatten(-1, (-1, HOP_LENGTH)).square().mean(-1) + 1e-14
    slope = F.pad(samples.diff(), (1, 0)).unflatten(-1, (-1, HOP_LENGTH)).square().mean(-1)
    centroids = ((slope / power).sqrt() / 2).clamp(max=1).asin() * SAMPLE_RATE / math.pi
    return (power * slope).sqrt() + 1e-12, centroids


def find_events(energies: np.ndarray, max_gap: int) -> list[tuple[int, int]]:
    """Return the spans, in hops, that are near a clip's peak and above its noise floor."""
    peak, floor = energies.max(), np.sort(energies)[len(energies) * 15 // 100]
    threshold = max(peak * _EVENT_RANGE, floor * 6 if floor * 60 < peak else 0)
    (active,) = np.where(energies >= threshold)
    (breaks,) = np.where(np.diff(active) > max_gap)
    starts, ends = active[np.r_[0, breaks + 1]].tolist(), (active[np.r_[breaks, -1]] + 1).tolist()
    spans = [(a, b) for a, b in zip(starts, ends, strict=True) if energies[a:b].max() > peak * 0.04]
    return spans[:_MAX_EVENTS_PER_CLIP]


class _BankBuilder:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.length = 0
        self.parts: list[Tensor] = []
        self.teacher_parts = [torch.zeros(0, TEACHER_SIZE, dtype=torch.half, device=device)]
        self.energy_parts = [np.zeros(0, np.float32)]
        self.teacher_ranges: list[tuple[int, int, float]] = []
        self.classes: dict[tuple[str, str, str], SoundClass] = {}

    def add_span(self, kind: str, collection: str, label: str, span: Span) -> None:
        key = (kind, collection, label)
        self.classes.setdefault(key, SoundClass(*key)).spans.append(span)

    def append_samples(self, samples: Tensor) -> None:
        self.parts.append(samples.half())
        self.length += len(samples)

    def add_shard(self, shard: Shard) -> None:
        samples = F.pad(shard.samples.to(self.device), (0, -len(shard.samples) % FRAME_LENGTH))
        energies, centroids = (values.cpu().numpy() for values in _measure_hops(samples))

        def find_hops(clip: Clip) -> tuple[int, int]:
            end = min(len(energies), math.ceil(clip.end * _HOP_RATE - 1e-3))
            return int(clip.start * _HOP_RATE + 1e-3), end

        def build_span(start: int, end: int, bounds: tuple[int, int], speaker: str = "") -> Span:
            window = energies[start:end]
            core_end = start + int(np.flatnonzero(window >= window.max() * _CORE_RANGE)[-1]) + 1
            a, b, c, d, e = (self.length + x * HOP_LENGTH for x in (start, end, core_end, *bounds))
            level = math.sqrt(np.sort(window[: 3 * _HOP_RATE])[-8:].mean())
            centroid = float(centroids[start:end] @ window / window.sum())
            return Span(a, b, c, d, e, level, centroid, speaker)

        for clip in shard.clips:
            first, last = bounds = find_hops(clip)
            if last <= first or energies[first:last].max() < 1e-9:
                continue
            if shard.kind in _BACKGROUND_KINDS:
                level = math.sqrt(energies[first:last].mean())
                span = build_span(first, last, bounds)._replace(level=level)
                self.add_span(shard.kind, shard.collection, clip.label, span)
                for unit in shard.units:
                    if clip.start <= unit.start and unit.end <= clip.end:
                        span = build_span(*find_hops(unit), bounds)._replace(level=level * 2)
                        self.add_span("unit", "units", unit.label, span._replace(core_end=span.end))
                continue
            speaker = clip.group and f"{shard.collection}/{clip.group}"
            for start, end in find_events(
                energies[first:last], 12 if shard.kind == "sound" else 60
            ):
                span = build_span(first + start, first + end, bounds, speaker)
                self.add_span(shard.kind, shard.collection, clip.label, span)
                attack_hops = energies[first + start : first + end].argmax()
                if shard.kind == "sound" and attack_hops <= _MAX_ATTACK_HOPS:
                    self.add_span("hit", shard.collection, clip.label, span)
        teacher = torch.zeros(len(samples) // FRAME_LENGTH, TEACHER_SIZE, dtype=torch.half)
        if shard.teacher_frames is not None:
            teacher[: len(shard.teacher_frames)] = shard.teacher_frames[: len(teacher)]
            level = math.sqrt(energies.mean())
            self.teacher_ranges.append((self.length, self.length + len(samples), level))
        self.teacher_parts.append(teacher.to(self.device))
        self.energy_parts.append(energies)
        self.append_samples(samples)

    def add_generated(self, kind: str, first_class: int, takes: Tensor) -> None:
        """Add the output of one of the `oscillators`; each take is one event."""
        takes = takes.flatten(0, 1)
        energies, centroids = _measure_hops(takes)
        relative = energies / energies.amax(1, keepdim=True)
        hops = torch.arange(energies.shape[1], device=self.device)
        columns = [
            (relative >= _EVENT_RANGE).int().argmax(1),
            ((relative >= _EVENT_RANGE) * (hops + 1)).amax(1),
            ((relative >= _CORE_RANGE) * (hops + 1)).amax(1),
        ]
        bounds = (torch.stack(columns, 1) * HOP_LENGTH).tolist()
        levels = energies.topk(8).values.mean(1).sqrt().tolist()
        centroid_means = ((centroids * relative).sum(1) / relative.sum(1)).tolist()
        for index, (start, end, core_end) in enumerate(bounds):
            offset = self.length + index * oscillators.TAKE_LENGTH
            span = Span(
                start=offset + start,
                end=offset + end,
                core_end=offset + core_end,
                clip_start=offset,
                clip_end=offset + oscillators.TAKE_LENGTH,
                level=max(levels[index], 1e-3),
                centroid=centroid_means[index],
            )
            number = first_class + index // oscillators.TAKE_COUNT
            label = number % oscillators.SUNG_NOTE_COUNT if kind == "voice" else number
            self.add_span(kind, kind, f"{label:06}", span)
        self.append_samples(takes.flatten())


def build_bank(
    shards: Iterable[Shard], synthetic_class_count: int, device: torch.device
) -> Job[Bank]:
    """Load `shards` and generate about `synthetic_class_count` parametric classes."""
    builder = _BankBuilder(device)
    for index, shard in enumerate(shards):
        builder.add_shard(shard)
        yield Progress("Reading the training audio", index + 1)
    for kind, generate, share in _GENERATORS:
        class_count = max(oscillators.FAMILY_SIZE, round(synthetic_class_count * share))
        for first in range(0, class_count, _GENERATION_BATCH_SIZE):
            batch_size = min(_GENERATION_BATCH_SIZE, class_count - first)
            builder.add_generated(kind, first, generate(batch_size, device))
            yield Progress("Generating synthetic sounds", first, class_count)
    energies = np.concatenate(builder.energy_parts)
    catalog = Catalog(builder.classes.values(), energies, builder.teacher_ranges)
    return Bank(torch.cat(builder.parts), torch.cat(builder.teacher_parts), catalog)
