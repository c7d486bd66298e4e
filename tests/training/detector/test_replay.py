from types import SimpleNamespace

import torch

from protolab.detection.network.events import PAIR_FEATURE_COUNT
from protolab.detection.network.verifier import EventVerifier, VerifierInputs
from protolab.training.detector.replay import VerifierReplay


def test_replay_fits_the_stored_targets():
    torch.manual_seed(0)
    verifier = EventVerifier()
    shape = (600, 2)  # Entries and candidates
    targets = torch.tensor([0.0, 1.0]).expand(shape)
    inputs = VerifierInputs(
        candidates=targets[..., None].expand(*shape, verifier.context.in_features),
        pairs=torch.zeros(*shape, 1, PAIR_FEATURE_COUNT),
        references=torch.zeros(shape[0], 1, PAIR_FEATURE_COUNT),
        role_flags=torch.ones(shape[0], 1, 3),
    )
    candidates = SimpleNamespace(targets=targets, is_valid=torch.ones(shape, dtype=torch.bool))
    replay = VerifierReplay(verifier)
    replay.add_outcome(
        SimpleNamespace(
            candidates=candidates, verifier_inputs=inputs, has_examples=candidates.is_valid[:, 0]
        )
    )
    replay.run_steps(20, learning_rate=3e-3)
    torch.testing.assert_close(verifier.compute_logits(inputs).sigmoid(), targets, atol=0.1, rtol=0)
