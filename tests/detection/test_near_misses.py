import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from protolab.detection.near_misses import NearMissFilter

AXES = torch.eye(8)


def create_examples(spread):
    return normalize(AXES[0] + spread * AXES[1:4])


def test_sound_as_near_to_an_unrelated_one_is_refused():
    near_miss_filter = NearMissFilter.fit(create_examples(0.5), AXES[6:], is_pattern=False)
    embeddings = normalize(torch.stack([AXES[0], AXES[0] + 3 * AXES[7]]))
    accepted, refused = near_miss_filter.limit_logits(np.array([2.0, 2.0]), embeddings)
    assert accepted == 2 and refused < 0


def test_generic_sound_of_the_same_class_refuses_nothing():
    near_miss_filter = NearMissFilter.fit(create_examples(0.5), AXES[:1], is_pattern=False)
    assert near_miss_filter.limit_logits(np.array([2.0]), AXES[:1]).tolist() == [2.0]


@pytest.mark.parametrize(
    ("spread", "is_pattern", "is_penalized"),
    [(0.05, True, True), (0.5, True, False), (0.05, False, False)],
)
def test_only_an_exactly_repeated_pattern_needs_a_closer_match(spread, is_pattern, is_penalized):
    near_miss_filter = NearMissFilter.fit(create_examples(spread), AXES[6:], is_pattern)
    assert (near_miss_filter.limit_logits(np.array([1.0]), AXES[:1])[0] < 1) == is_penalized
