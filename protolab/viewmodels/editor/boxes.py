"""The annotations and detections of one recording, indexed by time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from protolab.domain.records import Annotation, Detection, SoundClass
from protolab.domain.selection import Span

UNLABELLED_COLOUR = "#b6bcc6"


@dataclass(frozen=True)
class Box:
    """`record` is None for a span that is drawn but not labelled yet."""

    span: Span
    record: Annotation | Detection | None = None
    sound_class: SoundClass | None = None

    @property
    def is_detection(self) -> bool:
        return isinstance(self.record, Detection)

    @property
    def colour(self) -> str:
        return self.sound_class.colour if self.sound_class else UNLABELLED_COLOUR

    @property
    def label(self) -> str:
        if self.sound_class:
            return self.sound_class.name
        return self.record.label if isinstance(self.record, Detection) else ""

    @property
    def score_text(self) -> str:
        score = self.record.score if isinstance(self.record, Detection) else None
        return "" if score is None else f"{score:.2f}"


class BoxIndex:
    """Holds times in arrays, and builds a `Box` only for a record that is asked for."""

    def __init__(
        self,
        records: Sequence[Annotation | Detection],
        classes: Mapping[int, SoundClass],
        get_detection_span: Callable[[Detection], Span],
    ) -> None:
        self._records = sorted(records, key=lambda record: (record.start, record.id))
        self._classes, self._get_detection_span = classes, get_detection_span
        self.starts = np.array([record.start for record in self._records])
        self.ends = np.array([record.end for record in self._records])
        self.class_ids = np.array([record.class_id or 0 for record in self._records], np.int64)

    def __len__(self) -> int:
        return len(self._records)

    def create_box(self, record: Annotation | Detection) -> Box:
        sound_class = self._classes.get(record.class_id or 0)
        if isinstance(record, Detection):
            return Box(self._get_detection_span(record), record, sound_class)
        return Box(Span.from_annotation(record), record, sound_class)

    def get_box(self, index: int) -> Box:
        return self.create_box(self._records[index])

    def find_indexes(self, start: float, end: float) -> np.ndarray:
        """Return the boxes whose stored bounds overlap the interval."""
        return np.flatnonzero((self.starts <= end) & (self.ends >= start))

    def find_adjacent(self, current: Box | None, seconds: float, is_forward: bool) -> Box | None:
        """Return the neighbour of `current`, or else of the time `seconds`."""
        record = current.record if current else None
        index = int(np.searchsorted(self.starts, record.start if record else seconds))
        if record:
            while index < len(self) and self._records[index].start == record.start:
                if self._records[index].id == record.id:
                    index += is_forward
                    break
                index += 1
        index -= not is_forward
        return self.get_box(index) if 0 <= index < len(self) else None
