import os
from contextlib import closing
from copy import replace
from unittest.mock import create_autospec

import mido
import pytest
import supriya_midi

from protolab.common.errors import OutputError
from protolab.outputs.midi import MidiOutput, find_port_index, save_midi
from tests.support.sounds import make_sound

ALSA_PORTS = ["Midi Through:Midi Through Port-0 14:0", "FLUID:in 129:0"]


@pytest.fixture
def client(monkeypatch):
    """A mock with the signatures of the library's class."""
    client_type = create_autospec(supriya_midi.MidiOut)
    client_type.return_value.get_ports.return_value = ALSA_PORTS
    monkeypatch.setattr(supriya_midi, "MidiOut", client_type)
    return client_type.return_value


def get_sent_messages(client):
    return [mido.Message.from_bytes(call.args[0]) for call in client.send_message.call_args_list]


def test_event_is_one_note_on_the_percussion_channel(client, trigger):
    MidiOutput("").send_event_start(trigger)
    fields = [(m.type, m.channel, m.note) for m in get_sent_messages(client)]
    assert fields == [("note_on", 9, 60), ("note_off", 9, 60)]


def test_velocity_follows_loudness(client, trigger):
    output = MidiOutput("")
    output.send_event_start(trigger)
    output.send_event_start(replace(trigger, sound=make_sound(trigger.sound.samples / 30)))
    loud, _, quiet, _ = get_sent_messages(client)
    assert loud.velocity > 90 > 50 > quiet.velocity > 0


@pytest.mark.parametrize(
    ("port_name", "port_names", "expected"),
    [
        ("FLUID:in 128:0", ALSA_PORTS, 1),
        ("FLUID:in", ALSA_PORTS, 1),
        ("Midi Through Port-0", ALSA_PORTS, 0),
        ("loopMIDI Port 2", ["Wavetable Synth 0", "loopMIDI Port 1"], 1),
        ("Bus 2", ["Bus 1", "Bus 2"], 1),
        ("Absent", ALSA_PORTS, None),
    ],
)
def test_port_is_matched_without_system_numbers(port_name, port_names, expected):
    assert find_port_index(port_name, port_names) == expected


def test_port_is_reopened_after_being_renumbered(client):
    output = MidiOutput("FLUID:in 129:0")
    output.open()
    client.get_ports.return_value = ["FLUID:in 130:0"]
    assert output.poll_status()
    assert [call.args[0] for call in client.open_port.call_args_list] == [1, 0]


def test_unsupported_virtual_port_error_lists_the_ports(client):
    client.open_virtual_port.side_effect = NotImplementedError("Not supported on Windows")
    with pytest.raises(OutputError, match="Choose one of: Midi Through"):
        MidiOutput("").open()


@pytest.mark.skipif(os.name != "posix" or os.path.exists("/dev/snd/seq"), reason="MIDI is present")
def test_absent_midi_system_is_reported():
    with closing(MidiOutput("absent")) as output, pytest.raises(OutputError, match="MIDI"):
        output.open()


def test_file_has_timed_notes_on_the_percussion_channel(tmp_path):
    save_midi(tmp_path / "a.mid", [(0.5, 0.75, 36, 1.0)])
    notes = [m for m in mido.MidiFile(tmp_path / "a.mid") if not m.is_meta]
    assert [(m.type, m.channel, m.time) for m in notes] == [
        ("note_on", 9, 0.5),
        ("note_off", 9, 0.25),
    ]
