"""Event detection where sounds are isolated: clips in a row, birdsong, and noise without events."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks import common
from benchmarks.common import SAMPLE_RATE, Span, print_header, print_row
from protolab import Project
from protolab.audio.io.decode import decode_file
from protolab.formats.registry import read_labels
from protolab.training.event_evaluation import DEFAULT_SHOT_COUNT

# Dataset in bench/, and its classes to use; empty selects all.
_STREAM_CLASSES = {
    "digits": (),
    "commands": (),
    "percussion": (),
    "body": ("handclap", "snap", "stomp", "chestthump"),
}
_HOUSEHOLD_CLASSES = {"everyday": ("church_bells", "clock_alarm", "hen", "siren")}
_SEED_COUNT = 3
_MAX_SYLLABLE_GAP_SECONDS = 0.25


def benchmark_streams(data_directory: Path) -> None:
    print_header("Stream, 20 dB above room noise", "Events", "Precision", "Recall", "F1")
    for name, class_names in _STREAM_CLASSES.items():
        counts = np.zeros(3, int)
        for seed in range(_SEED_COUNT):
            examples, queries = common.split_dataset(
                data_directory / "bench" / name, class_names, seed
            )
            samples, references = common.build_stream(
                queries[:100], data_directory, room_index=seed % 2
            )
            with (
                common.create_temporary_directory() as directory,
                common.create_project(examples, directory / "project") as project,
            ):
                detections = _scan_spans(
                    project, common.write_wav(samples, directory / "stream.wav")
                )
            counts += (
                common.count_matches(detections, references),
                len(detections),
                len(references),
            )
        _print_metrics(name, *counts)


def benchmark_finch(data_directory: Path) -> None:
    """Only sequences of syllables are labelled, so detections between them are not counted."""
    songs = {
        path: _read_spans(path.with_suffix(".txt"))
        for path in sorted((data_directory / "long/finch").glob("*.flac"))
    }
    counts = np.zeros(3, int)
    for seed in range(_SEED_COUNT):
        paths = [list(songs)[i] for i in np.random.default_rng(seed).permutation(len(songs))]
        missing = {label: DEFAULT_SHOT_COUNT for spans in songs.values() for *_, label in spans}
        with (
            common.create_temporary_directory() as directory,
            Project.open(directory / "project") as project,
        ):
            while any(missing.values()) and len(paths) > len(songs) // 2:
                path, examples = paths.pop(), []
                for span in songs[path]:
                    if missing[span[2]]:
                        missing[span[2]] -= 1
                        examples.append(span)
                common.import_spans(project, path, examples)
            for path in paths:
                references = songs[path]
                detections = [
                    span for span in _scan_spans(project, path) if _is_in_sequence(span, references)
                ]
                counts += (
                    common.count_matches(detections, references),
                    len(detections),
                    len(references),
                )
    print_header("Recording", "Events", "Precision", "Recall", "F1")
    _print_metrics("finch", *counts)


def benchmark_warbler(data_directory: Path) -> None:
    path = next((data_directory / "long/warbler").glob("*.mp3"))
    songs = _read_spans(next(path.parent.glob("*.txt")))
    examples = [song for song in songs if song[2] != "?"][:3]
    with (
        common.create_temporary_directory() as directory,
        Project.open(directory / "project") as project,
    ):
        common.import_spans(project, path, examples)
        detections = _scan_spans(project, path)
    references = [(start, end, examples[0][2]) for start, end, _ in songs]
    queries = [song for song in references if song not in examples]
    false_positive_count = len(detections) - common.count_matches(detections, references)
    print(
        f"{common.count_matches(detections, queries)} of the {len(queries)} other songs detected, "
        f"with {false_positive_count} false positives"
    )


def benchmark_noise(data_directory: Path) -> None:
    """Count false alarms. The real rooms are short, so each is also reversed and resampled."""
    rng = np.random.default_rng(0)
    with common.create_temporary_directory() as directory:
        paths, real_seconds = [], 0.0
        for room_path in sorted((data_directory / "noise").glob("*.opus")):
            sound = decode_file(room_path)
            samples = np.concatenate([sound.samples, sound.samples[::-1]])
            for speed in (0.7, 0.85, 1.0, 1.2, 1.4):
                sample_rate = round(sound.sample_rate * speed)
                path = directory / f"{room_path.stem}{speed}.wav"
                paths.append(common.write_wav(samples, path, sample_rate))
                real_seconds += len(samples) / sample_rate
        spectral_slopes = np.linspace(0, 1, 6)
        for slope in spectral_slopes:
            spectrum = np.fft.rfft(rng.standard_normal(300 * SAMPLE_RATE))
            noise = np.fft.irfft(spectrum / (np.arange(len(spectrum)) + 9000) ** slope)
            envelope = 1 + 0.4 * np.sin(np.arange(len(noise)) / SAMPLE_RATE * rng.uniform(0.1, 2))
            samples = 0.02 * envelope * noise / noise.std()
            paths.append(common.write_wav(samples, directory / f"noise{slope}.wav"))
        print_header(
            "Project",
            f"False alarms in {real_seconds / 60:.0f} min of real and "
            f"{5 * len(spectral_slopes)} min of synthetic noise",
        )
        for name, class_names in (_STREAM_CLASSES | _HOUSEHOLD_CLASSES).items():
            examples, _ = common.split_dataset(data_directory / "bench" / name, class_names)
            with common.create_project(examples, directory / name) as project:
                print_row(name, len(project.scan(paths)))


def _read_spans(label_path: Path) -> list[Span]:
    return [(label.start, label.end, label.text) for label in read_labels(label_path).labels]


def _scan_spans(project: Project, path: Path) -> list[Span]:
    return [(event.start, event.end, event.label) for event in project.scan(path)]


def _is_in_sequence(span: Span, references: list[Span]) -> bool:
    midpoint = (span[0] + span[1]) / 2
    gaps = [
        (previous[1], following[0])
        for previous, following in pairwise(references)
        if following[0] - previous[1] < _MAX_SYLLABLE_GAP_SECONDS
    ]
    return any(start <= midpoint <= end for start, end, *_ in [*references, *gaps])


def _print_metrics(name: str, match_count: int, detection_count: int, reference_count: int) -> None:
    precision, recall = match_count / max(1, detection_count), match_count / reference_count
    f1 = 2 * match_count / (detection_count + reference_count)
    print_row(name, reference_count, f"{precision:.2f}", f"{recall:.2f}", f"{f1:.2f}")
