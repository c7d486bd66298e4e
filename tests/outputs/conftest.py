from datetime import UTC, datetime

import pytest

from protolab.domain.records import SoundClass
from protolab.outputs.base import Trigger
from tests.support.sounds import make_clap, make_sound


@pytest.fixture
def trigger(rng):
    """Its label holds characters that shells, spreadsheets, markup, OSC and MQTT interpret."""
    sound_class = SoundClass(1, "=--$(door) <b>/鳥 *#+", "#000000", notify=True, midi_note=60)
    time = datetime(2027, 4, 12, 5, 0, 1, 250_000, UTC)
    return Trigger(sound_class, 0.75, 1.0, 1.2, time, make_sound(make_clap(rng)))
