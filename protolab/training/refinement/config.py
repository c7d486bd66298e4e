"""The hyperparameters of a refinement run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RefinementConfig:
    steps: int = 8000
    ways: int = 192  # Classes per step; the student hears six windows of each.
    teacher: str | None = None  # The name of a Whisper backbone to distil
    max_seconds: float | None = None  # If set, the schedule also ends after this training time.
    learning_rate_scale: float = 0.6  # Relative to training from random weights
    # Collections whose labels must not be read as descriptions of their sounds
    undescribed_collections: tuple[str, ...] = ()
    seed: int = 0
