"""The state of a project at one revision, and the change sets between revisions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import Any

from protolab.common.errors import ProjectError
from protolab.domain.records import (
    Annotation,
    Detection,
    DetectionRun,
    Record,
    Recording,
    RecordingRegion,
    ReviewedInterval,
    Settings,
    SoundClass,
    Validation,
)

type Change = tuple[Record | None, Record | None]  # Before and after; None: absent
type _Index = dict[object, list[int]]  # Sorted record IDs by key
type _KeyFunction = Callable[[Record], object]

_COLLECTION_NAMES: dict[type[Record], str] = {
    SoundClass: "classes",
    Recording: "recordings",
    Annotation: "annotations",
    ReviewedInterval: "reviewed_intervals",
    Validation: "validations",
    DetectionRun: "imported_runs",
}
# Cached properties that `apply_changes` updates incrementally: the record type and its key
_INDEXES: dict[str, tuple[type[Record], _KeyFunction]] = {
    "_annotation_ids": (Annotation, attrgetter("recording_id")),
    "_validation_ids": (Validation, attrgetter("recording_id")),
    "_recording_ids": (Recording, attrgetter("digest")),
}


@dataclass(frozen=True)
class ChangeSet:
    """`detections` are inserted with the changes. They are visible while their run exists."""

    changes: tuple[Change, ...] = ()
    detections: tuple[Detection, ...] = ()

    def invert(self) -> ChangeSet:
        return ChangeSet(tuple((new, old) for old, new in reversed(self.changes)))

    @cached_property
    def final_records(self) -> dict[type, dict[int, Record | None]]:
        """The final state of each changed record, by type and ID. None means deleted."""
        records: dict[type, dict[int, Record | None]] = {}
        for old, new in self.changes:
            record = new or old
            assert record is not None
            records.setdefault(type(record), {})[record.id] = new
        return records

    @property
    def annotation_ids(self) -> list[int]:
        """The annotations that are added or modified."""
        return [new.id for _, new in self.changes if isinstance(new, Annotation)]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Immutable, so any thread may read it. Each collection maps IDs in order of creation."""

    revision: int = 0
    settings: Settings = field(default_factory=Settings)
    classes: dict[int, SoundClass] = field(default_factory=dict)
    recordings: dict[int, Recording] = field(default_factory=dict)
    annotations: dict[int, Annotation] = field(default_factory=dict)
    reviewed_intervals: dict[int, ReviewedInterval] = field(default_factory=dict)
    validations: dict[int, Validation] = field(default_factory=dict)
    imported_runs: dict[int, DetectionRun] = field(default_factory=dict)

    @classmethod
    def from_records(cls, records: Iterable[Record], revision: int = 0) -> Snapshot:
        """Build a snapshot from stored records, checking their references."""
        changes = tuple((None, record) for record in records)
        snapshot = cls(revision - 1).apply_changes(ChangeSet(changes))
        class_ids = {None, *snapshot.classes}
        for region in snapshot.iter_regions():
            if region.recording_id not in snapshot.recordings or region.class_id not in class_ids:
                raise ProjectError(f"Record {region.id} refers to an absent class or recording.")
        if len(snapshot.classes_by_name) != len(snapshot.classes):
            raise ProjectError("Two classes have the same name.")
        return snapshot

    def apply_changes(self, change_set: ChangeSet) -> Snapshot:
        """Return the next revision. Unchanged collections are shared with this snapshot."""
        final_records = change_set.final_records
        collections = {
            name: _merge_records(getattr(self, name), final_records.get(record_type))
            for record_type, name in _COLLECTION_NAMES.items()
        }
        settings: Any = final_records.get(Settings, {0: self.settings})[0]
        snapshot = Snapshot(self.revision + 1, settings, **collections)
        # Rebuilding these would cost a large project more than the rest of an edit.
        for name, (record_type, get_key) in _INDEXES.items():
            if name in vars(self):
                index = _update_index(getattr(self, name), change_set, record_type, get_key)
                vars(snapshot)[name] = index
        if "timeline_recordings" in vars(self) and Recording not in final_records:
            vars(snapshot)["timeline_recordings"] = self.timeline_recordings
        return snapshot

    def iter_records(self) -> Iterator[Record]:
        yield self.settings
        for name in _COLLECTION_NAMES.values():
            yield from getattr(self, name).values()

    def iter_regions(self) -> Iterator[RecordingRegion]:
        """Yield the records that refer to a recording and a class."""
        for collection in (self.annotations, self.reviewed_intervals, self.validations):
            yield from collection.values()

    @cached_property
    def classes_by_name(self) -> dict[str, SoundClass]:
        return {sound_class.name: sound_class for sound_class in self.classes.values()}

    @cached_property
    def examples(self) -> dict[int, list[Annotation]]:
        """The support set by class ID, with an entry for every class."""
        examples: dict[int, list[Annotation]] = {class_id: [] for class_id in self.classes}
        for annotation in self.annotations.values():
            if annotation.is_example and annotation.class_id is not None:
                examples[annotation.class_id].append(annotation)
        return examples

    @cached_property
    def queries(self) -> list[Annotation]:
        """The clips to classify: annotations that are neither examples nor on the timeline."""
        timeline_ids = {recording.id for recording in self.timeline_recordings}
        return [
            annotation
            for annotation in self.annotations.values()
            if not annotation.is_example and annotation.recording_id not in timeline_ids
        ]

    @cached_property
    def timeline_recordings(self) -> list[Recording]:
        return [recording for recording in self.recordings.values() if recording.on_timeline]

    @cached_property
    def labelled_recording_ids(self) -> set[int]:
        """The recordings that have an annotation, a verdict or a reviewed interval."""
        return {region.recording_id for region in self.iter_regions()}

    @cached_property
    def has_sampled_digests(self) -> bool:
        """Whether a timeline recording still has the digest of format 1."""
        return any(recording.file_size is None for recording in self.timeline_recordings)

    def get_annotations(self, recording_id: int) -> list[Annotation]:
        return [self.annotations[key] for key in self._annotation_ids.get(recording_id, ())]

    def get_validations(self, recording_id: int) -> list[Validation]:
        return [self.validations[key] for key in self._validation_ids.get(recording_id, ())]

    def find_recordings(self, digest: str) -> list[Recording]:
        return [self.recordings[key] for key in self._recording_ids.get(digest, ())]

    def get_label(self, region: RecordingRegion) -> str:
        """Return the name of the region's class, or an empty string."""
        return "" if region.class_id is None else self.classes[region.class_id].name

    def build_indexes(self) -> None:
        """Fill the cached properties on a background thread, ahead of their first use."""
        for name in (*_INDEXES, "examples", "queries"):
            getattr(self, name)

    @cached_property
    def _annotation_ids(self) -> _Index:
        return _build_index(self.annotations.values(), _INDEXES["_annotation_ids"][1])

    @cached_property
    def _validation_ids(self) -> _Index:
        return _build_index(self.validations.values(), _INDEXES["_validation_ids"][1])

    @cached_property
    def _recording_ids(self) -> _Index:
        return _build_index(self.recordings.values(), _INDEXES["_recording_ids"][1])


def _merge_records(
    records: dict[int, Any], updates: dict[int, Record | None] | None
) -> dict[int, Any]:
    if not updates:
        return records
    merged = records | updates
    for key in (key for key, record in updates.items() if record is None):
        del merged[key]
    tail = [*islice(reversed(records), 1), *(key for key in updates if key not in records)]
    if tail == sorted(tail):
        return merged
    keys = sorted(merged)  # Sorting (key, record) pairs would trigger garbage collection.
    return dict(zip(keys, map(merged.__getitem__, keys), strict=True))


def _build_index(records: Iterable[Record], get_key: _KeyFunction) -> _Index:
    index: _Index = {}
    for record in records:
        index.setdefault(get_key(record), []).append(record.id)
    return index


def _update_index(
    index: _Index, change_set: ChangeSet, record_type: type[Record], get_key: _KeyFunction
) -> _Index:
    """Rebuild only the entries that gain or lose a record."""
    moves = [
        (old, new)
        for old, new in change_set.changes
        if isinstance(old or new, record_type)
        and not (old and new and get_key(old) == get_key(new))
    ]
    if not moves:
        return index
    removed_ids = {old.id for old, _ in moves if old}
    added = _build_index((new for _, new in moves if new), get_key)
    index = index.copy()
    for key in {get_key(record) for move in moves for record in move if record}:
        remaining = [record_id for record_id in index.pop(key, ()) if record_id not in removed_ids]
        if record_ids := sorted(remaining + added.get(key, [])):
            index[key] = record_ids
    return index
