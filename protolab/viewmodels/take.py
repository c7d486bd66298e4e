"""One press of Record, and the examples that are cut from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import numpy as np

from protolab.audio.devices.microphone import SILENT_INPUT_MESSAGE, Microphone
from protolab.audio.devices.ring_buffer import RingBuffer
from protolab.audio.dsp.takes import find_event_spans, segment_take
from protolab.audio.sound import Samples, Sound
from protolab.common.report import format_count
from protolab.domain.records import SoundClass
from protolab.viewmodels.formatting import format_time
from protolab.viewmodels.workspace import Workspace

MAX_TAKE_SECONDS = 120
CLIPPING_AMPLITUDE = 0.99
_MIN_TAKE_SECONDS = 0.3
_SUGGESTED_EXAMPLE_COUNT = 5


@dataclass
class Take:
    sound_class: SoundClass
    ring_buffer: RingBuffer | None = None  # None until the microphone has opened
    next_index: int = 0
    blocks: list[Samples] = field(default_factory=list)
    sound_count: int = 0  # The distinct sounds found so far

    @property
    def duration_seconds(self) -> float:
        ring_buffer = self.ring_buffer
        return sum(map(len, self.blocks)) / ring_buffer.sample_rate if ring_buffer else 0.0

    def read_microphone(self, microphone: Microphone) -> None:
        self.ring_buffer = self.ring_buffer or microphone.ring_buffer
        if self.ring_buffer and len(samples := self.ring_buffer.read(self.next_index)):
            self.blocks.append(samples)
            self.next_index += len(samples)

    def get_sound(self) -> Sound | None:
        """Return the audio so far. Thread-safe."""
        if self.ring_buffer is None or not self.blocks:
            return None
        return Sound(np.concatenate(self.blocks[:]), self.ring_buffer.sample_rate)

    def count_sounds(self) -> int:
        """Return how many examples stopping now would give, or 0 for a steady sound."""
        sound = self.get_sound()
        if sound is None or sound.is_silent or sound.duration_seconds < _MIN_TAKE_SECONDS:
            return 0
        return len(find_event_spans(sound, has_button_clicks=True))

    def format_progress(self) -> str:
        if self.sound_class.background:
            text = "Let it hear the room, then stop."
        elif not self.sound_count:
            text = "Make the sound five times, then stop."
        else:
            advice = (
                "Keep going." if self.sound_count < _SUGGESTED_EXAMPLE_COUNT else "You can stop."
            )
            text = f"Heard {format_count(self.sound_count, 'sound')}. {advice}"
        return f"{format_time(self.duration_seconds)} · {text}"


def save_take(
    workspace: Workspace,
    take: Take,
    has_button_clicks: bool,
    on_correct: Callable[[list[int]], object],
) -> None:
    """Save synchronously, so that the take is on disk before the project can close.

    `on_correct` is offered as a button, and receives the IDs of the new examples.
    """
    if (sound := take.get_sound()) is None:
        return
    if sound.duration_seconds < _MIN_TAKE_SECONDS:
        workspace.show_error(
            "That take was too short. Press Record, make the sound five times, then stop."
        )
        return
    name, is_background = take.sound_class.name, take.sound_class.background
    if not (spans := segment_take(sound, has_button_clicks, is_stationary=is_background)):
        workspace.show_error(f"Nothing was recorded. {SILENT_INPUT_MESSAGE}")
        return
    with workspace.edit("Record") as transaction:
        sound_class = transaction.classes.get(take.sound_class.id)
        sound_class = sound_class or transaction.get_or_add_class(name, is_background)
        recording_name = f"Take {datetime.now():%Y-%m-%d %H.%M.%S}"
        recording = transaction.add_recording(workspace.media.store_sound(sound, recording_name))
        values = {"class_id": sound_class.id, "is_example": True, "origin": "recorded"}
        example_ids = [
            transaction.add_annotation(recording, start, end, **values).id for start, end in spans
        ]
    text = f"Added {format_count(len(example_ids), 'example')} to “{sound_class.name}”."
    if np.abs(sound.samples).max() >= CLIPPING_AMPLITUDE:
        text += " The input clipped; move back or turn it down."
    workspace.show_message(text, ("Correct the cuts…", partial(on_correct, example_ids)))
