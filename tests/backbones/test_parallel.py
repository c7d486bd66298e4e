import time
from concurrent.futures import ThreadPoolExecutor

import torch

from protolab.backbones.parallel import map_batches_parallel


def test_results_keep_the_input_order():
    def delay_first_batches(number):
        time.sleep(0.02 / (number + 1) ** 2)
        return number

    results = map_batches_parallel(delay_first_batches, range(10), 8, lambda _: 0)
    assert list(results) == list(range(10))


def test_the_torch_thread_count_is_restored_for_all_threads():
    expected = torch.get_num_threads()
    list(map_batches_parallel(abs, range(10), 8, lambda _: 0))
    with ThreadPoolExecutor() as pool:
        assert pool.submit(torch.get_num_threads).result() == expected
    assert torch.get_num_threads() == expected


def test_prefetching_is_bounded_by_the_memory_fractions():
    consumed = []
    batches = (consumed.append(number) or number for number in range(20))
    lookaheads = [
        len(consumed) - number for number in map_batches_parallel(abs, batches, 8, lambda _: 0.5)
    ]
    assert len(lookaheads) == 20 and max(lookaheads) <= 2
