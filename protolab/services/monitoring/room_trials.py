"""Leave-one-out trials: each example is mixed into room audio and detected without itself."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from protolab.audio.sound import Sound
from protolab.common.jobs import Job, Progress, hide_progress
from protolab.detection.interface import Detector, StreamOutput
from protolab.domain.records import Annotation
from protolab.domain.snapshot import Snapshot
from protolab.domain.transaction import Transaction
from protolab.services.monitoring.room_results import (
    TRIAL_GAINS_DB,
)
from protolab.services.session import Session

if TYPE_CHECKING:
    from protolab.services.classification.classifier import FittedClassifier

_FOLD_COUNT = 5
_LEAD_SECONDS, _TAIL_SECONDS = 4.0, 1.5  # Of room audio around a trial's example
_FADE_SECONDS = 0.003


@dataclass(frozen=True)
class Trial:
    is_detected: bool
    score: float


def run_trials(
    session: Session, classifier: FittedClassifier, detector: Detector, backgrounds: list[Sound]
) -> Job[dict[int | None, list[Trial]]]:
    """Return the trials by class ID. Each fold leaves out one example of every class."""
    from protolab.services.scanning.detector_factory import build_detector

    snapshot, rng = classifier.snapshot, np.random.default_rng(0)
    folds = _create_folds(classifier, {each.class_id for each in detector.classes})
    trials: dict[int | None, list[Trial]] = defaultdict(list)
    trial_count, total_count = 0, sum(map(len, folds)) * len(TRIAL_GAINS_DB)
    for fold in folds:
        fold_classifier = yield from hide_progress(
            session.fit_classifier(_leave_out(snapshot, fold))
        )
        fold_detector = yield from hide_progress(build_detector(session, fold_classifier))
        for example in fold:
            recording = snapshot.recordings[example.recording_id]
            sound = session.embedding_service.read_annotation(recording, example)
            for gain_db in TRIAL_GAINS_DB:
                background = backgrounds[trial_count % len(backgrounds)]
                mixture = _mix_example(sound, gain_db, background, rng)
                trials[example.class_id].append(
                    _run_trial(fold_detector, mixture, example.class_id)
                )
                trial_count += 1
                yield Progress("Mixing the examples into the room", trial_count, total_count)
    return trials


def _create_folds(classifier: FittedClassifier, class_ids: set[int]) -> list[list[Annotation]]:
    examples_by_class: dict[int | None, list[Annotation]] = defaultdict(list)
    for example in classifier.examples.annotations:
        if example.class_id in class_ids:
            examples_by_class[example.class_id].append(example)
    folds: list[list[Annotation]] = [[] for _ in range(_FOLD_COUNT)]
    for examples in examples_by_class.values():
        count = min(len(examples), _FOLD_COUNT) if len(examples) > 1 else 0
        for index in range(count):
            folds[index].append(examples[index * len(examples) // count])
    return [fold for fold in folds if fold]


def _leave_out(snapshot: Snapshot, examples: list[Annotation]) -> Snapshot:
    """Return an unsaved snapshot in which `examples` keep their labels but are not examples."""
    transaction = Transaction(snapshot)
    for example in examples:
        transaction.update(example, is_example=False)
    for sound_class in snapshot.classes.values():  # Or a false alarm could mask the trial.
        transaction.update(sound_class, hold_off=0.0)
    return snapshot.apply_changes(transaction.build_change_set())


def _mix_example(
    example: Sound, gain_db: float, background: Sound, rng: np.random.Generator
) -> Sound:
    """Add `example` at `_LEAD_SECONDS` of a random part of `background`."""
    sample_rate = background.sample_rate
    samples = example.resample(sample_rate)
    edge_distances = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
    envelope = np.minimum(1, edge_distances / (_FADE_SECONDS * sample_rate)) * 10 ** (gain_db / 20)
    lead_length = round(_LEAD_SECONDS * sample_rate)
    length = lead_length + len(samples) + round(_TAIL_SECONDS * sample_rate)
    offset = rng.integers(max(1, len(background.samples) - length))
    mixture = np.resize(background.samples[offset:], length)
    mixture[lead_length : lead_length + len(samples)] += envelope * (samples - samples.mean())
    return Sound(mixture, sample_rate)


def _run_trial(detector: Detector, mixture: Sound, class_id: int | None) -> Trial:
    stream = detector.create_stream(mixture.sample_rate)
    outputs = [stream.process_block(mixture.samples), stream.flush_events()]
    start, end = _LEAD_SECONDS, mixture.duration_seconds - _TAIL_SECONDS
    confidences = [
        event.confidence
        for output in outputs
        for event in output.ended
        if event.class_id == class_id and event.start < end and start < event.end
    ]
    score = max(confidences or _iter_scores(outputs, class_id, start, end), default=0.0)
    return Trial(bool(confidences), score)


def _iter_scores(
    outputs: list[StreamOutput], class_id: int | None, start: float, end: float
) -> Iterator[float]:
    for scores in (output.scores for output in outputs):
        if class_id in scores.class_ids:
            times = scores.start + scores.frame_seconds * np.arange(len(scores.values))
            column = scores.values[:, scores.class_ids.index(class_id)]
            yield from column[(start <= times + scores.frame_seconds) & (times < end)].tolist()
