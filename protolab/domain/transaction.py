"""The edit rules of a project. A transaction collects edits into one change set."""

from collections.abc import Iterable, Mapping
from typing import Any

from protolab.common.errors import ProjectError
from protolab.domain.classes import (
    BACKGROUND_COLOUR,
    check_class_name,
    generate_class_colour,
    generate_class_name,
    is_placeholder_class,
)
from protolab.domain.constraints import build_record, update_record
from protolab.domain.records import (
    MERGED_CLASSES_KEY,
    Annotation,
    Detection,
    DetectionRun,
    Record,
    Recording,
    RecordingRegion,
    ReviewedInterval,
    SoundClass,
    Validation,
    generate_id,
    get_merged_classes,
)
from protolab.domain.snapshot import Change, ChangeSet, Snapshot

MAX_CLASSES = 1000
MAX_ANNOTATIONS = 500_000
_BACKGROUND_NAMES = ("background", "_background_noise_")

type _SpanKey = tuple[int, int]  # Start and end in milliseconds


def check_capacity(snapshot: Snapshot, annotation_count: int, class_names: Iterable[str]) -> None:
    """Refuse an import that would exceed a limit, before any of its audio is read."""
    _check_limit(len(snapshot.annotations) + annotation_count, MAX_ANNOTATIONS, "clips")
    names = {*snapshot.classes_by_name, *filter(None, class_names)}
    _check_limit(len(names), MAX_CLASSES, "classes")


class Transaction:
    """Methods validate their values and raise `ProjectError`. `snapshot` is the initial state."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.classes = dict(snapshot.classes)  # With this transaction's changes
        self._changes: dict[tuple[type, int], Change] = {}
        self._detections: list[Detection] = []
        self._added_recordings: dict[str, list[Recording]] = {}  # By digest
        self._added_annotations: dict[int, list[Annotation]] = {}  # By recording ID
        self._span_indexes: dict[int, dict[_SpanKey, list[int]]] = {}  # By recording ID
        self._unvalidated_recording_ids: set[int] = set()  # Those with a deleted validation

    def build_change_set(self) -> ChangeSet:
        # Checked last, since an annotation may replace a deleted validation in one transaction.
        self._delete_unused_clips(self._unvalidated_recording_ids)
        changes = tuple((old, new) for old, new in self._changes.values() if old != new)
        return ChangeSet(changes, tuple(self._detections))

    def update[R: Record](self, record: R, **values: Any) -> R:
        """Replace fields of a record of the snapshot or of this transaction."""
        if (current := self._get_current(record)) is None:
            raise ProjectError(f"The {type(record).__name__} {record.id} has been deleted.")
        return self._put_record(current, update_record(current, **values))

    def update_settings(self, **values: Any) -> None:
        self.update(self.snapshot.settings, **values)

    def add_class(self, name: str = "", background: bool = False) -> SoundClass:
        classes = self.classes.values()
        _check_limit(len(classes) + 1, MAX_CLASSES, "classes")
        name = name or generate_class_name(classes, background)
        check_class_name(name, classes)
        colour = BACKGROUND_COLOUR if background else generate_class_colour(classes)
        return self._add_record(SoundClass, name=name, colour=colour, background=background)

    def get_or_add_class(self, name: str, background: bool = False) -> SoundClass:
        """`background` applies only to a new class."""
        for sound_class in self.classes.values():
            if sound_class.name == name:
                return sound_class
        check_class_name(name, ())
        return self.add_class(name, background or name.casefold() in _BACKGROUND_NAMES)

    def get_or_add_background_class(self) -> SoundClass:
        existing = next((each for each in self.classes.values() if each.background), None)
        return existing or self.add_class(background=True)

    def remove_placeholder_classes(self) -> None:
        """Remove the unused classes that a new project starts with, if it has no others."""
        classes = list(self.classes.values())
        if all(map(is_placeholder_class, classes)) and not any(
            region.class_id is not None for region in self._list_regions()
        ):
            for sound_class in classes:
                self._remove_record(sound_class)

    def rename_class(self, sound_class: SoundClass, name: str) -> None:
        if name != sound_class.name:
            check_class_name(name, self.classes.values())
            self.update(sound_class, name=name)

    def merge_class(self, sound_class: SoundClass, target: SoundClass) -> None:
        """Move annotations and imported detections to `target`.

        Rejections and reviewed intervals of either class say nothing about their union, so they
        are deleted.
        """
        if sound_class.id == target.id:
            return
        for region in self._list_regions():
            if region.class_id not in (sound_class.id, target.id):
                continue
            if isinstance(region, Annotation):
                self.update(region, class_id=target.id)
            elif region.class_id == sound_class.id or not (
                isinstance(region, Validation) and region.is_correct
            ):
                self._remove_record(region)
        self._delete_unused_clips(each.recording_id for each in self.snapshot.validations.values())
        for run in self.snapshot.imported_runs.values():
            merged = get_merged_classes(run)
            merged = [
                (key, name, target.id if target_id == sound_class.id else target_id)
                for key, name, target_id in (*merged, (sound_class.id, sound_class.name, target.id))
            ]
            self.update(run, settings=run.settings | {MERGED_CLASSES_KEY: [*map(list, merged)]})
        self.update(target, validated_threshold=None)
        self._remove_record(sound_class)

    def delete_class(self, sound_class: SoundClass) -> None:
        """Delete a class with its examples and regions. Queries only lose their label."""
        annotations = []
        for region in self._list_regions():
            if region.class_id != sound_class.id:
                continue
            if not isinstance(region, Annotation):
                self._remove_record(region)
            elif region.is_example or self._get_recording(region.recording_id).on_timeline:
                annotations.append(region)
            else:
                self.assign_class([region], None)
        self.delete_annotations(annotations)
        self._delete_unused_clips(each.recording_id for each in self.snapshot.validations.values())
        self._remove_record(sound_class)

    def add_recording(self, recording: Recording) -> Recording:
        """Add a recording, or return the existing record of the same audio."""
        added = self._added_recordings.setdefault(recording.digest, [])
        for candidate in (*self.snapshot.find_recordings(recording.digest), *added):
            current = self._get_current(candidate)
            if current and _get_identity(current) == _get_identity(recording):
                return current
        added.append(self._put_record(None, update_record(recording)))
        return added[-1]

    def relink_recordings(self, linked_files: Mapping[int, Recording]) -> None:
        """Point each recording, by ID, to the file that another record describes."""
        names = ("path", "digest", "file_size", "modified_ns", "duration_seconds", "sample_rate")
        for recording_id, linked in linked_files.items():
            if recording := self.snapshot.recordings.get(recording_id):
                values = {name: getattr(linked, name) for name in (*names, "channel_count")}
                self.update(recording, stored_name="", **values)

    def delete_recording(self, recording: Recording) -> None:
        intervals = self.snapshot.reviewed_intervals.values()
        regions: list[RecordingRegion] = [
            *self.get_annotations(recording.id),
            *self.snapshot.get_validations(recording.id),
            *(interval for interval in intervals if interval.recording_id == recording.id),
        ]
        for region in regions:
            self._remove_record(region)
        self._remove_record(recording)

    def get_annotations(self, recording_id: int) -> list[Annotation]:
        added = self._added_annotations.get(recording_id, ())
        annotations = (*self.snapshot.get_annotations(recording_id), *added)
        return list(filter(None, map(self._get_current, annotations)))

    def find_annotations(self, recording_id: int, start: float, end: float) -> list[Annotation]:
        """Return the annotations with these time bounds, to the millisecond."""
        ids = self._get_span_index(recording_id).get(_get_span_key(start, end), ())
        stored = self.snapshot.annotations
        records = [self._changes.get((Annotation, key), (None, stored.get(key)))[1] for key in ids]
        return [record for record in records if isinstance(record, Annotation)]

    def add_annotation(
        self, recording: Recording, start: float, end: float, **values: Any
    ) -> Annotation:
        annotation = self._add_region(Annotation, recording, start, end, values)
        self._added_annotations.setdefault(recording.id, []).append(annotation)
        if (span_index := self._span_indexes.get(recording.id)) is not None:
            span_index.setdefault(_get_span_key(start, end), []).append(annotation.id)
        return annotation

    def add_validation(
        self, recording: Recording, start: float, end: float, **values: Any
    ) -> Validation:
        return self._add_region(Validation, recording, start, end, values)

    def add_reviewed_interval(
        self, recording: Recording, start: float, end: float, **values: Any
    ) -> ReviewedInterval:
        return self._add_region(ReviewedInterval, recording, start, end, values)

    def add_imported_run(self, name: str) -> DetectionRun:
        return self._add_record(DetectionRun, name=name)

    def add_detection(
        self, run: DetectionRun, recording: Recording, start: float, end: float, **values: Any
    ) -> Detection:
        """Add a detection to an imported run. Undoing the run's creation hides it."""
        values |= {"id": generate_id(), "run_id": run.id, "recording_id": recording.id}
        self._detections.append(build_record(Detection, values | {"start": start, "end": end}))
        return self._detections[-1]

    def assign_class(
        self,
        annotations: Iterable[Annotation],
        sound_class: SoundClass | None,
        is_example: bool | None = None,
    ) -> None:
        """Set or clear labels. With `is_example=None`, each annotation keeps its role."""
        for annotation in annotations:
            if sound_class is None:
                self.update(annotation, class_id=None, is_example=False)
            else:
                role = annotation.is_example if is_example is None else is_example
                self.update(annotation, class_id=sound_class.id, is_example=role)

    def remove_labels(self, annotations: Iterable[Annotation]) -> None:
        """Delete annotations on the timeline. A clip stays, as a clip to classify."""
        for annotation in annotations:
            if self._get_recording(annotation.recording_id).on_timeline:
                self._remove_record(annotation)
            else:
                self.assign_class([annotation], None)

    def replace_segments(
        self, annotations: list[Annotation], segments: Iterable[tuple[float, float]]
    ) -> None:
        """Replace annotations of one recording by `segments`, labelled like the first."""
        first = annotations[0]
        recording = self._get_recording(first.recording_id)
        inherited = ("class_id", "is_example", "origin", "channel", "low_hz", "high_hz")
        values = {name: getattr(first, name) for name in inherited}
        reusable = sorted(annotations, key=lambda annotation: -annotation.start)
        for start, end in sorted(segments):
            if reusable:
                self.update(reusable.pop(), start=start, end=end)
            else:
                self.add_annotation(recording, start, end, **values)
        self.delete_annotations(reusable)

    def delete_annotations(self, annotations: Iterable[Annotation]) -> None:
        """Also delete each clip's recording once nothing refers to it."""
        recording_ids = []
        for annotation in annotations:
            self._remove_record(annotation)
            recording_ids.append(annotation.recording_id)
        self._delete_unused_clips(recording_ids)

    def delete_record(self, record: Validation | ReviewedInterval | DetectionRun) -> None:
        self._remove_record(record)
        if isinstance(record, Validation):
            self._unvalidated_recording_ids.add(record.recording_id)

    def _delete_unused_clips(self, recording_ids: Iterable[int]) -> None:
        """A clip is in use while it has an annotation, or is only a negative from the live log."""
        for recording in map(self._get_recording, sorted(set(recording_ids))):
            if recording.on_timeline or self.get_annotations(recording.id):
                continue
            if self._get_current(recording) is None:
                continue
            validations = map(self._get_current, self.snapshot.get_validations(recording.id))
            if self.snapshot.get_annotations(recording.id) or not any(validations):
                self.delete_recording(recording)

    def _get_recording(self, recording_id: int) -> Recording:
        change = self._changes.get((Recording, recording_id))
        recording = (change[1] or change[0]) if change else self.snapshot.recordings[recording_id]
        assert isinstance(recording, Recording)
        return recording

    def _get_span_index(self, recording_id: int) -> dict[_SpanKey, list[int]]:
        if recording_id not in self._span_indexes:
            index = self._span_indexes[recording_id] = {}
            for annotation in self.get_annotations(recording_id):
                key = _get_span_key(annotation.start, annotation.end)
                index.setdefault(key, []).append(annotation.id)
        return self._span_indexes[recording_id]

    def _list_regions(self) -> list[RecordingRegion]:
        added = [
            new
            for old, new in self._changes.values()
            if old is None and isinstance(new, Annotation | ReviewedInterval | Validation)
        ]
        return [*filter(None, map(self._get_current, self.snapshot.iter_regions())), *added]

    def _add_region[R: RecordingRegion](
        self,
        record_type: type[R],
        recording: Recording,
        start: float,
        end: float,
        values: dict[str, Any],
    ) -> R:
        return self._add_record(
            record_type, recording_id=recording.id, start=start, end=end, **values
        )

    def _add_record[R: Record](self, record_type: type[R], **values: Any) -> R:
        return self._put_record(None, build_record(record_type, values | {"id": generate_id()}))

    def _get_current[R: Record](self, record: R) -> R | None:
        return self._changes.get((type(record), record.id), (None, record))[1]  # type: ignore[return-value]

    def _put_record[R: Record](self, old: R | None, new: R) -> R:
        class_id = getattr(new, "class_id", None)
        if class_id is not None and class_id not in self.classes:
            raise ProjectError("That class has been deleted.")
        key = (type(new), new.id)
        self._changes[key] = (self._changes.get(key, (old, None))[0], new)
        if isinstance(new, SoundClass):
            self.classes[new.id] = new
        return new

    def _remove_record(self, record: Record) -> None:
        key = (type(record), record.id)
        self._changes[key] = (self._changes.get(key, (record, None))[0], None)
        if isinstance(record, SoundClass):
            del self.classes[record.id]


def _check_limit(count: int, limit: int, noun: str) -> None:
    if count > limit:
        raise ProjectError(
            f"A project holds at most {limit:,} {noun}, and this would make {count:,}."
        )


def _get_identity(recording: Recording) -> tuple[str, str]:
    """Linked files with equal content stay distinct, since each has its own annotations."""
    return recording.digest, recording.path if recording.on_timeline else ""


def _get_span_key(start: float, end: float) -> _SpanKey:
    return round(start * 1000), round(end * 1000)
