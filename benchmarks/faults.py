"""200 kills at random moments, and every file of an odd format. A loss stops it with an error."""

from pathlib import Path

from benchmarks import common
from benchmarks.common import print_header, print_row
from protolab.audio.io.files import find_audio_files
from tests.support import kills

KILL_COUNT = 50


def benchmark_kills(_: Path) -> None:
    print_header("Killed while", "Kills", "Finished clips, all found afterwards")
    for job in kills.JOBS:
        with common.create_temporary_directory() as work_directory:
            print_row(job, KILL_COUNT, kills.kill_and_check(work_directory, job, KILL_COUNT))


def benchmark_formats(data: Path) -> None:
    files, examples = (
        list(find_audio_files([data / "formats"])),
        common.split_dataset(data / "bench/digits")[0],
    )
    with (
        common.create_temporary_directory() as work_directory,
        common.create_project(examples, work_directory / "p") as project,
    ):
        for name, report in (
            ("Classified", project.classify(files)),
            ("Scanned", project.scan(files)),
        ):
            print(f"{name} {len(files) - len(report.failures)} of {len(files)} files")


if __name__ == "__main__":
    common.run_benchmarks(__doc__, {"kills": benchmark_kills, "formats": benchmark_formats})
