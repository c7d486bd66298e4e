"""Each class's recent live scores, and its threshold."""

import numpy as np
from numpy.typing import NDArray

from protolab.detection.interface import SCORE_FRAME_SECONDS, FrameScores, resolve_threshold
from protolab.domain.records import SoundClass
from protolab.viewmodels.workspace import Workspace

HISTORY_SECONDS = 8
MIN_THRESHOLD, MAX_THRESHOLD = 0.05, 0.99
_FRAME_COUNT = round(HISTORY_SECONDS / SCORE_FRAME_SECONDS)


def format_confidence(confidence: float) -> str:
    """An estimate is never shown as certainty."""
    return f"{min(confidence, 0.99):.0%}"


class ScoreHistory:
    """`revision` counts changes of the scores."""

    def __init__(self, workspace: Workspace) -> None:
        self.revision = 0
        self._workspace = workspace
        self._scores: dict[int, NDArray[np.floating]] = {}

    def add_scores(self, scores: FrameScores) -> None:
        if len(scores.values):
            self._scores = {
                class_id: np.concatenate([self.get_scores(class_id), column])[-_FRAME_COUNT:]
                for class_id, column in zip(scores.class_ids, scores.values.T, strict=True)
            }
            self.revision += 1

    def clear(self) -> None:
        self._scores = {}
        self.revision += 1

    def get_scores(self, class_id: int) -> NDArray[np.floating]:
        """Return the last `HISTORY_SECONDS`, oldest first, padded with zeros."""
        return self._scores.get(class_id, np.zeros(_FRAME_COUNT, np.float32))

    def list_classes(self) -> list[SoundClass]:
        """Return the classes that can be detected."""
        analysis, classes = self._workspace.analysis, self._workspace.snapshot.classes
        class_ids = [each.id for each in analysis.classifier.classes] if analysis else []
        return [classes[key] for key in class_ids if key in classes and not classes[key].background]

    def get_threshold(self, sound_class: SoundClass) -> float:
        return resolve_threshold(sound_class.threshold, self._workspace.settings.sensitivity)

    def set_threshold(self, sound_class: SoundClass, threshold: float | None) -> None:
        """Save a class's threshold. With `None` it follows the project's sensitivity again."""
        with self._workspace.edit("Threshold") as transaction:
            transaction.update(
                sound_class, threshold=limit_threshold(threshold) if threshold is not None else 0.0
            )


def limit_threshold(threshold: float) -> float:
    return round(min(MAX_THRESHOLD, max(MIN_THRESHOLD, threshold)), 2)
