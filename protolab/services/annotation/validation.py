"""Validating one class: a random sample of a frozen run, its precision curve, and a threshold."""

from dataclasses import dataclass
from functools import cached_property

from protolab.common.errors import InvalidValueError, ProjectError
from protolab.domain.records import DetectionRun, SoundClass, ValidatedThreshold
from protolab.domain.snapshot import Snapshot
from protolab.domain.transaction import Transaction
from protolab.services.annotation.precision import (
    PrecisionEstimate,
    StratifiedSampler,
    Stratum,
    choose_threshold,
    estimate_precision_curve,
)
from protolab.services.annotation.review_items import ReviewItem
from protolab.services.scanning.results import DetectionReader, ScanStatus
from protolab.storage.detection_queries import list_held_out_scores


@dataclass(frozen=True)
class ValidationSample:
    """`is_current` is false if the project has been rescored with other examples since `run`."""

    class_id: int
    run: DetectionRun
    is_current: bool
    recording_count: int
    sampler: StratifiedSampler
    sampler_inputs: tuple[object, ...]  # What determines the population
    verdicts: dict[int, bool]  # By detection ID

    @cached_property
    def strata(self) -> list[Stratum]:
        return self.sampler.count_strata(self.verdicts)

    @cached_property
    def curve(self) -> list[PrecisionEstimate]:
        return estimate_precision_curve(self.strata)

    @property
    def detection_count(self) -> int:
        return sum(stratum.detection_count for stratum in self.strata)

    @property
    def answer_count(self) -> int:
        """The answers that the curve uses."""
        return sum(stratum.answer_count for stratum in self.strata)


def load_sample(
    reader: DetectionReader,
    class_id: int,
    use_latest_run: bool = False,
    previous: ValidationSample | None = None,
) -> ValidationSample | None:
    """Return the class's most recent sample, or else an empty one of the latest run.

    Detections on the run's own examples and negatives are not sampled. None means no run.
    The sampler of `previous` is reused if the population is unchanged.
    """
    snapshot = reader.snapshot
    with reader.store.read_connection() as connection:
        runs = {run.id: run for run in reader.store.list_scan_runs()}
        if not runs:
            return None
        latest = runs[max(runs)]
        sampled_ids = [key for key in _list_sampled_run_ids(snapshot, class_id) if key in runs]
        run = latest if use_latest_run or not sampled_ids else runs[max(sampled_ids)]
        coverage = [
            item
            for key, item in reader.store.get_coverage(run.id).items()
            if key in snapshot.recordings and item.digest == snapshot.recordings[key].digest
        ]
        examples = [*map(snapshot.annotations.get, run.example_ids)]
        earlier_verdicts = [item for item in snapshot.validations.values() if item.id < run.id]
        inputs = (class_id, run.id, coverage, examples, earlier_verdicts)
        if previous and previous.sampler_inputs == inputs:
            sampler = previous.sampler
        else:
            population = list_held_out_scores(connection, run.id, class_id, run.example_ids)
            sampler = StratifiedSampler(*population)
    return ValidationSample(
        class_id=class_id,
        run=run,
        is_current=_has_same_scores(run, latest),
        recording_count=sum(item.is_complete for item in coverage),
        sampler=sampler,
        sampler_inputs=inputs,
        verdicts={
            item.detection_id: item.is_correct
            for item in snapshot.validations.values()
            if (item.sampling, item.run_id, item.class_id) == ("stratified", run.id, class_id)
            and item.detection_id is not None
        },
    )


def list_sampled_items(
    reader: DetectionReader, sample: ValidationSample, count: int
) -> list[ReviewItem]:
    detections = reader.store.get_detections(sample.sampler.list_next(sample.verdicts, count))
    return [ReviewItem.from_detection(item, is_sampled=True) for item in detections]


def save_threshold(
    transaction: Transaction, sample: ValidationSample, target_precision: float
) -> PrecisionEstimate:
    """Give the class the lowest threshold that the sample shows to reach `target_precision`."""
    if not 0 < target_precision <= 1:
        raise InvalidValueError(f"precision must be above 0 and at most 1, got {target_precision}.")
    if not sample.is_current:
        raise ProjectError("The detector has changed since this sample. Validate a new sample.")
    if (estimate := choose_threshold(sample.curve, target_precision)) is None:
        raise ProjectError(
            f"The {sample.answer_count:,} answers so far do not show a precision of "
            f"{target_precision:.0%} at any threshold."
        )
    validated = ValidatedThreshold(
        run_id=sample.run.id,
        threshold=estimate.threshold,
        target_precision=target_precision,
        answer_count=estimate.answer_count,
        recording_count=sample.recording_count,
    )
    sound_class = transaction.classes[sample.class_id]
    transaction.update(sound_class, threshold=estimate.threshold, validated_threshold=validated)
    return estimate


def get_validated_threshold(
    sound_class: SoundClass, status: ScanStatus
) -> ValidatedThreshold | None:
    """Return the class's validated threshold, unless it or the scores have changed since."""
    validated, latest = sound_class.validated_threshold, status.latest_run
    if validated is None or latest is None or validated.threshold != sound_class.threshold:
        return None
    run = status.runs.get(validated.run_id)
    return validated if run and _has_same_scores(run, latest) else None


def _list_sampled_run_ids(snapshot: Snapshot, class_id: int) -> set[int]:
    return {
        item.run_id
        for item in snapshot.validations.values()
        if item.sampling == "stratified" and item.class_id == class_id and item.run_id is not None
    }


def _has_same_scores(first: DetectionRun, second: DetectionRun) -> bool:
    return first.settings.get("score_fingerprint") == second.settings.get("score_fingerprint")
