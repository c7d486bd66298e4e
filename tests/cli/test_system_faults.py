import os
import shutil
import struct
import sys
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

from tests.support import kills, sounds
from tests.support.commands import run_python
from tests.support.documents import FIXTURES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process limits")
# Root ignores file permissions until it drops its capabilities.
DROP_CAPABILITIES = (
    "import ctypes; header = (ctypes.c_uint32 * 2)(0x20080522, 0)\n"
    "ctypes.CDLL(None).capset(header, (ctypes.c_uint32 * 6)())"
)


def run_restricted(setup, *arguments):
    code = f"import os, resource, signal\nimport protolab.cli.runner, av\n{setup}\n"
    return run_python("-c", code + "from protolab.__main__ import main; main()", *arguments)


@pytest.mark.parametrize("job", kills.JOBS)
def test_kill_loses_no_confirmed_edit(tmp_path, job):
    assert kills.kill_and_check(tmp_path, job, 3) >= 5


@pytest.mark.parametrize("seconds", [0.01, 2], ids=["database", "audio"])
def test_full_disk_is_reported_and_loses_nothing(project, tmp_path, rng, seconds):
    setup = "signal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
    setup += "resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))"
    file = sounds.write_wav(tmp_path / "a.wav", sounds.make_rain(rng, seconds))
    result = run_restricted(setup, "add", project.path, file, "--class", "rain")
    assert result.exit_status == 1 and "Traceback" not in result.stderr
    project.close()
    assert project.classes == {"clap": 5, "thump": 5, "whistle": 5}
    assert len(project.add(file, "rain")) == 1


@contextmanager
def make_read_only(directory):
    paths = [directory, *directory.rglob("*")]
    for path in paths:
        path.chmod(0o500)
    try:
        yield
    finally:
        for path in paths:
            path.chmod(0o700)


def test_read_only_project_refuses_edits(project, class_directory):
    project.close()
    with make_read_only(project.path):
        refused = run_restricted(
            DROP_CAPABILITIES, "add", project.path, class_directory, "--class", "new"
        )
    assert refused.exit_status == 1 and "cannot be changed" in refused.stderr


def test_read_only_format_1_project_classifies(tmp_path, class_directory):
    project = shutil.copytree(FIXTURES / "format-1", tmp_path / "released")
    with make_read_only(project):
        result = run_restricted(
            DROP_CAPABILITIES, "classify", project, class_directory / "clap", "--json"
        )
    assert [row["label"] for row in result.rows] == ["clap"] * 5


def write_sparse_wav(directory, sample_rate=48_000, channel_count=1):
    """A sparse file of 3 GB, which takes no disk."""
    path = sounds.write_wav(directory / "long.wav", np.zeros(100))
    header = bytearray(path.read_bytes())
    header[4:8], header[40:44] = (struct.pack("<I", 3_000_000_000 - n) for n in (8, 44))
    width = channel_count * header[34] // 8
    header[22:34] = struct.pack("<HIIH", channel_count, sample_rate, sample_rate * width, width)
    path.write_bytes(header)
    os.truncate(path, 3_000_000_000)
    return path


def write_many_classes(directory):
    for index in range(1001):
        (directory / "in" / str(index)).mkdir(parents=True)
        (directory / "in" / str(index) / "a.wav").touch()
    return directory / "in"


def write_labels(directory, line_count):
    (directory / "a.txt").write_text("1\t2\ta\n" * line_count)
    return directory / "a.txt"


OVERSIZED_INPUTS = {
    "longer than 10 minutes": ("classify", write_sparse_wav),
    "limit of 48 hours": ("scan", partial(write_sparse_wav, sample_rate=1000)),
    "100 channels": ("classify", partial(write_sparse_wav, channel_count=100)),
    "outside 1000 to 768000 Hz": ("scan", partial(write_sparse_wav, sample_rate=2_000_000)),
    "at most 1,000 classes": ("add", write_many_classes),
    "at most 500,000 clips": ("labels import", partial(write_labels, line_count=500_001)),
    "2,000,000 lines": ("labels import", partial(write_labels, line_count=20_000_000)),
    "limit of 200 MB": ("labels import", write_sparse_wav),
}


@pytest.mark.parametrize("cause", OVERSIZED_INPUTS)
def test_oversized_input_is_refused_under_a_memory_cap(project, tmp_path, cause):
    command, write_input = OVERSIZED_INPUTS[cause]
    setup = "size = int(open('/proc/self/statm').read().split()[5]) * 4096 + 600_000_000\n"
    setup += "resource.setrlimit(resource.RLIMIT_DATA, (size, size))"
    result = run_restricted(
        setup, *command.split(), project.path, write_input(tmp_path), "--device", "cpu"
    )
    assert result.exit_status == 1 and cause in result.stderr and "Traceback" not in result.stderr
    assert project.classes == {"clap": 5, "thump": 5, "whistle": 5}
