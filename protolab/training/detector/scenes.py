"""Scene plans: which takes play when, how loud, and over which background."""

from dataclasses import dataclass, field
from typing import NamedTuple

from protolab.detection.network.frontend import FRAME_LENGTH, SAMPLE_RATE
from protolab.training.detector.catalog import Catalog, Span
from protolab.training.detector.sources import Generator, Part, Source, Take, Variation, tile_span

SCENE_FRAMES = 320
SCENE_LENGTH = SCENE_FRAMES * FRAME_LENGTH
MAX_EVENT_COUNT = 56

# Each bus has its own equalisation and reverberation.
NEAR_BUS, FAR_BUS, BACKGROUND_BUS = range(3)
BUS_COUNT = 3

_MIN_STRIDE = 3 * FRAME_LENGTH
_MIN_LOOP_LENGTH = SAMPLE_RATE // 2


class Placement(NamedTuple):
    source_index: int
    start: float
    take: Take


@dataclass
class Background:
    """(span, speed, gain) of each recording, and the gain of coloured noise: about unit level."""

    layers: list[tuple[Span, float, float]]
    noise_gain: float


@dataclass
class Scene:
    site: int  # Scenes of one episode with the same site share their room and microphone.
    noise_gain: float = 0.0
    low_cutoff: float = 20.0
    high_cutoff: float = 20_000.0
    reverb_probability: float = 0.5
    part_rows: list[tuple[float, ...]] = field(default_factory=list)  # (bus, *part)
    events: list[list[tuple[float, float]]] = field(default_factory=list)  # Frames, by class
    audible_ranges: list[tuple[int, int]] | None = None  # Frames; the rest is digital silence.

    def add_parts(self, bus: int, parts: list[Part], start: float, gain: float) -> None:
        self.part_rows += [
            (
                bus,
                part.offset,
                part.delay + start,
                part.length,
                part.speed,
                part.gain * gain,
                *part[5:],
            )
            for part in parts
        ]

    def add_background(self, generator: Generator, background: Background) -> None:
        self.noise_gain = background.noise_gain
        for span, speed, gain in background.layers:
            parts = tile_span(generator, span, SCENE_LENGTH + 4000, speed)
            self.add_parts(BACKGROUND_BUS, parts, -2000, gain)


def draw_background(
    generator: Generator, catalog: Catalog, *, is_quiet: bool = False
) -> Background:
    """One of ambience, speech, music and coloured noise dominates. Quiet rooms have no voices."""
    kinds = ("noise", "speech", "music", "coloured")
    (dominant,) = generator.choices(kinds, (5, 0, 0, 5) if is_quiet else (48, 19, 17, 16))
    layers = []
    for kind, probability in (("noise", 0.4), ("speech", 0.07), ("music", 0.05)):
        is_minor = not is_quiet and generator.draw_flag(probability)
        if kind in catalog.pools and (kind == dominant or is_minor):
            span = generator.choice(catalog.pools[kind].draw_class(generator).spans)
            speed = generator.draw_factor(0.08 if kind == "speech" else 0.22)
            gain = 1.0 if kind == dominant else generator.draw_log_uniform(0.05, 0.8)
            if span.end - span.start >= _MIN_LOOP_LENGTH:
                layers.append((span, min(speed, 1.8), gain))
    is_noise_dominant = dominant == "coloured" or not layers
    return Background(layers, 1.0 if is_noise_dominant else generator.draw_log_uniform(0.005, 0.6))


def arrange_sequence(
    generator: Generator,
    sources: dict[int, tuple[Source, Variation]],
    mean_gap: float,
) -> list[Placement]:
    """Takes that follow each other without overlap; `mean_gap` is in samples."""
    placements: list[Placement] = []
    indices = list(sources)
    irregularity, repeat_probability = generator.uniform(0.05, 0.9), generator.uniform(-0.6, 0.7)
    time = generator.random() * min(max(mean_gap, 0.4 * SAMPLE_RATE), 0.7 * SCENE_LENGTH)
    index = generator.choice(indices)
    while time < SCENE_LENGTH and len(placements) < MAX_EVENT_COUNT:
        source, variation = sources[index]
        take = source.draw_take(generator, variation)
        placements.append(Placement(index, time + take.lead, take))
        gap = mean_gap * generator.draw_factor(irregularity)
        if generator.draw_flag(0.04):
            gap += generator.uniform(0, 2) * SAMPLE_RATE
        time += max(_MIN_STRIDE, take.lead + take.length + take.trail + gap)
        if not generator.draw_flag(repeat_probability):
            index = generator.choice(indices)
    return placements


def arrange_grid(
    generator: Generator, sources: dict[int, tuple[Source, Variation]]
) -> list[Placement]:
    """A drum pattern, in which hits of different sources often coincide."""
    step = generator.draw_log_uniform(0.115, 0.4) * SAMPLE_RATE
    first = generator.uniform(0.03, 0.4) * SAMPLE_RATE
    placements = []
    for index, (source, variation) in sources.items():
        density = generator.draw_log_uniform(0.08, 1.2 if index < 2 else 0.4)
        for count in range(int((SCENE_LENGTH - first) / step)):
            if generator.draw_flag(density):
                start = first + count * step + generator.uniform(-300, 300)
                placements.append(Placement(index, start, source.draw_take(generator, variation)))
    return placements
