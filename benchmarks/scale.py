"""Every feature on small and large projects. benchmarks.speed runs these."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import Qt, QTimer

from benchmarks import common, material
from benchmarks.common import measure_duration, print_header, print_row
from benchmarks.window import (
    choose_option,
    get_open_dialog,
    open_window,
    run_event_loop,
    wait_until_idle,
)
from protolab.api.project import Project
from protolab.gui.shell.main_window import MainWindow

SIZES = [int(size) for size in os.environ.get("SIZES", "50 5000 50000").split()]
Task = tuple[
    Callable[[], object], list[object]
]  # A Python call, and the equivalent command's arguments


def measure_commands(data_directory: Path) -> None:
    table: dict[str, list[str]] = {}
    for size in SIZES:
        with (
            common.create_temporary_directory() as directory,
            Project.open(directory / "p") as project,
            common.start_sound_server(),
        ):
            for title, (call, arguments) in _list_tasks(
                project, data_directory, directory, size
            ).items():
                seconds = measure_duration(call), measure_duration(partial(_run_command, arguments))
                table.setdefault(title, []).append("{:.2f} / {:.1f}".format(*seconds))
    _print_table("Seconds, from Python / as a command", table)


def _list_tasks(
    project: Project, data_directory: Path, directory: Path, size: int
) -> dict[str, Task]:
    """The commands use a second project, so that they do not share the calls' cache."""
    clips = material.write_clips(data_directory, directory / "in", min(50, size // 10), size)
    queries, cli_project = (
        material.write_clips(data_directory, directory / "queries", 5, 100, seed=1),
        directory / "q",
    )
    recording = _write_recording(data_directory, directory, 0.1)
    label_file = _write_labels(directory, size // 5, 0.1)
    table = directory / "attributes.csv"
    table.write_text("class,size\n" + "".join(f"{p.name},{len(p.name)}\n" for p in clips.iterdir()))
    tasks: dict[str, Task] = {
        "Add the clips": (partial(project.add, clips), ["add", cli_project, clips]),
        "Classify 100 files": (
            partial(project.classify, queries),
            ["classify", cli_project, queries],
        ),
        "Scan 6 minutes": (partial(project.scan, recording), ["scan", cli_project, recording]),
        "Listen for a second": (
            lambda: list(project.listen(1)),
            ["listen", cli_project, "--seconds", 1],
        ),
        "Evaluate": (project.evaluate, ["evaluate", cli_project]),
        "Describe a class": (
            partial(project.describe, "bell", text="a church bell"),
            ["describe", cli_project, "bell", "--text", "a church bell"],
        ),
        "Import attributes": (
            partial(project.import_attributes, table),
            ["describe", cli_project, "--attributes", table],
        ),
    }
    for title, output_path in (
        ("Export ONNX", directory / "a.onnx"),
        ("Export all", directory / "a.protolab"),
    ):
        tasks[title] = (partial(project.export, output_path), ["export", cli_project, output_path])
    archive, labels = directory / "a.protolab", directory / "a.csv"
    return tasks | {
        "Unpack": (
            lambda: Project.unpack(archive, directory / "r").close(),
            ["unpack", archive, directory / "s"],
        ),
        "Export clips": (
            partial(project.export_clips, directory / "t"),
            ["export", cli_project, directory / "u", "--clips"],
        ),
        "Import labels (a fifth as many)": (
            partial(project.import_labels, label_file),
            ["labels", "import", cli_project, label_file],
        ),
        "Export labels": (
            partial(project.export_labels, labels),
            ["labels", "export", cli_project, labels],
        ),
        "Adapt": (project.adapt, ["adapt", cli_project]),
    }


def measure_window(data_directory: Path) -> None:
    table: dict[str, list[str]] = {}
    for size in SIZES:
        with common.create_temporary_directory() as directory:
            window = open_window(directory)
            window.projects.create_project()
            wait_until_idle(window)
            for title, action in _list_window_actions(
                window, data_directory, directory, size
            ).items():
                seconds, stall = _measure_stall(window, action)
                table.setdefault(title, []).append(f"{seconds:.2f} / {1000 * stall:.0f}")
            window.close()
    _print_table("Seconds until done / longest stall in ms", table)


def _list_window_actions(
    window: MainWindow, data_directory: Path, directory: Path, size: int
) -> dict[str, Callable[[], object]]:
    context, classify, class_count = window.context, window.view.classify, min(50, size // 10)
    workspace, importing, exporting = context.workspace, context.importing, context.exporting
    trigger, table = context.actions.trigger, classify.queries.table
    example_count = max(size // 5, 5 * class_count)
    examples = material.write_clips(data_directory, directory / "in", class_count, example_count)
    queries = material.write_clips(
        data_directory, directory / "queries", class_count, size - example_count, 1
    )
    hours = 10 if size == 5000 else 0.1
    recording, label_file = (
        _write_recording(data_directory, directory, hours),
        _write_labels(directory, size // 5, hours),
    )

    def trigger_on_query(action_id: str) -> None:
        workspace.select([workspace.snapshot.queries[0].id])
        trigger(action_id)

    def delete_class() -> None:
        workspace.select()
        with workspace.edit("Delete class") as transaction:
            transaction.delete_class(next(iter(transaction.classes.values())))

    def show_episodes_page(title: str) -> None:
        classify.plots.get_page("episodes").page_buttons[title].click()

    def show_triggers_dialog() -> None:
        trigger("listen.triggers")
        run_event_loop(0.1)
        get_open_dialog(window).reject()

    def start_adaptation() -> None:
        trigger("model.adapt")
        get_open_dialog(window).start_button.click()

    ascending = Qt.SortOrder.AscendingOrder
    return {
        "Drop class folders (a fifth)": lambda: importing.add_classes([examples]),
        "Drop clips to label (the rest)": lambda: importing.add_queries([queries]),
        "Make one an example": partial(trigger_on_query, "selection.use_as_example"),
        "Undo": workspace.undo,
        "Sort by confidence": partial(table.sortByColumn, 2, ascending),
        "Sort by name": partial(table.sortByColumn, 0, ascending),
        "Select all": table.selectAll,
        "Label them all": partial(trigger, "number.1"),
        "Undo that": workspace.undo,
        "Label them all and undo at once": lambda: (trigger("number.2"), workspace.undo()),
        "Delete a class": delete_class,
        "Undo that too": workspace.undo,
        "Neighbours layout": partial(choose_option, classify.map.layout_choice, "Neighbours"),
        "Distances layout": partial(choose_option, classify.map.layout_choice, "Distances"),
        "Prototypes view": partial(trigger, "view.prototypes"),
        "An episode": partial(trigger, "view.episodes"),
        "Accuracy against K": partial(show_episodes_page, "Accuracy"),
        "A training run": partial(show_episodes_page, "Training"),
        "Find similar": partial(trigger_on_query, "selection.find_similar"),
        "Triggers dialog": show_triggers_dialog,
        "Open a recording": lambda: importing.add_recordings([recording]),
        "Scan it": context.scanning.start_scan,
        "Zoom out": lambda: window.view.show_workspace("recordings").editor.show_interval(
            0, 3600 * hours
        ),
        "Review": partial(trigger, "view.review"),
        "Accept a detection": partial(trigger, "selection.accept"),
        "Accept in bulk": context.reviewing.accept_all,
        "Report": partial(trigger, "view.report"),
        "Import labels (a fifth as many)": lambda: importing.import_labels([label_file]),
        "Export labels": lambda: exporting.export_labels(directory / "a.csv", "csv", True),
        "Export clips": lambda: exporting.export_clips(directory / "clips", False),
        "Export ONNX": lambda: exporting.export_onnx(directory / "a.onnx"),
        "Export all": lambda: exporting.export_archive(directory / "a.protolab"),
        "Adapt": start_adaptation,
        "Search by description": lambda: context.reviewing.search.find_text("a dog barking"),
        "Close and open again": lambda: window.projects.open_project(workspace.document.directory),
    }


def _write_recording(data_directory: Path, directory: Path, hours: float) -> Path:
    loop = common.build_stream(
        common.split_dataset(data_directory / "bench/commands")[1][:200], data_directory
    )[0][::3]
    repeats = round(hours * 3600 * 16_000 / len(loop))
    return material.write_wav(directory / "long.wav", [loop] * repeats, 16_000)


def _write_labels(directory: Path, count: int, hours: float) -> Path:
    """Write `count` Audacity labels beside the recording."""
    starts = [3000 * hours * index / count for index in range(count)]
    lines = [f"{start:.3f}\t{start + 0.5:.3f}\tmarked\n" for start in starts]
    (directory / "long.txt").write_text("".join(lines))
    return directory / "long.txt"


def _measure_stall(window: MainWindow, action: Callable[[], object]) -> tuple[float, float]:
    """Return the seconds until the window is idle, and the event loop's longest pause."""
    tick_times = [time.perf_counter()]
    timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: tick_times.append(time.perf_counter()))
    timer.start()
    action()
    wait_until_idle(window)
    seconds = time.perf_counter() - tick_times[0]
    run_event_loop(0.4)
    timer.stop()
    return seconds, max(later - earlier for earlier, later in pairwise(tick_times))


def _run_command(command: list[object]) -> None:
    subprocess.run(
        [sys.executable, "-m", "protolab", *map(str, command)], capture_output=True, check=True
    )


def _print_table(title: str, table: dict[str, list[str]]) -> None:
    print_header(title, *(f"{size:,} clips" for size in SIZES))
    for name, cells in table.items():
        print_row(name, *cells)
