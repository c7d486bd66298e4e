"""An OSC receiver on loopback."""

import socket

from pythonosc.osc_message import OscMessage


class OscReceiver:
    def __init__(self):
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self._socket.setblocking(False)
        self.port = self._socket.getsockname()[1]
        self._messages = []

    def get_messages(self, address="/protolab/event"):
        """Return the arguments of each message received at `address` so far."""
        try:
            while True:
                self._messages.append(OscMessage(self._socket.recv(65_536)))
        except BlockingIOError:
            return [message.params for message in self._messages if message.address == address]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.close()
