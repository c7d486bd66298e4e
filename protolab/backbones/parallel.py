"""Data parallelism over batches.

Intra-op threads synchronise often on a small batch. Here each worker thread processes whole
batches instead, while the calling thread decodes the next ones.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice

import torch

MAX_WORKER_COUNT = 8  # More workers contend for the GIL.
_caller_state = threading.local()
_thread_count_lock = threading.Lock()


def map_batches_parallel[Batch, Result](
    function: Callable[[Batch], Result],
    batches: Iterable[Batch],
    max_worker_count: int,
    get_memory_fraction: Callable[[Batch], float],
) -> Iterator[Result]:
    """Like `map`, with a few batches prefetched. A single batch runs on the calling thread.

    Prefetching pauses while the `get_memory_fraction` values of pending batches sum to 1 or more.
    """
    remaining = iter(batches)
    first_batches = deque(islice(remaining, 2))
    if len(first_batches) < 2:
        yield from map(function, first_batches)
        return
    with _open_worker_pool(max_worker_count) as (pool, worker_count):
        pending: deque[tuple[Future[Result], float]] = deque()
        # `popleft` drops the reference, so that a processed batch can be freed.
        for batch in chain((first_batches.popleft() for _ in range(2)), remaining):
            pending.append((pool.submit(function, batch), get_memory_fraction(batch)))
            while len(pending) > worker_count + 1 or sum(fraction for _, fraction in pending) >= 1:
                yield pending.popleft()[0].result()
            if pending and pending[0][0].done():
                yield pending.popleft()[0].result()
        for future, _ in pending:
            yield future.result()


@contextmanager
def _open_worker_pool(max_worker_count: int) -> Iterator[tuple[ThreadPoolExecutor, int]]:
    """Divide the caller's torch threads among workers, and limit the caller to one meanwhile.

    One thread may have several pools open, and may close them in any order.
    """
    state = vars(_caller_state)  # A generator may be finalised on another thread.
    if not state.get("open_pool_count"):
        state.update(open_pool_count=0, thread_count=torch.get_num_threads())
    thread_count = state["thread_count"]
    threads_per_worker = math.ceil(thread_count / max_worker_count)
    worker_count = thread_count // threads_per_worker
    pool = ThreadPoolExecutor(
        worker_count,
        thread_name_prefix="batch",
        initializer=set_local_thread_count,
        initargs=(threads_per_worker, thread_count),
    )
    state["open_pool_count"] += 1
    set_local_thread_count(1, thread_count)
    try:
        yield pool, worker_count
    finally:
        pool.shutdown(cancel_futures=True)
        state["open_pool_count"] -= 1
        if not state["open_pool_count"]:
            set_local_thread_count(thread_count, thread_count)


def set_local_thread_count(local_count: int, default_count: int) -> None:
    """Set this thread's intra-op thread count, leaving `default_count` for new threads.

    OpenMP keeps a count for each thread, and torch gives new threads the one that was set last.
    """
    if torch.backends.openmp.is_available():
        with _thread_count_lock, ThreadPoolExecutor(1) as other_thread:
            torch.get_num_threads()  # A thread's first call into torch initialises its count.
            torch.set_num_threads(local_count)
            other_thread.submit(torch.set_num_threads, default_count)
