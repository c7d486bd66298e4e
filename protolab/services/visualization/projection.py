"""The map: examples, queries and prototypes projected onto a plane."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from protolab.fewshot.classifier import FewShotClassifier
from protolab.fewshot.diagnosis import compute_leave_one_out_logits
from protolab.fewshot.projection import (
    ProjectionPlane,
    compute_alignment_rotation,
    compute_voronoi_regions,
    fit_pca_plane,
    fit_prototype_plane,
)
from protolab.fewshot.prototypical import compute_squared_distances

_REGION_EXTENT = 200  # Relative to the prototypes' extent


@dataclass(frozen=True, eq=False)
class EmbeddingProjection:
    """The examples come first, then the queries."""

    ids: np.ndarray  # [points], annotation IDs
    coordinates: np.ndarray  # [points, 2]
    example_count: int
    prototypes: np.ndarray  # [classes, 2]
    plane: ProjectionPlane | None
    regions: dict[int, np.ndarray] = field(default_factory=dict)  # Polygons by class index


def project_unlabelled(
    ids: np.ndarray, embeddings: Tensor, example_count: int, previous: EmbeddingProjection | None
) -> EmbeddingProjection:
    """Project `embeddings` [points, d] while there is no classifier."""
    if not len(ids):
        return EmbeddingProjection(ids, np.zeros((0, 2)), 0, np.zeros((0, 2)), None)
    plane = fit_pca_plane(embeddings)
    plane, coordinates = _align_plane(plane, ids, plane.project_points(embeddings), previous)
    return EmbeddingProjection(ids, coordinates, example_count, np.zeros((0, 2)), plane)


def project_classified(
    model: FewShotClassifier,
    ids: np.ndarray,
    whitened_queries: Tensor,
    left_out_rows: Sequence[int] = (),
    focus: Sequence[int] = (),
    previous: EmbeddingProjection | None = None,
) -> EmbeddingProjection:
    """Project through the prototypes of the class indices `focus`, by default all.

    The examples in `left_out_rows` are placed by their leave-one-out prediction. Decision regions
    are given only where they are exact: for the prototypical method, among up to three classes.
    """
    support_set, plane = model.support_set, fit_prototype_plane(model, focus)
    coordinates = np.concatenate(
        [plane.project_points(points) for points in (support_set.examples, whitened_queries)]
    )
    if rows := list(left_out_rows):
        coordinates[rows] = plane.project_points(_locate_left_out(model, torch.tensor(rows)))
    plane, coordinates = _align_plane(plane, ids, coordinates, previous)
    prototypes = plane.project_points(support_set.prototypes)
    regions = {}
    if model.method == "prototypical" and len(plane.exact_classes) > 1:
        regions = compute_decision_regions(prototypes, plane.exact_classes)
    return EmbeddingProjection(
        ids, coordinates, len(support_set.examples), prototypes, plane, regions
    )


def compute_decision_regions(
    prototypes: np.ndarray, class_indices: Sequence[int]
) -> dict[int, np.ndarray]:
    """Return the Voronoi cells of `class_indices` among `prototypes` [classes, 2]."""
    half_width = _REGION_EXTENT * (1 + float(np.abs(prototypes).max()))
    polygons = compute_voronoi_regions(prototypes[list(class_indices)], half_width)
    return dict(zip(class_indices, polygons, strict=True))


def _locate_left_out(model: FewShotClassifier, rows: Tensor) -> Tensor:
    """Return whitened points [rows, d] whose prototype distances give the leave-one-out logits.

    An example helps to fit the whitening, which pulls it towards its own class. Differences of
    squared distances are linear in the point, so least squares gives the smallest correction.
    """
    prototypes, points = model.support_set.prototypes, model.support_set.examples[rows]
    logits = compute_leave_one_out_logits(model, model.method, rows)
    margins = (logits.amax(1, keepdim=True) - logits) / model.inverse_temperature
    # Leaving the example out also widens the gap between the prototypes. Limiting each margin to
    # that of the winning prototype keeps the point from overshooting it in the narrower fit.
    limits = compute_squared_distances(prototypes, prototypes)[logits.argmax(1)].clamp(min=1e-6)
    errors = limits * torch.tanh(margins / limits) - compute_squared_distances(points, prototypes)
    errors -= errors.mean(1, keepdim=True)
    gradients = -2 * (prototypes - prototypes.mean(0))
    return torch.as_tensor(points + errors @ torch.linalg.pinv(gradients.T, rtol=1e-4))


def _align_plane(
    plane: ProjectionPlane,
    ids: np.ndarray,
    coordinates: np.ndarray,
    previous: EmbeddingProjection | None,
) -> tuple[ProjectionPlane, np.ndarray]:
    """Rotate or mirror the plane so that points move least from `previous`."""
    if previous is None:
        return plane, coordinates
    _, rows, old_rows = np.intersect1d(ids, previous.ids, assume_unique=True, return_indices=True)
    rotation = compute_alignment_rotation(coordinates[rows], previous.coordinates[old_rows])
    return plane.rotate_axes(rotation), coordinates @ rotation
