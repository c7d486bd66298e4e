import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from protolab.audio.devices.ring_buffer import RingBuffer


@given(st.lists(st.integers(0, 25), min_size=1, max_size=10), st.integers(-5, 100))
def test_read_returns_retained_samples_and_zeros_for_the_rest(block_lengths, start_index):
    ring_buffer, total = RingBuffer(10, 1), sum(block_lengths)
    for block in np.split(np.arange(1, total + 1, dtype=np.float32), np.cumsum(block_lengths)[:-1]):
        ring_buffer.write(block)
    expected = [i + 1 if i >= max(0, total - 10) else 0 for i in range(start_index, total)]
    assert ring_buffer.read(start_index).tolist() == expected
