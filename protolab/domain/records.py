"""The immutable records of a project. Times are seconds from the start of a recording."""

import threading
import time
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct, convert

from protolab.common.errors import InvalidValueError

MAX_NAME_LENGTH = 200
MAX_CHANNEL_COUNT = 64
SPEED_RANGE = (1 / 32, 4.0)
SENTENCE_EMBEDDING_SIZE = 384
MERGED_CLASSES_KEY = "merged_classes"  # In the settings of an imported run
# A content hash with a suffix, or a hexadecimal directory with the file's original name.
STORED_NAME_PATTERN = r"\A[0-9a-f]{16,64}(\.[a-z0-9]{1,11}|/[^./\\:\x00][^/\\:\x00]*)\Z"


def _create_range_constraint(low: float, high: float) -> Meta:
    return Meta(ge=low, le=high, description=f"between {low:g} and {high:g}")


type Method = Literal["prototypical", "matching", "relation"]
METHODS: tuple[str, ...] = get_args(Method.__value__)
type TimeScaleName = Literal["", "syllables", "hits", "words", "phrases"]
TIME_SCALE_NAMES: tuple[str, ...] = get_args(TimeScaleName.__value__)[1:]

type RecordId = Annotated[int, _create_range_constraint(0, 2**62)]
type Seconds = Annotated[float, _create_range_constraint(0, 1e9)]
type Hertz = Annotated[float, _create_range_constraint(-1e9, 1e9)]
type Probability = Annotated[float, _create_range_constraint(0, 1)]
type FiniteFloat = Annotated[float, _create_range_constraint(-1e300, 1e300)]
type Channel = Annotated[int, _create_range_constraint(1, MAX_CHANNEL_COUNT)]
type StoredName = Annotated[str, Meta(pattern=STORED_NAME_PATTERN)]
type OptionalStoredName = Annotated[str, Meta(pattern=rf"\A\Z|{STORED_NAME_PATTERN}")]
type ExtraColumns = tuple[tuple[str, str], ...]  # (heading, cell) pairs of an imported row


class Settings(Struct, frozen=True):
    id: Literal[0] = 0
    project_uuid: str = ""
    backbone: str = "built-in"
    adapted_from: str = ""  # The backbone that `backbone` was fine-tuned from
    method: Method = "prototypical"
    sensitivity: Probability = 0.5
    speed: Annotated[float, _create_range_constraint(*SPEED_RANGE)] = 1.0
    time_scale: TimeScaleName = ""  # Empty: automatic
    time_zone: str = ""  # An IANA name for reports; empty: each recorder's own clock
    osc: bool = False
    osc_host: str = "127.0.0.1"
    osc_port: Annotated[int, _create_range_constraint(1, 65_535)] = 9000
    osc_stream: Literal["", "protolab", "wekinator"] = ""
    midi: bool = False
    midi_port: str = ""  # Empty: a virtual port
    log: bool = False
    log_megabytes: Annotated[int, _create_range_constraint(0, 10**7)] = (
        0  # The disk limit of event audio
    )


class ValidatedThreshold(Struct, frozen=True):
    """A threshold at which a random sample of a run showed `target_precision`."""

    run_id: RecordId
    threshold: Probability
    target_precision: Probability
    answer_count: RecordId
    recording_count: RecordId


class SoundClass(Struct, frozen=True):
    id: RecordId
    name: Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
    colour: Annotated[str, Meta(pattern=r"\A#[0-9a-fA-F]{6}\Z", description="of the form #rrggbb")]
    background: bool = False  # A match with this class is reported as “none of these”.
    # Detection and triggers
    threshold: Probability = 0.0  # 0: derived from `Settings.sensitivity`
    hold_off: Annotated[float, _create_range_constraint(0, 1e6)] = 0.0
    osc: bool = True
    midi_note: Annotated[int, _create_range_constraint(0, 127)] | None = None
    notify: bool = False
    # Metadata for zero-shot classification
    description: str = ""
    picture: OptionalStoredName = ""
    weighted_phrases: tuple[tuple[str, FiniteFloat], ...] = ()  # From description and picture
    sentence_embedding: tuple[FiniteFloat, ...] = ()  # Of the phrases; stored to need no encoder
    attributes: dict[str, str] = {}
    validated_threshold: ValidatedThreshold | None = None

    def __post_init__(self) -> None:
        if (size := len(self.sentence_embedding)) not in (0, SENTENCE_EMBEDDING_SIZE):
            raise InvalidValueError(
                f"sentence_embedding must have {SENTENCE_EMBEDDING_SIZE} values, got {size}."
            )


class Excerpt(Struct, frozen=True, array_like=True):
    """A stored span of a linked recording, which is read while that recording is missing."""

    start: Seconds
    end: Seconds
    channel: Channel | None
    stored_name: StoredName


class Recording(Struct, frozen=True, gc=False):
    """An audio file, either copied into the project (`stored_name`) or linked at `path`."""

    id: RecordId
    digest: str  # The content hash. Format 1 hashed only a sample; `file_size` is then None.
    path: Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")]  # The original path, or only a name
    stored_name: OptionalStoredName
    duration_seconds: Seconds
    sample_rate: Annotated[int, _create_range_constraint(1, 10**7)]
    on_timeline: bool = False  # A recording to scan, as opposed to a clip to classify
    channel_count: Annotated[int, _create_range_constraint(0, 10**4)] = 0  # 0: unknown
    file_size: RecordId | None = None
    modified_ns: Annotated[int, _create_range_constraint(-(2**63), 2**63 - 1)] | None = None
    start_time: str = ""  # ISO 8601, with the UTC offset if known; empty: unknown
    site: str = ""
    time_expansion: Annotated[float, _create_range_constraint(1e-3, 1e3)] = (
        1.0  # File seconds per real second
    )
    excerpts: tuple[Excerpt, ...] = ()

    def __post_init__(self) -> None:
        if not (self.stored_name or self.on_timeline):
            raise InvalidValueError(f"The clip {self.path} has no stored_name.")


class Annotation(Struct, frozen=True, gc=False):
    """A region that a person has marked. With `class_id` it is labelled, and may be an example."""

    id: RecordId
    recording_id: RecordId
    start: Seconds
    end: Seconds
    class_id: RecordId | None = None
    is_example: bool = False
    origin: str = "file"  # file, recorded, heard, marked, imported, reviewed or bulk
    low_hz: Hertz | None = None
    high_hz: Hertz | None = None
    channel: Channel | None = None  # None: the mix of all channels
    annotator: str = ""
    notes: str = ""
    extra_columns: ExtraColumns = ()
    detection_score: FiniteFloat | None = None  # Of the detection that it was accepted from

    def __post_init__(self) -> None:
        _check_interval(self.start, self.end)
        if self.is_example and self.class_id is None:
            raise InvalidValueError("An example must have a class_id.")


class ReviewedInterval(Struct, frozen=True, gc=False):
    """An interval in which every event of a class is annotated, so the rest of it is negative."""

    id: RecordId
    recording_id: RecordId
    start: Seconds
    end: Seconds
    class_id: RecordId
    channel: Channel | None = None

    def __post_init__(self) -> None:
        _check_interval(self.start, self.end)


class Validation(Struct, frozen=True, gc=False):
    """A person's verdict on one detection, whose bounds it copies so as to outlive the run.

    `sampling` says how the detection was chosen. Only `stratified` is a random sample, from which
    precision can be estimated; `ranked` verdicts teach the detector.
    """

    id: RecordId
    recording_id: RecordId
    start: Seconds
    end: Seconds
    class_id: RecordId | None  # The class that the detection claimed; None: see `label`
    is_correct: bool
    score: FiniteFloat | None = None
    sampling: Literal["ranked", "stratified", "imported"] = "ranked"
    run_id: RecordId | None = None
    detection_id: RecordId | None = None
    low_hz: Hertz | None = None
    high_hz: Hertz | None = None
    channel: Channel | None = None
    annotator: str = ""
    notes: str = ""
    extra_columns: ExtraColumns = ()
    label: str = ""  # The imported text of the detection

    def __post_init__(self) -> None:
        _check_interval(self.start, self.end)


class DetectionRun(Struct, frozen=True):
    """The source of a set of detections: a scan, or an imported file of another detector."""

    id: RecordId
    name: str = ""  # For an import, the file's name
    fingerprint: str = ""  # Of the models, examples and settings; equal runs give equal results
    example_ids: tuple[RecordId, ...] = ()
    settings: dict[str, Any] = {}


class Detection(Struct, frozen=True, gc=False):
    """A detector's output. Detections are stored outside the snapshot and the undo history."""

    id: RecordId
    run_id: RecordId
    recording_id: RecordId
    start: Seconds
    end: Seconds
    class_id: RecordId | None  # None if imported with a `label` that no class has
    score: FiniteFloat | None
    label: str = ""  # The imported text; empty for a scan
    low_hz: Hertz | None = None
    high_hz: Hertz | None = None
    channel: Channel | None = None
    notes: str = ""
    extra_columns: ExtraColumns = ()


class ScanCoverage(Struct, frozen=True, gc=False):
    """How much of one recording a run has scanned."""

    run_id: RecordId
    recording_id: RecordId
    digest: str  # The recording's, when it was scanned
    scanned_seconds: Seconds
    is_complete: bool
    damaged_seconds: Seconds = 0.0
    error: str = ""  # Why the recording could not be scanned


type RecordingRegion = Annotation | ReviewedInterval | Validation
type Record = Settings | SoundClass | Recording | DetectionRun | RecordingRegion

_last_id = 0
_id_lock = threading.Lock()


def generate_id() -> int:
    """Return a unique ID: microseconds since the epoch, so IDs sort in order of creation."""
    global _last_id
    with _id_lock:
        _last_id = max(_last_id + 1, time.time_ns() // 1000)
        return _last_id


def reserve_ids_through(used_id: int) -> None:
    """Keep new IDs above `used_id`, which may come from a machine whose clock was ahead."""
    global _last_id
    with _id_lock:
        _last_id = max(_last_id, used_id)


def get_merged_classes(run: DetectionRun) -> list[tuple[int, str, int]]:
    """Return the ID and name of each class merged since an import, with the ID of its target."""
    return convert(run.settings.get(MERGED_CLASSES_KEY, []), list[tuple[int, str, int]])


def _check_interval(start: float, end: float) -> None:
    if start > end:
        raise InvalidValueError(f"start must not exceed end, got {start:g} and {end:g}.")
