"""What the monitoring pipeline needs from one snapshot of a project. Imports no torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from protolab.common.jobs import Job
from protolab.detection.interface import Detector
from protolab.domain.records import Settings
from protolab.domain.snapshot import Snapshot
from protolab.services.session import Session

if TYPE_CHECKING:
    from protolab.services.classification.classifier import FittedClassifier

_MODEL_SAMPLE_RATE = 32_000


@dataclass(frozen=True, eq=False)
class LiveModel:
    """Immutable. `min_sample_rate` is the microphone rate that slowed classes need, or 0."""

    detector: Detector
    snapshot: Snapshot
    min_sample_rate: int = 0


def get_min_sample_rate(settings: Settings) -> int:
    """Return the microphone rate that fills the model's band at the project's speed, or 0."""
    return round(_MODEL_SAMPLE_RATE / settings.speed) if settings.speed < 1 else 0


def build_live_model(session: Session, classifier: FittedClassifier) -> Job[LiveModel]:
    """Raise `ModelError` if the project has no examples."""
    from protolab.services.scanning.detector_factory import build_detector

    detector = yield from build_detector(session, classifier, live=True)
    snapshot = classifier.snapshot
    # A class that set its own speed needs no higher rate than its examples have.
    sample_rates = [
        min(
            round(_MODEL_SAMPLE_RATE / each.speed),
            snapshot.recordings[example.recording_id].sample_rate,
        )
        for each in detector.classes
        if each.speed < 1
        for example in snapshot.examples[each.class_id]
    ]
    return LiveModel(
        detector, snapshot, max([get_min_sample_rate(classifier.settings), *sample_rates])
    )
