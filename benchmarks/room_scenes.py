"""Write the room scenes: examples recorded alone, then heard among other sounds.

Each dataset has five example recordings for each class, and one query recording for each background
(speech, music, kitchen). Events lie 0 to 12 dB above the background, in a reverberant room, among
near misses labelled "other". `distractors` holds audio without any event.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from scipy import signal

from benchmarks import common, room_sounds
from benchmarks.material import write_wav
from benchmarks.room_sounds import SAMPLE_RATE, SpeechSynthesizer, read_samples
from protolab.training.event_evaluation import DEFAULT_SHOT_COUNT, IGNORED_LABEL

_EVENTS_PER_CLASS = 7  # In each query recording
_NEAR_MISS_COUNT = 12  # In each query recording
_BACKGROUND_RMS = 0.02
_EXAMPLE_RMS = 0.06
_PHRASES = ("lights on", "lights off", "lights dim")
_NEAR_MISS_PHRASES = (
    "lights", "carry on", "take it off", "nights are long", "it is rather dim", "likes them all",
    "the light is nice", "write it down", "is dinner ready", "my socks", "what time is it",
    "right on time",
)  # fmt: skip
SENTENCE_PARTS = (
    ("My sister", "The driver", "Nobody here", "A friend of mine", "Our neighbour"),
    ("likes to wait", "might walk", "often writes", "never sits", "tries to read"),
    ("on the platform", "in the dim hall", "off the main road", "at night"),
)

type Clips = Sequence[np.ndarray]


@dataclass(frozen=True)
class SceneSounds:
    """The first `DEFAULT_SHOT_COUNT` clips of a class are its examples; the others are queries."""

    classes: dict[str, Clips]
    near_misses: Clips


def write_room_scenes(data_directory: Path, output_directory: Path) -> None:
    rng = np.random.default_rng(0)
    synthesizer = SpeechSynthesizer()
    backgrounds = load_backgrounds(data_directory, rng)
    room_noise = _normalize_rms(read_samples(data_directory / "noise/boiler.opus"))
    datasets = {
        "hits": load_hits(data_directory, rng),
        "household": build_household_sounds(data_directory, rng),
        "phrases": synthesize_phrases(synthesizer, rng),
    }
    for name, sounds in datasets.items():
        directory = output_directory / name
        for label, clips in sounds.classes.items():
            for index, clip in enumerate(clips[:DEFAULT_SHOT_COUNT]):
                path = directory / f"example_{label.replace(' ', '_')}_{index}.wav"
                write_example(path, label, clip, room_noise, rng)
        for index, (background_name, background) in enumerate(backgrounds.items()):
            events = select_events(sounds, index, rng)
            _write_scene(directory / f"scene_{background_name}.wav", events, background, rng)
        (directory / "protocol.json").write_text(json.dumps({"across_recordings": True}))
    _write_distractors(data_directory, output_directory / "distractors", synthesizer, rng)


def load_hits(data_directory: Path, rng: np.random.Generator) -> SceneSounds:
    def load_clips(name: str) -> list[np.ndarray]:
        paths = sorted((data_directory / "bench" / name).glob("*.opus"))
        return [read_samples(paths[index]) for index in rng.permutation(len(paths))]

    near_miss_names = ("percussion/castanets", "percussion/bongos", "body/chestthump")
    return SceneSounds(
        classes={label: load_clips(f"body/{label}") for label in ("handclap", "snap", "stomp")},
        near_misses=[clip for name in near_miss_names for clip in load_clips(name)[:6]],
    )


def build_household_sounds(data_directory: Path, rng: np.random.Generator) -> SceneSounds:
    notes = room_sounds.DOORBELL_NOTES_HZ
    barks = room_sounds.extract_barks(data_directory / "train/esc10/dog_bark")
    return SceneSounds(
        classes={
            "doorbell": [room_sounds.synthesize_chime(notes, rng) for _ in range(12)],
            "alarm": [
                room_sounds.synthesize_beeps(rng.normal(3100, 8), 4, 0.15) for _ in range(12)
            ],
            "dog": [barks[index] for index in rng.permutation(len(barks))],
        },
        near_misses=[
            room_sounds.synthesize_chime(notes[:1], rng),
            room_sounds.synthesize_chime(sorted(notes), rng),
            room_sounds.synthesize_chime((784.0, 698.5, 440.0, 493.9), rng),
            room_sounds.synthesize_beeps(3100, 1, 0.15),
            room_sounds.synthesize_beeps(3100, 1, 0.08),
            room_sounds.synthesize_beeps(2050, 3, 0.35),
        ],
    )


def synthesize_phrases(synthesizer: SpeechSynthesizer, rng: np.random.Generator) -> SceneSounds:
    clip_count = DEFAULT_SHOT_COUNT + 3 * _EVENTS_PER_CLASS
    return SceneSounds(
        classes={
            phrase: [synthesizer.synthesize_text(phrase, rng) for _ in range(clip_count)]
            for phrase in _PHRASES
        },
        near_misses=[synthesizer.synthesize_text(text, rng) for text in _NEAR_MISS_PHRASES],
    )


def load_backgrounds(data_directory: Path, rng: np.random.Generator) -> dict[str, np.ndarray]:
    def concatenate_files(*patterns: str) -> np.ndarray:
        """Return 150 s of the matching files in random order, each with an RMS of 1."""
        paths = sorted(path for pattern in patterns for path in data_directory.glob(pattern))
        length, parts = 150 * SAMPLE_RATE, []
        while sum(map(len, parts)) < length:
            samples = read_samples(paths[rng.integers(len(paths))])
            first, last, rms = measure_active_span(samples)
            parts.append(_apply_fades(samples[first:last] / rms))
        return _normalize_rms(np.concatenate(parts)[:length])

    instruments = ("acoustic_guitar", "cello", "clarinet", "flute", "saxophone", "violin_or_fiddle")
    appliances = ("pouring_water", "washing_machine", "water_drops", "drinking_sipping")
    room_noise = concatenate_files("noise/*.opus")
    mixtures = {
        "speech": concatenate_files("events/spoken_words/*.opus") + 0.15 * room_noise,
        "music": concatenate_files(*(f"bench/instruments/{name}/*.opus" for name in instruments))
        + 0.7 * concatenate_files("events/sung_notes/*.opus")
        + 0.5 * concatenate_files("events/drums_solo/*.opus"),
        "kitchen": concatenate_files(*(f"bench/everyday/{name}/*.opus" for name in appliances))
        + 0.6 * room_noise,
    }
    return {name: _normalize_rms(samples) for name, samples in mixtures.items()}


def select_events(
    sounds: SceneSounds, scene_index: int, rng: np.random.Generator
) -> list[tuple[str, np.ndarray]]:
    """Return a scene's labelled clips in random order. Clips repeat only when all are used."""

    def select_clips(clips: Clips, count: int) -> list[np.ndarray]:
        return [clips[(scene_index * count + index) % len(clips)] for index in range(count)]

    events = [(IGNORED_LABEL, clip) for clip in select_clips(sounds.near_misses, _NEAR_MISS_COUNT)]
    for label, clips in sounds.classes.items():
        events += [
            (label, clip) for clip in select_clips(clips[DEFAULT_SHOT_COUNT:], _EVENTS_PER_CLASS)
        ]
    return [events[index] for index in rng.permutation(len(events))]


def write_example(
    path: Path, label: str, clip: np.ndarray, room_noise: np.ndarray, rng: np.random.Generator
) -> None:
    """Record `clip` close to the microphone, 35 dB above the room noise."""
    clip = np.pad(apply_reverb(clip, 0.3, 14, rng), SAMPLE_RATE // 2)
    first, last, rms = measure_active_span(clip)
    noise = np.resize(np.roll(room_noise, rng.integers(len(room_noise))), len(clip))
    _write_recording(path, _EXAMPLE_RMS * (clip / rms + noise / 56), [(first, last, label)])


def _write_scene(
    path: Path,
    events: Sequence[tuple[str, np.ndarray]],
    background: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Mix `events` into `background`. Labels cover the direct sound, without the reverberation."""
    decay_seconds = rng.uniform(0.35, 0.65)
    samples = np.roll(background, rng.integers(len(background)))
    samples = _normalize_rms(apply_reverb(samples, decay_seconds, 3, rng))
    position, spans = 2 * SAMPLE_RATE, []
    for label, clip in events:
        first, last, _ = measure_active_span(clip)
        reverberant = apply_reverb(clip, decay_seconds, rng.uniform(0, 8), rng)
        gain = 10 ** (rng.uniform(0, 12) / 20) / np.std(reverberant[first:last])
        samples[position : position + len(reverberant)] += gain * reverberant
        spans.append((position + first, position + last, label))
        position += last + round(rng.uniform(0.8, 2.2) * SAMPLE_RATE)
    _write_recording(path, _BACKGROUND_RMS * samples[: position + SAMPLE_RATE], spans)


def _write_distractors(
    data_directory: Path, directory: Path, synthesizer: SpeechSynthesizer, rng: np.random.Generator
) -> None:
    """Write read speech, singing, and other sentences in the voice of the phrases."""
    sentences = [" ".join(parts) for parts in product(*SENTENCE_PARTS)]
    sources: dict[str, Callable[[], Clips]] = {
        "speech": lambda: _read_directory(data_directory / "events/spoken_words"),
        "songs": lambda: _read_directory(data_directory / "events/sung_notes"),
        "same_voice": lambda: [synthesizer.synthesize_text(text, rng) for text in sentences],
    }
    for name, load_clips in sources.items():
        pause = (0, round(0.4 * SAMPLE_RATE))
        samples = np.concatenate([np.pad(_normalize_rms(clip), pause) for clip in load_clips()])
        samples = apply_reverb(samples, 0.45, 6, rng)
        noise = rng.standard_normal(len(samples)) / 100
        write_wav(directory / f"{name}.wav", [0.04 * (_normalize_rms(samples) + noise)])


def _read_directory(directory: Path) -> list[np.ndarray]:
    return [read_samples(path) for path in sorted(directory.glob("*.opus"))]


def _write_recording(
    path: Path, samples: np.ndarray, spans: Sequence[tuple[int, int, str]]
) -> None:
    write_wav(path, [samples / max(1, np.abs(samples).max())], SAMPLE_RATE)
    rows = (f"{a / SAMPLE_RATE:.3f}\t{b / SAMPLE_RATE:.3f}\t{label}\n" for a, b, label in spans)
    path.with_suffix(".txt").write_text("".join(rows))


def apply_reverb(
    samples: np.ndarray, decay_seconds: float, direct_ratio_db: float, rng: np.random.Generator
) -> np.ndarray:
    """Convolve with a synthetic impulse response whose RT60 is `decay_seconds`."""
    times = np.arange(round(decay_seconds * SAMPLE_RATE)) / SAMPLE_RATE
    noise = rng.standard_normal(len(times))
    low_band = signal.sosfilt(signal.butter(1, 3000, fs=SAMPLE_RATE, output="sos"), noise)
    decay = 10 ** (-3 * times / decay_seconds)
    response = (low_band * decay + (noise - low_band) * decay**2) * (times > 0.004)
    response *= 10 ** (-direct_ratio_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return signal.oaconvolve(samples, response)


def measure_active_span(samples: np.ndarray) -> tuple[int, int, float]:
    """Return the bounds of the samples within 25 dB of the peak level, and the RMS between."""
    first, last, _ = common.measure_active_span(samples, SAMPLE_RATE, range_db=25)
    return first, last, float(np.std(samples[first:last]))


def _apply_fades(samples: np.ndarray) -> np.ndarray:
    distance_to_edge = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
    return samples * np.minimum(1, distance_to_edge / (0.01 * SAMPLE_RATE))


def _normalize_rms(samples: np.ndarray) -> np.ndarray:
    return samples / samples.std()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="laid out as in docs/benchmarks.md")
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    write_room_scenes(arguments.data_directory, arguments.output_directory)
