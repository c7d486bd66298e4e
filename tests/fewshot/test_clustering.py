import numpy as np
import pytest

from protolab.fewshot import clustering
from protolab.fewshot.clustering import MIN_POINT_COUNT, compute_tsne_layout, find_clusters


@pytest.mark.parametrize("uses_landmarks", [False, True])
def test_separate_groups_become_separate_clusters(rng, monkeypatch, uses_landmarks):
    if uses_landmarks:
        monkeypatch.setattr(clustering, "_MAX_SMALL_POINT_COUNT", 0)
        monkeypatch.setattr(clustering, "_MIN_LANDMARK_COUNT", 70)
    groups = np.arange(90) // 30
    embeddings = (np.eye(16)[groups] + 0.05 * rng.standard_normal((90, 16))).astype(np.float32)
    clusters = find_clusters(compute_tsne_layout(embeddings))
    assert sorted(set(groups[rows]).pop() for rows in clusters) == [0, 1, 2]
    assert all(len(set(groups[rows])) == 1 for rows in clusters)


@pytest.mark.parametrize("count", [MIN_POINT_COUNT, 50])
def test_identical_embeddings_have_finite_coordinates(count):
    coordinates = compute_tsne_layout(np.ones((count, 16), np.float32))
    assert coordinates.shape == (count, 2) and np.isfinite(coordinates).all()
