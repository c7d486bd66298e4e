"""MIDI notes: live through supriya-midi, and as a file through mido."""

import io
import re
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from protolab.common.atomic import write_atomically
from protolab.common.errors import OutputError
from protolab.common.extras import format_install_hint
from protolab.domain.records import SoundClass
from protolab.outputs.base import Output, Trigger, compute_loudness

if TYPE_CHECKING:
    from supriya_midi import MidiOut

FIRST_NOTE = 36  # General MIDI's bass drum
PERCUSSION_CHANNEL = 10  # Counted from 1
_NOTE_ON, _NOTE_OFF = 0x90, 0x80
_RELEASE_VELOCITY = 64
_NOTE_SECONDS = 0.03
_CLIENT_NAME = "ProtoLab"
# ALSA appends "client:port" numbers and Windows an index. Both change between sessions.
_PORT_NUMBER_SUFFIX = re.compile(r" \d+(:\d+)?$")
_INSTALL_HINT = format_install_hint("midi")


def get_midi_note(sound_class: SoundClass, class_index: int) -> int:
    """Return the class's own note, or else the default for its index."""
    if sound_class.midi_note is None:
        return (FIRST_NOTE + class_index) % 128
    return sound_class.midi_note


def compute_velocity(peak_amplitude: float) -> int:
    return max(1, round(127 * compute_loudness(peak_amplitude)))


def list_output_ports() -> list[str]:
    return _create_client().get_ports()


def find_port_index(port_name: str, port_names: Sequence[str]) -> int | None:
    """Match exactly, then ignoring the system's numbers, then also ignoring the client name."""
    if port_name in port_names:
        return port_names.index(port_name)
    stems = [_PORT_NUMBER_SUFFIX.sub("", name) for name in port_names]
    for candidates in (stems, [stem.partition(":")[2] for stem in stems]):
        for name in (port_name, _PORT_NUMBER_SUFFIX.sub("", port_name)):
            if name in candidates:
                return candidates.index(name)
    return None


class MidiOutput(Output):
    """Sends one short note per event. An empty `port_name` creates a virtual port, ProtoLab."""

    def __init__(self, port_name: str, channel: int = PERCUSSION_CHANNEL) -> None:
        if not 1 <= channel <= 16:
            raise OutputError(f"The MIDI channel must be between 1 and 16, got {channel}.")
        self._port_name, self._channel_index = port_name, channel - 1
        self._client: MidiOut | None = None
        self._connected_name = ""
        self._has_midi_system = False

    def open(self) -> None:
        self._connect()

    def send_event_start(self, trigger: Trigger) -> bool:
        client = self._connect()
        note = get_midi_note(trigger.sound_class, 0)
        velocity = compute_velocity(trigger.sound.peak_amplitude)
        try:
            client.send_message([_NOTE_ON | self._channel_index, note, velocity])
            time.sleep(_NOTE_SECONDS)
            client.send_message([_NOTE_OFF | self._channel_index, note, _RELEASE_VELOCITY])
        except _get_driver_errors() as error:
            self._client = None
            raise OutputError(f"The MIDI note could not be sent ({error}).") from error
        return True

    def poll_status(self) -> bool:
        """Follow a named port that disappears and returns; ALSA drops notes to it silently."""
        if not (self._port_name and self._has_midi_system):
            return False
        if self._client and self._connected_name not in self._client.get_ports():
            self.close()
        self._connect()
        return True

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close_port()
            client.delete()  # A virtual port lasts as long as its client.

    def _connect(self) -> MidiOut:
        if self._client is not None:
            return self._client
        client = _create_client()
        self._has_midi_system = True
        port_names = client.get_ports()
        hint = f"Choose one of: {', '.join(port_names)}." if port_names else "There are no ports."
        try:
            if not self._port_name:
                client.open_virtual_port(_CLIENT_NAME)
            elif (port_index := find_port_index(self._port_name, port_names)) is not None:
                client.open_port(port_index, _CLIENT_NAME)
                self._connected_name = port_names[port_index]
            else:
                raise OutputError(f"There is no MIDI port called “{self._port_name}”. {hint}")
        except _get_driver_errors() as error:
            raise OutputError(f"The MIDI port could not be opened ({error}). {hint}") from error
        self._client = client
        return client


def save_midi(path: Path, notes: Iterable[tuple[float, float, int, float]]) -> None:
    """Write (start seconds, end seconds, note, peak amplitude) on the percussion channel."""
    mido = import_mido()
    events = []  # Tick, order within the tick, message
    for start_seconds, end_seconds, note, peak_amplitude in notes:
        start_tick = round(start_seconds * 1000)
        end_tick = max(start_tick + 1, round(end_seconds * 1000))
        fields = {"channel": PERCUSSION_CHANNEL - 1, "note": note}
        velocity = compute_velocity(peak_amplitude)
        events.append((start_tick, 1, mido.Message("note_on", velocity=velocity, **fields)))
        events.append((end_tick, 0, mido.Message("note_off", **fields)))
    track, previous_tick = mido.MidiTrack([mido.MetaMessage("set_tempo", tempo=500_000)]), 0
    for tick, _, message in sorted(events, key=lambda event: event[:2]):
        track.append(message.copy(time=tick - previous_tick))
        previous_tick = tick
    buffer = io.BytesIO()
    mido.MidiFile(ticks_per_beat=500, tracks=[track]).save(file=buffer)  # A tick is 1 ms.
    write_atomically(path, buffer.getvalue())


def import_mido() -> Any:
    try:
        import mido
    except ImportError as error:
        raise OutputError(f"MIDI files need mido. {_INSTALL_HINT}") from error
    return mido


def _create_client() -> MidiOut:
    try:
        import supriya_midi
    except ImportError as error:
        raise OutputError(f"MIDI needs supriya-midi ({error}). {_INSTALL_HINT}") from error
    try:
        return supriya_midi.MidiOut(client_name=_CLIENT_NAME)
    except _get_driver_errors() as error:
        raise OutputError(f"There is no MIDI system on this machine ({error}).") from error


def _get_driver_errors() -> tuple[type[Exception], ...]:
    """`RuntimeError` includes the `NotImplementedError` for a virtual port on Windows."""
    from supriya_midi import RtMidiError

    return RtMidiError, RuntimeError
