"""Families: the sources that sound together in an episode, near misses among them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from protolab.detection.network.frontend import SAMPLE_RATE
from protolab.training.detector.catalog import Catalog, SoundClass, Span
from protolab.training.detector.sources import (
    BoutSource,
    Element,
    Generator,
    RecordedSource,
    RunningSpeechSource,
    SequenceSource,
    Source,
    SustainedSource,
)

CLASS_COUNT = 4

_SOURCE_COUNT = CLASS_COUNT + 2
_PHRASE_PATTERNS = (
    ((0, 1), (0, 2), (0, 3), (4, 1), (0,), (4, 2)),
    ((0, 1), (0, 2), (3, 4), (1, 0), (0,), (3, 1)),
    ((0, 1, 2), (0, 1, 3), (0, 4, 2), (4, 3), (0, 1), (3, 1, 2)),
)


@dataclass
class Family:
    """The first `CLASS_COUNT` sources are classes; the others are unlabelled distractors."""

    name: str
    sources: list[Source]
    layout: str  # "overlapping", "sequence" or "grid"
    gap_range: tuple[float, float] = (0.05, 3.0)  # Seconds
    snr_range: tuple[float, float] = (2, 32)  # dB
    scene_speed_deviation: float = 0.02
    point_label_probability: float = 0.03
    rival_presence: float = 1.0  # Scales how often the sources after the first are heard
    clutter: list[Source] = field(default_factory=list)  # Quieter sources of the background


def _draw_related_classes(
    generator: Generator, catalog: Catalog, kind: str, count: int, max_distance: int
) -> list[SoundClass]:
    """Return `count` classes, distinct if the pool allows; many are neighbours of the first."""
    pool = catalog.get_pool(kind)
    classes = [pool.draw_class(generator)]
    neighbour_probability = 1.0 if kind == "voice" else generator.random()
    for attempt in range(20 * count):
        if generator.draw_flag(neighbour_probability):
            item = pool.draw_neighbour(generator, generator.choice(classes[:2]), max_distance)
        else:
            item = pool.draw_class(generator)
        if item not in classes or attempt >= 19 * count:
            classes.append(item)
        if len(classes) == count:
            break
    return classes


def _build_recorded_sources(
    generator: Generator, catalog: Catalog, kind: str, count: int, *, is_broad: bool = False
) -> list[Source]:
    """With `is_broad`, the first source covers several types of sound under one label."""
    max_distance = 8 if kind in ("call", "synthetic_hit", "tone") else 25
    classes = _draw_related_classes(generator, catalog, kind, count + 3, max_distance)
    max_octaves = {"word": 0.2, "call": 0.5, "hit": 0.6}.get(kind, 1.1)
    if kind == "word" and generator.draw_flag(0.2):
        max_octaves = 1.4  # Shifted this far, speech resembles the calls of mammals.
    speed = 2 ** (generator.uniform(-1, 1) * max_octaves * generator.draw_flag(0.7))
    window_size = int(generator.draw_log_uniform(2, 12)) if generator.draw_flag(0.4) else 1000
    groups = [[item] for item in classes[:count]]
    if is_broad:
        groups[0] = [classes[0], *classes[1 : generator.randint(2, 4)]]
        groups[1:] = [[item] for item in classes[len(groups[0]) :][: count - 1]]
    sources: list[Source] = []
    for group in groups:
        source = RecordedSource(
            span_lists=[item.spans for item in group],
            weights=[generator.uniform(0.3, 1) for _ in group],
            identity=group[0].identity,
            window_size=window_size,
            speed=speed,
            variability=generator.draw_log_uniform(0.006, 0.05 if kind == "hit" else 0.1),
            is_ordered=kind == "word",
        )
        if kind in ("sound", "note"):
            source.max_length = generator.draw_log_uniform(0.15, 5) * SAMPLE_RATE
            source.max_chain_count = 3 if generator.draw_flag(0.2) else 1
        sources.append(source)
    if is_broad and kind in ("call", "sound") and generator.draw_flag(0.25):
        sources[0] = BoutSource(sources[0], sources[0].identity)
    return sources


def _draw_recorded_family(kind: str, generator: Generator, catalog: Catalog) -> Family:
    is_broad = kind != "word" and generator.draw_flag(0.4)
    sources = _build_recorded_sources(generator, catalog, kind, _SOURCE_COUNT, is_broad=is_broad)
    family = Family(kind, sources, "sequence" if generator.draw_flag(0.35) else "overlapping")
    # Someone who labels broadly rarely leaves out a sound of the same sort.
    if kind != "word" and generator.draw_flag(0.75 if is_broad else 0.15):
        family.rival_presence = generator.uniform(0, 0.3)
    if kind == "word":
        family.layout, family.gap_range = "sequence", (0.004, 0.6)
    elif family.layout == "sequence":
        family.gap_range = (0.015, 0.8)
    if kind == "call":
        family.snr_range, family.scene_speed_deviation = (-4, 28), 0.06
    if generator.draw_flag((0.55 if kind == "call" else 0.3) * (0.5 if is_broad else 1)):
        clutter_kind = "call" if generator.draw_flag(0.7 if kind == "call" else 0.2) else "sound"
        clutter_count = generator.randint(1, 5)
        family.clutter = _build_recorded_sources(generator, catalog, clutter_kind, clutter_count)
    return family


def _draw_percussion_family(generator: Generator, catalog: Catalog) -> Family:
    kind = "synthetic_hit" if generator.draw_flag(0.2) else "hit"
    count, is_broad = generator.randint(CLASS_COUNT, 5), generator.draw_flag(0.4)
    return Family(
        "percussion",
        _build_recorded_sources(generator, catalog, kind, count, is_broad=is_broad),
        "grid" if generator.draw_flag(0.7) else "sequence",
        gap_range=(0.01, 0.5),
        snr_range=(6, 50),
        scene_speed_deviation=0.004,
        point_label_probability=0.6,
    )


def _draw_pitch_family(generator: Generator, catalog: Catalog) -> Family:
    """Classes that differ in pitch alone: sung notes, or the notes of one instrument."""
    sources: list[Source] = []
    if generator.draw_flag(0.7):
        speed = 2 ** generator.uniform(-0.2, 0.2)
        for item in _draw_related_classes(generator, catalog, "voice", _SOURCE_COUNT, 5):
            sources.append(RecordedSource([item.spans], [1], item.identity, 10**6, speed, 0.002))
    else:
        pool = catalog.get_pool(generator.choice(("note", "note", "tone")))
        span = generator.choice(pool.draw_class(generator).spans)
        max_length = generator.draw_log_uniform(0.15, 1.5) * SAMPLE_RATE
        for semitones in generator.sample(range(-6, 7), _SOURCE_COUNT):
            speed = 2 ** (semitones / 12)
            sources.append(RecordedSource([[span]], [1], -1, 1, speed, 0.003, max_length))
    return Family("pitch", sources, "sequence", (0.003, 0.25), (10, 40), 0.002, 0)


def _draw_tune_family(generator: Generator, catalog: Catalog) -> Family:
    """A tune or an alarm pattern, variations of it, and fragments as distractors."""
    pool = catalog.get_pool(generator.choice(("note", "note", "tone", "tone", "tone", "call")))
    spans = [generator.choice(pool.draw_class(generator).spans)]
    note_count = generator.randint(2, 6)
    interval = generator.draw_log_uniform(0.1, min(0.7, 2.2 / note_count)) * SAMPLE_RATE
    intervals = [interval * generator.choice((1, 1, 1, 1, 0.5, 1.5)) for _ in range(note_count)]
    max_length = interval * generator.uniform(0.35, 1) if generator.draw_flag(0.5) else 36_000
    is_alarm = generator.draw_flag(0.3)
    tunes = [[0 if is_alarm else generator.randint(-7, 7) for _ in range(note_count)]]
    while len(tunes) < CLASS_COUNT + 1:
        tune = list(tunes[0])
        if generator.draw_flag(0.25):
            generator.shuffle(tune)
        elif generator.draw_flag(0.2):
            shift = generator.choice((-7, -5, -3, 3, 5, 7))
            tune = [pitch + shift for pitch in tune]
        else:
            for index in generator.sample(range(note_count), generator.randint(1, note_count - 1)):
                tune[index] += generator.choice((-5, -4, -3, -2, 2, 3, 4, 5))
        if tune not in tunes:
            tunes.append(tune)
    tunes += [tunes[0][:1], tunes[0][: generator.randint(1, max(1, note_count // 2))]]
    variability = generator.draw_log_uniform(0.0005, 0.012)
    sources: list[Source] = []
    for tune in tunes:
        elements = [
            Element(spans, 2 ** (pitch / 12), max_length, note_interval)
            for pitch, note_interval in zip(tune, intervals, strict=False)
        ]
        sources.append(SequenceSource(elements, variability))
    return Family("tune", sources, "sequence", (0.25, 1.2), (0, 28), point_label_probability=0)


def _draw_phrase_family(generator: Generator, catalog: Catalog) -> Family:
    """Commands that share words, and other speech in the same voice."""
    words: list[list[Span]]
    if "speech" in catalog.pools and generator.draw_flag(0.3):
        span = generator.choice(catalog.pools["speech"].draw_class(generator).spans)
        middle = (span.start + span.end) // 2
        piece_length = (middle - span.start) // 5
        pieces = [
            span._replace(start=start, end=start + piece_length)
            for start in range(span.start, middle, piece_length)[:5]
        ]
        words = [
            [catalog.draw_excerpt(generator, piece, generator.randint(7000, 15_000))]
            for piece in pieces
        ]
        others = [
            catalog.draw_excerpt(generator, span._replace(start=middle), 50_000) for _ in range(4)
        ]
    else:
        if catalog.speakers and generator.draw_flag(0.75):
            vocabulary = generator.choice(catalog.speakers)
            words = generator.sample(vocabulary, 12)
        else:
            words = [
                item.spans for item in _draw_related_classes(generator, catalog, "word", 12, 25)
            ]
        others = [span for spans in words[5:] for span in spans[:3]]
    speed = 2 ** generator.uniform(-0.2, 0.2)
    variability, gap = generator.uniform(0.025, 0.07), generator.uniform(-800, 3000)
    sources: list[Source] = [
        SequenceSource([Element(words[index], speed) for index in pattern], variability, gap)
        for pattern in generator.choice(_PHRASE_PATTERNS)
    ]
    sentence = [Element(others, speed, 2 * SAMPLE_RATE)] * generator.randint(1, 3)
    sources += [SequenceSource(sentence, variability, gap)] * 2
    return Family("phrase", sources, "sequence", (0.1, 0.9), (6, 35), point_label_probability=0)


def _draw_running_speech_family(generator: Generator, catalog: Catalog) -> Family:
    if "unit" not in catalog.pools:
        return _draw_recorded_family("word", generator, catalog)
    speed = 2 ** generator.uniform(-0.15, 0.15)
    sources: list[Source] = [
        RunningSpeechSource(item.spans, item.identity, speed)
        for item in _draw_related_classes(generator, catalog, "unit", CLASS_COUNT, 25)
    ]
    return Family("running_speech", sources, "sequence", (0.002, 0.05), (12, 50), 0, 0)


def _draw_background_classes(generator: Generator, catalog: Catalog, kind: str) -> list[SoundClass]:
    """Independent draws: the neighbours of an ambience are often the same sound."""
    return [catalog.pools[kind].draw_class(generator) for _ in range(CLASS_COUNT)]


def _draw_excerpt_family(generator: Generator, catalog: Catalog) -> Family:
    """Excerpts of music, speech or ambience as classes, like ringtones."""
    kind = generator.choice(("music", "speech", "noise"))
    if kind not in catalog.pools:
        return _draw_recorded_family("sound", generator, catalog)
    sources: list[Source] = []
    for item in _draw_background_classes(generator, catalog, kind):
        length = int(generator.draw_log_uniform(0.15, 3) * SAMPLE_RATE)
        span = catalog.draw_excerpt(generator, generator.choice(item.spans), length)
        speed, variability = generator.draw_factor(0.15), generator.draw_log_uniform(0.002, 0.05)
        sources.append(RecordedSource([[span]], [1], item.identity, 1, speed, variability))
    return Family("excerpt", sources, "sequence", (0.1, 1.5), (6, 32), point_label_probability=0)


def _draw_sustained_family(generator: Generator, catalog: Catalog) -> Family:
    kind = generator.choice(("noise", "noise", "noise", "music"))
    if kind not in catalog.pools:
        return _draw_recorded_family("sound", generator, catalog)
    sources: list[Source] = [
        SustainedSource(item.spans, item.identity, generator.draw_factor(0.2))
        for item in _draw_background_classes(generator, catalog, kind)
    ]
    return Family("sustained", sources, "sequence", (0.05, 2), (6, 35), point_label_probability=0)


_FAMILIES: tuple[tuple[Callable[[Generator, Catalog], Family], float], ...] = (
    (partial(_draw_recorded_family, "sound"), 0.25),
    (partial(_draw_recorded_family, "call"), 0.21),
    (partial(_draw_recorded_family, "word"), 0.06),
    (partial(_draw_recorded_family, "note"), 0.02),
    (_draw_percussion_family, 0.11),
    (_draw_pitch_family, 0.06),
    (_draw_tune_family, 0.07),
    (_draw_phrase_family, 0.09),
    (_draw_running_speech_family, 0.07),
    (_draw_excerpt_family, 0.025),
    (_draw_sustained_family, 0.035),
)


def draw_family(generator: Generator, catalog: Catalog) -> Family:
    builders, weights = zip(*_FAMILIES, strict=True)
    family: Family = generator.choices(builders, weights)[0](generator, catalog)
    return family
