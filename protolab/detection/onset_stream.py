"""Finding onsets in live audio, and deciding when the onset classifier can be trusted."""

import math
from collections.abc import Iterable

import numpy as np

from protolab.audio.dsp.levels import BandLevelTracker
from protolab.audio.sound import Samples
from protolab.detection.interface import Event
from protolab.detection.onsets import STAGES, WINDOW_SECONDS, OnsetClassifier

_MIN_ATTACK_DB = 3.0
_FLOOR_HISTORY_SECONDS = 1.0
_DETECTION_DELAY_SECONDS = 0.007  # From an onset to the end of the frame that reveals it
_RETRIGGER_SECONDS = 0.012
_MIN_INTERVAL_SECONDS = 0.095
_RETAINED_SECONDS = 0.15
# The first milliseconds of speech and music can resemble a hit. The classifier is used after a hit
# that the network has confirmed, or, with a lower tolerance, for the first onset after silence.
_TRUST_SECONDS = 10.0
_SILENCE_SECONDS = 1.0
_SILENCE_TOLERANCE = 0.7
_DISTRUST_SECONDS = 60.0
_INITIAL_PRECISION = 0.9
_PRECISION_SMOOTHING = 0.1


class OnsetStream:
    """Announces hits in a stream that starts at `start_seconds`.

    An announcement's confidence is the recent share of hits that the network confirmed.
    """

    def __init__(self, classifier: OnsetClassifier, sample_rate: int, start_seconds: float) -> None:
        self.classifier = classifier
        self._sample_rate, self._start_seconds = sample_rate, start_seconds
        self._level_tracker = BandLevelTracker(sample_rate, WINDOW_SECONDS, _FLOOR_HISTORY_SECONDS)
        self._samples = np.zeros(0, np.float32)
        self._sample_count = self._frame_count = 0
        self._pending: list[tuple[float, int, float]] = []  # Onset time, next stage and tolerance
        self._last_onset = self._burst_start = self._last_hit = -math.inf
        self._trusted_until = self._distrusted_until = -math.inf
        self._precision = _INITIAL_PRECISION

    def process_block(self, samples: Samples) -> list[Event]:
        """Return provisional events, whose `end` is the end of the audio analysed."""
        retained = self._samples[-round(_RETAINED_SECONDS * self._sample_rate) :]
        self._samples = np.concatenate([retained, samples])
        self._sample_count += len(samples)
        self._find_onsets(samples)
        events, waiting = [], []
        for onset, first_stage, tolerance in self._pending:
            for stage_index in range(first_stage, len(STAGES)):
                if abs(onset - self._last_hit) < _MIN_INTERVAL_SECONDS:
                    break
                if onset + STAGES[stage_index].duration_seconds > self._elapsed_seconds:
                    waiting.append((onset, stage_index, tolerance))
                    break
                if event := self._classify_onset(onset, stage_index, tolerance):
                    self._last_hit = onset
                    events.append(event)
        self._pending = waiting
        return events

    def record_outcomes(self, ended: Iterable[Event], retracted: Iterable[Event]) -> None:
        for is_confirmed, events in ((False, retracted), (True, ended)):
            for event in events:
                if event.class_id not in self.classifier.classes:
                    continue
                self._precision += _PRECISION_SMOOTHING * (is_confirmed - self._precision)
                if is_confirmed:
                    self._trusted_until = self._elapsed_seconds + _TRUST_SECONDS
                else:
                    self._trusted_until = -math.inf
                    self._distrusted_until = self._elapsed_seconds + _DISTRUST_SECONDS

    @property
    def _elapsed_seconds(self) -> float:
        return self._sample_count / self._sample_rate

    def _find_onsets(self, samples: Samples) -> None:
        tracker = self._level_tracker
        _, attacks_db = tracker.process_block(samples)
        for frame in (np.flatnonzero(attacks_db > _MIN_ATTACK_DB) + self._frame_count).tolist():
            frame_end = (frame * tracker.hop_length + tracker.frame_length) / self._sample_rate
            onset = frame_end - _DETECTION_DELAY_SECONDS
            if onset - self._last_onset < _RETRIGGER_SECONDS - 1e-6:
                continue
            if onset - self._last_onset > _SILENCE_SECONDS:
                self._burst_start = onset
            self._last_onset = onset
            is_after_silence = onset - self._burst_start < _MIN_INTERVAL_SECONDS
            if onset < self._trusted_until:
                self._pending.append((onset, 0, 1.0))
            elif is_after_silence and onset > self._distrusted_until:
                self._pending.append((onset, 0, _SILENCE_TOLERANCE))
        self._frame_count += len(attacks_db)

    def _classify_onset(self, onset: float, stage_index: int, tolerance: float) -> Event | None:
        rate = self._sample_rate
        onset_index = round(onset * rate) - self._sample_count + len(self._samples)
        hit_class = self.classifier.classify_onset(
            self._samples, rate, onset_index, stage_index, tolerance
        )
        if hit_class is None or self._precision < hit_class.info.threshold:
            return None
        onset += self._start_seconds
        low_hz, high_hz = hit_class.frequency_range
        return Event(
            round(max(0.0, onset - hit_class.delay_seconds), 6),
            round(onset + STAGES[stage_index].duration_seconds, 6),
            hit_class.info.label,
            round(min(self._precision, 0.99), 4),
            class_id=hit_class.info.class_id,
            low_hz=low_hz,
            high_hz=min(high_hz, rate / 2),
        )
