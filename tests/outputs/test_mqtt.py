"""Against a real Mosquitto broker."""

import json
from contextlib import closing

import pytest

from protolab.common.errors import OutputError
from protolab.outputs.base import OutputWorker
from protolab.outputs.home_assistant import MqttDevice
from protolab.outputs.mqtt import MqttOutput
from tests.support.commands import wait_until
from tests.support.mqtt import MqttBroker

DEVICE = MqttDevice("hall", "Hall", {1: "door/bell #1", 2: "dog"})


@pytest.fixture
def broker(tmp_path):
    with MqttBroker(tmp_path) as broker:
        yield broker


def create_output(broker, device=DEVICE, **options):
    return closing(MqttOutput("127.0.0.1", broker.port, device, **options))


def test_event_is_one_json_object(broker, trigger):
    messages = broker.subscribe("protolab/hall/event")
    with create_output(broker) as output:
        assert output.send_event_start(trigger)
    ((_, payload),) = wait_until(lambda: messages)
    assert json.loads(payload) == trigger.to_message()


def test_retained_discovery_describes_the_topics_that_events_use(broker, trigger):
    states = broker.subscribe("protolab/#")
    with create_output(broker) as output:
        output.open()
        wait_until(lambda: states)
        discovery = broker.subscribe("homeassistant/+/+/+/config")
        output.send_event_start(trigger)
        wait_until(lambda: len(discovery) == len(states) == 3)
        entities = {entity["name"]: entity for entity in (json.loads(p) for _, p in discovery)}
        assert entities["Sound"]["event_types"] == ["door/bell #1", "dog"]
        assert dict(states) == {
            entities["Sound"]["availability_topic"]: "online",
            entities["Sound"]["state_topic"]: json.dumps(trigger.to_message()),
            entities["door/bell #1"]["state_topic"]: "ON",
        }


def test_entity_of_a_deleted_class_is_removed(broker):
    messages = broker.subscribe("homeassistant/binary_sensor/protolab_hall/class_2/config")
    with create_output(broker) as output:
        output.open()
    wait_until(lambda: messages)
    with create_output(broker, MqttDevice("hall", "Hall", {1: "bell"})) as output:
        output.open()
        assert wait_until(lambda: messages[1:])[0][1] == ""


def test_close_marks_the_device_offline(broker):
    messages = broker.subscribe(DEVICE.availability_topic)
    with create_output(broker) as output:
        output.open()
    wait_until(lambda: len(messages) == 2)
    assert [payload for _, payload in messages] == ["online", "offline"]


def test_broker_failure_is_shown_and_recovered_from(broker):
    output = MqttOutput("127.0.0.1", broker.port, DEVICE)
    broker.kill()
    with closing(OutputWorker(output, lambda _: None)) as worker:
        assert "cannot be reached" in wait_until(lambda: worker.error)
        broker.start()
        wait_until(lambda: not worker.error)


def test_event_fails_while_the_connection_is_lost(broker, trigger):
    with create_output(broker) as output, pytest.raises(OutputError, match="MQTT broker at"):
        output.open()
        broker.kill()
        wait_until(lambda: not output.send_event_start(trigger), 10)


def test_credentials_are_sent(tmp_path, trigger):
    with (
        MqttBroker(tmp_path, ("user", "secret")) as broker,
        create_output(broker, username="user", password="secret") as output,
    ):
        assert output.send_event_start(trigger)


def test_wrong_password_is_reported(tmp_path):
    with (
        MqttBroker(tmp_path, ("user", "secret")) as broker,
        create_output(broker, username="user", password="mistyped") as output,
        pytest.raises(OutputError, match="refused the connection: not authorized"),
    ):
        output.open()


def test_device_id_with_topic_characters_is_refused():
    with pytest.raises(OutputError, match="device_id"):
        MqttDevice("a/#", "Hall", {})
