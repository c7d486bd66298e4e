"""Sources: the classes of one episode, each of which makes varied takes from the bank's audio."""

import math
import random
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from protolab.detection.network.frontend import SAMPLE_RATE
from protolab.training.detector.catalog import Span

MAX_EVENT_LENGTH = int(3.7 * SAMPLE_RATE)

_MAX_CENTROID = 12_500
_ATTACK_LENGTH = 24
_SPLICE_FADE_LENGTH = 500


class Generator(random.Random):
    """A random generator with the distributions that scene synthesis needs."""

    def draw_log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def draw_factor(self, deviation: float) -> float:
        return math.exp(self.gauss(0, deviation))

    def draw_flag(self, probability: float) -> bool:
        return self.random() < probability


class Part(NamedTuple):
    """An excerpt of the bank. All lengths are in output samples."""

    offset: float  # In the bank
    delay: float  # From the start of the take
    length: float
    speed: float
    gain: float
    fade_in: float = _ATTACK_LENGTH
    fade_out: float = 200
    warp: float = 0.0  # Depth of a slow modulation of the speed


@dataclass
class Take:
    """One event at unit level. `lead` and `trail` are the context that plays around it."""

    parts: list[Part]
    length: float
    centroid: float
    lead: float = 0.0
    trail: float = 0.0


class Variation(NamedTuple):
    """What the takes of one source have in common within one scene."""

    position: float  # Between 0 and 1, in the list of a class's takes
    speed: float
    masking: float  # The share of an event's quiet tail that the background hides


class Source(ABC):
    identity: int  # Equal for sources of one recorded class; -1 if no other can be the same
    is_ordered: bool  # Whether the beginning of an event alone is not the event

    @abstractmethod
    def draw_take(self, generator: Generator, variation: Variation) -> Take: ...


def play_span(
    generator: Generator, span: Span, speed: float, max_length: float, variability: float
) -> Take:
    """Play a span with its natural decay, or fade it out at `max_length`."""
    speed = min(speed, max(1.0, _MAX_CENTROID / (span.centroid + 1)))
    length = (span.end - span.start) / speed
    gain, warp = 1 / span.level, variability * generator.random()
    if length > max_length:
        length = audible_length = max_length
        fade_out = length * generator.uniform(0.03, 0.3)
    else:
        audible_length = min((span.clip_end - span.start) / speed, length + 0.07 * SAMPLE_RATE)
        fade_out = max(100.0, audible_length - length)
    if length < 0.2 * SAMPLE_RATE or not generator.draw_flag(variability * 12):
        part = Part(span.start, 0, audible_length, speed, gain, fade_out=fade_out, warp=warp)
        return Take([part], length, span.centroid * speed)
    # Skipping or repeating a piece changes the duration and keeps the pitch.
    cut, shift = length * generator.uniform(0.3, 0.6), length * generator.uniform(-0.18, 0.18)
    fade = _SPLICE_FADE_LENGTH
    rest_length = audible_length - cut - shift
    parts = [
        Part(span.start, 0, cut + fade, speed, gain, fade_out=fade, warp=warp),
        Part(
            span.start + (cut + shift) * speed, cut, rest_length, speed, gain, fade, fade_out, warp
        ),
    ]
    return Take(parts, length - shift, span.centroid * speed)


@dataclass
class RecordedSource(Source):
    """Takes of one or more classes, from a window of `window_size` consecutive takes."""

    span_lists: list[list[Span]]
    weights: list[float]
    identity: int
    window_size: int = 1000
    speed: float = 1.0
    variability: float = 0.02
    max_length: float = MAX_EVENT_LENGTH
    max_chain_count: int = 1  # How many consecutive events of one clip may form one take
    is_ordered: bool = False

    def draw_take(self, generator: Generator, variation: Variation) -> Take:
        (spans,) = generator.choices(self.span_lists, self.weights)
        window_size = min(self.window_size, len(spans))
        index = int(variation.position * (len(spans) - window_size + 1))
        index += generator.randrange(window_size)
        span = spans[index]
        for following in spans[index + 1 : index + generator.randint(1, self.max_chain_count)]:
            if following.clip_start == span.clip_start and following.start - span.end < 12_000:
                span = span._replace(end=following.end, core_end=following.core_end)
        speed = self.speed * variation.speed * generator.draw_factor(self.variability)
        max_length = min(MAX_EVENT_LENGTH, self.max_length * generator.draw_factor(0.25))
        take = play_span(generator, span, speed, max_length, self.variability)
        if not self.is_ordered:
            tail_length = take.length - (span.core_end - span.start) / speed
            take.length -= max(0, tail_length) * variation.masking
        return take


@dataclass
class BoutSource(Source):
    """One to three takes of another source in quick succession, labelled as one event."""

    source: Source
    identity: int
    is_ordered: bool = False

    def draw_take(self, generator: Generator, variation: Variation) -> Take:
        bout = self.source.draw_take(generator, variation)
        for _ in range(generator.randint(0, 2)):
            take = self.source.draw_take(generator, variation)
            delay = bout.length + generator.uniform(0.01, 0.15) * SAMPLE_RATE
            if delay + take.length < MAX_EVENT_LENGTH:
                bout.parts += [part._replace(delay=part.delay + delay) for part in take.parts]
                bout.length, bout.centroid = delay + take.length, max(bout.centroid, take.centroid)
        return bout


@dataclass
class RunningSpeechSource(Source):
    """A recurring word, played with the speech around it."""

    spans: list[Span]
    identity: int
    speed: float
    is_ordered: bool = True

    def draw_take(self, generator: Generator, variation: Variation) -> Take:
        span = generator.choice(self.spans)
        speed = self.speed * generator.draw_factor(0.06)
        lead = min(generator.uniform(3000, 20_000), (span.start - span.clip_start) / speed)
        trail = min(generator.uniform(3000, 14_000), (span.clip_end - span.end) / speed)
        length = (span.end - span.start) / speed
        offset, total = span.start - lead * speed, lead + length + trail
        part = Part(offset, -lead, total, speed, 1 / span.level, fade_in=400, fade_out=400)
        return Take([part], length, 1000.0, lead, trail)


class Element(NamedTuple):
    """A word of a phrase or a note of a tune."""

    spans: list[Span]
    speed: float = 1.0
    max_length: float = SAMPLE_RATE
    interval: float | None = None  # To the next onset; None follows the element's own end.


@dataclass
class SequenceSource(Source):
    """Elements in a fixed order."""

    elements: list[Element]
    variability: float
    gap: float = 0.0
    identity: int = -1
    is_ordered: bool = True

    def draw_take(self, generator: Generator, variation: Variation) -> Take:
        result = Take([], 0, 0)
        delay = 0.0
        take_speed = generator.draw_factor(self.variability * 0.7)
        for element in self.elements:
            speed = element.speed * take_speed * generator.draw_factor(self.variability * 0.7)
            span = generator.choice(element.spans)
            take = play_span(generator, span, speed, element.max_length, self.variability)
            gain = generator.draw_factor(0.05 + self.variability * 5)
            result.parts += [
                part._replace(delay=part.delay + delay, gain=part.gain * gain)
                for part in take.parts
            ]
            core_length = min(take.length, (span.core_end - span.start) / speed)
            masking = 0 if element.interval is None else variation.masking
            audible_length = take.length - (take.length - core_length) * masking
            result.length = min(MAX_EVENT_LENGTH, delay + audible_length)
            result.centroid = max(result.centroid, take.centroid)
            if element.interval is None:
                delay += max(1600, core_length + self.gap + generator.uniform(0, 1600))
            else:
                delay += element.interval * generator.draw_factor(self.variability * 2)
        return result


@dataclass
class SustainedSource(Source):
    """Stretches of a steady sound, such as rain."""

    spans: list[Span]
    identity: int
    speed: float
    is_ordered: bool = False

    def draw_take(self, generator: Generator, variation: Variation) -> Take:
        span = generator.choice(self.spans)
        length = generator.uniform(2, 8) * SAMPLE_RATE
        parts = tile_span(generator, span, length, self.speed * variation.speed)
        return Take(parts, length, min(span.centroid * self.speed, 8000))


def tile_span(generator: Generator, span: Span, length: float, speed: float) -> list[Part]:
    """Fill `length` samples with cross-faded random excerpts of a span, at unit level."""
    available = (span.end - span.start) / speed
    fade = min(1600.0, available / 4)
    parts, delay = [], 0.0
    while True:
        part_length = min(available, length - delay)
        offset = span.start + generator.random() * (available - part_length) * speed
        parts.append(Part(offset, delay, part_length, speed, 1 / span.level, fade, fade))
        if delay + part_length >= length - 1:
            return parts
        delay += part_length - fade * 0.7
