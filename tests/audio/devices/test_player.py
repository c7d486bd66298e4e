import time

import numpy as np
import pytest

from protolab.audio.devices.player import Player
from tests.support.commands import wait_until
from tests.support.sounds import make_buzz, make_sound


def test_playback_is_not_truncated(audio_server, rng, tmp_path):
    errors, buzz, capture_path = [], make_sound(make_buzz(rng)), tmp_path / "speaker.raw"
    with capture_path.open("wb") as file:
        recorder = audio_server.record_speaker(file)
        wait_until(lambda: capture_path.stat().st_size)
        player = Player(errors.append)
        player.play(lambda: buzz)
        wait_until(lambda: not player.is_playing)
        time.sleep(0.3)
        recorder.terminate()
        recorder.wait()
    played = np.fromfile(capture_path, np.float32)
    assert not errors
    assert np.square(played).sum() == pytest.approx(np.square(buzz.samples).sum(), rel=0.01)
