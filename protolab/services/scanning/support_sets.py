"""Each class's positives and negatives for the detector, from a snapshot's records."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

from torch import Tensor

from protolab.audio.dsp.time_scales import TIME_SCALES
from protolab.common.errors import AudioError
from protolab.common.jobs import Job, Progress
from protolab.detection.examples import ClassShape, ExampleShape, Span, infer_class_shape
from protolab.detection.network.events import EventFeatures
from protolab.detection.onsets import POST_ROLL_SECONDS, PRE_ROLL_SECONDS, OnsetExample
from protolab.detection.preparation import (
    combine_examples,
    compute_prototype,
    mine_negative_spans,
    prepare_class,
)
from protolab.detection.scoring import PreparedClass
from protolab.detection.weights import get_builtin_network
from protolab.domain.records import Annotation
from protolab.services.classification.classifier import FittedClassifier
from protolab.services.scanning.region_reader import Overlay, Region, RegionReader
from protolab.services.session import Session

# A class's first examples are the rivals of other classes. Later ones leave those unchanged.
_RIVAL_EXAMPLE_COUNT = 5
_MAX_CLASS_EXAMPLE_COUNT = 50
_MAX_TOTAL_EXAMPLE_COUNT = 500
_MAX_MIXTURE_COUNT = 4
MAX_MIXTURE_SIMILARITY = 0.5
_MAX_REJECTION_COUNT = 96
_MAX_BACKGROUND_EXAMPLE_COUNT = 32
# Seconds at the analysis speed
_MIN_LEAD_SECONDS = 0.15
_REVIEWED_PIECE_SECONDS = 30
_MAX_REVIEWED_PIECE_COUNT = 12
_POINT_RADIUS_SECONDS = 0.25
_STAGE = "Preparing the detector"

# For each session, the values that its previous build used
_memos: WeakKeyDictionary[Session, dict[Hashable, Any]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Example:
    region: Region
    shape: ExampleShape


@dataclass(frozen=True, eq=False)
class ClassExamples:
    """`features` has one item for each of `examples`."""

    class_id: int
    examples: tuple[Example, ...]
    shape: ClassShape
    features: list[EventFeatures]
    frequency_range: Span | None

    @cached_property
    def _prototype(self) -> Tensor:
        return compute_prototype(self.features[:_RIVAL_EXAMPLE_COUNT])

    def is_comparable(self, other: ClassExamples) -> bool:
        shapes = self.shape, other.shape
        return len({(shape.speed, shape.is_sustained) for shape in shapes}) == 1

    def measure_similarity(self, other: ClassExamples) -> float:
        """Return the cosine between the prototypes of the classes' first examples."""
        return float(self._prototype @ other._prototype)


def _select_examples(annotations: list[Annotation], max_count: int) -> list[Annotation]:
    """Keep the first examples and the most recent ones, so that a new one always counts."""
    later = annotations[_RIVAL_EXAMPLE_COUNT:]
    return annotations[:_RIVAL_EXAMPLE_COUNT] + later[_RIVAL_EXAMPLE_COUNT - max_count :]


def _get_frequency_range(annotations: Sequence[Annotation]) -> Span | None:
    """Return the union of the examples' boxes, if at least half of them have one."""
    boxes = [
        (item.low_hz, item.high_hz)
        for item in annotations
        if item.low_hz is not None and item.high_hz is not None and item.low_hz < item.high_hz
    ]
    if 2 * len(boxes) < len(annotations):
        return None
    return min(low for low, _ in boxes), max(high for _, high in boxes)


def _subtract_spans(span: Span, excluded: list[Span]) -> tuple[Span, ...]:
    remaining, (position, end) = [], span
    for first, last in sorted(excluded):
        if position < min(first, end):
            remaining.append((position, min(first, end)))
        position = max(position, last)
    return tuple([*remaining, (position, end)] if position < end else remaining)


class SupportSetBuilder:
    """Values are memoized by their inputs, so an edit recomputes only what it affects."""

    def __init__(self, session: Session, classifier: FittedClassifier) -> None:
        self._snapshot, settings = classifier.snapshot, classifier.settings
        self._reader = RegionReader(session, self._snapshot.recordings)
        self.time_scale = TIME_SCALES.get(settings.time_scale)
        self._speed = None if settings.speed == 1 else settings.speed
        self._network, _ = get_builtin_network()
        self._session, self._previous_memo = session, _memos.get(session, {})
        self._memo: dict[Hashable, Any] = {}
        # By the ID of each prepared class: its rejections and its mined false candidates
        self.negative_regions: dict[int, list[Region]] = {}
        self._annotations: dict[int | None, list[Annotation]] = {}
        for annotation in classifier.examples.annotations:
            self._annotations.setdefault(annotation.class_id, []).append(annotation)

    def _memoize[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = self._previous_memo[key] if key in self._previous_memo else compute()
        value: T = self._memo[key]
        return value

    def save_memo(self) -> None:
        """Keep this build's values for the next one, and release all others."""
        _memos[self._session] = self._memo

    def load_examples(self, class_id: int) -> Job[ClassExamples | None]:
        """Return `None` if the class has no readable example."""
        max_count = _MAX_TOTAL_EXAMPLE_COUNT // max(1, len(self._annotations))
        max_count = min(max(max_count, 2 * _RIVAL_EXAMPLE_COUNT), _MAX_CLASS_EXAMPLE_COUNT)
        annotations = _select_examples(self._annotations.get(class_id, []), max_count)
        examples = yield from self._read_examples(annotations)
        if not examples:
            return None
        shape = infer_class_shape([item.shape for item in examples], self._speed, self.time_scale)
        features = {}
        for example, spans in zip(examples, shape.spans, strict=True):
            with suppress(AudioError):
                features[example] = self._describe_example(example, spans, shape)
            yield Progress(_STAGE)
        if not features:
            return None
        frequency_range = _get_frequency_range(annotations)
        return ClassExamples(
            class_id, tuple(features), shape, [*features.values()], frequency_range
        )

    def load_background_examples(self) -> Job[list[Example]]:
        annotations = [
            annotation
            for sound_class in self._snapshot.classes.values()
            if sound_class.background
            for annotation in self._annotations.get(sound_class.id, [])
        ]
        annotations.sort(key=lambda annotation: annotation.id)
        return (yield from self._read_examples(annotations[-_MAX_BACKGROUND_EXAMPLE_COUNT:]))

    def prepare_class(
        self, own: ClassExamples, all_classes: Sequence[ClassExamples], background: list[Example]
    ) -> Job[PreparedClass]:
        shape, network = own.shape, self._network
        mixtures = self._describe_mixtures(own, all_classes)
        examples = combine_examples(own.features)
        # Memoized features are the same objects in every build, so their IDs identify them.
        own_key = (own.class_id, own.examples, tuple(mixtures), shape, own.frequency_range)

        def prepare(**references: list[EventFeatures]) -> PreparedClass:
            identities = tuple((name, *map(id, parts)) for name, parts in references.items())
            return self._memoize(
                ("class", own_key, identities),
                lambda: (
                    references,
                    prepare_class(
                        network,
                        own.class_id,
                        shape,
                        examples,
                        mixtures=[*mixtures.values()],
                        frequency_range=own.frequency_range,
                        **references,
                    ),
                ),
            )[1]

        def mine(
            region: Region, free_spans: tuple[Span, ...], after_silence: bool
        ) -> tuple[EventFeatures, list[Region]]:
            excerpt = self._reader.read_frames(region, shape.speed, after_silence)
            spans = mine_negative_spans(network, prepare(), excerpt, free_spans)
            regions = [
                replace(region, start=max(0.0, start), end=end) for start, end in spans if end > 0
            ]
            return excerpt.describe_spans(spans, shape.is_sustained), regions

        rejections, negatives = [], []
        negative_regions = self.negative_regions[own.class_id] = [
            *self._list_rejections(own.class_id)
        ]
        for region in negative_regions:
            with suppress(AudioError):
                spans = ((region.start, region.end),)
                rejections.append(self._describe_region(region, spans, shape, after_silence=False))
            yield Progress(_STAGE)
        sources = [(*item, False) for item in self._list_reviewed_regions(own.class_id, shape)]
        for example in background:
            region = example.region
            with suppress(AudioError):
                negatives.append(self._describe_example(example, (example.shape.extent,), shape))
            free_spans = ((region.start - shape.speed, region.end + 0.1 * shape.speed),)
            sources.append((region, free_spans, self._needs_silence(example, shape)))
        for source in sources:
            with suppress(AudioError):
                features, regions = self._memoize((own_key, source), partial(mine, *source))
                negatives.append(features)
                negative_regions += regions
            yield Progress(_STAGE)
        rivals = [
            features
            for other in all_classes
            if other is not own and other.shape.speed == shape.speed
            for example, features in zip(
                other.examples[:_RIVAL_EXAMPLE_COUNT], other.features, strict=False
            )
            if not any(example.region.overlaps(item.region) for item in own.examples)
        ]
        return prepare(rejections=rejections, negatives=negatives, rivals=rivals)

    def load_onsets(self, examples: Sequence[Example]) -> Job[list[OnsetExample]]:
        def read_onset(example: Example) -> OnsetExample:
            start = example.region.start + example.shape.extent[0]
            earliest, latest = self._reader.get_readable_span(example.region)
            first = max(earliest, start - PRE_ROLL_SECONDS)
            end = min(latest, start + POST_ROLL_SECONDS)
            end = min(end, max(example.region.end, start + POST_ROLL_SECONDS / 2))
            return OnsetExample.from_sound(
                self._reader.read_sound(example.region, first, end), start - first
            )

        onsets = []
        for example in examples:
            with suppress(AudioError):
                onsets.append(self._memoize(("onset", example), partial(read_onset, example)))
            yield Progress(_STAGE)
        return onsets

    def load_rejections(self, class_id: int) -> list[Example]:
        """Return the class's rejected detections, each as one piece."""
        return [
            Example(region, ExampleShape(((0.0, region.end - region.start),), 1.0, False, False))
            for region in self._list_rejections(class_id)
        ]

    def _read_examples(self, annotations: list[Annotation]) -> Job[list[Example]]:
        examples = []
        for annotation in annotations:
            with suppress(AudioError):
                examples.append(self._read_example(annotation))
            yield Progress(_STAGE)
        return examples

    def _read_example(self, annotation: Annotation) -> Example:
        region = self._reader.locate_annotation(annotation)
        arguments = (region, annotation.high_hz, self._speed, self.time_scale)
        return Example(
            region, self._memoize(arguments, lambda: self._reader.read_shape(*arguments))
        )

    def _needs_silence(self, example: Example, shape: ClassShape) -> bool:
        """Whether the sound starts too early in its clip for the background to be estimated."""
        onset = example.region.start + example.shape.extent[0]
        is_clip = not self._snapshot.recordings[example.region.recording_id].on_timeline
        return is_clip and not example.shape.is_steady and onset < _MIN_LEAD_SECONDS * shape.speed

    def _describe_example(
        self, example: Example, spans: tuple[Span, ...], shape: ClassShape
    ) -> EventFeatures:
        region = example.region
        spans = tuple((region.start + start, region.start + end) for start, end in spans)
        return self._describe_region(region, spans, shape, self._needs_silence(example, shape))

    def _describe_mixtures(
        self, own: ClassExamples, all_classes: Sequence[ClassExamples]
    ) -> dict[Hashable, EventFeatures]:
        """Mix examples of a hit with those of unlike classes, so that it is found beneath them."""
        shape = own.shape
        partners = [
            other
            for other in all_classes
            if shape.is_hit
            and own.is_comparable(other)
            and own.measure_similarity(other) < MAX_MIXTURE_SIMILARITY
        ]
        mixtures: dict[Hashable, EventFeatures] = {}
        for index, other in enumerate((partners * 2)[:_MAX_MIXTURE_COUNT]):
            example, added = (
                item.examples[index % min(len(item.examples), _RIVAL_EXAMPLE_COUNT)]
                for item in (own, other)
            )
            start, end = (example.region.start + time for time in example.shape.extent)
            added_start, added_end = (added.region.start + time for time in added.shape.extent)
            overlay = Overlay(replace(added.region, start=added_start, end=added_end), start)
            after_silence = self._needs_silence(example, shape)
            with suppress(AudioError):
                mixtures[example, overlay] = self._describe_region(
                    example.region, ((start, end),), shape, after_silence, overlay
                )
        return mixtures

    def _describe_region(
        self,
        region: Region,
        spans: tuple[Span, ...],
        shape: ClassShape,
        after_silence: bool,
        overlay: Overlay | None = None,
    ) -> EventFeatures:
        def describe() -> EventFeatures:
            excerpt = self._reader.read_frames(region, shape.speed, after_silence, overlay)
            return excerpt.describe_spans(spans, shape.is_sustained)

        return self._memoize(
            (region, spans, shape.speed, shape.is_sustained, after_silence, overlay), describe
        )

    def _list_positive_spans(self, class_id: int, recording_id: int) -> list[Span]:
        snapshot = self._snapshot
        confirmed = [item for item in snapshot.get_validations(recording_id) if item.is_correct]
        return [
            (item.start, item.end)
            if item.end > item.start
            else (item.start - _POINT_RADIUS_SECONDS, item.end + _POINT_RADIUS_SECONDS)
            for items in (snapshot.get_annotations(recording_id), confirmed)
            for item in items
            if item.class_id == class_id
        ]

    def _list_rejections(self, class_id: int) -> Iterator[Region]:
        """Stratified verdicts measure the detector, so they must not change it."""
        rejections = [
            item
            for item in self._snapshot.validations.values()
            if item.class_id == class_id and not item.is_correct and item.sampling != "stratified"
        ][-_MAX_REJECTION_COUNT:]
        positive_spans = {
            recording_id: self._list_positive_spans(class_id, recording_id)
            for recording_id in {item.recording_id for item in rejections}
        }
        for item in rejections:
            middle = (item.start + item.end) / 2
            if not any(start <= middle <= end for start, end in positive_spans[item.recording_id]):
                with suppress(AudioError):
                    yield self._reader.create_region(
                        item.recording_id, item.start, item.end, item.channel
                    )

    def _list_reviewed_regions(
        self, class_id: int, shape: ClassShape
    ) -> Iterator[tuple[Region, tuple[Span, ...]]]:
        """Yield evenly spread pieces of the reviewed intervals, with their unannotated spans."""
        length = _REVIEWED_PIECE_SECONDS * shape.speed
        pieces = [
            (item, item.start + index * length)
            for item in self._snapshot.reviewed_intervals.values()
            if item.class_id == class_id
            for index in range(-int((item.start - item.end) // length))
        ]
        for item, start in pieces[:: len(pieces) // _MAX_REVIEWED_PIECE_COUNT + 1]:
            span = (start, min(item.end, start + length))
            free_spans = _subtract_spans(
                span, self._list_positive_spans(class_id, item.recording_id)
            )
            with suppress(AudioError):
                yield self._reader.create_region(item.recording_id, *span, item.channel), free_spans
