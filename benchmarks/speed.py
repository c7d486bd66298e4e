"""Speed and memory, each beside what it is compared with in the same run."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import torch
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from torch.utils.flop_counter import FlopCounterMode

import protolab
from benchmarks import alternatives, common, material, scale
from benchmarks.common import measure_duration, measure_interleaved, print_header, print_row
from benchmarks.window import open_window, wait_for_signal, wait_until_idle
from protolab.api.project import Project
from protolab.audio.io.decode import decode_blocks, decode_file
from protolab.audio.io.files import find_audio_files
from protolab.audio.sound import Sound
from protolab.backbones.devices import has_fast_bfloat16
from protolab.backbones.network import FRAME_COUNT, MEL_BAND_COUNT
from tests.support.sounds import encode_audio

BARE_WINDOW = """
import pyqtgraph
application = pyqtgraph.mkQApp()
window = pyqtgraph.PlotWidget()
window.show()
application.processEvents()
print(flush=True)
input()
"""
BARE_TORCH = "import torch; print(flush=True); input()"
PROTOLAB_WINDOW = """
from protolab.gui.shell import startup
startup.tune_interpreter()
from protolab.gui.shell.main_window import MainWindow, QApplication
original_start = MainWindow.start

def start_and_report(window, *arguments):
    def report_project():
        window.repaint()
        print(flush=True)
        window.context.workspace.analysed.connect(lambda: print(flush=True))

    window.projects.changed.connect(report_project)
    original_start(window, *arguments)
    QApplication.processEvents()
    print(flush=True)

MainWindow.start = start_and_report
from protolab.__main__ import main
main()
"""


def print_comparison(
    title: str, duration: float, baseline_duration: float, baseline_name: str
) -> None:
    print_row(
        title,
        _format_milliseconds(duration),
        _format_milliseconds(baseline_duration),
        baseline_name,
        f"{baseline_duration / duration:.2f}",
    )


def _format_milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{2 if seconds < 0.01 else 0}f} ms"


def print_comparison_header() -> None:
    print_header("Task", "ProtoLab", "Other", "The other is", "Other / ProtoLab")


def measure_model(data_directory: Path) -> None:
    backbone, files = (
        protolab.load_backbone(device="cpu"),
        find_audio_files([data_directory / "train/esc10"]),
    )
    clips = [
        s for s in (decode_file(file).slice_seconds(0, 1) for file in files) if not s.is_silent
    ][:384]
    classifier = protolab.fit(backbone.embed(clips[:25]), list("abcde") * 5)
    padded, pair = alternatives.PaddedWhisper(), (clips[0].samples, clips[0].sample_rate)
    print_comparison_header()
    float32_backbone = alternatives.create_float32_backbone(backbone)
    *duration, baseline_duration = measure_interleaved(
        *(
            (lambda b=each: classifier.predict(b.embed([pair])), 40)
            for each in (backbone, float32_backbone)
        ),
        (lambda: padded.embed_sounds(clips[:1]), 2),
        round_count=9,
    )
    print_comparison(
        "One clip, samples to label",
        duration[0],
        baseline_duration,
        "Whisper-tiny, as transformers runs it",
    )
    print_comparison("The same in float32", duration[1], baseline_duration, "the same")

    whisper = alternatives.wrap_network(alternatives.WhisperLastLayer())
    bfloat16_whisper = alternatives.wrap_network(alternatives.WhisperLastLayer(use_bfloat16=True))
    runs = [
        (b, [Sound(s.resample(b.rate), b.rate) for s in clips])
        for b in (backbone, float32_backbone, whisper, bfloat16_whisper)
    ]
    durations = measure_interleaved(
        *((partial(b.embed_sounds, sounds), 1) for b, sounds in runs), round_count=7
    )
    duration, float32_duration, baseline_duration, bfloat16_duration = (
        clip_duration / len(clips) for clip_duration in durations
    )
    print_comparison(
        "A second of audio, in batches",
        duration,
        baseline_duration,
        "Whisper-tiny, unpadded and batched",
    )
    print_comparison("The same in float32", float32_duration, baseline_duration, "the same")
    print_comparison(
        "The same, both in half precision", duration, bfloat16_duration, "the same, in bfloat16"
    )
    with FlopCounterMode(display=False) as counter:
        backbone.network.trunk(torch.zeros(1, MEL_BAND_COUNT, FRAME_COUNT))
    print()
    for precision, clip_duration in ((torch.bfloat16, duration), (torch.float32, float32_duration)):
        if precision == torch.float32 or has_fast_bfloat16(backbone.device):
            square = torch.randn(2048, 2048, dtype=precision)
            peak = 2 * len(square) ** 3 / measure_duration(partial(torch.mm, square, square), 5, 1)
            rate = counter.get_total_flops() / clip_duration
            print(f"{precision}: {rate / 1e9:.0f} GFLOP/s, {rate / peak:.0%} of a matrix product")


def measure_directories(data_directory: Path) -> None:
    examples, _ = common.split_dataset(data_directory / "bench/digits")
    print_comparison_header()
    with (
        common.create_temporary_directory() as directory,
        common.create_project(examples, directory / "p") as project,
    ):
        for title, path in (
            ("wake words, Opus", data_directory / "train/wakewords"),
            ("everyday sounds, Opus", data_directory / "train/esc10"),
            ("short WAV files", material.write_clips(data_directory, directory / "wav", 20, 1000)),
        ):
            files = list(find_audio_files([path]))
            duration, decode_duration = measure_interleaved(
                (partial(project.classify, path), 1),
                (lambda files=files: [decode_file(f).sample_rate for f in files], 1),
                round_count=3,
            )
            print_comparison(
                f"Classifying {len(files)} {title}", duration, decode_duration, "only decoding them"
            )


def measure_edit(data_directory: Path) -> None:
    with common.create_temporary_directory() as directory:
        with Project.open(directory / "p") as project:
            project.add(material.write_clips(data_directory, directory / "in", 20, 1000))
        window = open_window(directory, directory / "p")
        wait_until_idle(window)
        workspace, rng = window.context.workspace, np.random.default_rng(0)

        def add_example() -> None:
            sound = Sound(rng.standard_normal(24_000, np.float32), 48_000)
            with wait_for_signal(workspace.analysed), workspace.edit("Add") as transaction:
                recording = transaction.add_recording(workspace.media.store_sound(sound, "take"))
                transaction.add_annotation(
                    recording, 0, 0.5, class_id=next(iter(transaction.classes)), is_example=True
                )
            window.view.classify.map.canvas.viewport().repaint()

        duration = measure_duration(add_example, 20, 2, setup=lambda: wait_until_idle(window, 0.3))
        classifier = workspace.analysis.classifier
        embeddings, classes = (
            classifier.examples.embeddings.numpy(),
            classifier.model.support_set.classes.numpy(),
        )
        window.close()

    def refit_baseline() -> None:
        LogisticRegression(alpha=0.01, max_iter=1000).fit(embeddings, classes).predict_proba(
            embeddings
        )
        PCA(2).fit_transform(embeddings)

    print_comparison_header()
    baseline_name = "refitting logistic regression and PCA, with no drawing"
    print_comparison(
        "A new example to the redrawn map, among 1,000",
        duration,
        measure_duration(refit_baseline, 5, 1),
        baseline_name,
    )


def time_output_lines(code: str, *arguments: object, line_count: int = 1) -> list[float]:
    """Return the seconds until each line of the program's output, and then its megabytes."""
    start_time, command = time.perf_counter(), [sys.executable, "-c", code, *map(str, arguments)]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        times = [
            process.stdout.readline() and time.perf_counter() - start_time
            for _ in range(line_count)
        ]
        time.sleep(1)
        megabytes = process.memory_info().rss / 1e6
        process.kill()
    return [*times, megabytes]


def measure_start_up(data_directory: Path) -> None:
    with common.create_temporary_directory() as directory:
        os.environ["XDG_CONFIG_HOME"] = str(directory)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # The first round compiles, as pip would.
        with Project.open(directory / "p") as project:
            project.add(material.write_clips(data_directory, directory / "in", 50, 5000))
        rounds = [
            [
                *time_output_lines(BARE_WINDOW),
                *time_output_lines(BARE_TORCH),
                *time_output_lines(PROTOLAB_WINDOW, directory / "p", line_count=3),
            ]
            for _ in range(8)
        ]
    (
        bare_seconds,
        _,
        import_seconds,
        torch_size,
        window_seconds,
        project_seconds,
        ready_seconds,
        size,
    ) = np.median(rounds[1:], 0)
    print_comparison_header()
    print_comparison("The window appears", window_seconds, bare_seconds, "a bare pyqtgraph window")
    print_comparison("A project of 5,000 clips is in it", project_seconds, bare_seconds, "the same")
    print_comparison(
        "Ready to classify", ready_seconds, bare_seconds + import_seconds, "that and `import torch`"
    )
    print(f"\nMemory: {size:.0f} MB, which is {size - torch_size:.0f} MB above `import torch`")


def measure_peak_megabytes(*arguments: object) -> float:
    code = "import atexit; from protolab.__main__ import main\n"
    code += "atexit.register(lambda: print(open('/proc/self/status').read())); main()"
    out = subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)], text=True)
    return int(out.partition("VmHWM:")[2].split()[0]) / 1000


def measure_scan(data_directory: Path) -> None:
    examples, queries = common.split_dataset(data_directory / "bench/commands")
    dense_speech = common.build_stream(queries[:300], data_directory, gap_seconds=0.1)[0]
    song = sorted((data_directory / "long/finch").glob("*.flac"))
    print_comparison_header()

    def compare_scan(title: str, project: Project, samples: np.ndarray, suffix: str) -> None:
        # The cache is keyed by content, so each round scans a file with a different gain.
        codec = {"opus": "libopus", "mp3": "libmp3lame", "flac": "flac"}[suffix]
        paths = [
            encode_audio(project.path.parent / f"{gain}.{suffix}", gain * samples, codec)
            for gain in (1.0, 0.9, 0.8)
        ]
        unscanned_paths = iter(paths)

        def decode_audio() -> float:
            return sum(block.duration_seconds for block in decode_blocks(paths[0]))

        duration, decode_duration = measure_interleaved(
            (lambda: project.scan(next(unscanned_paths)), 1), (decode_audio, 1), round_count=2
        )
        print_comparison(
            f"{title}, {suffix}, {decode_audio() / duration:.0f}× real time",
            duration,
            decode_duration,
            "only decoding it",
        )

    with (
        common.create_temporary_directory() as directory,
        common.create_project(examples, directory / "p") as project,
    ):
        for suffix in ("opus", "mp3", "flac"):
            compare_scan("Scanning dense speech", project, dense_speech, suffix)
        with Project.open(directory / "finch") as finch:
            finch.import_labels(song[0].with_suffix(".txt"))
            songs = np.concatenate(
                [decode_file(path).resample(common.SAMPLE_RATE) for path in song[1:]]
            )
            compare_scan("Scanning finch song", finch, songs, "flac")
        loop = Sound(dense_speech.astype(np.float32), common.SAMPLE_RATE).resample(16_000)
        print()
        for hours in (1, 10):
            repeats = round(hours * 3600 * 16_000 / len(loop))
            path = material.write_wav(directory / "long.wav", [loop] * repeats, 16_000)
            size = measure_peak_megabytes("scan", project.path, path)
            rescore_seconds = measure_duration(lambda path=path: project.scan(path), 3)
            print(f"{hours} h: {size:.0f} MB at most; scored again in {rescore_seconds:.2f} s")


if __name__ == "__main__":
    parts = {
        "model": measure_model,
        "folder": measure_directories,
        "edit": measure_edit,
        "start_up": measure_start_up,
        "scan": measure_scan,
        "commands": scale.measure_commands,
        "window": scale.measure_window,
    }
    common.run_benchmarks(__doc__, parts)
