"""Running the detector over one unbroken stretch of captured audio."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from protolab.audio.devices.ring_buffer import RingBuffer
from protolab.audio.sound import Sound
from protolab.detection.interface import Detector, Event, StreamOutput
from protolab.services.monitoring.events import LiveEvent, MonitoringUpdate, read_excerpt
from protolab.services.monitoring.unknown_sounds import UnknownSoundFinder


@dataclass(frozen=True, eq=False)
class CapturedBlock:
    """Says that `ring_buffer` held `end_index` samples at `timestamp` (`time.time()`).

    `is_suppressed` is the state at capture, so it holds however late the block is processed.
    """

    ring_buffer: RingBuffer
    end_index: int
    timestamp: float
    is_suppressed: bool = False


class LiveStream:
    """For one thread. It starts at the end of `first_block`, which is `start_seconds` in events.

    With `is_interactive`, updates also have unknown sounds, and events have excerpts.
    """

    def __init__(
        self,
        detector: Detector,
        first_block: CapturedBlock,
        start_seconds: float = 0.0,
        is_interactive: bool = False,
    ) -> None:
        self.ring_buffer, sample_rate = first_block.ring_buffer, first_block.ring_buffer.sample_rate
        self._stream = detector.create_stream(sample_rate)
        self._first_index, self._last_block = first_block.end_index, first_block
        self._start_seconds = start_seconds
        self._unknown_finder = UnknownSoundFinder(sample_rate) if is_interactive else None

    @property
    def end_seconds(self) -> float:
        """The event time of the last sample processed."""
        return self._start_seconds + self._elapsed_seconds

    def process_block(self, block: CapturedBlock) -> MonitoringUpdate:
        """Process the audio between the previous block's end and this one's."""
        samples = self.ring_buffer.read(self._last_block.end_index, block.end_index)
        self._last_block = block
        output = self._stream.process_block(samples, block.is_suppressed)
        finder = self._unknown_finder
        unknown = finder.process_block(samples, block.is_suppressed, output) if finder else []
        return self._create_update(output, unknown)

    def replace_detector(self, detector: Detector) -> MonitoringUpdate:
        current = self._stream.detector
        if (detector.fingerprint, detector.classes) == (current.fingerprint, current.classes):
            return MonitoringUpdate()
        output = self._stream.replace_detector(detector)
        if self._unknown_finder:
            self._unknown_finder.record_events(output)
        return self._create_update(output, [])

    def flush_events(self) -> MonitoringUpdate:
        return self._create_update(self._stream.flush_events(), [])

    @property
    def _elapsed_seconds(self) -> float:
        return (self._last_block.end_index - self._first_index) / self.ring_buffer.sample_rate

    def _create_update(self, output: StreamOutput, unknown: list[Event]) -> MonitoringUpdate:
        has_context = self._unknown_finder is not None
        return MonitoringUpdate(
            begun=tuple(map(self._create_live_event, output.begun)),
            ended=tuple(self._create_live_event(event, has_context) for event in output.ended),
            retracted=tuple(map(self._create_live_event, output.retracted)),
            unknown=tuple(self._create_live_event(event, has_context) for event in unknown),
            scores=output.scores,
        )

    def _create_live_event(self, event: Event, has_context: bool = False) -> LiveEvent:
        excerpt = read_excerpt(self.ring_buffer, self._first_index, event, has_context)
        sound = excerpt.event_sound
        # Measured from the latest block, so the device's clock cannot drift from the system's.
        timestamp = self._last_block.timestamp - (self._elapsed_seconds - event.start)
        values: dict[str, Any] = asdict(event) | {
            "start": self._start_seconds + event.start,
            "end": self._start_seconds + event.end,
        }
        return LiveEvent(
            **values,
            time=datetime.fromtimestamp(timestamp).astimezone(),
            sound=Sound(sound.samples.copy(), sound.sample_rate),
            excerpt=excerpt if has_context else None,
        )
