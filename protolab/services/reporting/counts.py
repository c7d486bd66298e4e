"""Event counts and recorded effort for each clock hour of each scanned recording."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo

import numpy as np

from protolab.common.errors import ProjectError
from protolab.common.report import format_count
from protolab.domain.records import DetectionRun, Recording, SoundClass, ValidatedThreshold
from protolab.domain.snapshot import Snapshot
from protolab.services.annotation.validation import get_validated_threshold
from protolab.services.import_export.deployments import parse_start_time
from protolab.services.scanning.results import DetectionReader, ScanStatus
from protolab.services.session import Session
from protolab.services.settings import load_time_zone
from protolab.storage.export_paths import build_display_paths

# A recording that ends this soon after the hour, as encoder padding makes it, gets no further cell.
_END_TOLERANCE_SECONDS = 0.1


class NotScannedError(ProjectError):
    """The project has no stored scan."""


@dataclass(frozen=True, slots=True)
class SurveyCell:
    """The part of a recording within one clock hour, or all of an undated recording."""

    recording: Recording
    path: str  # Tells recordings of one name apart
    date: date | None
    hour: int | None
    start: float  # Seconds into the file
    recorded_seconds: float  # Real time, without damaged audio


@dataclass(frozen=True, eq=False)
class SurveyCounts:
    """`counts` is [cells, classes]. Only completely scanned recordings have cells."""

    cells: list[SurveyCell]
    classes: list[SoundClass]
    counts: np.ndarray
    thresholds: dict[int, float]  # By class ID
    validated_thresholds: dict[int, ValidatedThreshold | None]
    run: DetectionRun
    time_zone: str
    notes: list[str]

    def select(self, site: str | None, class_id: int | None) -> SurveyCounts:
        """Return the counts of one site and one class. None keeps all."""
        rows = [i for i, cell in enumerate(self.cells) if site in (None, cell.recording.site)]
        columns = [i for i, each in enumerate(self.classes) if class_id in (None, each.id)]
        return replace(
            self,
            cells=[self.cells[row] for row in rows],
            classes=[self.classes[column] for column in columns],
            counts=self.counts[rows][:, columns],
        )


def count_survey_events(
    session: Session, snapshot: Snapshot, time_zone: str | None = None
) -> SurveyCounts:
    """Count labels, and the stored detections that reach their threshold and are unanswered.

    An event belongs to the hour in which it starts. `time_zone` overrides the project's.
    """
    reader = DetectionReader(session, snapshot)
    status = reader.get_status()
    if status.latest_run is None:
        raise NotScannedError(
            "The project's recordings have not been scanned yet. Scan them first."
        )
    time_zone = snapshot.settings.time_zone if time_zone is None else time_zone
    zone = load_time_zone(time_zone)
    paths = build_display_paths(snapshot)
    cells: list[SurveyCell] = []
    cell_ranges: dict[int, range] = {}  # By recording ID
    for recording in snapshot.timeline_recordings:
        if (coverage := status.coverage.get(recording.id)) and coverage.is_complete:
            first_index = len(cells)
            cells += _split_by_hour(recording, paths[recording.id], coverage.damaged_seconds, zone)
            cell_ranges[recording.id] = range(first_index, len(cells))

    classes = [snapshot.classes[class_id] for class_id in reader.thresholds]
    unscanned_classes = _list_unscanned_classes(classes, status.latest_run)
    classes = [each for each in classes if each not in unscanned_classes]
    counts = np.zeros((len(cells), len(classes)), np.int64)
    split_ids = [key for key, indexes in cell_ranges.items() if len(indexes) > 1]
    starts_by_class = reader.list_event_starts(split_ids) if split_ids else {}
    totals = reader.count_events() if len(split_ids) < len(cell_ranges) else {}
    for column, sound_class in enumerate(classes):
        for recording_id, count in totals.get(sound_class.id, {}).items():
            if len(indexes := cell_ranges.get(recording_id, range(0))) == 1:
                counts[indexes[0], column] = count
        if sound_class.id in starts_by_class:
            rows = _find_cells(cells, *starts_by_class[sound_class.id])
            counts[:, column] += np.bincount(rows, minlength=len(cells))
    notes = list(_list_notes(snapshot, status, cells, zone))
    if names := ", ".join(each.name for each in unscanned_classes):
        notes.append(f"Not scanned for, and so left out: {names}. Scan again.")
    return SurveyCounts(
        cells=cells,
        classes=classes,
        counts=counts,
        thresholds=reader.thresholds,
        validated_thresholds={each.id: get_validated_threshold(each, status) for each in classes},
        run=status.latest_run,
        time_zone=time_zone,
        notes=notes,
    )


def _list_unscanned_classes(classes: list[SoundClass], run: DetectionRun) -> list[SoundClass]:
    """Return the classes that `run` could not detect, whose zero counts would be false absences."""
    if "classes" not in run.settings:
        return []
    scanned_ids = {each["class_id"] for each in run.settings["classes"]}
    return [each for each in classes if each.id not in scanned_ids]


def _split_by_hour(
    recording: Recording, path: str, damaged_seconds: float, zone: tzinfo | None
) -> Iterator[SurveyCell]:
    expansion = recording.time_expansion
    duration = recording.duration_seconds / expansion
    usable_share = max(0.0, 1 - damaged_seconds / max(recording.duration_seconds, 1e-9))
    if (start_time := parse_start_time(recording)) is None:
        yield SurveyCell(recording, path, None, None, 0.0, duration * usable_share)
        return
    elapsed = 0.0
    while True:
        clock = _read_clock(start_time, elapsed, zone)
        to_next_hour = 3600 - (60 * clock.minute + clock.second + clock.microsecond / 1e6)
        is_last = elapsed + to_next_hour >= duration - _END_TOLERANCE_SECONDS
        seconds = duration - elapsed if is_last else to_next_hour
        yield SurveyCell(
            recording, path, clock.date(), clock.hour, elapsed * expansion, seconds * usable_share
        )
        if is_last:
            return
        elapsed += seconds


def _read_clock(start_time: datetime, elapsed: float, zone: tzinfo | None) -> datetime:
    """A start time with no UTC offset cannot be converted, and stays on the recorder's clock."""
    if zone is None or start_time.tzinfo is None:
        return start_time + timedelta(seconds=elapsed)
    return (start_time.astimezone(UTC) + timedelta(seconds=elapsed)).astimezone(zone)


def _find_cells(
    cells: list[SurveyCell], recording_ids: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Return the index of each event's cell. Cells are sorted by recording ID and start."""
    unique_ids, cell_ranks = np.unique([cell.recording.id for cell in cells], return_inverse=True)
    stride = 1 + max(cell.recording.duration_seconds for cell in cells) + starts.max(initial=0)
    cell_keys = cell_ranks * stride + [cell.start for cell in cells]
    event_keys = np.searchsorted(unique_ids, recording_ids) * stride + starts
    return np.searchsorted(cell_keys, event_keys, side="right") - 1


def _list_notes(
    snapshot: Snapshot, status: ScanStatus, cells: list[SurveyCell], zone: tzinfo | None
) -> Iterator[str]:
    states = [status.get_state(recording.id) for recording in snapshot.timeline_recordings]
    for recording, state in zip(snapshot.timeline_recordings, states, strict=True):
        if state == "failed":
            yield f"{recording.path} counts as no effort: {status.coverage[recording.id].error}."
    if count := states.count("unscanned") + states.count("partial"):
        yield f"Not fully scanned, and so left out: {format_count(count, 'recording')}."
    example_ids = {each.id for members in snapshot.examples.values() for each in members}
    assert status.latest_run is not None
    if "outdated" in states or example_ids != set(status.latest_run.example_ids):
        yield "The examples have changed since some of these recordings were scanned. Scan again."
    if count := sum(cell.date is None for cell in cells):
        yield f"No start time, and so no date or hour: {format_count(count, 'recording')}."
    if zone:
        start_times = filter(None, map(parse_start_time, snapshot.timeline_recordings))
        if count := sum(start_time.tzinfo is None for start_time in start_times):
            noun = format_count(count, "recording")
            yield f"No UTC offset, and so on the recorder's clock: {noun}."
