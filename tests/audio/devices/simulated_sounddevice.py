"""A stand-in for `sounddevice` with the host APIs and devices in the adjacent `system.json`.

Every sample that a device delivers equals its index plus one. The callback reports an overflow of
0.1 s before the fourth block if the device has `overflows`.
"""

import json
import threading
from array import array
from pathlib import Path
from types import SimpleNamespace

_SYSTEM = json.loads(Path(__file__).with_name("system.json").read_text())
default = SimpleNamespace(hostapi=0)
WasapiSettings = SimpleNamespace


class PortAudioError(Exception):
    pass


def query_hostapis():
    return _SYSTEM["host_apis"]


def query_devices():
    return [{"index": index, **device} for index, device in enumerate(_SYSTEM["devices"])]


def check_input_settings(device, channels, dtype, samplerate):
    if samplerate not in _SYSTEM["devices"][device]["sample_rates"]:
        raise PortAudioError("Invalid sample rate")


class RawInputStream:
    def __init__(self, **settings):
        self._settings = SimpleNamespace(**settings)

    def start(self):
        settings = self._settings
        if threading.active_count() > 1:  # On Windows, a DLL that loads now may wait for stdin.
            raise PortAudioError("Deadlock: another thread is reading stdin")
        check_input_settings(settings.device, settings.channels, "float32", settings.samplerate)
        block = array("f", [settings.device + 1]) * (settings.blocksize * settings.channels)
        capture_time = 100.0
        for index in range(6):
            has_overflowed = index == 3 and _SYSTEM["devices"][settings.device]["overflows"]
            capture_time += settings.blocksize / settings.samplerate + 0.1 * has_overflowed
            time_info = SimpleNamespace(inputBufferAdcTime=capture_time)
            status = SimpleNamespace(input_overflow=has_overflowed)
            settings.callback(block, settings.blocksize, time_info, status)
