"""The scenes of the live benchmark, from the sounds and backgrounds of `room_scenes`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import room_scenes
from benchmarks.room_scenes import SceneSounds
from benchmarks.room_sounds import SAMPLE_RATE, SpeechSynthesizer, read_samples
from protolab.api.project import Project
from protolab.training.event_evaluation import DEFAULT_SHOT_COUNT, IGNORED_LABEL

_BACKGROUND_RMS = 0.02
_LEAD_SECONDS = 4.0
_OTHER_SENTENCE_COUNT = 8  # Besides the near misses

type LabelledClip = tuple[str, np.ndarray]


@dataclass(frozen=True)
class Scene:
    """`events` holds start, end and label. Near misses have `IGNORED_LABEL`."""

    name: str
    samples: np.ndarray
    events: list[tuple[float, float, str]]


def create_household_scenes(data_directory: Path, directory: Path) -> tuple[Project, list[Scene]]:
    rng = np.random.default_rng(1)
    sounds = room_scenes.build_household_sounds(data_directory, rng)
    scenes = [
        _mix_scene(name, room_scenes.select_events(sounds, index, rng), background, (0, 12), rng)
        for index, (name, background) in enumerate(_load_backgrounds(data_directory).items())
    ]
    return _create_project(data_directory, directory, sounds, rng), scenes


def create_command_scene(data_directory: Path, directory: Path) -> tuple[Project, Scene]:
    rng, synthesizer = np.random.default_rng(2), SpeechSynthesizer()
    sounds = room_scenes.synthesize_phrases(synthesizer, rng)
    sentences = [" ".join(parts) for parts in product(*room_scenes.SENTENCE_PARTS)]
    clips = room_scenes.select_events(sounds, 0, rng) + [
        (IGNORED_LABEL, synthesizer.synthesize_text(str(text), rng))
        for text in rng.choice(sentences, _OTHER_SENTENCE_COUNT, replace=False)
    ]
    clips = [clips[index] for index in rng.permutation(len(clips))]
    backgrounds = _load_backgrounds(data_directory)
    radio = backgrounds["speech"] + 0.5 * backgrounds["music"]
    scene = _mix_scene("radio 10 dB below", clips, radio, (10, 10), rng)
    return _create_project(data_directory, directory, sounds, rng), scene


def create_hit_scenes(data_directory: Path, directory: Path) -> tuple[Project, list[Scene]]:
    rng = np.random.default_rng(3)
    sounds = room_scenes.load_hits(data_directory, rng)
    queries = [
        (label, clip)
        for label, clips in sounds.classes.items()
        for clip in clips[DEFAULT_SHOT_COUNT:]
    ]
    room_noise = read_samples(data_directory / "noise/boiler.opus")
    music = _load_backgrounds(data_directory)["music"]
    scenes = []
    for name, hit_count, interval_seconds, background, snr_range_db in (
        ("alone, one a second", 20, 1.0, room_noise, (27, 33)),
        ("alone, eight a second", 64, 0.125, room_noise, (27, 33)),
        ("over music, four a second", 60, 0.25, music, (6, 12)),
    ):
        clips = [queries[index] for index in rng.integers(len(queries), size=hit_count)]
        scenes.append(_mix_scene(name, clips, background, snr_range_db, rng, interval_seconds))
    return _create_project(data_directory, directory, sounds, rng), scenes


@cache
def _load_backgrounds(data_directory: Path) -> dict[str, np.ndarray]:
    return room_scenes.load_backgrounds(data_directory, np.random.default_rng(0))


def _create_project(
    data_directory: Path, directory: Path, sounds: SceneSounds, rng: np.random.Generator
) -> Project:
    """Five examples of each class, recorded close to the microphone in a quiet room."""
    project = Project.open(directory / "project")
    room_noise = read_samples(data_directory / "noise/boiler.opus")
    for label, clips in sounds.classes.items():
        paths = [directory / f"{label} {index}.wav" for index in range(DEFAULT_SHOT_COUNT)]
        for path, clip in zip(paths, clips, strict=False):
            room_scenes.write_example(path, label, clip, room_noise / room_noise.std(), rng)
        project.add(paths, label)
    return project


def _mix_scene(
    name: str,
    clips: Sequence[LabelledClip],
    background: np.ndarray,
    snr_range_db: tuple[float, float],
    rng: np.random.Generator,
    interval_seconds: float | None = None,
) -> Scene:
    """Onsets are `interval_seconds` apart, or else each follows a pause of 0.8 to 1.6 s."""
    parts, events, start = [], [], _LEAD_SECONDS
    for label, clip in clips:
        first, last, _ = room_scenes.measure_active_span(clip)
        reverberant = room_scenes.apply_reverb(clip, 0.4, rng.uniform(4, 10), rng)
        gain = 10 ** (rng.uniform(*snr_range_db) / 20) / np.std(reverberant[first:last])
        parts.append((round(start * SAMPLE_RATE) - first, gain * reverberant))
        events.append((start, start + (last - first) / SAMPLE_RATE, label))
        start += interval_seconds or (last - first) / SAMPLE_RATE + rng.uniform(0.8, 1.6)
    samples = np.resize(background / background.std(), round((start + 2) * SAMPLE_RATE))
    for index, part in parts:
        samples[index : index + len(part)] += part[: len(samples) - index]
    gain = min(_BACKGROUND_RMS, 0.9 / np.abs(samples).max())
    return Scene(name, (gain * samples).astype(np.float32), events)
