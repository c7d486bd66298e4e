"""Live listening with default settings: what fires, how soon, at what load, and for how long.

`household`, `commands`, `hits` and `percussion` play in real time through PortAudio, and take about
seven minutes together. `distractors` and `eight-hours` feed the same stream as fast as it runs.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from benchmarks import common, live_scenes
from benchmarks.common import print_header, print_row
from benchmarks.live_playback import Playback, play_scenes
from benchmarks.room_sounds import SAMPLE_RATE, read_samples
from protolab.api.project import Project
from protolab.audio.devices.ring_buffer import RingBuffer
from protolab.audio.sound import Sound
from protolab.common.jobs import run_job
from protolab.services.monitoring.events import MonitoringUpdate
from protolab.services.monitoring.live_model import build_live_model
from protolab.services.monitoring.live_stream import CapturedBlock, LiveStream
from protolab.training.event_evaluation import IGNORED_LABEL

_MAX_DELAY_SECONDS = 0.8  # From the end of a sound to its message
_MAX_HIT_DELAY_SECONDS = 0.4  # From the onset
_COMMAND_DEADLINE_SECONDS = 0.3
_SOAK_MINUTES = 8 * 60


@dataclass(frozen=True)
class Outcome:
    """Each message is counted once: as correct, as wrong, for a near miss, or as an extra."""

    event_count: int
    onset_delays: list[float]  # Of the correct messages
    end_delays: list[float]
    wrong_count: int  # During an event of another class
    near_miss_count: int
    fired_near_miss_count: int
    extra_count: int

    def format_correct(self, count: int | None = None) -> str:
        count = len(self.onset_delays) if count is None else count
        return f"{count} of {self.event_count} ({count / self.event_count:.0%})"


def match_messages(playback: Playback, is_percussive: bool = False) -> Outcome:
    """Give each event the earliest unused message of its label, from its onset on."""
    unused, onset_delays, end_delays = list(playback.messages), [], []

    def list_messages(start: float, end: float) -> list[tuple[float, str]]:
        limit = start + _MAX_HIT_DELAY_SECONDS if is_percussive else end + _MAX_DELAY_SECONDS
        return [message for message in unused if start <= message[0] <= limit]

    events = [event for event in playback.events if event[2] != IGNORED_LABEL]
    for start, end, label in events:
        if message := next((each for each in list_messages(start, end) if each[1] == label), None):
            unused.remove(message)
            onset_delays.append(message[0] - start)
            end_delays.append(message[0] - end)
    near_misses = [list_messages(*each[:2]) for each in playback.events if each[2] == IGNORED_LABEL]
    wrong = {m for start, end, label in events for m in list_messages(start, end) if m[1] != label}
    return Outcome(
        event_count=len(events),
        onset_delays=onset_delays,
        end_delays=end_delays,
        wrong_count=len(wrong),
        near_miss_count=len(near_misses),
        fired_near_miss_count=sum(map(bool, near_misses)),
        extra_count=len(set(unused).difference(wrong, *near_misses)),
    )


def measure_household(data_directory: Path) -> None:
    print("Targets: 95% found; no near miss fires; under 15% of one core.\n")
    print_header(
        "Doorbell, alarm and dog over", "Found", "Near misses fired", "Other messages", "CPU"
    )
    with common.create_temporary_directory() as directory:
        project, scenes = live_scenes.create_household_scenes(data_directory, directory)
        with project:
            playbacks = play_scenes(project, scenes)
    for scene, playback in zip(scenes, playbacks, strict=True):
        outcome = match_messages(playback)
        print_row(
            scene.name,
            outcome.format_correct(),
            f"{outcome.fired_near_miss_count} of {outcome.near_miss_count}",
            outcome.wrong_count + outcome.extra_count,
            f"{playback.cpu_share:.0%}",
        )


def measure_commands(data_directory: Path) -> None:
    print("Targets: 95% right within 300 ms; no wrong command; 1 in 20 other sentences fires.\n")
    print_header(
        "Lights on, off and dim",
        *("Right", "Within 300 ms of the end", "Median delay", "Wrong commands"),
        *("Other sentences fired", "Other messages"),
    )
    with common.create_temporary_directory() as directory:
        project, scene = live_scenes.create_command_scene(data_directory, directory)
        with project:
            outcome = match_messages(*play_scenes(project, [scene]))
    print_row(
        scene.name,
        outcome.format_correct(),
        outcome.format_correct(
            sum(each <= _COMMAND_DEADLINE_SECONDS for each in outcome.end_delays)
        ),
        _format_median(outcome.end_delays, outcome.event_count),
        outcome.wrong_count,
        f"{outcome.fired_near_miss_count} of {outcome.near_miss_count}",
        outcome.extra_count,
    )


def measure_hits(data_directory: Path) -> None:
    print("Targets: 95% right alone, 85% over music; one message a hit; a median of 50 ms.\n")
    print_header(
        "Claps, snaps and stomps",
        "Right within 0.4 s",
        "Messages",
        "Median delay from the onset",
        "CPU",
    )
    with common.create_temporary_directory() as directory:
        project, scenes = live_scenes.create_hit_scenes(data_directory, directory)
        with project:
            for scene in scenes:
                (playback,) = play_scenes(project, [scene])
                outcome = match_messages(playback, is_percussive=True)
                delay, cpu = (
                    _format_median(outcome.onset_delays, outcome.event_count),
                    f"{playback.cpu_share:.0%}",
                )
                print_row(scene.name, outcome.format_correct(), len(playback.messages), delay, cpu)


def measure_percussion(data_directory: Path) -> None:
    names = ("tambourine", "maracas", "djembe")
    examples, queries = common.split_dataset(data_directory / "bench/percussion", names)
    samples, events = common.build_stream(queries, data_directory)
    samples = Sound(samples.astype(np.float32), common.SAMPLE_RATE).resample(SAMPLE_RATE)
    scene = live_scenes.Scene(", ".join(names), samples, events)
    print_header("Five examples each", "Right as files", "Through the microphone", "Messages")
    with (
        common.create_temporary_directory() as directory,
        common.create_project(examples, directory / "project") as project,
    ):
        labels = {Path(each.path): each.label for each in project.classify([p for p, _ in queries])}
        (playback,) = play_scenes(project, [scene])
    outcome = match_messages(playback, is_percussive=True)
    file_count = sum(labels[path] == label for path, label in queries)
    correct = outcome.format_correct(file_count), outcome.format_correct()
    print_row(scene.name, *correct, len(playback.messages))


def measure_distractors(data_directory: Path) -> None:
    print("Target: at most one false alarm an hour from the doorbell, alarm and dog.\n")
    print_header("Audio without them", "Minutes", "False alarms")
    with common.create_temporary_directory() as directory:
        project, _ = live_scenes.create_household_scenes(data_directory, directory)
        with project:
            for pattern in ("events/spoken_words/*", "events/sung_notes/*", "noise/*"):
                parts = list(map(read_samples, sorted(data_directory.glob(f"{pattern}.opus"))))
                updates = _stream_audio(project, (0.04 * part / part.std() for part in parts))
                count = sum(len(update.begun) for update in updates)
                print_row(pattern[:-2], f"{sum(map(len, parts)) / SAMPLE_RATE / 60:.1f}", count)


def measure_eight_hours(data_directory: Path) -> None:
    """One minute of room noise with one clap, repeated."""
    with common.create_temporary_directory() as directory:
        project, _ = live_scenes.create_hit_scenes(data_directory, directory)
        minute = np.resize(read_samples(data_directory / "noise/boiler.opus"), 60 * SAMPLE_RATE)
        minute *= 0.001 / minute.std()
        clap = read_samples(directory / "handclap 0.wav")
        minute[30 * SAMPLE_RATE :][: len(clap)] += clap
        resident_megabytes = []

        def iter_minutes() -> Iterator[np.ndarray]:
            for _ in range(_SOAK_MINUTES):
                yield minute
                resident_megabytes.append(psutil.Process().memory_info().rss / 1e6)

        started_at = time.process_time()
        with project:
            updates = _stream_audio(project, iter_minutes())
            starts = [event.start for update in updates for event in update.ended]
    offsets = [start % 60 for start in starts if 30 <= start % 60 <= 32]
    print_header(
        "Claps", "Found", "Other events", "Drift", "Memory after 1/8 and at the end", "CPU time"
    )
    print_row(
        _SOAK_MINUTES,
        len(offsets),
        len(starts) - len(offsets),
        f"{1000 * np.ptp(offsets):.1f} ms" if offsets else "–",
        f"{resident_megabytes[_SOAK_MINUTES // 8]:.0f} MB, {resident_megabytes[-1]:.0f} MB",
        f"{time.process_time() - started_at:.0f} s",
    )


def _stream_audio(project: Project, parts: Iterable[np.ndarray]) -> Iterator[MonitoringUpdate]:
    """Run the window's stream, with its scores and unknown sounds, on 5 s blocks."""
    session, ring_buffer = project.session, RingBuffer(SAMPLE_RATE)
    model = run_job(build_live_model(session, run_job(session.fit_classifier())))
    stream = LiveStream(model.detector, CapturedBlock(ring_buffer, 0, time.time()), 0, True)
    for part in parts:
        for start in range(0, len(part), 5 * SAMPLE_RATE):
            ring_buffer.write(part[start : start + 5 * SAMPLE_RATE])
            yield stream.process_block(
                CapturedBlock(ring_buffer, ring_buffer.written_count, time.time())
            )
    yield stream.flush_events()


def _format_median(delays: list[float], event_count: int) -> str:
    """An event without a correct message counts as infinitely late."""
    median = np.median(delays + [np.inf] * (event_count - len(delays)))
    return f"{1000 * median:.0f} ms" if np.isfinite(median) else "most are late or missed"


if __name__ == "__main__":
    common.run_benchmarks(
        __doc__,
        {
            "household": measure_household,
            "commands": measure_commands,
            "hits": measure_hits,
            "percussion": measure_percussion,
            "distractors": measure_distractors,
            "eight-hours": measure_eight_hours,
        },
    )
