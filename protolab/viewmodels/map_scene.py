"""What a map draws, in map coordinates."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from protolab.domain.records import SoundClass

if TYPE_CHECKING:
    from protolab.services.visualization.explanation import PredictionExplanation
    from protolab.services.visualization.projection import EmbeddingProjection

_MIN_DRAWN_ATTENTION = 0.005


@dataclass(frozen=True, eq=False)
class MapScene:
    """The examples come first, then the queries."""

    ids: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    coordinates: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    class_indices: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # -1: none
    example_count: int = 0
    classes: list[SoundClass] = field(default_factory=list)
    prototypes: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    regions: dict[int, np.ndarray] = field(default_factory=dict)  # Polygons by class index
    method: str = "prototypical"
    zero_shot_classes: frozenset[int] = frozenset()
    focus: tuple[int, ...] = ()  # Class indices; all others are faded.
    flagged_rows: tuple[int, ...] = ()


@dataclass(frozen=True)
class MapLink:
    """A line from the selected point to a prototype or to an example."""

    is_to_prototype: bool
    index: int  # Of the class, or of the example's row
    colour: str
    weight: float  # From 0 to 1
    text: str


def create_scene(
    projection: EmbeddingProjection, classes: list[SoundClass], class_indices: np.ndarray
) -> MapScene:
    return MapScene(
        ids=projection.ids,
        coordinates=projection.coordinates,
        class_indices=class_indices,
        example_count=projection.example_count,
        classes=classes,
        prototypes=projection.prototypes,
        regions=projection.regions,
    )


def list_links(scene: MapScene, explanation: PredictionExplanation) -> list[MapLink]:
    """Return the comparisons by which the explanation's method decided."""
    if explanation.method == "matching":
        return [
            MapLink(False, int(row), each.sound_class.colour, each.weight, f"{each.weight:.0%}")
            for each in explanation.attention_weights
            if each.weight >= _MIN_DRAWN_ATTENTION
            for row in np.flatnonzero(scene.ids == each.example.id)
        ]
    indices = {
        sound_class.id: index
        for index, sound_class in enumerate(scene.classes[: len(scene.prototypes)])
        if not scene.focus or index in scene.focus
    }
    return [
        MapLink(
            True,
            indices[each.sound_class.id],
            each.sound_class.colour,
            each.probability,
            each.score_text,
        )
        for each in explanation.class_scores
        if each.sound_class.id in indices
    ]
