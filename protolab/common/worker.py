"""A thread that runs jobs one step at a time, in order of priority."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import Any

from protolab.common.jobs import Job, Progress

type Dispatch = Callable[[Callable[[], object]], None]  # Runs a function on the owner's thread


class Priority(IntEnum):
    ACTION = 0  # The user is waiting for it.
    FOLLOW_UP = 1
    DEFERRED = 2
    BULK = 3


@dataclass(eq=False)
class Task:
    job: Job[Any]
    on_done: Callable[[Any], object]
    on_error: Callable[[Exception], object]
    on_progress: Callable[[Progress], object] | None
    priority: Priority
    key: str
    progress: Progress = field(default_factory=lambda: Progress(""))
    is_cancelled: bool = False
    is_finished: bool = False  # Its result or error has been delivered.

    @property
    def is_running(self) -> bool:
        return not (self.is_cancelled or self.is_finished)

    def cancel(self) -> None:
        self.is_cancelled = True


class Worker:
    """Callbacks run through `dispatch`, and never for a cancelled task."""

    def __init__(
        self, name: str, dispatch: Dispatch, on_error: Callable[[Exception], object]
    ) -> None:
        self._dispatch, self._on_error = dispatch, on_error
        self._queue: list[Task] = []
        self._undelivered_tasks: list[Task] = []
        self._wakeup = threading.Event()
        self._is_closing = False
        self._thread = threading.Thread(target=self._run_tasks, name=name, daemon=True)
        self._thread.start()

    @property
    def tasks(self) -> list[Task]:
        """The tasks that are neither cancelled nor delivered."""
        self._undelivered_tasks = [task for task in self._undelivered_tasks if task.is_running]
        return self._undelivered_tasks

    def submit[T](
        self,
        job: Job[T],
        on_done: Callable[[T], object] = lambda _: None,
        priority: Priority = Priority.ACTION,
        key: str = "",
        on_error: Callable[[Exception], object] | None = None,
        on_progress: Callable[[Progress], object] | None = None,
    ) -> Task:
        """Queue `job`, and cancel any earlier task with the same non-empty `key`."""
        for earlier_task in self.tasks if key else ():
            if earlier_task.key == key:
                earlier_task.cancel()
        task = Task(job, on_done, on_error or self._on_error, on_progress, priority, key)
        self._undelivered_tasks = [*self.tasks, task]
        self._queue.append(task)
        self._wakeup.set()
        return task

    def close(self, timeout_seconds: float) -> None:
        """Cancel all tasks, and wait for the current step for at most `timeout_seconds`."""
        self._is_closing = True
        for task in self.tasks:
            task.cancel()
        self._wakeup.set()
        self._thread.join(timeout_seconds)

    def _run_tasks(self) -> None:
        while self._queue or not self._is_closing:
            self._wakeup.clear()
            if self._queue:
                self._run_step(
                    min(self._queue[:], key=lambda task: (not task.is_cancelled, task.priority))
                )
            elif not self._is_closing:
                self._wakeup.wait()

    def _run_step(self, task: Task) -> None:
        try:
            if task.is_cancelled or self._is_closing:
                task.job.close()
            else:
                task.progress = next(task.job)
                if task.on_progress:
                    self._dispatch(partial(_deliver_value, task, task.on_progress, task.progress))
                return
        except StopIteration as stop:
            self._dispatch(partial(_deliver_value, task, task.on_done, stop.value, is_final=True))
        except Exception as error:
            self._dispatch(partial(_deliver_value, task, task.on_error, error, is_final=True))
        self._queue.remove(task)


def _deliver_value(
    task: Task, callback: Callable[[Any], object], value: object, is_final: bool = False
) -> None:
    if task.is_running:
        task.is_finished = is_final
        callback(value)


def as_job[T](function: Callable[[], T], stage: str = "") -> Job[T]:
    """Wrap `function` in a job of one step."""
    yield Progress(stage)
    return function()
