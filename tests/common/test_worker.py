import queue
import threading

import pytest

from protolab.common.worker import Priority, Worker, as_job


@pytest.fixture
def callbacks():
    return queue.SimpleQueue()


@pytest.fixture
def worker(callbacks):
    created = Worker("model", callbacks.put, pytest.fail)
    yield created
    created.close(5)


def run_callbacks(worker, callbacks):
    while worker.tasks:
        callbacks.get(timeout=10)()


def test_tasks_run_by_priority_and_a_key_replaces_an_earlier_task(worker, callbacks):
    may_start, results = threading.Event(), []
    worker.submit(as_job(may_start.wait))
    worker.submit(as_job(lambda: "bulk"), results.append, Priority.BULK)
    worker.submit(as_job(lambda: "replaced"), results.append, key="same")
    worker.submit(as_job(lambda: "action"), results.append, key="same")
    may_start.set()
    run_callbacks(worker, callbacks)
    assert results == ["action", "bulk"]


def test_an_error_is_delivered_and_later_tasks_run(worker, callbacks):
    results = []
    worker.submit(as_job(lambda: 1 / 0), on_error=lambda error: results.append(type(error)))
    worker.submit(as_job(lambda: 1), results.append)
    run_callbacks(worker, callbacks)
    assert results == [ZeroDivisionError, 1]
