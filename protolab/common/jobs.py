"""Long operations as generators: each yield reports progress and is a cancellation point."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Progress:
    stage: str  # Empty: not shown
    done: float = 0
    total: float = 0  # 0: unknown
    loss: float | None = None
    note: str = ""


type Job[T] = Generator[Progress, None, T]
type ProgressCallback = Callable[[Progress], None]


def run_job[T](job: Job[T], on_progress: ProgressCallback | None = None) -> T:
    """Run `job` to completion on the calling thread."""
    with closing(job):
        while True:
            try:
                progress = next(job)
            except StopIteration as stop:
                return stop.value
            if on_progress:
                on_progress(progress)


def offset_progress[T](job: Job[T], offset: float, total: float) -> Job[T]:
    """Report `job` as the part of a larger job that starts at `offset` out of `total`."""
    return _map_progress(
        job,
        lambda progress: replace(
            progress, done=min(total, round(offset + progress.done)), total=total
        ),
    )


def hide_progress[T](job: Job[T]) -> Job[T]:
    return _map_progress(job, lambda _: Progress(""))


def _map_progress[T](job: Job[T], transform: Callable[[Progress], Progress]) -> Job[T]:
    with closing(job):
        while True:
            try:
                progress = next(job)
            except StopIteration as stop:
                return stop.value
            yield transform(progress)
