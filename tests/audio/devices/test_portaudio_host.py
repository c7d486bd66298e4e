"""The real subprocess, against a simulation of PortAudio's behaviour on each system."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from protolab.audio.devices.host_process import list_input_devices
from protolab.audio.devices.microphone import OVERFLOW_MESSAGE, Microphone
from protolab.common.errors import DeviceError
from tests.support.commands import wait_until

LONG_NAME = "Microphone (384kHz AudioMoth USB Microphone)"


def make_device(name, host_api_index=0, sample_rates=(44_100,), overflows=False):
    return {
        "name": name,
        "hostapi": host_api_index,
        "max_input_channels": 1,
        "default_samplerate": sample_rates[0] if sample_rates else 48_000,
        "sample_rates": sample_rates,
        "overflows": overflows,
    }


@pytest.fixture
def simulate_system(tmp_path, monkeypatch):
    def simulate(default_index_by_host_api, devices):
        host_apis = [
            {"name": name, "default_input_device": index}
            for name, index in default_index_by_host_api.items()
        ]
        system = {"host_apis": host_apis, "devices": devices}
        (tmp_path / "system.json").write_text(json.dumps(system))

    Path(__file__).with_name("simulated_sounddevice.py").copy(tmp_path / "sounddevice.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return simulate


def make_windows_devices(wasapi_sample_rates=(384_000,)):
    return {"MME": 1, "Windows DirectSound": 2, "Windows WASAPI": 4}, [
        make_device("Microsoft Sound Mapper - Input"),
        make_device(LONG_NAME[:31]),
        make_device(LONG_NAME, 1),
        make_device("Webcam", 2, [48_000]),
        make_device(LONG_NAME, 2, wasapi_sample_rates),
    ]


def open_device(name="", **options):
    """Return the index and the sample rate of the device that `name` opens."""
    with closing(Microphone(name, **options)) as microphone:
        microphone.wait_until_open()
        return int(microphone.ring_buffer.read(0)[0]) - 1, microphone.ring_buffer.sample_rate


def list_names():
    return [device.name for device in list_input_devices()]


def test_windows_lists_each_device_once(simulate_system):
    simulate_system(*make_windows_devices())
    assert list_names() == ["Webcam", LONG_NAME]


@pytest.mark.parametrize("name", ["", "AudioMoth", LONG_NAME[:31], "4"])
def test_windows_records_through_wasapi_at_the_native_rate(simulate_system, name):
    simulate_system(*make_windows_devices())
    assert open_device(name) == (4, 384_000)


def test_windows_falls_back_to_mme_if_wasapi_fails(simulate_system):
    simulate_system(*make_windows_devices(wasapi_sample_rates=()))
    assert open_device("AudioMoth") == (1, 44_100)


@pytest.mark.parametrize(
    ("min_sample_rate", "expected"), [(0, 48_000), (128_000, 192_000), (1_024_000, 384_000)]
)
def test_higher_sample_rate_is_used_on_request(simulate_system, min_sample_rate, expected):
    simulate_system({"ALSA": 0}, [make_device("bat", 0, [48_000, 192_000, 384_000])])
    assert open_device(min_sample_rate=min_sample_rate) == (0, expected)


def test_alsa_device_is_found_after_its_card_number_changes(simulate_system):
    names = ["Built-in (hw:1,0)", "USB Audio (hw:2,0)", "USB Audio (hw:2,1)"]
    simulate_system({"ALSA": 0}, [make_device(name) for name in names])
    assert open_device("USB Audio (hw:1,1)")[0] == 2


def test_devices_with_equal_names_are_numbered(simulate_system):
    simulate_system({"Core Audio": 1}, [make_device("USB"), make_device("USB")])
    assert list_names() == ["USB", "USB #2"]
    assert [open_device(name)[0] for name in ("USB", "USB #2", "")] == [0, 1, 1]


def test_overflow_is_reported_and_keeps_the_timeline(simulate_system):
    simulate_system({"ALSA": 0}, [make_device("USB", 0, [48_000], overflows=True)])
    expected = np.concatenate([np.ones(3 * 384), np.zeros(4800), np.ones(3 * 384)])
    with closing(Microphone()) as microphone:
        microphone.wait_until_open()
        ring_buffer = microphone.ring_buffer
        wait_until(lambda: ring_buffer.written_count >= len(expected), 5)
        assert microphone.warning_message == OVERFLOW_MESSAGE
    np.testing.assert_array_equal(ring_buffer.read(0), expected)


def test_missing_portaudio_error_names_the_package(tmp_path, monkeypatch):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(DeviceError, match="libportaudio2"):
        list_input_devices()
