"""A private Mosquitto broker on loopback, and a subscriber."""

import getpass
import os
import shutil
import socket
import subprocess
import threading

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.commands import wait_until
from tests.support.needs import require_dependency

_SEARCH_PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])


class MqttBroker:
    """`credentials` is a user name and password; without it, anonymous clients are allowed."""

    def __init__(self, directory, credentials=None):
        self._executable = shutil.which("mosquitto", path=_SEARCH_PATH)
        require_dependency(self._executable, "Mosquitto")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._credentials, self._subscribers = credentials, []
        lines = [f"listener {self.port} 127.0.0.1", f"user {getpass.getuser()}"]
        if credentials:
            password_path = directory / "passwords"
            command = ["mosquitto_passwd", "-c", "-b", password_path, *credentials]
            subprocess.run(command, check=True, capture_output=True)
            lines.append(f"password_file {password_path}")
        else:
            lines.append("allow_anonymous true")
        self._config_path = directory / "mosquitto.conf"
        self._config_path.write_text("\n".join(lines) + "\n")
        self.start()

    def start(self):
        command = [self._executable, "-c", self._config_path]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_until(self._is_listening, 10)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def subscribe(self, topic_filter):
        """Return a list that receives each (topic, payload text), retained ones included."""
        messages, subscribed = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2)
        if self._credentials:
            client.username_pw_set(*self._credentials)
        client.on_message = lambda _c, _d, m: messages.append((m.topic, m.payload.decode()))
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic_filter)
        client.loop_start()
        self._subscribers.append(client)
        assert subscribed.wait(10)
        return messages

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self._subscribers:
            client.disconnect()
            client.loop_stop()
        self.kill()
