"""The streaming detector interface, shared by recordings and the microphone. Imports no torch."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from protolab.audio.sound import Samples

SCORE_FRAME_SECONDS = 0.02
MIN_CANDIDATE_CONFIDENCE = 0.05


def resolve_threshold(class_threshold: float, sensitivity: float) -> float:
    """Return a class's effective minimum confidence: its own if above 0, else `sensitivity`'s."""
    return class_threshold or round(1 - min(0.95, max(0.02, sensitivity)), 6)


@dataclass(frozen=True, slots=True)
class Event:
    """One occurrence of a class. Events of different classes may overlap.

    `start` and `end` are seconds from the first sample of the stream. `confidence` estimates the
    probability that the event is correct.
    """

    start: float
    end: float
    label: str
    confidence: float
    _: KW_ONLY
    class_id: int | None = None
    low_hz: float | None = None
    high_hz: float | None = None


@dataclass(frozen=True, slots=True)
class DetectorClass:
    """A class that a detector reports. Background classes are never reported.

    `threshold` is as from `resolve_threshold`. `speed` is the playback speed of the analysis.
    """

    class_id: int
    label: str
    threshold: float
    hold_off: float = 0.0
    speed: float = 1.0


@dataclass(frozen=True, eq=False)
class FrameScores:
    """Scores from 0 to 1, on the scale of `Event.confidence` and `DetectorClass.threshold`.

    `values` is [frames, classes], with columns in the order of `class_ids`. Row `i` starts at
    `start + i * frame_seconds`.
    """

    class_ids: tuple[int, ...] = ()
    values: NDArray[np.floating] = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    start: float = 0.0
    frame_seconds: float = SCORE_FRAME_SECONDS

    @property
    def end(self) -> float:
        return self.start + len(self.values) * self.frame_seconds


@dataclass(frozen=True, eq=False)
class StreamOutput:
    """What one call on a stream produced.

    `begun` announces each sound once, as early as possible, and is what triggers fire on. Its
    events are provisional: `end` is the audio analysed so far, and a hit is named from its onset.
    `ended` holds the final events, which equal those of a scan of the same audio. Each was
    announced in this call or an earlier one, though a hit may have had a rival's label. `retracted`
    holds the rare events of `begun`, as announced, that the complete sound did not confirm.
    `scores` continues where the previous output's scores ended, and may have no rows.
    """

    begun: list[Event] = field(default_factory=list)
    ended: list[Event] = field(default_factory=list)
    retracted: list[Event] = field(default_factory=list)
    scores: FrameScores = field(default_factory=FrameScores)


@dataclass(frozen=True, eq=False)
class ScanResult:
    """What a recording holds in its first `covered_seconds`.

    `candidates` are below their class's threshold, down to `MIN_CANDIDATE_CONFIDENCE`. Both lists
    are sorted by start. `damaged_seconds` of the audio were replaced by silence.
    """

    events: list[Event]
    candidates: list[Event]
    scores: FrameScores
    covered_seconds: float
    damaged_seconds: float
    is_complete: bool


class DetectionStream(Protocol):
    """The state of one unbroken mono stream, in constant memory. For one thread at a time."""

    @property
    def detector(self) -> Detector: ...

    def process_block(self, samples: Samples, is_suppressed: bool = False) -> StreamOutput:
        """Consume any number of samples. Final events do not depend on the block sizes.

        With `is_suppressed`, the block holds the application's own playback, and no event that
        overlaps it is reported.
        """

    def flush_events(self) -> StreamOutput:
        """End the stream, and return the events that were still open."""

    def replace_detector(self, detector: Detector) -> StreamOutput:
        """Continue with `detector`. Stream time continues, and no sound is announced twice."""


class Detector(Protocol):
    """An immutable detector for a set of classes. Any thread may use it."""

    @property
    def classes(self) -> tuple[DetectorClass, ...]: ...

    @property
    def fingerprint(self) -> str:
        """A digest of the weights, examples and settings that determine the events, not labels."""

    @property
    def score_fingerprint(self) -> str:
        """Like `fingerprint`, but independent of thresholds, sensitivity and hold-off."""

    def create_stream(self, sample_rate: int) -> DetectionStream: ...
