"""Measuring misses and false alarms on a room's own audio, which is never written to disk."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import numpy as np

from protolab.audio.devices.microphone import Microphone
from protolab.audio.devices.ring_buffer import RingBuffer
from protolab.audio.sound import Samples, Sound
from protolab.common.errors import AudioError, UsageError
from protolab.common.jobs import Job, Progress
from protolab.detection.interface import MIN_CANDIDATE_CONFIDENCE, Detector, StreamOutput
from protolab.domain.transaction import Transaction
from protolab.services.monitoring.corrections import add_false_alarm, store_excerpt
from protolab.services.monitoring.events import read_excerpt
from protolab.services.monitoring.live_model import build_live_model
from protolab.services.monitoring.room_audio import RoomAudio, read_room_file, record_room
from protolab.services.monitoring.room_results import (
    TRIAL_GAINS_DB,
    ClassRoomResult,
    FalseAlarm,
    RoomTestResult,
    suggest_threshold,
)
from protolab.services.monitoring.room_trials import run_trials
from protolab.services.session import Session
from protolab.storage.document import Document
from protolab.storage.media import MediaStore

MIN_ROOM_SECONDS = 10
ROOM_STAGE = "Listening to the room"
_MAX_FALSE_ALARM_COUNT = 48
_MAX_BLOCK_SECONDS = 5
_BACKGROUND_COUNT = 16
_BACKGROUND_SECONDS = 10
_MIN_PEAK_GAP_SECONDS = 0.3


def run_room_test(
    session: Session, room_audio: RoomAudio, expected_seconds: float = 0
) -> Job[RoomTestResult]:
    """Test the latest snapshot. `room_audio` must hold none of the classes' sounds.

    `expected_seconds` is the total that progress reports; 0 if it is unknown.
    """
    from protolab.services.scanning.detector_factory import build_detector

    with closing(room_audio):
        classifier = yield from session.fit_classifier()
        detector = yield from build_detector(session, classifier)
        room = None
        for block in room_audio:
            if len(block.samples):
                room = room or _RoomAnalyser(detector, block.sample_rate)
                room.process_block(block.samples)
            yield Progress(ROOM_STAGE, int(room.duration_seconds) if room else 0, expected_seconds)
    if room is None or room.duration_seconds < MIN_ROOM_SECONDS:
        seconds = room.duration_seconds if room else 0
        raise AudioError(f"a room test needs at least {MIN_ROOM_SECONDS} s, got {seconds:.1f} s")
    room.flush_events()
    trials = yield from run_trials(session, classifier, detector, room.backgrounds)
    results = [
        ClassRoomResult(
            class_id=each.class_id,
            label=each.label,
            threshold=each.threshold,
            example_count=len(trials[each.class_id]) // len(TRIAL_GAINS_DB),
            trial_count=len(trials[each.class_id]),
            miss_count=sum(not trial.is_detected for trial in trials[each.class_id]),
            room_seconds=room.duration_seconds,
            false_alarm_count=room.event_counts[each.class_id],
            suggested_threshold=suggest_threshold(
                each.threshold,
                [trial.score for trial in trials[each.class_id]],
                [score for _, score in room.peaks[each.class_id]],
            ),
        )
        for each in detector.classes
    ]
    false_alarms = sorted(room.false_alarms, key=lambda each: each.event.start)
    return RoomTestResult(room.duration_seconds, results, false_alarms)


def measure_room(
    session: Session, path: Path | None, duration_seconds: float, device_name: str, channel: int
) -> Job[RoomTestResult]:
    """Run the test on the file at `path`, or with `None` on a microphone that it opens."""
    if path is not None:
        return (yield from run_room_test(session, read_room_file(path)))
    if duration_seconds < MIN_ROOM_SECONDS:
        raise UsageError(f"seconds must be at least {MIN_ROOM_SECONDS}, got {duration_seconds:g}.")
    model = yield from build_live_model(session, (yield from session.fit_classifier()))
    with closing(
        Microphone(device_name, channel, min_sample_rate=model.min_sample_rate)
    ) as microphone:
        room_audio = record_room(microphone, duration_seconds)
        return (yield from run_room_test(session, room_audio, duration_seconds))


def save_room_result(
    document: Document, result: RoomTestResult, has_thresholds: bool, has_false_alarms: bool
) -> None:
    """Save the chosen parts of `result` as one edit."""
    if has_thresholds or has_false_alarms:
        with document.hold_write_lock(), document.edit("Room test") as transaction:
            if has_thresholds:
                apply_suggested_thresholds(transaction, result)
            if has_false_alarms:
                add_false_alarms(transaction, document.media, result.false_alarms)


def add_false_alarms(
    transaction: Transaction, media: MediaStore, false_alarms: Iterable[FalseAlarm]
) -> None:
    """Store a few seconds of room audio for each, as a negative of its class."""
    for each in false_alarms:
        event = each.event
        if event.class_id is not None and event.class_id in transaction.classes:
            name = f"Room test at {event.start:.1f} s"
            recording = store_excerpt(transaction, media, each.excerpt, name)
            add_false_alarm(transaction, recording, each.excerpt, event.class_id, event.confidence)


def apply_suggested_thresholds(transaction: Transaction, result: RoomTestResult) -> None:
    for each in result.classes:
        is_changed = each.suggested_threshold not in (None, each.threshold)
        if is_changed and each.class_id in transaction.classes:
            transaction.update(
                transaction.classes[each.class_id], threshold=each.suggested_threshold
            )


class _RoomAnalyser:
    """Counts the detections in room audio, and keeps a uniform sample of that audio."""

    def __init__(self, detector: Detector, sample_rate: int) -> None:
        self.event_counts: Counter[int | None] = Counter()
        self.false_alarms: list[FalseAlarm] = []
        self.peaks: dict[int, list[tuple[float, float]]] = defaultdict(list)  # End time and score
        self.backgrounds: list[Sound] = []
        self._stream = detector.create_stream(sample_rate)
        self._ring_buffer = RingBuffer(sample_rate)
        self._background_count = 0
        self._rng = np.random.default_rng(0)

    @property
    def duration_seconds(self) -> float:
        return self._ring_buffer.written_count / self._ring_buffer.sample_rate

    def process_block(self, samples: Samples) -> None:
        block_length = _MAX_BLOCK_SECONDS * self._ring_buffer.sample_rate
        for start in range(0, len(samples), block_length):
            block = samples[start : start + block_length]
            self._ring_buffer.write(block)
            self._record_output(self._stream.process_block(block))
            self._sample_background()

    def flush_events(self) -> None:
        self._record_output(self._stream.flush_events())

    def _record_output(self, output: StreamOutput) -> None:
        for event in output.ended:
            self.event_counts[event.class_id] += 1
            self.false_alarms.append(FalseAlarm(event, read_excerpt(self._ring_buffer, 0, event)))
        self.false_alarms = heapq.nlargest(
            _MAX_FALSE_ALARM_COUNT, self.false_alarms, key=lambda each: each.event.confidence
        )
        scores = output.scores
        for frame, column in np.argwhere(scores.values > 2 * MIN_CANDIDATE_CONFIDENCE).tolist():
            peaks, score = self.peaks[scores.class_ids[column]], float(scores.values[frame, column])
            seconds = scores.start + frame * scores.frame_seconds
            if peaks and seconds - peaks[-1][0] < _MIN_PEAK_GAP_SECONDS:
                score = max(score, peaks.pop()[1])
            peaks.append((seconds, score))

    def _sample_background(self) -> None:
        """Reservoir sampling of consecutive excerpts."""
        ring_buffer = self._ring_buffer
        length = _BACKGROUND_SECONDS * ring_buffer.sample_rate
        start_index = self._background_count * length
        if start_index + length <= ring_buffer.written_count:
            self._background_count += 1
            sound = Sound(
                ring_buffer.read(start_index, start_index + length), ring_buffer.sample_rate
            )
            if len(self.backgrounds) < _BACKGROUND_COUNT:
                self.backgrounds.append(sound)
            elif (index := int(self._rng.integers(self._background_count))) < _BACKGROUND_COUNT:
                self.backgrounds[index] = sound
