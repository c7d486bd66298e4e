"""Times and peak memory of the window on 10,000 recordings with 1,000,000 synthetic detections."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from copy import replace
from datetime import datetime, timedelta
from itertools import batched
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QApplication

from benchmarks.window import open_window, wait_until
from protolab.domain.records import Detection, ScanCoverage, generate_id
from protolab.viewmodels.reporting import ReportViewModel

SITE_COUNT = 20
DETECTIONS_PER_RECORDING = 100


def create_project(directory: Path, recording_count: int) -> None:
    """Scan one real recording, and extend that run to links to the same file.

    The run thus matches the detector, and opening the project rescores nothing.
    """
    # Imported here to keep them out of the measured process.
    from protolab.services.session import Session
    from protolab.storage.document import Document
    from tests.support import sounds
    from tests.support.surveys import link_recordings, run_scan, write_recording

    rng = np.random.default_rng(0)
    makers = [sounds.make_clap, sounds.make_thump, sounds.make_whistle, sounds.make_buzz]
    path, starts = write_recording(directory / "first.wav", rng, *makers * 12)
    with closing(Document(directory / "project", create=True)) as document:
        document.lock()
        session = Session(document)
        (first,) = link_recordings(session, path)
        with document.edit("Label") as transaction:
            class_ids = [transaction.add_class().id for _ in makers]
            for start, class_id in zip(starts, class_ids * 5, strict=False):
                transaction.add_annotation(
                    first, start, start + 0.3, class_id=class_id, is_example=True
                )
        run_scan(session)
        run = document.detections.list_scan_runs()[-1]
        with document.edit("Link") as transaction:
            for index in range(1, recording_count):
                start_time = datetime(2026, 4, 1) + timedelta(hours=index // SITE_COUNT)
                (link := directory / f"{index:05}.wav").symlink_to(path)
                metadata = {
                    "site": f"Site {index % SITE_COUNT}",
                    "start_time": f"{start_time:%FT%T}",
                }
                transaction.add_recording(
                    replace(first, id=generate_id(), path=str(link), **metadata)
                )

        def create_detections(recording_id: int) -> list[Detection]:
            rows = rng.random((DETECTIONS_PER_RECORDING, 3))
            rows *= first.duration_seconds - 1, len(class_ids), 1
            return [
                Detection(generate_id(), run.id, recording_id, t, t + 0.3, class_ids[int(k)], score)
                for t, k, score in rows.tolist()
            ]

        for recording_ids in batched(session.snapshot.recordings, 1000, strict=False):
            coverage = [
                ScanCoverage(run.id, key, first.digest, first.duration_seconds, True)
                for key in recording_ids
            ]
            scans = [(item, create_detections(item.recording_id)) for item in coverage]
            document.detections.save_scans(run, scans)


def measure_step(
    name: str, target_ms: int | None, action: Callable[[], object], is_done: Callable[[], object]
) -> None:
    clocks = time.thread_time, time.process_time, time.perf_counter
    starts = [clock() for clock in clocks]
    action()
    wait_until(is_done)
    QApplication.processEvents()
    times = [f"{1000 * (clock() - start):.0f}" for clock, start in zip(clocks, starts, strict=True)]
    print(f"| {name} | {' | '.join(times)} | {target_ms or ''} |", flush=True)


def measure_window(directory: Path) -> None:
    print("| Step, in ms | Main thread's CPU | All CPU | Wall | Target |\n" + "| --- " * 5 + "|")
    window = open_window(directory)
    measure_step(
        "Open the project",
        2000,
        lambda: window.projects.open_project(directory / "project"),
        lambda: window.context and window.view,
    )
    context, show_workspace = window.context, window.view.show_workspace
    workspace, review = context.workspace, context.reviewing

    def is_idle() -> bool:
        return not (workspace.tasks or workspace.view_worker.tasks)

    def is_page_loaded() -> bool:
        return bool(review.items) and not review.is_loading

    measure_step("Load the model, in the background", None, lambda: None, is_idle)
    measure_step("Show Recordings", None, lambda: show_workspace("recordings"), is_idle)
    table = window.view.workspaces.get_page("recordings").table
    class_id = next(iter(workspace.snapshot.classes))
    for name, action in {
        "Filter the recordings": lambda: table.set_filters("04-1", None, "scanned"),
        "Clear that filter": lambda: table.set_filters("", None, ""),
        "Sort them by a count": lambda: table.set_sort_order(class_id, True),
    }.items():
        measure_step(name, 200, action, is_idle)
    measure_step("Show Review", None, lambda: show_workspace("review"), is_idle)
    for name, action in {
        "Next page of the grid": lambda: review.turn_page(True),
        "Filter the grid by class": lambda: review.set_filter(class_id=class_id),
        "Filter the grid by site": lambda: review.set_filter(class_id=None, site="Site 3"),
        "Filter the grid by score": lambda: review.set_filter(site=None, min_score=0.2),
    }.items():
        measure_step(name, 200, action, is_page_loaded)
        measure_step("… and its spectrograms", None, lambda: None, is_idle)
    report = context.get_view_model(ReportViewModel, workspace)
    measure_step("Show Report", 1000, lambda: show_workspace("report"), lambda: report.content)
    wait_until(is_idle)
    measure_step(
        "Report by site and hour", 1000, lambda: report.set_query(by=("site", "hour")), is_idle
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_bytes = peak if sys.platform == "darwin" else 1024 * peak
    print(f"\nPeak memory: {peak_bytes / 1e9:.2f} GB (target 1.5 GB)")
    window.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=10_000)
    recording_count = parser.parse_args().recordings
    with tempfile.TemporaryDirectory() as directory:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(create_project, (Path(directory), recording_count))
        measure_window(Path(directory))


if __name__ == "__main__":
    main()
