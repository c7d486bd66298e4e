"""Episodes: scenes that share their classes, so that each scene's examples come from the others."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from protolab.detection.network.events import MAX_EVENT_FRAMES
from protolab.detection.network.frontend import FRAME_LENGTH, SAMPLE_RATE
from protolab.training.detector.catalog import Catalog
from protolab.training.detector.families import CLASS_COUNT, Family, draw_family
from protolab.training.detector.scenes import (
    FAR_BUS,
    MAX_EVENT_COUNT,
    NEAR_BUS,
    SCENE_FRAMES,
    SCENE_LENGTH,
    Placement,
    Scene,
    arrange_grid,
    arrange_sequence,
    draw_background,
)
from protolab.training.detector.sources import Generator, Part, Variation

SCENE_COUNT = 5
MAX_SHOT_COUNT = 10

_UNMASKED_SNR = 16
_CLEAN_SCENE_COUNT = 2


def upload_tensor(values: Tensor, device: torch.device) -> Tensor:
    """Copy `values` to `device`; on CUDA, without waiting for the work that is queued there."""
    if device.type == "cuda" and values.numel():
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)


@dataclass(frozen=True)
class Batch:
    """Plans as tensors. The scenes for distillation follow those of the episodes."""

    parts: Tensor  # [parts, 10]: scene, bus, then the fields of `Part`
    channels: Tensor  # [scenes, 5]: site, noise gain, low and high cutoff, reverb probability
    is_audible: Tensor  # [scenes, frames]
    events: Tensor  # [episodes, scenes, classes, events, 2] in frames; empty spans are padding
    examples: Tensor  # [episodes, scenes, classes, shots, 2] in frames of the joined scenes
    identities: Tensor  # [episodes, classes]; -1 for a class that exists in this episode only
    is_ordered: Tensor  # [episodes, classes]
    is_sustained: Tensor  # [episodes]
    teacher_indices: Tensor  # [distillation scenes, frames]
    family_names: list[str]

    def to(self, device: torch.device) -> Batch:
        """Move everything but `parts`, whose sizes the renderer reads on the CPU."""
        names = [field.name for field in fields(self)][1:-1]
        moved = {name: upload_tensor(getattr(self, name), device) for name in names}
        return Batch(parts=self.parts, family_names=self.family_names, **moved)


class _EpisodePlanner:
    def __init__(self, generator: Generator, catalog: Catalog, family: Family) -> None:
        self.generator, self.catalog, self.family = generator, catalog, family
        self.is_sustained = family.name == "sustained"
        # The first scenes then hold examples that were recorded alone, in a quiet room.
        self.has_clean_examples = family.name != "running_speech" and generator.draw_flag(
            0.7 if family.name in ("tune", "phrase") else 0.28
        )
        self.clean_class_count = generator.choice((2, 3, CLASS_COUNT))
        self.is_one_site = generator.draw_flag(0.55)
        self.background = draw_background(generator, catalog)
        self.snr = generator.uniform(*family.snr_range)
        self.snr_offsets = [generator.uniform(-7, 7) for _ in family.sources]
        self.level_deviation = generator.uniform(0.5, 7)
        self.position = generator.random()
        self.mean_gaps = [self.draw_gap() for _ in family.sources]
        self.presence = generator.uniform(0.25, 0.95)
        self.high_cutoff = self.draw_high_cutoff(0.35)
        self.point_length = 0.0
        if generator.draw_flag(family.point_label_probability):
            self.point_length = generator.uniform(0.06, 0.16) * SAMPLE_RATE
        # How far the annotator's boxes extend beyond the sound, as a share of its length.
        self.looseness = generator.uniform(-0.35, 0.25) if not self.is_sustained else 0

    def draw_gap(self) -> float:
        return self.generator.draw_log_uniform(*self.family.gap_range) * SAMPLE_RATE

    def draw_high_cutoff(self, probability: float) -> float:
        if not self.generator.draw_flag(probability):
            return 20_000
        return 7800 if self.generator.draw_flag(0.6) else self.generator.uniform(3700, 14_000)

    def arrange_takes(self, snrs: list[float], is_clean: bool) -> list[Placement]:
        generator, family = self.generator, self.family
        position = self.position if self.is_one_site else generator.random()
        deviation = family.scene_speed_deviation * (0.3 if self.is_one_site else 1)
        maskings = [min(1, max(0, 1 - snr / _UNMASKED_SNR)) for snr in snrs]
        sources = {
            index: (
                source,
                Variation(position, generator.draw_factor(deviation), maskings[index]),
            )
            for index, source in enumerate(family.sources)
            if (index < self.clean_class_count if is_clean else self.draw_presence(index))
        }
        if not sources:
            return []
        if is_clean:
            return arrange_sequence(generator, sources, generator.uniform(0.3, 0.6) * SAMPLE_RATE)
        if family.layout == "grid":
            return arrange_grid(generator, sources)
        if family.layout == "sequence":
            return arrange_sequence(generator, sources, self.mean_gaps[0])
        return [
            placement
            for index, source in sources.items()
            for placement in arrange_sequence(generator, {index: source}, self.mean_gaps[index])
        ]

    def draw_presence(self, index: int) -> bool:
        share = 0.6 if self.family.layout == "overlapping" else 1.0
        share *= self.family.rival_presence
        return self.generator.draw_flag(0.85 if index == 0 else self.presence * share)

    def label_events(self, placements: list[Placement], index: int) -> list[tuple[float, float]]:
        own = [placement for placement in placements if placement.source_index == index]
        events = []
        for placement, following in zip(own, [*own[1:], None], strict=False):
            start, length = placement.start, placement.take.length
            margin = max(0, self.looseness) * min(length, 0.4 * SAMPLE_RATE)
            start, end = start - margin * 0.6, start + length + margin
            if self.point_length:
                start, end = placement.start - 320, placement.start + self.point_length
            if following:
                end = min(end, following.start)
            events.append((max(0, start) / FRAME_LENGTH, end / FRAME_LENGTH))
        return [(start, max(end, start + 1)) for start, end in events[:MAX_EVENT_COUNT]]

    def plan_scene(self, index: int) -> Scene:
        generator, family = self.generator, self.family
        is_clean = self.has_clean_examples and index < _CLEAN_SCENE_COUNT
        is_shared = self.is_one_site and not is_clean
        scene = Scene(SCENE_COUNT - 1 if is_shared else index)
        snr = self.snr + generator.gauss(0, 2 if is_shared else 6)
        if is_clean:
            snr, scene.reverb_probability = generator.uniform(25, 70), 0.3
        snrs = [snr + offset + generator.gauss(0, 2) for offset in self.snr_offsets]
        background = self.background
        if not is_shared:
            background = draw_background(generator, self.catalog, is_quiet=is_clean)
        scene.add_background(generator, background)
        placements = self.arrange_takes(snrs, is_clean)
        if self.is_sustained and placements and not is_clean and generator.draw_flag(0.5):
            shift = placements[0].start + 2000
            placements = [item._replace(start=item.start - shift) for item in placements]
        far_probability = 0 if is_clean else generator.uniform(-0.5, 0.5)
        for source_index, start, take in placements:
            is_far = generator.draw_flag(far_probability)
            level = snrs[source_index] + generator.gauss(0, self.level_deviation) - 6 * is_far
            gain = 10 ** (max(level, family.snr_range[0] - 4) / 20)
            scene.add_parts(FAR_BUS if is_far else NEAR_BUS, take.parts, start, gain)
        for source in [] if is_clean else family.clutter:
            if generator.draw_flag(0.6):
                entry = (source, Variation(generator.random(), 1.0, 0))
                gain = 10 ** (generator.uniform(-10, max(0, snr)) / 20)
                for _, start, take in arrange_sequence(generator, {0: entry}, self.draw_gap() * 2):
                    scene.add_parts(FAR_BUS, take.parts, start, gain * generator.draw_factor(0.4))
        scene.events = [self.label_events(placements, index) for index in range(CLASS_COUNT)]
        self.limit_bandwidth(scene, placements, is_shared)
        if is_clean and generator.draw_flag(0.75):
            before, after = (int(generator.draw_log_uniform(1, 9)) - 1 for _ in range(2))
            scene.audible_ranges = [
                (
                    max(0, int(start / FRAME_LENGTH) - before),
                    int((start + max(take.length, self.point_length)) / FRAME_LENGTH) + 1 + after,
                )
                for _, start, take in placements
            ]
        return scene

    def limit_bandwidth(self, scene: Scene, placements: list[Placement], is_shared: bool) -> None:
        """Draw the cutoffs, within the limits that leave every take audible."""
        centroids = [placement.take.centroid for placement in placements] or [1000.0]
        cutoff = (
            self.high_cutoff if is_shared else min(self.high_cutoff, self.draw_high_cutoff(0.1))
        )
        scene.high_cutoff = max(cutoff, 1.15 * max(centroids))
        scene.low_cutoff = min(self.generator.draw_log_uniform(10, 250), 0.6 * min(centroids) + 5)

    def draw_examples(
        self, scenes: list[Scene], query: int, class_index: int
    ) -> list[tuple[int, int]]:
        generator = self.generator
        donor_count = _CLEAN_SCENE_COUNT if self.has_clean_examples else SCENE_COUNT
        donors = [index for index in range(donor_count) if index != query]
        generator.shuffle(donors)
        options = []
        for donor in donors:
            for start, end in scenes[donor].events[class_index]:
                if self.is_sustained:
                    end, length = min(end, SCENE_FRAMES), generator.randint(50, 100)
                    firsts = range(int(start), int(end) - length + 1, length)
                    options += [(donor, first, first + length) for first in firsts]
                elif end <= SCENE_FRAMES - 1:
                    options.append((donor, start, end))  # type: ignore[arg-type]
        # Otherwise the examples are consecutive events, as when a user marks the first few.
        if generator.draw_flag(0.6):
            generator.shuffle(options)
        shot_count = generator.choice((1, 2, 3, 5, 5, 5, 5, 5, 5, 5, 7, MAX_SHOT_COUNT))
        imprecision = 0 if self.point_length else generator.uniform(0, 1.3)
        examples = []
        for donor, start, end in options[:shot_count]:
            deviation = (min(end - start, 50) * 0.05 + 0.4) * imprecision
            first = min(SCENE_FRAMES - 1, max(0, round(generator.gauss(start, deviation * 0.7))))
            last = max(first + 1, round(generator.gauss(end, deviation)))
            last = min(last, SCENE_FRAMES, first + MAX_EVENT_FRAMES)
            examples.append((donor * SCENE_FRAMES + first, donor * SCENE_FRAMES + last))
        return examples


def _plan_distillation_scene(generator: Generator, catalog: Catalog) -> tuple[Scene, np.ndarray]:
    """Return degraded speech, and for each frame the index of the teacher's embedding."""
    start, end, level = generator.choice(catalog.teacher_ranges)
    speed = min(generator.draw_log_uniform(0.82, 1.22), (end - start - 1) / SCENE_LENGTH)
    offset = generator.uniform(start, end - 1 - SCENE_LENGTH * speed)
    scene = Scene(site=0, low_cutoff=generator.draw_log_uniform(10, 250))
    scene.high_cutoff = generator.choice((20_000, 7800, generator.uniform(3700, 14_000)))
    scene.add_background(generator, draw_background(generator, catalog))
    gain = 10 ** (generator.uniform(5, 45) / 20)
    scene.add_parts(NEAR_BUS, [Part(offset, 0, SCENE_LENGTH, speed, 1 / level)], 0, gain)
    # The target lags by one frame, since the encoder sees little of the future.
    centers = offset / FRAME_LENGTH + (np.arange(SCENE_FRAMES) - 0.5).clip(min=0) * speed
    return scene, centers.astype(np.int64)


def plan_batch(catalog: Catalog, episode_count: int, seed: int) -> Batch:
    generator = Generator(seed)
    shape = (episode_count, SCENE_COUNT, CLASS_COUNT)
    events = np.zeros((*shape, MAX_EVENT_COUNT, 2), np.float32)
    examples = np.zeros((*shape, MAX_SHOT_COUNT, 2), np.int64)
    families = [draw_family(generator, catalog) for _ in range(episode_count)]
    scenes: list[Scene] = []
    for episode, family in enumerate(families):
        planner = _EpisodePlanner(generator, catalog, family)
        group = [planner.plan_scene(index) for index in range(SCENE_COUNT)]
        identities = [source.identity for source in family.sources]
        for index, scene in enumerate(group):
            scene.site += len(scenes)
            for class_index, spans in enumerate(scene.events):
                key = (episode, index, class_index)
                events[key][: len(spans)] = np.reshape(spans, (-1, 2))
                # A class that two sources share has incomplete labels, so it gets no examples.
                if identities[class_index] < 0 or identities.count(identities[class_index]) == 1:
                    shots = planner.draw_examples(group, index, class_index)
                    examples[key][: len(shots)] = np.reshape(shots, (-1, 2))
        scenes += group
    teacher_indices = []
    for _ in range(-(-episode_count * 3 // 4) if catalog.teacher_ranges else 0):
        scene, indices = _plan_distillation_scene(generator, catalog)
        scene.site = len(scenes)
        scenes.append(scene)
        teacher_indices.append(indices)
    is_audible = np.zeros((len(scenes), SCENE_FRAMES), bool)
    for index, scene in enumerate(scenes):
        for first, last in scene.audible_ranges or [(0, SCENE_FRAMES)]:
            is_audible[index, first:last] = True
    rows = [(index, *row) for index, scene in enumerate(scenes) for row in scene.part_rows]
    channels = [
        (
            scene.site,
            scene.noise_gain,
            scene.low_cutoff,
            scene.high_cutoff,
            scene.reverb_probability,
        )
        for scene in scenes
    ]
    classes = [family.sources[:CLASS_COUNT] for family in families]
    return Batch(
        parts=torch.from_numpy(np.array(rows, np.float64).reshape(-1, 2 + len(Part._fields))),
        channels=torch.tensor(channels),
        is_audible=torch.from_numpy(is_audible),
        events=torch.from_numpy(events),
        examples=torch.from_numpy(examples),
        identities=torch.tensor([[source.identity for source in row] for row in classes]),
        is_ordered=torch.tensor([[source.is_ordered for source in row] for row in classes]),
        is_sustained=torch.tensor([family.name == "sustained" for family in families]),
        teacher_indices=torch.from_numpy(
            np.array(teacher_indices, np.int64).reshape(-1, SCENE_FRAMES)
        ),
        family_names=[family.name for family in families],
    )
