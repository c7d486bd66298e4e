"""The microphone's latest sounds on the map."""

from collections import deque

import numpy as np

from protolab.gui.panels.map.canvas import MapCanvas
from protolab.gui.widgets.context import Context
from protolab.viewmodels.map import MapViewModel
from protolab.viewmodels.monitoring import LiveEmbedding

_TRAIL_LENGTH = 8


class LiveTrail:
    def __init__(self, context: Context, canvas: MapCanvas, view_model: MapViewModel) -> None:
        self._context, self._canvas, self._view_model = context, canvas, view_model
        self._embeddings: deque[LiveEmbedding] = deque(maxlen=_TRAIL_LENGTH)
        context.subscribe(context.monitoring.sound_embedded, self._add_embedding)
        context.subscribe(context.monitoring.state_changed, self._update_overlay)
        context.subscribe(view_model.changed, self._update_overlay)

    def _add_embedding(self, embedding: LiveEmbedding) -> None:
        if self._canvas.isVisible():
            self._embeddings.append(embedding)
            self._update_overlay()

    def _update_overlay(self) -> None:
        workspace, overlay = self._context.workspace, self._canvas.overlay
        if not self._context.monitoring.is_listening:
            self._embeddings.clear()
        points = []
        if (analysis := workspace.analysis) and not self._view_model.uses_neighbour_layout:
            points = [
                point
                for each in self._embeddings
                if each.backbone is analysis.classifier.backbone
                and (point := analysis.project_embedding(each.embedding)) is not None
            ]
        class_id = self._embeddings[-1].class_id if points else None
        latest = None if class_id is None else workspace.snapshot.classes.get(class_id)
        overlay.trail = np.array(points).reshape(-1, 2)
        overlay.live_colour = latest.colour if latest else ""
        overlay.update()
