"""Shared by the benchmarks: arguments, tables, timing, temporary projects and test streams."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

from protolab.api.project import Project
from protolab.audio.io.decode import decode_file
from protolab.audio.io.files import find_class_files, get_group_key
from protolab.audio.io.wav import encode_wav
from protolab.audio.sound import Sound
from protolab.training.event_evaluation import EvaluationProtocol, LabelledEvent, match_events
from tests.support.sound_server import SoundServer

SAMPLE_RATE = 48_000
type Span = tuple[float, float, str]  # Start and end in seconds, and label
_COLLAR_SECONDS = EvaluationProtocol().collar_seconds


def run_benchmarks(description: str | None, parts: Mapping[str, Callable[[Path], None]]) -> None:
    """Parse the command line, and call each selected part with the data directory."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a directory laid out as in docs/benchmarks.md")
    parser.add_argument("--only", nargs="+", choices=list(parts), help="run only these parts")
    arguments = parser.parse_args()
    for name in arguments.only or parts:
        print(f"\n## {name}\n", flush=True)
        parts[name](arguments.data)


def print_row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def measure_duration(
    action: Callable[[], object],
    repeat_count: int = 1,
    warm_up_count: int = 0,
    setup: Callable[[], object] = lambda: None,
) -> float:
    """Return the median wall-clock time of `action` in seconds."""
    durations = []
    for _ in range(warm_up_count + repeat_count):
        setup()
        start = time.perf_counter()
        action()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations[warm_up_count:])


def measure_interleaved(
    *actions: tuple[Callable[[], object], int], round_count: int
) -> list[float]:
    """Return the median seconds of each (action, repeat count), interleaved to even out load."""
    durations = [
        [measure_duration(action, count) for action, count in actions]
        for _ in range(round_count + 1)
    ]
    return np.median(durations[1:], 0).tolist()


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


@contextmanager
def start_sound_server() -> Iterator[SoundServer]:
    with closing(SoundServer()) as server, mock.patch.dict(os.environ, server.environment):
        yield server


def write_wav(samples: np.ndarray, path: Path, sample_rate: int = SAMPLE_RATE) -> Path:
    path.write_bytes(encode_wav(Sound(samples.astype(np.float32), sample_rate)))
    return path


def split_dataset(
    directory: Path, names: Sequence[str] = (), seed: int = 0, shots: int = 5
) -> tuple[dict[str, list[Path]], list[tuple[Path, str]]]:
    """Return the examples of each class in `names` (default: all), and the shuffled queries.

    Queries come from other speakers or recordings than the examples, where over 20 do.
    """
    rng = np.random.default_rng(seed)
    examples, queries = {}, []
    for name, paths in find_class_files(directory).items():
        if name in names or not names:
            shuffled = [paths[index] for index in rng.permutation(len(paths))]
            examples[name], remaining = shuffled[:shots], shuffled[shots:]
            example_groups = set(map(get_group_key, examples[name]))
            disjoint = [path for path in remaining if get_group_key(path) not in example_groups]
            queries += [(path, name) for path in (disjoint if len(disjoint) > 20 else remaining)]
    return examples, [queries[index] for index in rng.permutation(len(queries))]


def create_project(examples: Mapping[str, Sequence[Path]], directory: Path) -> Project:
    project = Project.open(directory)
    for name, paths in examples.items():
        project.add(paths, name)
    return project


def import_spans(project: Project, audio_path: Path, spans: Sequence[Span]) -> None:
    """Add `spans` of a recording as examples, through an Audacity label file."""
    with create_temporary_directory() as directory:
        rows = "".join(f"{start}\t{end}\t{label}\n" for start, end, label in spans)
        (directory / "labels.txt").write_text(rows, encoding="utf-8")
        project.import_labels(directory / "labels.txt", audio_path)


def load_room_noise(data_directory: Path, seconds: float, room_index: int = 0) -> np.ndarray:
    """Return one of the recorded rooms, looped, with an RMS of 1."""
    path = sorted((data_directory / "noise").glob("*.opus"))[room_index]
    noise = decode_file(path).resample(SAMPLE_RATE)[SAMPLE_RATE:-SAMPLE_RATE]
    return np.resize(
        np.concatenate([noise, noise[::-1]]) / noise.std(), round(seconds * SAMPLE_RATE)
    )


def measure_active_span(
    samples: np.ndarray, sample_rate: int = SAMPLE_RATE, range_db: float = 20
) -> tuple[int, int, float]:
    """Return the first and last sample within `range_db` of the loudest 10 ms, and their RMS."""
    frame_length = sample_rate // 100
    frames = np.pad(samples, (0, -len(samples) % frame_length)).reshape(-1, frame_length)
    energy = np.square(frames).mean(1)
    active = np.flatnonzero(energy >= energy.max() / 10 ** (range_db / 10))
    first, last = int(active[0]) * frame_length, int(active[-1] + 1) * frame_length
    return first, last, float(energy[active].mean() ** 0.5)


def build_stream(
    clips: Sequence[tuple[Path, str]],
    data_directory: Path,
    snr_db: float = 20,
    gap_seconds: float = 0.6,
    room_index: int = 0,
) -> tuple[np.ndarray, list[Span]]:
    """Concatenate labelled clips over room noise. Return the samples and the clips' spans."""
    parts, references, position = [np.zeros(SAMPLE_RATE)], [], SAMPLE_RATE
    for path, label in clips:
        samples = decode_file(path).resample(SAMPLE_RATE)
        first, last, rms = measure_active_span(samples)
        samples = samples[: last + SAMPLE_RATE] * 0.05 / rms
        references.append(
            ((position + first) / SAMPLE_RATE, (position + last) / SAMPLE_RATE, label)
        )
        parts += [samples, np.zeros(round(gap_seconds * SAMPLE_RATE))]
        position += len(samples) + len(parts[-1])
    foreground = np.concatenate(parts)
    noise = load_room_noise(data_directory, len(foreground) / SAMPLE_RATE, room_index)
    return foreground + noise * 0.05 / 10 ** (snr_db / 20), references


def count_matches(detections: Sequence[Span], references: Sequence[Span]) -> int:
    """Count the true positives in one recording, by the criteria of `event_evaluation`."""
    events = ([LabelledEvent(Path(), *span) for span in each] for each in (detections, references))
    return sum(match is not None for match in match_events(*events, _COLLAR_SECONDS))
