"""Real PortAudio, against a private sound server."""

from contextlib import closing

import numpy as np
import pytest

from protolab.audio.devices.host_process import list_input_devices
from protolab.audio.devices.microphone import SILENT_INPUT_MESSAGE, Microphone
from protolab.audio.sound import Sound
from protolab.common.errors import DeviceError
from tests.support.commands import wait_until
from tests.support.sounds import SAMPLE_RATE, make_whistle


def get_captured_sound(microphone):
    return Sound(microphone.ring_buffer.read(0), microphone.ring_buffer.sample_rate)


def test_captured_sound_has_the_embedding_of_its_source(audio_server, rng, backbone):
    whistle = make_whistle(rng)
    with closing(Microphone()) as microphone:
        microphone.wait_until_open()
        audio_server.play(np.pad(whistle, SAMPLE_RATE // 2)).wait()
        live, direct = backbone.embed([get_captured_sound(microphone), (whistle, SAMPLE_RATE)])
    assert live @ direct > 0.99


def test_channel_selects_one_input(audio_server, rng):
    audio_server.kill()
    audio_server.channel_count = 2
    audio_server.start()
    whistle = np.pad(make_whistle(rng), SAMPLE_RATE // 3)
    with closing(Microphone(channel=1)) as left, closing(Microphone(channel=2)) as right:
        left.wait_until_open()
        right.wait_until_open()
        audio_server.play(np.stack([0 * whistle, whistle], 1)).wait()
        assert get_captured_sound(left).is_silent
        assert get_captured_sound(right).peak_amplitude > 0.25


def test_silent_input_is_reported(audio_server):
    with closing(Microphone()) as microphone:
        microphone.wait_until_open()
        assert wait_until(lambda: microphone.status_message, 5) == SILENT_INPUT_MESSAGE


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_server_failure_is_reported_and_recovered_from(audio_server, fault):
    with closing(Microphone()) as microphone:
        microphone.wait_until_open()
        getattr(audio_server, fault)()
        wait_until(lambda: microphone.ring_buffer is None and microphone.status_message, 6)
        audio_server.kill()
        audio_server.start()
        assert wait_until(lambda: microphone.ring_buffer).sample_rate > 0


def test_device_added_later_can_be_opened_by_name(audio_server):
    assert [device.name for device in list_input_devices()] == ["default"]
    audio_server.add_device("usb_mic")
    with closing(Microphone("USB")) as microphone:
        microphone.wait_until_open()


def test_unknown_device_error_lists_the_inputs(audio_server):
    with closing(Microphone("studio")) as microphone, pytest.raises(DeviceError, match="default"):
        microphone.wait_until_open()
