"""The hyperparameters of a training run. The built-in model used the defaults and a teacher."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingConfig:
    """The field names are the options of `protolab train`, and keys in `training.json`."""

    steps: int = 8000
    ways: int = 48
    shots: int = 2
    queries: int = 2
    teacher: str | None = None  # The name of a Whisper backbone to distil
    distillation: float = 12.0  # The weight of the distillation loss
    seed: int = 0
