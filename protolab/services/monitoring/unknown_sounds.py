"""Finding distinct sounds that no class matched, so that the user can teach them."""

import numpy as np

from protolab.audio.dsp.segmenter import Segmenter
from protolab.audio.dsp.time_scales import WORDS
from protolab.audio.sound import Samples
from protolab.detection.interface import Event, StreamOutput

_MIN_PEAK_DB = 20.0  # Above the noise floor
_BATCH_SECONDS = 0.25
_DECISION_DELAY_SECONDS = 1.5  # From the end of a sound until the detector has reported it
_HISTORY_SECONDS = 10.0


class UnknownSoundFinder:
    """Follows one `DetectionStream`, and shares its times."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._segmenter = Segmenter(sample_rate, WORDS)
        self._blocks: list[Samples] = []
        self._sample_count = self._segmented_count = 0
        self._pending: list[Event] = []
        self._excluded_spans: list[tuple[float, float]] = []  # Events and suppressed audio
        self._open_starts: dict[int | None, float] = {}  # By class ID

    def process_block(
        self, samples: Samples, is_suppressed: bool, output: StreamOutput
    ) -> list[Event]:
        """`output` is the detector's for the same `samples`. Results have an empty label."""
        start = self._sample_count / self._sample_rate
        self._sample_count += len(samples)
        now = self._sample_count / self._sample_rate
        self._blocks.append(samples)
        if is_suppressed:
            self._excluded_spans.append((start, now))
        self.record_events(output)
        if self._sample_count - self._segmented_count < _BATCH_SECONDS * self._sample_rate:
            return []
        self._pending += [
            Event(segment.start / self._sample_rate, segment.end / self._sample_rate, "", 0.0)
            for segment in self._segmenter.process_block(np.concatenate(self._blocks))
            if segment.peak_db > _MIN_PEAK_DB
        ]
        self._blocks, self._segmented_count = [], self._sample_count
        return self._pop_decided_sounds(now)

    def record_events(self, output: StreamOutput) -> None:
        self._open_starts |= {event.class_id: event.start for event in output.begun}
        for event in (*output.ended, *output.retracted):
            self._open_starts.pop(event.class_id, None)
        self._excluded_spans += [(event.start, event.end) for event in output.ended]

    def _pop_decided_sounds(self, now: float) -> list[Event]:
        decided = [each for each in self._pending if each.end + _DECISION_DELAY_SECONDS <= now]
        self._pending = self._pending[len(decided) :]
        spans = [*self._excluded_spans, *((start, now) for start in self._open_starts.values())]
        self._excluded_spans = [
            span for span in self._excluded_spans if span[1] > now - _HISTORY_SECONDS
        ]
        return [
            sound
            for sound in decided
            if not any(start < sound.end and sound.start < end for start, end in spans)
        ]
