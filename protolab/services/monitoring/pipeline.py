"""The inference thread: from a microphone's blocks to triggers and updates."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from copy import replace

from protolab.audio.devices.microphone import Microphone
from protolab.outputs.base import Trigger
from protolab.services.monitoring.active_classes import ActiveClasses
from protolab.services.monitoring.events import LiveEvent, MonitoringUpdate
from protolab.services.monitoring.live_model import LiveModel
from protolab.services.monitoring.live_stream import CapturedBlock, LiveStream
from protolab.services.monitoring.triggers import (
    TriggerDispatcher,
    list_target_classes,
    resolve_midi_note,
)

_RETRY_DELAY_SECONDS = 1.0
BACKLOG_MESSAGE = "Some audio was skipped because the computer was too busy to analyse it."
_MAX_BLOCK_SECONDS = 0.25
_MAX_BACKLOG_SECONDS = 30.0
_WARNING_SECONDS = 10.0
_RECOVERY_SECONDS = 1.0  # Of audio processed, before an error is cleared
_PROBABILITY_INTERVAL_SECONDS = 0.05
_PROBABILITY_HOLD_SECONDS = 1.2


class _Disconnected:
    """The microphone has lost its device."""


class _Stop:
    """The last message."""


type _Message = CapturedBlock | LiveModel | _Disconnected | _Stop


class MonitoringPipeline:
    """Listens from construction until `stop`, through disconnections, edits and failures.

    Args:
        on_update: Called on the inference thread. It must not raise or block.
        is_suppressed: Called on the capture thread. Whether the application's own sound is audible.
        is_interactive: Also report scores, unknown sounds and excerpts.
        max_seconds: Stop after this long.
    """

    def __init__(
        self,
        microphone: Microphone,
        model: LiveModel,
        triggers: TriggerDispatcher,
        on_update: Callable[[MonitoringUpdate], object],
        *,
        is_suppressed: Callable[[], bool] = lambda: False,
        is_interactive: bool = False,
        max_seconds: float = math.inf,
    ) -> None:
        self._microphone, self._model, self._triggers = microphone, model, triggers
        self._on_update, self._is_suppressed = on_update, is_suppressed
        self._is_interactive, self._max_seconds = is_interactive, max_seconds
        self._messages: queue.SimpleQueue[_Message] = queue.SimpleQueue()
        self._stream: LiveStream | None = None
        self._active_classes = ActiveClasses(_PROBABILITY_HOLD_SECONDS)
        self._started_at = time.monotonic()
        self._error = ""
        self._retry_at = self._skipped_at = self._probabilities_sent_at = -math.inf
        self._stream_start_seconds = self._end_seconds = 0.0
        self._thread = threading.Thread(target=self._run_inference, name="inference", daemon=True)
        self._enqueue_block()
        microphone.on_audio = self._enqueue_block
        self._thread.start()

    @property
    def status_message(self) -> str:
        """Why a sound made now would not be detected, or an empty string."""
        return self._microphone.status_message or self._error

    @property
    def warning_message(self) -> str:
        """Non-empty for 10 s after audio was lost."""
        was_skipped = time.monotonic() - self._skipped_at < _WARNING_SECONDS
        return BACKLOG_MESSAGE if was_skipped else self._microphone.warning_message

    def replace_model(self, model: LiveModel) -> None:
        self._messages.put(model)

    def stop(self, timeout_seconds: float | None = 0) -> None:
        """Process the captured audio and end open events, waiting at most `timeout_seconds`."""
        self._detach_microphone()
        self._messages.put(_Stop())
        self._thread.join(timeout_seconds)

    def _detach_microphone(self) -> None:
        if self._microphone.on_audio == self._enqueue_block:
            self._microphone.on_audio = lambda: None

    def _enqueue_block(self) -> None:
        ring_buffer = self._microphone.ring_buffer
        if time.monotonic() - self._started_at >= self._max_seconds:
            self._detach_microphone()
            self._messages.put(_Stop())
        elif ring_buffer is None:
            self._messages.put(_Disconnected())
        else:
            end_index, is_suppressed = ring_buffer.written_count, self._is_suppressed()
            self._messages.put(CapturedBlock(ring_buffer, end_index, time.time(), is_suppressed))

    # The remaining methods run on the inference thread.

    def _run_inference(self) -> None:
        import torch

        from protolab.backbones.parallel import set_local_thread_count

        set_local_thread_count(1, torch.get_num_threads())  # On small blocks, more only spin.
        while True:
            for message in self._receive_messages():
                try:
                    self._handle_message(message)
                except Exception as error:  # Unattended listening must outlive any failure.
                    self._handle_failure(error)
                if isinstance(message, _Stop):
                    return

    def _receive_messages(self) -> list[_Message]:
        """Wait for a message, and return all that are queued, with adjacent blocks merged."""
        messages = [self._messages.get()]
        merge_start_index = messages[0].end_index if isinstance(messages[0], CapturedBlock) else 0
        with suppress(queue.Empty):
            while True:
                previous, message = messages[-1], self._messages.get_nowait()
                if isinstance(message, CapturedBlock):
                    max_length = _MAX_BLOCK_SECONDS * message.ring_buffer.sample_rate
                    if (
                        len(messages) > 1  # The first block may mark the start of a stream.
                        and isinstance(previous, CapturedBlock)
                        and previous.ring_buffer is message.ring_buffer
                        and previous.is_suppressed == message.is_suppressed
                        and message.end_index - merge_start_index < max_length
                    ):
                        messages.pop()
                    else:
                        merge_start_index = message.end_index
                messages.append(message)
        return messages

    def _handle_message(self, message: _Message) -> None:
        match message:
            case CapturedBlock():
                self._process_block(message)
            case LiveModel():
                self._model = message
                if self._stream:
                    self._publish_update(self._stream.replace_detector(message.detector))
            case _:
                self._end_stream()

    def _process_block(self, block: CapturedBlock) -> None:
        ring_buffer = block.ring_buffer
        backlog_seconds = (ring_buffer.written_count - block.end_index) / ring_buffer.sample_rate
        if self._stream and self._stream.ring_buffer is not ring_buffer:
            self._end_stream()
        if backlog_seconds > _MAX_BACKLOG_SECONDS:
            self._skipped_at = time.monotonic()
            self._end_stream()
        elif self._stream:
            self._publish_update(self._stream.process_block(block))
            self._end_seconds = self._stream.end_seconds
            if self._end_seconds - self._stream_start_seconds > _RECOVERY_SECONDS:
                self._error = ""
        elif time.monotonic() >= self._retry_at:
            elapsed_seconds = time.monotonic() - self._started_at - backlog_seconds
            self._stream_start_seconds = max(self._end_seconds, elapsed_seconds)
            self._stream = LiveStream(
                self._model.detector, block, self._stream_start_seconds, self._is_interactive
            )

    def _end_stream(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            self._publish_update(stream.flush_events())
            self._clear_active_classes()

    def _handle_failure(self, error: Exception) -> None:
        message = f"Detection failed, and is being retried: {error or type(error).__name__}"
        if message != self._error:
            logging.getLogger(__name__).debug("Live detection failed", exc_info=True)
        self._error, self._stream = message, None
        self._retry_at = time.monotonic() + _RETRY_DELAY_SECONDS
        if open_events := self._active_classes.get_open_events():
            self._on_update(MonitoringUpdate(retracted=tuple(open_events)))
        self._clear_active_classes()

    def _clear_active_classes(self) -> None:
        self._active_classes = ActiveClasses(_PROBABILITY_HOLD_SECONDS)
        self._send_probabilities(time.monotonic())

    def _publish_update(self, update: MonitoringUpdate) -> None:
        for trigger in filter(None, map(self._create_trigger, update.begun)):
            self._triggers.send_event_start(trigger)
        for trigger in filter(None, map(self._create_trigger, update.ended)):
            self._triggers.send_event_end(trigger)
        now = time.monotonic()
        self._active_classes.apply_update(update, now)
        if update.begun or now - self._probabilities_sent_at > _PROBABILITY_INTERVAL_SECONDS:
            self._send_probabilities(now)
        if update.has_events or (self._is_interactive and len(update.scores.values)):
            self._on_update(update)

    def _create_trigger(self, event: LiveEvent) -> Trigger | None:
        snapshot = self._model.snapshot
        if event.class_id is None or event.class_id not in snapshot.classes:
            return None  # The class has just been deleted.
        sound_class = snapshot.classes[event.class_id]
        return Trigger(
            sound_class=replace(sound_class, midi_note=resolve_midi_note(snapshot, sound_class)),
            confidence=event.confidence,
            start_seconds=event.start,
            end_seconds=event.end,
            time=event.time,
            sound=event.sound,
        )

    def _send_probabilities(self, now: float) -> None:
        """Send one value for each class but the background: its confidence, or 0 in quiet."""
        self._probabilities_sent_at = now
        confidences = {e.class_id: e.confidence for e in self._active_classes.get_events(now)}
        classes = list_target_classes(self._model.snapshot)
        self._triggers.send_probabilities([confidences.get(each.id, 0.0) for each in classes])
