"""Helpers for tests of live listening. `user` is a `WindowDriver`."""

from datetime import datetime, timedelta

import numpy as np

from protolab.services.monitoring.events import LiveEvent
from tests.support import sounds


def start_listening(user, server, rng):
    """Room noise plays meanwhile, since digital silence is reported as a muted microphone."""
    server.play(sounds.make_room_noise(rng, 60))
    user.listen.listen_button.click()
    user.wait_until(lambda: user.monitoring.is_detecting)


def play_sounds(user, server, rng, *samples):
    player = server.play(sounds.make_sequence(rng, samples, gap_seconds=0.5)[0])
    user.wait_until(lambda: player.poll() is not None)


def list_labels(user):
    return [event.label for event in user.monitoring.log.events]


def create_live_event(snapshot, label, start, duration_seconds=0.5, confidence=0.8):
    sound_class = snapshot.classes_by_name.get(label)
    return LiveEvent(
        start,
        start + duration_seconds,
        label,
        confidence,
        time=datetime(2027, 1, 1).astimezone() + timedelta(seconds=start),
        sound=sounds.make_sound(sounds.make_buzz(np.random.default_rng(0))),
        class_id=sound_class and sound_class.id,
    )
