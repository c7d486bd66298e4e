"""The map's layout, caption and suggested classes."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from protolab.common.worker import Priority, as_job
from protolab.fewshot import clustering
from protolab.viewmodels.map_scene import MapScene, create_scene
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

if TYPE_CHECKING:
    from protolab.services.visualization.analysis import Analysis

MAX_FOCUSED_CLASSES = 3
_MAX_NEIGHBOUR_POINTS = 20_000
_METHOD_CAPTIONS = {
    "matching": "Matching compares with single examples. Select a clip to see its attention.",
    "relation": "A trained network scores each prototype. Select a clip to see its scores.",
}


class MapViewModel:
    def __init__(self, workspace: Workspace) -> None:
        self.scene, self.caption = MapScene(), ""
        self.uses_neighbour_layout = False
        self.clusters: list[list[int]] = []  # The annotation IDs of each suggested class
        self.changed: Signal[[]] = Signal()
        self._workspace = workspace
        self._layout: tuple[np.ndarray, np.ndarray] | None = None  # Sorted IDs, and coordinates
        self._layout_inputs: tuple[object, ...] = ()

    def update_scene(self) -> None:
        """Derive the scene from the workspace's analysis, and emit `changed`."""
        analysis = self._workspace.analysis
        if analysis is None:
            self.scene, self.caption = MapScene(), ""
        elif self.uses_neighbour_layout:
            self._update_neighbour_scene(analysis)
        else:
            self._update_distance_scene(analysis)
        self.changed.emit()

    def toggle_focus(self, class_id: int) -> None:
        class_ids = self._workspace.focused_class_ids
        others = [each for each in class_ids if each != class_id]
        self._workspace.set_focus(others if class_id in class_ids else [*others, class_id])

    def _update_distance_scene(self, analysis: Analysis) -> None:
        classifier, projection = analysis.classifier, analysis.projection
        examples = classifier.snapshot.examples
        is_flagged = np.isin(projection.ids, list(analysis.suspected_label_errors))
        self.scene = replace(
            create_scene(projection, classifier.classes, analysis.class_indices),
            method=classifier.model.method if classifier.model else "prototypical",
            zero_shot_classes=frozenset(
                index for index, each in enumerate(classifier.classes) if not examples[each.id]
            ),
            focus=analysis.focus,
            flagged_rows=tuple(np.flatnonzero(is_flagged).tolist()),
        )
        variance = projection.plane.explained_variance if projection.plane else 1.0
        self.caption = _format_caption(self.scene, variance)

    def _update_neighbour_scene(self, analysis: Analysis) -> None:
        """The t-SNE layout is kept while only labels change, so that clusters stay in position."""
        projection, classifier, minimum = (
            analysis.projection,
            analysis.classifier,
            clustering.MIN_POINT_COUNT,
        )
        if not minimum <= len(projection.ids) <= _MAX_NEIGHBOUR_POINTS:
            self.scene = MapScene()
            self.caption = f"This layout needs from {minimum} to {_MAX_NEIGHBOUR_POINTS:,} clips."
            return
        inputs = (classifier.backbone, classifier.settings.speed)
        layout = self._layout if inputs == self._layout_inputs else None
        if layout is None or not np.isin(projection.ids, layout[0]).all():
            self.caption = "Finding each clip's neighbours…"
            self._compute_layout(analysis, inputs)
            return
        coordinates = layout[1][np.searchsorted(layout[0], projection.ids)]
        self.scene = MapScene(
            projection.ids,
            coordinates,
            analysis.class_indices,
            projection.example_count,
            classifier.classes,
        )
        self.caption = "Similar clips lie together; long distances mean little. Lasso to label."
        rows = np.flatnonzero(analysis.class_indices < 0)

        def set_clusters(clusters: list[np.ndarray]) -> None:
            self.clusters = [projection.ids[rows[cluster]].tolist() for cluster in clusters]

        job = as_job(lambda: clustering.find_clusters(coordinates[rows]))
        self._workspace.layout_worker.submit(job, set_clusters, key="view/clusters")

    def _compute_layout(self, analysis: Analysis, inputs: tuple[object, ...]) -> None:
        def set_layout(coordinates: np.ndarray) -> None:
            order = np.argsort(analysis.projection.ids)
            self._layout = analysis.projection.ids[order], coordinates[order]
            self._layout_inputs = inputs
            self.update_scene()

        job = as_job(
            lambda: clustering.compute_tsne_layout(analysis.get_embeddings().numpy()),
            "Finding neighbours",
        )
        self._workspace.layout_worker.submit(job, set_layout, Priority.BULK, key="view/layout")


def _format_caption(scene: MapScene, explained_variance: float) -> str:
    class_count, region_count = len(scene.prototypes), len(scene.regions)
    if scene.flagged_rows:
        return "Amber ring: an example like another class, drawn where it falls if left out."
    if scene.method in _METHOD_CAPTIONS:
        return _METHOD_CAPTIONS[scene.method]
    if region_count and region_count == class_count:
        return "A prototype is its class's mean. In each region, that prototype is the nearest."
    if region_count:
        return f"In each region, that prototype is the nearest of these {region_count}."
    if class_count > MAX_FOCUSED_CLASSES and not scene.focus:
        return (
            f"This view keeps {explained_variance:.0%} of the prototypes' variance. "
            "Focus on three for exact regions."
        )
    if not class_count:
        return "Similar clips lie together. Give a class some examples to see its prototype."
    return "A prototype is its class's mean. Add another class to see decision regions."
