import numpy as np
import pytest
import torch

from protolab.common.errors import ModelError
from protolab.common.jobs import run_job
from protolab.fewshot.space import EmbeddingSpace
from protolab.training.evaluation import (
    LabelledEmbeddings,
    create_episode_classifier,
    evaluate_dataset,
    evaluate_episodes,
)
from tests.support.embeddings import make_clusters

classify = create_episode_classifier(EmbeddingSpace())


def make_dataset(class_count, class_size):
    embeddings, classes = make_clusters(class_count, class_size, spread=0.2)
    names = [f"class {index}" for index in range(class_count)]
    return LabelledEmbeddings("set", names, embeddings, classes.numpy(), np.arange(len(classes)))


def test_separable_classes_have_a_diagonal_confusion_matrix():
    metrics = evaluate_episodes(make_dataset(6, 12), classify, ways=3, shots=2, episode_count=20)
    assert metrics.accuracy == 1 and metrics.shares.tolist() == np.eye(6).tolist()


def test_an_uninformative_classifier_scores_chance():
    def predict_first_class(support, classes, queries):
        return torch.eye(4)[:1].expand(len(queries), -1)

    metrics = evaluate_episodes(make_dataset(4, 60), predict_first_class, ways=4, episode_count=20)
    assert (metrics.accuracy, metrics.calibration_error) == pytest.approx((0.25, 0.75))


def test_default_ways_and_shots_shrink_to_fit_a_small_dataset():
    evaluation = run_job(evaluate_dataset(make_dataset(3, 4), classify, episode_count=3))
    assert (evaluation.result.ways, evaluation.result.shots) == (3, 3)
    assert [metrics.shots for metrics in evaluation.by_shots] == [1, 2, 3]


def test_one_class_raises_a_model_error():
    with pytest.raises(ModelError, match="at least 2 classes"):
        run_job(evaluate_dataset(make_dataset(1, 6), classify))
