import shutil
from contextlib import ExitStack

import pytest

from protolab import Project
from protolab.common.errors import AudioError
from protolab.common.jobs import run_job
from protolab.detection import chunks
from protolab.services.scanning.recording_scan import scan_recordings
from tests.support.commands import start_python
from tests.support.detection import create_detector, list_labels, write_sequence

LABELS = ["clap", "thump", "whistle"] * 4


@pytest.fixture
def cluster(tmp_path):
    """A client of a scheduler on loopback, and its two worker processes by name."""
    from distributed import Client

    scheduler_file = tmp_path / "scheduler.json"
    options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    options += ["--scheduler-file", scheduler_file]
    with ExitStack() as stack:

        def start_dask(*arguments):
            process = start_python(
                "-m", "dask", *arguments, *options, stdout=None, stderr=None, cwd=tmp_path
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start_dask("scheduler", "--port", "0")
        workers = {
            name: start_dask("worker", "--no-nanny", "--nthreads=1", "--name", name)
            for name in "ab"
        }
        client = stack.enter_context(Client(scheduler_file=str(scheduler_file)))
        client.wait_for_workers(2, 60)
        yield client, workers


def scan_paths(project, paths, scheduler=None, on_progress=None):
    results = {}
    job = scan_recordings(
        project.session, create_detector(project), paths, results.__setitem__, scheduler
    )
    run_job(job, on_progress)
    return results


def test_cluster_gives_local_result_when_a_worker_dies(
    project, cluster, tmp_path, rng, monkeypatch
):
    client, workers = cluster
    paths = [write_sequence(tmp_path / f"{index}.wav", rng, LABELS)[0] for index in range(4)]
    (tmp_path / "bad.wav").write_bytes(b"junk")
    with Project.open(shutil.copytree(project.path, tmp_path / "copy")) as copy:
        expected = scan_paths(copy, paths)

    def kill_busy_worker(_):
        busy = [address for address, tasks in client.processing().items() if tasks]
        if busy and len(workers) == 2:
            workers.pop(client.scheduler_info()["workers"][busy[0]]["name"]).kill()

    monkeypatch.setattr(chunks, "decode_blocks", None)  # Only the workers can extract features.
    results = scan_paths(
        project, [*paths, tmp_path / "bad.wav"], client.scheduler.address, kill_busy_worker
    )
    assert len(workers) == 1 and isinstance(results[tmp_path / "bad.wav"], AudioError)
    for path in paths:
        events = results[path].events
        assert list_labels(events) == LABELS
        assert [event.start for event in events] == [event.start for event in expected[path].events]
