import numpy as np
import pytest

from protolab.fewshot.projection import (
    compute_alignment_rotation,
    compute_voronoi_regions,
    fit_prototype_plane,
)
from tests.support.embeddings import fit_classifier, make_clusters


@pytest.mark.parametrize("class_indices", [(0, 1), (0, 2, 4)])
def test_the_plane_preserves_the_nearest_of_up_to_three_prototypes(class_indices):
    classifier, queries = fit_classifier(*make_clusters(5)), make_clusters(10, 20, seed=1)[0]
    plane = fit_prototype_plane(classifier, class_indices)
    coordinates = plane.project_points(classifier.support_set.whiten(queries))
    prototypes = plane.project_points(classifier.support_set.prototypes)[list(class_indices)]
    nearest = np.linalg.norm(coordinates[:, None] - prototypes, axis=2).argmin(1)
    expected = classifier.score_embeddings(queries).probabilities[:, class_indices].argmax(1)
    assert nearest.tolist() == expected.tolist()


def test_no_site_is_nearer_to_a_voronoi_vertex_than_its_own(rng):
    sites = rng.standard_normal((6, 2))
    for index, polygon in enumerate(compute_voronoi_regions(sites, 100)):
        distances = np.linalg.norm(polygon[:, None] - sites, axis=2)
        assert len(polygon) >= 3
        assert distances[:, index] == pytest.approx(distances.min(1), abs=1e-6)


def test_alignment_reproduces_a_mirrored_layout():
    classifier = fit_classifier(*make_clusters())
    plane, points = fit_prototype_plane(classifier), classifier.support_set.examples
    mirrored = plane.project_points(points) * (-1, 1)
    aligned = plane.rotate_axes(compute_alignment_rotation(plane.project_points(points), mirrored))
    assert aligned.project_points(points) == pytest.approx(mirrored, abs=1e-4)
