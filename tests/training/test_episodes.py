import math

import numpy as np
import pytest
import torch

from protolab.common.errors import ModelError
from protolab.training.episodes import (
    EpisodeSampler,
    compute_episode_loss,
    sample_evaluation_episodes,
)

CLASSES, GROUPS = np.repeat(np.arange(8), 30), np.tile(np.arange(6), 40)


def test_support_and_queries_come_from_different_groups():
    for episode in sample_evaluation_episodes(CLASSES, GROUPS, 5, 5, 20):
        assert not set(GROUPS[episode.support]) & set(GROUPS[episode.queries])


def test_an_episode_has_the_requested_ways_and_shots():
    for episode in sample_evaluation_episodes(CLASSES, GROUPS, 5, 3, 20):
        assert np.unique(CLASSES[episode.support], return_counts=True)[1].tolist() == [3] * 5


def test_more_ways_than_classes_raises_a_model_error():
    with pytest.raises(ModelError, match="needs 9 classes"):
        next(sample_evaluation_episodes(CLASSES, GROUPS, 9, 5, 1))


def test_each_row_of_a_training_episode_is_a_distinct_class(rng):
    class_windows = list(np.arange(60).reshape(20, 3))
    episode = EpisodeSampler([class_windows[:15], class_windows[15:]]).sample_episode(18, 4, rng)
    classes = episode // 3
    assert (classes == classes[:, :1]).all() and len(set(classes[:, 0])) == 18


def test_the_episode_loss_is_the_cross_entropy_of_negative_squared_distances():
    embeddings = torch.tensor([[[0.0], [1]], [[3.0], [2]]])  # Two ways, one shot and one query
    assert compute_episode_loss(embeddings, 1) == pytest.approx(math.log(1 + math.exp(-3)))
