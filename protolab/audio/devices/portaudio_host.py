"""The only code that uses PortAudio. It runs as a subprocess.

A frozen sound server blocks its clients, PortAudio enumerates devices only when it starts, and a
busy interpreter drops samples. A subprocess can be killed, starts with a new device list, and is
never busy. It imports nothing from ProtoLab, so that it starts quickly.

    list                                 one JSON line
    record NAME CHANNEL MIN_SAMPLE_RATE  one JSON line, then blocks until stdin closes
    play SAMPLE_RATE                     mono float32 from stdin, then one JSON line

A block is `BLOCK_HEADER`, then `block_length` frames of interleaved float32.
"""

import json
import os
import queue
import re
import signal
import struct
import sys
import threading
from collections import Counter
from typing import Any

BLOCK_HEADER = struct.Struct("=II")  # Overflow flag; frames lost before the block, if known
_BLOCK_SECONDS = 0.008
_MAX_LOST_SECONDS = 10
_HIGH_SAMPLE_RATES = (48_000, 96_000, 192_000, 250_000, 256_000, 384_000, 500_000, 768_000)
_WASAPI, _MME = "Windows WASAPI", "MME"
_MME_NAME_LENGTH = 31
_ALSA_CARD_NUMBER = re.compile(r"(?<=\(hw:)\d+")
_ALSA_SUFFIX = re.compile(r" \(hw:\d+,\d+\)$")

type DeviceInfo = dict[str, Any]


def _write_message(**message: object) -> None:
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
    sys.stdout.buffer.flush()


def _query_inputs(sounddevice: Any) -> list[DeviceInfo]:
    """Return the inputs of every host API, with the added keys `host_api` and `is_default`."""
    host_apis = sounddevice.query_hostapis()
    return [
        {
            **device,
            "host_api": host_apis[device["hostapi"]]["name"],
            "is_default": host_apis[device["hostapi"]]["default_input_device"] == device["index"],
        }
        for device in sounddevice.query_devices()
        if device["max_input_channels"] > 0
    ]


def _list_inputs(sounddevice: Any) -> list[DeviceInfo]:
    """Return each input once, under a unique name.

    Windows lists a device under every host API, and only WASAPI gives its full name and real rate.
    """
    devices = _query_inputs(sounddevice)
    for host_api in (_WASAPI, _MME):
        devices = [device for device in devices if device["host_api"] == host_api] or devices
    devices.sort(key=lambda device: device["hostapi"] != sounddevice.default.hostapi)
    host_api_by_name: dict[str, int] = {}
    name_counts: Counter[str] = Counter()
    unique_devices = []
    for device in devices:
        name = device["name"]
        if host_api_by_name.setdefault(name, device["hostapi"]) == device["hostapi"]:
            name_counts[name] += 1
            suffix = f" #{name_counts[name]}" if name_counts[name] > 1 else ""
            unique_devices.append({**device, "name": name + suffix})
    return unique_devices


def _find_input(sounddevice: Any, name: str) -> DeviceInfo:
    """Match a name or index exactly, then without ALSA's card number, then as a substring."""
    devices = _list_inputs(sounddevice)
    if not devices:
        raise ValueError("No microphone was found.")
    if not name:
        return next((device for device in devices if device["is_default"]), devices[0])
    name_without_card = _ALSA_CARD_NUMBER.sub("", name)
    substring = _ALSA_SUFFIX.sub("", name).casefold()
    matches = (
        [d for d in devices if name in (d["name"], str(d["index"]))]
        or [d for d in devices if name_without_card == _ALSA_CARD_NUMBER.sub("", d["name"])]
        or [d for d in devices if substring in d["name"].casefold()]
    )
    if len(matches) != 1:
        names = ", ".join(device["name"] for device in devices)
        reason = "More than one microphone matches" if matches else "No microphone is called"
        raise ValueError(f"{reason} “{name}”. The inputs are: {names}.")
    return matches[0]


def _find_mme_fallback(sounddevice: Any, device: DeviceInfo) -> DeviceInfo | None:
    """Return the MME entry of a WASAPI device, if exactly one has its truncated name."""
    truncated_name = device["name"][:_MME_NAME_LENGTH]
    matches = [
        candidate
        for candidate in _query_inputs(sounddevice)
        if candidate["host_api"] == _MME and candidate["name"] == truncated_name
    ]
    return matches[0] if device["host_api"] == _WASAPI and len(matches) == 1 else None


def _choose_sample_rate(
    sounddevice: Any, device: DeviceInfo, channel_count: int, min_sample_rate: int
) -> int:
    """Return the lowest supported rate that reaches `min_sample_rate`, or else the highest.

    ALSA and MME report the supported rate nearest to 44.1 kHz as a device's default.
    """
    sample_rate: int = round(device["default_samplerate"])
    for candidate in _HIGH_SAMPLE_RATES:
        if sample_rate < min(candidate, min_sample_rate):
            try:
                sounddevice.check_input_settings(
                    device["index"], channel_count, "float32", samplerate=candidate
                )
                sample_rate = candidate
            except sounddevice.PortAudioError:
                continue
    return sample_rate


class _InputStream:
    """A started stream. `blocks` receives encoded blocks, and `b""` when it ends."""

    def __init__(
        self, sounddevice: Any, device: DeviceInfo, channel: int, min_sample_rate: int
    ) -> None:
        max_channel_count = device["max_input_channels"]
        if channel > max_channel_count:
            raise ValueError(
                f"“{device['name']}” has {max_channel_count} channel(s), so no channel {channel}."
            )
        self.channel_count = min(max_channel_count, max(2, channel))
        self.sample_rate = _choose_sample_rate(
            sounddevice, device, self.channel_count, min_sample_rate
        )
        self.block_length = round(self.sample_rate * _BLOCK_SECONDS)
        self.blocks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._expected_capture_time = 0.0
        is_wasapi = device["host_api"] == _WASAPI
        self._stream = sounddevice.RawInputStream(
            samplerate=self.sample_rate,
            blocksize=self.block_length,
            device=device["index"],
            channels=self.channel_count,
            dtype="float32",
            latency="low" if device["host_api"] == _MME else 4 * _BLOCK_SECONDS,
            extra_settings=sounddevice.WasapiSettings(auto_convert=True) if is_wasapi else None,
            callback=self._on_block,
            finished_callback=lambda: self.blocks.put(b""),
        )
        self._stream.start()

    def _on_block(self, data: Any, frame_count: int, time_info: Any, status: Any) -> None:
        capture_time = time_info.inputBufferAdcTime  # 0 where the host API has no clock
        lost_seconds = 0.0
        if status.input_overflow and capture_time and self._expected_capture_time:
            lost_seconds = max(
                0, min(capture_time - self._expected_capture_time, _MAX_LOST_SECONDS)
            )
        self._expected_capture_time = capture_time and capture_time + frame_count / self.sample_rate
        header = BLOCK_HEADER.pack(status.input_overflow, round(lost_seconds * self.sample_rate))
        self.blocks.put(header + bytes(data))


def _record_input(sounddevice: Any, name: str, channel: int, min_sample_rate: int) -> None:
    device = _find_input(sounddevice, name)
    try:
        stream = _InputStream(sounddevice, device, channel, min_sample_rate)
    except sounddevice.PortAudioError:
        if (fallback := _find_mme_fallback(sounddevice, device)) is None:
            raise
        stream = _InputStream(sounddevice, fallback, channel, min_sample_rate)
    # Not earlier: on Windows, loading a DLL can block while another thread reads stdin.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _write_message(
        sample_rate=stream.sample_rate,
        channel_count=stream.channel_count,
        block_length=stream.block_length,
    )
    while block := stream.blocks.get():
        sys.stdout.buffer.write(block)
        sys.stdout.buffer.flush()


def _play_stdin(sounddevice: Any, sample_rate: int) -> None:
    if sounddevice.default.device[1] < 0:
        raise ValueError("No speaker was found.")
    data = sys.stdin.buffer.read()
    stream = sounddevice.RawOutputStream(sample_rate, channels=1, dtype="float32")
    stream.start()
    # Closing a stream discards up to 0.1 s, so that much silence is appended.
    stream.write(data + bytes(4 * round(sample_rate * (stream.latency + 0.15))))
    _write_message()


def _exit_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


def main(command: str, *arguments: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        import sounddevice
    except ImportError, OSError:
        _write_message(
            error="PortAudio is missing, so there is no microphone or playback. "
            "On Linux, install libportaudio2."
        )
        return
    try:
        if command == "list":
            devices = _list_inputs(sounddevice)
            _write_message(inputs=[[d["name"], d["max_input_channels"]] for d in devices])
        elif command == "record":
            _record_input(sounddevice, arguments[0], int(arguments[1]), int(arguments[2]))
        else:
            _play_stdin(sounddevice, int(arguments[0]))
    except ValueError as error:
        _write_message(error=str(error))
    except sounddevice.PortAudioError as error:
        device_kind = "speaker" if command == "play" else "microphone"
        _write_message(error=f"The {device_kind} could not be opened ({error.args[0]}).")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    finally:
        os._exit(0)  # PortAudio's own shutdown can hang.
