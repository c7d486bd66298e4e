"""Events to an MQTT broker, with Home Assistant discovery."""

import json
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from protolab.common.errors import OutputError
from protolab.outputs.base import Output, Trigger, format_endpoint
from protolab.outputs.home_assistant import MqttDevice

if TYPE_CHECKING:
    from paho.mqtt.client import Client, MQTTMessage
    from paho.mqtt.reasoncodes import ReasonCode

DEFAULT_MQTT_PORT = 1883
DEFAULT_MQTT_TLS_PORT = 8883
_CONNECT_TIMEOUT_SECONDS = 3.0
_CLOSE_TIMEOUT_SECONDS = 1.0
_KEEPALIVE_SECONDS = 15
_MAX_RECONNECT_DELAY_SECONDS = 5


class MqttOutput(Output):
    """Publishes `{"label", "confidence", "time"}`, and reconnects in the background.

    Events are neither retained nor queued while the broker is unreachable, so an automation
    never runs late. `use_tls=None` means TLS on port 8883, verified by the system's certificates.
    """

    def __init__(
        self,
        host: str,
        port: int,
        device: MqttDevice,
        username: str = "",
        password: str = "",
        use_tls: bool | None = None,
    ) -> None:
        self._host, self._port, self._device = host, port, device
        self._username, self._password = username, password
        self._use_tls = port == DEFAULT_MQTT_TLS_PORT if use_tls is None else use_tls
        self._discovery_messages = device.build_discovery_messages()
        self._client: Client | None = None
        self._failure_reason = "does not answer"  # Empty while connected
        self._first_attempt_finished = threading.Event()

    def open(self) -> None:
        self._get_connected_client()

    def send_event_start(self, trigger: Trigger) -> bool:
        client, device = self._get_connected_client(), self._device
        if client.publish(device.event_topic, json.dumps(trigger.to_message())).rc:
            raise self._create_error("closed the connection")
        if trigger.sound_class.id in device.class_names:
            client.publish(device.get_class_topic(trigger.sound_class.id), "ON")
        return True

    def poll_status(self) -> bool:
        self._get_connected_client()
        return True

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            # A clean disconnection discards the last will. The acknowledgement also proves that
            # the broker has read the earlier events.
            message = client.publish(self._device.availability_topic, "offline", 1, retain=True)
            with suppress(RuntimeError):  # Not connected
                message.wait_for_publish(_CLOSE_TIMEOUT_SECONDS)
            client.disconnect()
            client.loop_stop()

    def _get_connected_client(self) -> Client:
        if self._client is None:
            self._client = self._start_client()
            self._first_attempt_finished.wait(_CONNECT_TIMEOUT_SECONDS)
        if reason := self._failure_reason:
            raise self._create_error(reason)
        return self._client

    def _create_error(self, reason: str) -> OutputError:
        return OutputError(
            f"The MQTT broker at {format_endpoint(self._host, self._port)} {reason}."
        )

    def _start_client(self) -> Client:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        client = Client(CallbackAPIVersion.VERSION2)
        if self._username:
            client.username_pw_set(self._username, self._password or None)
        if self._use_tls:
            client.tls_set()
        client.connect_timeout = _CONNECT_TIMEOUT_SECONDS
        client.reconnect_delay_set(1, _MAX_RECONNECT_DELAY_SECONDS)
        client.will_set(self._device.availability_topic, "offline", retain=True)
        client.on_connect = lambda _client, _data, _flags, code, _properties: self._on_connect(
            client, code
        )
        client.on_connect_fail = lambda *_: self._set_failure_reason("cannot be reached")
        client.on_disconnect = lambda *_: self._set_failure_reason(
            self._failure_reason or "closed the connection"
        )
        client.on_message = lambda _client, _data, message: self._remove_stale_entity(
            client, message
        )
        try:
            self._host.encode("idna")  # Otherwise its UnicodeError would end paho's thread.
            client.connect_async(self._host, self._port, _KEEPALIVE_SECONDS)
        except ValueError as error:
            raise self._create_error("has an invalid host name or port") from error
        client.loop_start()
        return client

    # The remaining methods run on paho's network thread.

    def _on_connect(self, client: Client, reason_code: ReasonCode) -> None:
        if reason_code.is_failure:
            self._set_failure_reason(f"refused the connection: {str(reason_code).lower()}")
            return
        for topic, payload in self._discovery_messages.items():
            client.publish(topic, json.dumps(payload), retain=True)
        client.publish(self._device.availability_topic, "online", retain=True)
        client.subscribe(self._device.discovery_topic_filter)
        self._set_failure_reason("")

    def _remove_stale_entity(self, client: Client, message: MQTTMessage) -> None:
        """Clear the retained discovery message of a class that no longer exists."""
        if message.retain and message.topic not in self._discovery_messages:
            client.publish(message.topic, b"", retain=True)

    def _set_failure_reason(self, reason: str) -> None:
        self._failure_reason = reason
        self._first_attempt_finished.set()
