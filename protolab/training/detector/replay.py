"""Experience replay for the verifier.

A batch that fits a CPU holds too few classes to learn calibration from. The verifier is cheap, so
it takes extra steps on its stored inputs from many recent episodes.
"""

from collections import deque

import torch
from torch import Tensor, nn

from protolab.detection.network.verifier import EventVerifier, VerifierInputs
from protolab.training.detector.losses import Outcome, compute_verifier_loss

_CAPACITY = 12_000  # Pairs of a scene and a class, of 65 kB each
_MIN_ENTRY_COUNT = 600
_BATCH_SIZE = 32
_LEARNING_RATE_FACTOR = 0.6


class VerifierReplay:
    def __init__(self, verifier: EventVerifier) -> None:
        self._verifier = verifier
        self._optimizer = torch.optim.AdamW(verifier.parameters(), weight_decay=0.05)
        self._entries: deque[list[Tensor]] = deque(maxlen=_CAPACITY)

    def add_outcome(self, outcome: Outcome) -> None:
        candidates = outcome.candidates
        is_useful = outcome.has_examples & candidates.is_valid.any(-1)
        tensors = (*outcome.verifier_inputs, candidates.targets, candidates.is_valid)
        rows = (tensor.detach()[is_useful].half() for tensor in tensors)
        self._entries.extend(map(list, zip(*rows, strict=True)))

    def run_steps(self, step_count: int, learning_rate: float) -> None:
        """Train on random stored entries, once there are enough not to be memorised."""
        if len(self._entries) < _MIN_ENTRY_COUNT:
            return
        self._optimizer.param_groups[0]["lr"] = learning_rate * _LEARNING_RATE_FACTOR
        for indices in torch.randint(len(self._entries), (step_count, _BATCH_SIZE)).tolist():
            columns = zip(*(self._entries[index] for index in indices), strict=True)
            *inputs, targets, weights = (torch.stack(column).float() for column in columns)
            logits = self._verifier.compute_logits(VerifierInputs(*inputs))
            self._optimizer.zero_grad()
            compute_verifier_loss(logits, targets, weights).backward()
            nn.utils.clip_grad_norm_(self._verifier.parameters(), 1.0)
            self._optimizer.step()
