from contextlib import closing
from copy import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protolab.common.errors import OutputError
from protolab.domain.records import SoundClass
from protolab.outputs.osc import OscOutput, check_address, derive_class_addresses
from tests.support.commands import wait_until
from tests.support.osc import OscReceiver


@pytest.fixture
def receiver():
    with OscReceiver() as receiver:
        yield receiver


def make_classes(names):
    return [SoundClass(10 + index, name, "#000000") for index, name in enumerate(names)]


def test_event_has_label_and_confidence_arguments(receiver, trigger):
    with closing(OscOutput("localhost", receiver.port)) as output:
        assert output.send_event_start(trigger)
    assert wait_until(receiver.get_messages) == [[trigger.sound_class.name, 0.75]]


def test_disabled_class_sends_nothing(receiver, trigger):
    disabled = replace(trigger, sound_class=replace(trigger.sound_class, osc=False))
    with closing(OscOutput("localhost", receiver.port)) as output:
        assert not output.send_event_start(disabled)
    assert receiver.get_messages() == []


def test_class_address_has_confidence_and_loudness(receiver, trigger):
    with closing(OscOutput("localhost", receiver.port, class_addresses={1: "/door"})) as output:
        output.send_event_start(trigger)
    (arguments,) = wait_until(lambda: receiver.get_messages("/door"))
    assert arguments == pytest.approx([0.75, trigger.loudness])
    assert len(receiver.get_messages()) == 1


def test_probabilities_use_the_stream_address(receiver):
    with closing(OscOutput("localhost", receiver.port, "wekinator")) as output:
        output.send_probabilities([0.25, 0.75])
    assert wait_until(lambda: receiver.get_messages("/wek/outputs")) == [[0.25, 0.75]]


def test_closed_port_is_reported(trigger):
    with OscReceiver() as receiver:
        output = OscOutput("localhost", receiver.port)
    with closing(output), pytest.raises(OutputError, match="Nothing is receiving OSC"):
        for _ in range(100):  # Some systems deliver the ICMP error asynchronously.
            output.send_event_start(trigger)


def test_addresses_are_derived_from_class_names():
    addresses = derive_class_addresses(make_classes(["Door bell", "door/bell", "鳥", "Café"]))
    suffixes = [address.removeprefix("/protolab/class/") for address in addresses.values()]
    assert suffixes == ["door_bell", "door_bell_2", "3", "cafe"]


@given(st.lists(st.text("a2_ /*鳥", max_size=3), max_size=8))
def test_derived_addresses_are_valid_and_distinct(names):
    addresses = set(derive_class_addresses(make_classes(names)).values())
    assert len(addresses) == len(names)
    for address in addresses:
        check_address(address)


@pytest.mark.parametrize("address", ["", "door", "/", "/a b", "/a/*", "/a//b", "/鳥"])
def test_invalid_address_is_refused(address):
    with pytest.raises(OutputError, match="not an OSC address"):
        check_address(address)
