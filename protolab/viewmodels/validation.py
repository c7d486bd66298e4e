"""Validating a class: its sample, the precision curve, and saving a threshold."""

from collections.abc import Callable
from functools import partial

from protolab.common.report import format_count
from protolab.domain.records import SoundClass
from protolab.services.annotation import validation
from protolab.services.annotation.precision import PrecisionEstimate, choose_threshold
from protolab.services.annotation.validation import ValidationSample
from protolab.services.scanning.results import DetectionReader
from protolab.viewmodels.review_pages import ReviewPage, load_sampled
from protolab.viewmodels.scanning import ScanViewModel
from protolab.viewmodels.workspace import Workspace

__all__ = ["PrecisionEstimate", "ValidationViewModel"]


class ValidationViewModel:
    """`reload_page` is called when another sample is chosen."""

    def __init__(
        self, workspace: Workspace, scanning: ScanViewModel, reload_page: Callable[[], object]
    ) -> None:
        self.sample: ValidationSample | None = None
        self.target_precision = 0.9
        self.is_waiting_for_scan = False
        self._workspace, self._scanning, self._reload_page = workspace, scanning, reload_page
        self._class_id: int | None = None
        self._use_latest_run = False

    @property
    def classes(self) -> list[SoundClass]:
        classes = self._workspace.snapshot.classes
        return [classes[key] for key in self._scanning.thresholds if key in classes]

    @property
    def sound_class(self) -> SoundClass | None:
        """The chosen class, by default the first."""
        classes = self.classes
        chosen = (item for item in classes if item.id == self._class_id)
        return next(chosen, classes[0] if classes else None)

    @property
    def curve(self) -> list[PrecisionEstimate]:
        return self.sample.curve if self.sample else []

    @property
    def recommendation(self) -> PrecisionEstimate | None:
        return choose_threshold(self.curve, self.target_precision)

    @property
    def is_outdated(self) -> bool:
        return self.sample is not None and not self.sample.is_current

    @property
    def can_save(self) -> bool:
        estimate, sound_class = self.recommendation, self.sound_class
        if estimate is None or sound_class is None or self.is_outdated:
            return False
        saved = validation.get_validated_threshold(sound_class, self._scanning.status)
        new_values = estimate.threshold, self.target_precision
        return saved is None or (saved.threshold, saved.target_precision) != new_values

    def set_class(self, class_id: int) -> None:
        self._class_id, self._use_latest_run, self.sample = class_id, False, None
        self._reload_page()

    def start_new_sample(self) -> None:
        """Sample the latest run. The verdicts of earlier samples are kept."""
        self._use_latest_run, self.sample = True, None
        self._reload_page()

    def create_loader(self, reader: DetectionReader) -> Callable[[], ReviewPage]:
        if (sound_class := self.sound_class) is None:
            return ReviewPage
        return partial(load_sampled, reader, sound_class.id, self._use_latest_run, self.sample)

    def set_page(self, page: ReviewPage) -> ReviewPage:
        """Return the page to show: none while a new sample's run is still being filled."""
        has_verdicts = bool(page.sample and page.sample.verdicts)
        is_busy = self._scanning.is_scanning or self._scanning.is_rescoring
        self.is_waiting_for_scan = is_busy and not has_verdicts
        self._use_latest_run &= not has_verdicts
        page = ReviewPage() if self.is_waiting_for_scan else page
        self.sample = page.sample
        return page

    def save_threshold(self) -> None:
        if self.sample is None or (sound_class := self.sound_class) is None:
            return
        with self._workspace.edit("Save threshold") as transaction:
            estimate = validation.save_threshold(transaction, self.sample, self.target_precision)
        self._workspace.offer_undo(
            f"“{sound_class.name}” now counts detections from {estimate.threshold:.2f}."
        )

    def describe_sample(self) -> str:
        if (sample := self.sample) is None:
            return ""
        return (
            f"{sample.answer_count:,} of {format_count(sample.detection_count, 'detection')} in "
            f"{format_count(sample.recording_count, 'recording')} answered"
        )

    def describe_result(self) -> str:
        """Say what the answers show about `target_precision`, or what to do next."""
        sample, target = self.sample, f"{self.target_precision:.0%}"
        if sample is None:
            return ""
        if not sample.is_current:
            return "The detector has changed since this sample, so its curve no longer applies."
        if estimate := self.recommendation:
            text = (
                f"From a threshold of {estimate.threshold:.2f} "
                f"({format_count(estimate.detection_count, 'detection')}), precision is at least "
                f"{target}, with 95% confidence."
            )
            if not self.can_save:
                text += " This threshold is saved."
            can_lower = any(
                item.threshold < estimate.threshold and item.precision >= self.target_precision
                for item in self.curve
            )
            return text + (" More answers may allow a lower one." if can_lower else "")
        if not sample.verdicts:
            return "Answer these randomly drawn detections in order. Their scores are hidden."
        is_complete = len(self.curve) == len(sample.strata)
        if is_complete and all(item.high < self.target_precision for item in self.curve):
            return f"No threshold reaches {target}. Teach the class more, or choose a lower target."
        return f"No threshold is shown to reach {target} yet. Keep answering."
