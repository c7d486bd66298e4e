"""Linear projections of the embedding space onto a plane, and its decision regions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from protolab.fewshot.classifier import FewShotClassifier

_MAX_PCA_POINT_COUNT = 300
_MAX_COPLANAR_POINT_COUNT = 3


@dataclass(frozen=True, eq=False)
class ProjectionPlane:
    origin: Tensor  # [dimensions], whitened
    axes: Tensor  # [dimensions, 2]
    explained_variance: float  # The fraction of the prototypes' variance in the plane
    exact_classes: tuple[int, ...]  # Among these, projection preserves the nearest prototype.

    def project_points(self, points: Tensor) -> np.ndarray:
        """Map whitened [points, dimensions] to [points, 2], in the units of `transform`."""
        return (points @ self.axes - self.origin @ self.axes).numpy()

    def rotate_axes(self, rotation: np.ndarray) -> ProjectionPlane:
        return replace(self, axes=self.axes @ torch.from_numpy(rotation))


def compute_alignment_rotation(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the orthogonal [2, 2] matrix that best aligns `source` with `target`, [points, 2].

    This is the orthogonal Procrustes solution, without the start-up cost of importing SciPy.
    """
    if len(source) < 2:
        return np.eye(2, dtype=np.float32)
    left, _, right = np.linalg.svd((source - source.mean(0)).T @ (target - target.mean(0)))
    return np.asarray(left @ right, np.float32)


def fit_prototype_plane(
    classifier: FewShotClassifier, class_indices: Sequence[int] = ()
) -> ProjectionPlane:
    """Fit the principal plane of the prototypes of `class_indices` (default: all classes).

    Where the prototypes span fewer than two dimensions, the examples supply the other axes.
    """
    support_set = classifier.support_set
    class_indices = tuple(class_indices) or tuple(range(support_set.class_count))
    prototypes = support_set.prototypes[list(class_indices)]
    origin = prototypes.mean(0)
    centred = prototypes - origin
    axes = _compute_principal_axes(centred, min(2, len(class_indices) - 1))
    if axes.shape[1] < 2:
        examples = _subsample_points(support_set.examples) - origin
        residuals = examples - examples @ axes @ axes.T
        axes = torch.cat([axes, _compute_principal_axes(residuals, 2 - axes.shape[1])], 1)
    variance = float(centred.square().sum())
    explained = float((centred @ axes).square().sum()) / variance if variance > 1e-9 else 1.0
    return ProjectionPlane(
        origin=origin,
        axes=_pad_axes(axes) * classifier.inverse_temperature**0.5,
        explained_variance=min(1.0, explained),
        exact_classes=class_indices if len(class_indices) <= _MAX_COPLANAR_POINT_COUNT else (),
    )


def fit_pca_plane(embeddings: Tensor) -> ProjectionPlane:
    """Fit the principal plane of unlabelled embeddings [points, dimensions]."""
    sample = _subsample_points(embeddings)
    origin = sample.mean(0)
    axes = _pad_axes(_compute_principal_axes(sample - origin, 2))
    return ProjectionPlane(origin, axes, explained_variance=1.0, exact_classes=())


def compute_voronoi_regions(sites: np.ndarray, half_width: float) -> list[np.ndarray]:
    """Return the vertices of each Voronoi cell of `sites` [points, 2], within ±`half_width`."""
    sites, polygons = sites.astype(np.float64), []
    for site in sites:
        polygon = half_width * np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])
        for other in sites:
            polygon = _clip_polygon(polygon, (polygon - (site + other) / 2) @ (other - site))
        polygons.append(polygon)
    return polygons


def _subsample_points(points: Tensor) -> Tensor:
    return points[:: len(points) // _MAX_PCA_POINT_COUNT + 1]


def _compute_principal_axes(centred: Tensor, max_count: int) -> Tensor:
    """Return up to `max_count` orthonormal columns; fewer if `centred` has a lower rank."""
    values, vectors = torch.linalg.eigh((centred @ centred.T).double())
    values, vectors = values.flip(0)[:max_count], vectors.flip(1)[:, :max_count]
    axes: Tensor = (centred.T.double() @ vectors / values.clamp(min=1e-12).sqrt()).float()
    return axes[:, values > 1e-8]


def _pad_axes(axes: Tensor) -> Tensor:
    return torch.cat([axes, torch.zeros(len(axes), 2)], 1)[:, :2]


def _clip_polygon(polygon: np.ndarray, signed_distances: np.ndarray) -> np.ndarray:
    """Keep the half-plane in which `signed_distances` is not positive (Sutherland-Hodgman)."""
    vertices = []
    for index in range(len(polygon)):
        previous, current = signed_distances[index - 1], signed_distances[index]
        if (previous > 0) != (current > 0):
            edge = polygon[index] - polygon[index - 1]
            vertices.append(polygon[index - 1] + edge * previous / (previous - current))
        if current <= 0:
            vertices.append(polygon[index])
    return np.array(vertices).reshape(-1, 2)
