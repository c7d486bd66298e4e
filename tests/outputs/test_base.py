import threading
from contextlib import closing

import pytest

from protolab.common.errors import OutputError
from protolab.outputs import base
from protolab.outputs.base import QUEUE_FULL_MESSAGE, Output, OutputWorker, compute_loudness
from tests.support.commands import wait_until


def raise_output_error():
    raise OutputError("unreachable")


def test_blocked_output_does_not_block_the_caller():
    errors, release = [], threading.Event()
    with closing(OutputWorker(Output(), errors.append)) as worker:
        for _ in range(500):
            worker.submit(release.wait)
        release.set()
    assert errors == [QUEUE_FULL_MESSAGE]


def test_intermittent_error_is_reported_once():
    errors = []
    worker = OutputWorker(Output(), errors.append)
    for task in [raise_output_error, lambda: True] * 3:
        worker.submit(task)
    worker.close(5)
    assert errors == ["unreachable"]


def test_unexpected_exception_does_not_stop_the_worker():
    worker = OutputWorker(Output(), lambda _: None)
    worker.submit(lambda: 1 / 0)
    worker.submit(lambda: True)
    worker.close(5)
    assert worker.last_sent_at > 0 and worker.error == ""


def test_status_follows_the_output_between_events(monkeypatch):
    monkeypatch.setattr(base, "_POLL_INTERVAL_SECONDS", 0.01)
    output = Output()
    output.poll_status = raise_output_error
    with closing(OutputWorker(output, lambda _: None)) as worker:
        assert wait_until(lambda: worker.error) == "unreachable"
        output.poll_status = lambda: True
        wait_until(lambda: not worker.error)


@pytest.mark.parametrize(("peak_amplitude", "expected"), [(3, 1), (0.1, 0.6), (0, 0)])
def test_loudness_is_linear_in_decibels_and_clamped(peak_amplitude, expected):
    assert compute_loudness(peak_amplitude) == pytest.approx(expected)
