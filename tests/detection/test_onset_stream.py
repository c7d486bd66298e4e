import numpy as np
import pytest

from protolab.detection.interface import DetectorClass, Event
from protolab.detection.onset_stream import OnsetStream
from protolab.detection.onsets import HitClass, OnsetClassifier, OnsetExample
from tests.support.detection import GENERATORS, list_labels, make_labelled_sequence
from tests.support.sounds import SAMPLE_RATE, make_sound

CONFIRMED_CLAP = Event(0, 0.1, "clap", 0.9, class_id=0)


@pytest.fixture
def stream(rng):
    classes = [
        HitClass(
            DetectorClass(class_id, label, 0.5),
            [OnsetExample.from_sound(make_sound(GENERATORS[label](rng)), 0) for _ in range(5)],
            0.1,
            (50, 8000),
        )
        for class_id, label in enumerate(["clap", "thump"])
    ]
    return OnsetStream(OnsetClassifier(classes, []), SAMPLE_RATE, 0.0)


def announce_hits(stream, samples):
    blocks = np.array_split(samples, len(samples) // 480)
    return [event for block in blocks for event in stream.process_block(block)]


def test_hit_after_silence_is_named_within_thirty_milliseconds(stream, rng):
    samples, starts = make_labelled_sequence(rng, ["clap"])
    (event,) = announce_hits(stream, samples)
    assert event.label == "clap" and 0 < event.end - starts[0] < 0.03


def test_eight_hits_a_second_give_one_event_each(stream, rng):
    stream.record_outcomes([CONFIRMED_CLAP], [])
    hits = [GENERATORS["clap"](rng)[: SAMPLE_RATE // 8] for _ in range(16)]
    samples = np.concatenate([np.zeros(SAMPLE_RATE), *hits]).astype(np.float32)
    starts = [event.start for event in announce_hits(stream, samples)]
    assert starts == pytest.approx(1 + np.arange(16) / 8, abs=0.015)


def test_other_sounds_are_not_named(stream, rng):
    stream.record_outcomes([CONFIRMED_CLAP], [])
    samples, _ = make_labelled_sequence(rng, ["whistle", "shaker", "thump"])
    assert list_labels(announce_hits(stream, samples)) == ["thump"]


def test_retraction_suspends_announcements(stream, rng):
    stream.record_outcomes([], [CONFIRMED_CLAP])
    assert announce_hits(stream, make_labelled_sequence(rng, ["clap"])[0]) == []
