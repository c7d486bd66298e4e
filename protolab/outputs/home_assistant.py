"""MQTT topics, and the discovery messages from which Home Assistant creates entities."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from protolab.common.errors import OutputError

_DISCOVERY_PREFIX = "homeassistant"
_SENSOR_HOLD_SECONDS = 3
_EVENT_TEMPLATE = (
    "{{ {'event_type': value_json.label, 'confidence': value_json.confidence} | to_json }}"
)


@dataclass(frozen=True)
class MqttDevice:
    """One project as a Home Assistant device. Class names appear in payloads, never in topics."""

    device_id: str
    name: str
    class_names: Mapping[int, str]  # By class ID

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", self.device_id):
            raise OutputError(
                f"device_id must hold only ASCII letters, digits, _ and -, got “{self.device_id}”."
            )

    @property
    def event_topic(self) -> str:
        return f"protolab/{self.device_id}/event"

    @property
    def availability_topic(self) -> str:
        return f"protolab/{self.device_id}/status"

    @property
    def discovery_topic_filter(self) -> str:
        return self._get_discovery_topic("+", "+")

    def get_class_topic(self, class_id: int) -> str:
        return f"protolab/{self.device_id}/class/{class_id}"

    def build_discovery_messages(self) -> dict[str, dict[str, object]]:
        """Return payloads by topic: a binary sensor per class, and one event entity."""
        messages = {
            self._get_discovery_topic("binary_sensor", f"class_{class_id}"): {
                **self._describe_entity(f"class_{class_id}", class_name),
                "device_class": "sound",
                "state_topic": self.get_class_topic(class_id),
                "off_delay": _SENSOR_HOLD_SECONDS,
            }
            for class_id, class_name in self.class_names.items()
        }
        if self.class_names:
            messages[self._get_discovery_topic("event", "sound")] = {
                **self._describe_entity("sound", "Sound"),
                "state_topic": self.event_topic,
                "event_types": list(self.class_names.values()),
                "value_template": _EVENT_TEMPLATE,
            }
        return messages

    def _get_discovery_topic(self, component: str, object_id: str) -> str:
        return f"{_DISCOVERY_PREFIX}/{component}/protolab_{self.device_id}/{object_id}/config"

    def _describe_entity(self, object_id: str, name: str) -> dict[str, object]:
        identifier = f"protolab_{self.device_id}"
        return {
            "name": name,
            "unique_id": f"{identifier}_{object_id}",
            "availability_topic": self.availability_topic,
            "device": {"identifiers": [identifier], "name": self.name, "model": "ProtoLab"},
            "origin": {"name": "ProtoLab"},
        }
