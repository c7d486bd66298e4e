"""Open Sound Control over UDP."""

import re
import socket
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from protolab.common.errors import OutputError
from protolab.domain.records import SoundClass
from protolab.outputs.base import Output, Trigger, format_endpoint

WEKINATOR_PORT = 12_000
EVENT_ADDRESS = "/protolab/event"
CLASS_ADDRESS_PREFIX = "/protolab/class/"
STREAM_ADDRESSES = {"protolab": "/protolab/probabilities", "wekinator": "/wek/outputs"}
# OSC 1.0 allows printable ASCII, except for a space and the pattern characters.
_ADDRESS_PATTERN = re.compile(r"(/((?![#*,/?\[\]{}])[!-~])+)+")
_MAX_DATAGRAM_BYTES = 65_536


def parse_target(text: str) -> tuple[str, int]:
    """Parse HOST:PORT, :PORT or PORT. The default host is 127.0.0.1."""
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and 0 < int(port) < 65_536):
        raise OutputError(f"“{text}” is not HOST:PORT, such as 127.0.0.1:9000.")
    return host.strip("[]") or "127.0.0.1", int(port)


def check_address(address: str) -> None:
    """Raise `OutputError` unless `address` is a valid OSC address."""
    if not _ADDRESS_PATTERN.fullmatch(address):
        raise OutputError(
            f"“{address}” is not an OSC address, such as /drums/kick: it must start with / and "
            "hold only ASCII characters other than a space and # * , ? [ ] { }."
        )


def derive_class_addresses(classes: Iterable[SoundClass]) -> dict[int, str]:
    """Return a distinct address by class ID: "Door bell" gets /protolab/class/door_bell.

    A name with no ASCII letters or digits, or one that collides, gets its 1-based index.
    """
    addresses: dict[str, int] = {}
    for number, sound_class in enumerate(classes, 1):
        ascii_name = unicodedata.normalize("NFKD", sound_class.name).encode("ascii", "ignore")
        slug = "_".join(re.findall(r"[a-z0-9]+", ascii_name.decode().lower()))
        address = CLASS_ADDRESS_PREFIX + (slug or str(number))
        while address in addresses:
            address += f"_{number}"
        addresses[address] = sound_class.id
    return {class_id: address for address, class_id in addresses.items()}


class OscOutput(Output):
    """Sends `/protolab/event label confidence` for each event.

    A class with an entry in `class_addresses` (by ID) also sends `ADDRESS confidence loudness`,
    both 0 to 1. `stream_format` is a key of `STREAM_ADDRESSES`, or empty for no stream.
    """

    def __init__(
        self,
        host: str,
        port: int,
        stream_format: str = "",
        class_addresses: Mapping[int, str] | None = None,
    ) -> None:
        # Most receivers listen on IPv4 only, while "localhost" often resolves to IPv6 first.
        self._host = "127.0.0.1" if host.lower() == "localhost" else host
        self._port, self._stream_address = port, STREAM_ADDRESSES.get(stream_format)
        self._class_addresses = dict(class_addresses or {})
        for address in self._class_addresses.values():
            check_address(address)
        self._socket: socket.socket | None = None

    def open(self) -> None:
        _encode_message(EVENT_ADDRESS, [])  # Imports python-osc before the first event.

    def send_event_start(self, trigger: Trigger) -> bool:
        sound_class, confidence = trigger.sound_class, float(trigger.confidence)
        if not sound_class.osc:
            return False
        datagrams = [_encode_message(EVENT_ADDRESS, [sound_class.name, confidence])]
        if address := self._class_addresses.get(sound_class.id):
            datagrams.append(_encode_message(address, [confidence, trigger.loudness]))
        return self._send_datagrams(datagrams)

    def send_probabilities(self, probabilities: Sequence[float]) -> bool:
        if self._stream_address is None:
            return False
        values = [float(probability) for probability in probabilities]
        return self._send_datagrams([_encode_message(self._stream_address, values)])

    def poll_status(self) -> bool:
        if self._socket is not None and _pop_port_unreachable(self._socket):
            raise self._create_unreachable_error()
        return False

    def close(self) -> None:
        udp_socket, self._socket = self._socket, None
        if udp_socket is not None:
            udp_socket.close()

    def _send_datagrams(self, datagrams: list[bytes]) -> bool:
        try:
            udp_socket = self._socket = self._socket or self._connect()
            is_unreachable = _pop_port_unreachable(udp_socket)  # Or it would fail the next send.
            for datagram in datagrams:
                udp_socket.send(datagram)
                is_unreachable |= _pop_port_unreachable(udp_socket)
        except ConnectionError as error:
            raise self._create_unreachable_error() from error
        except (OSError, UnicodeError) as error:
            self.close()  # The local address may have changed.
            endpoint = format_endpoint(self._host, self._port)
            raise OutputError(f"OSC to {endpoint} failed: {error}.") from error
        if is_unreachable:
            raise self._create_unreachable_error()
        return True

    def _connect(self) -> socket.socket:
        """Only a connected UDP socket is told that the destination port is closed."""
        family, kind, _, _, address = socket.getaddrinfo(
            self._host, self._port, type=socket.SOCK_DGRAM
        )[0]
        udp_socket = socket.socket(family, kind)
        try:
            udp_socket.setblocking(False)
            udp_socket.connect(address)
        except OSError:
            udp_socket.close()
            raise
        return udp_socket

    def _create_unreachable_error(self) -> OutputError:
        return OutputError(
            f"Nothing is receiving OSC at {format_endpoint(self._host, self._port)}."
        )


def _encode_message(address: str, arguments: Sequence[str | float]) -> bytes:
    from pythonosc.osc_message_builder import OscMessageBuilder

    builder = OscMessageBuilder(address)
    for argument in arguments:
        builder.add_arg(argument)
    return builder.build().dgram


def _pop_port_unreachable(udp_socket: socket.socket) -> bool:
    """Clear the socket's pending ICMP error, and return whether there was one."""
    try:
        with suppress(BlockingIOError):
            udp_socket.recv(_MAX_DATAGRAM_BYTES)
    except OSError:
        return True
    return False
