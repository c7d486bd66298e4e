"""Frame times of the editor while it pans and zooms a long recording with many detections."""

import argparse
import time
import wave
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np
from PySide6.QtWidgets import QApplication

from benchmarks import common
from benchmarks.window import open_window, wait_until
from protolab.services.session import Session
from protolab.storage.document import Document
from protolab.viewmodels.workspace import Workspace
from tests.support.surveys import link_recordings, store_run

SAMPLE_RATE = 16_000
CLASS_NAMES = ("Frog", "Owl", "Cricket")
DETECTIONS_PER_HOUR = 3000


def create_project(directory: Path, hours: int) -> Path:
    rng = np.random.default_rng(0)
    minute = rng.normal(0, 300, 60 * SAMPLE_RATE).astype("<i2").tobytes()
    with wave.open(str(directory / "long.wav"), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for _ in range(60 * hours):
            file.writeframes(minute)
    with closing(Document(directory / "project", create=True)) as document:
        document.lock()
        session = Session(document)
        (recording,) = link_recordings(session, directory / "long.wav")
        with document.edit("Label") as transaction:
            for start, name in enumerate(CLASS_NAMES):
                class_id = transaction.add_class(name).id
                transaction.add_annotation(
                    recording, start, start + 1, class_id=class_id, is_example=True
                )
        starts = rng.uniform(0, 3600 * hours - 1, DETECTIONS_PER_HOUR * hours).tolist()
        store_run(session, [(0, t, str(rng.choice(CLASS_NAMES)), rng.random()) for t in starts])
    return directory / "project"


def measure_frames(directory: Path, hours: int) -> None:
    window = open_window(directory, create_project(directory, hours))
    window.resize(1920, 1080)
    wait_until(lambda: window.context)
    workspace, tab = window.context.workspace, window.view.show_workspace("recordings")
    start_time, seconds = time.process_time(), 3600 * hours
    wait_until(lambda: len(tab.editor.boxes) > len(CLASS_NAMES) and not workspace.view_worker.tasks)
    print(f"The overview took {time.process_time() - start_time:.1f} s of CPU time.\n")

    def measure_gesture(name: str, intervals: Iterable[tuple[float, float]]) -> None:
        frame_times = []
        for start, duration in intervals:
            before = np.array([time.thread_time(), time.perf_counter()])
            tab.editor.show_interval(start, start + duration)
            QApplication.processEvents()
            frame_times.append(1000 * ([time.thread_time(), time.perf_counter()] - before))
        cpu_ms, wall_ms = np.percentile(frame_times, [50, 95], axis=0).T
        common.print_row(name, *(f"{value:.1f}" for value in (*cpu_ms, *wall_ms)))

    common.print_header(
        "Frame in ms (target 33)", "CPU median", "CPU 95%", "Wall median", "Wall 95%"
    )
    for duration in (5, 60, 240, seconds / 10):
        starts = seconds / 3 + duration / 50 * np.arange(60)
        measure_gesture(f"Pan a view of {duration:g} s", ((start, duration) for start in starts))
    durations = np.geomspace(seconds, 0.1, 120)
    measure_gesture("Zoom from all to 0.1 s", (((seconds - d) / 2, d) for d in durations))
    window.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=10)
    hours = parser.parse_args().hours
    # The detections are synthetic, so a loaded model would replace them by rescoring.
    with (
        common.create_temporary_directory() as directory,
        mock.patch.object(Workspace, "schedule_analysis"),
    ):
        measure_frames(directory, hours)


if __name__ == "__main__":
    main()
