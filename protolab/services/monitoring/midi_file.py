"""Saving live events as a MIDI file."""

import os
from pathlib import Path

from protolab.common.errors import OutputError, UsageError
from protolab.domain.snapshot import Snapshot
from protolab.outputs.midi import import_mido, save_midi
from protolab.services.monitoring.events import LiveEvent
from protolab.services.monitoring.triggers import resolve_midi_note
from protolab.storage.paths import check_output_path


class MidiFileRecorder:
    """The constructor raises `UsageError` if `path` could not be, or must not be, written."""

    def __init__(self, path: Path, snapshot: Snapshot) -> None:
        check_output_path(path, snapshot)
        if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise UsageError(f"{path} must be a file in an existing, writable folder.")
        try:
            import_mido()
        except OutputError as error:
            raise UsageError(str(error)) from error
        self._path = path
        self._notes: list[tuple[float, float, int, float]] = []

    def add_event(self, event: LiveEvent, snapshot: Snapshot, start_seconds: float) -> None:
        """Add a note at `start_seconds` of the file, unless the event's class has been deleted."""
        if event.class_id is not None and event.class_id in snapshot.classes:
            note = resolve_midi_note(snapshot, snapshot.classes[event.class_id])
            end_seconds = start_seconds + event.end - event.start
            self._notes.append((start_seconds, end_seconds, note, event.sound.peak_amplitude))

    def save_file(self) -> None:
        save_midi(self._path, self._notes)
