"""The most recent samples of a live stream, addressed by absolute sample index."""

import threading

import numpy as np

from protolab.audio.sound import Samples


class RingBuffer:
    """Thread-safe, for one writer and any number of readers."""

    def __init__(self, sample_rate: int, capacity_seconds: float = 60) -> None:
        self.sample_rate = sample_rate
        self.written_count = 0
        self._samples = np.zeros(round(sample_rate * capacity_seconds), np.float32)
        self._lock = threading.Lock()

    def write(self, samples: Samples) -> None:
        capacity = len(self._samples)
        retained = samples[-capacity:]
        with self._lock:
            self.written_count += len(samples)
            offset = (self.written_count - len(retained)) % capacity
            head_length = min(len(retained), capacity - offset)
            self._samples[offset : offset + head_length] = retained[:head_length]
            self._samples[: len(retained) - head_length] = retained[head_length:]

    def read(self, start_index: int, end_index: int | None = None) -> Samples:
        """Return a copy. Overwritten samples and negative indices read as zeros."""
        capacity = len(self._samples)
        with self._lock:
            written_count = self.written_count
            end_index = written_count if end_index is None else min(end_index, written_count)
            first_index = min(end_index, max(start_index, written_count - capacity, 0))
            offset, length = first_index % capacity, end_index - first_index
            head = self._samples[offset : offset + length]
            padding = np.zeros(max(0, first_index - start_index), np.float32)
            return np.concatenate([padding, head, self._samples[: length - len(head)]])
