import pytest
from hypothesis import given
from hypothesis import strategies as st

from protolab import Project
from protolab.common.errors import AudioError, DeviceError
from protolab.services.monitoring.room_results import suggest_threshold
from tests.support import sounds
from tests.support.detection import scan_file


@pytest.fixture
def whistles(tmp_path, class_directory):
    with Project.open(tmp_path / "whistles") as project:
        project.add(sorted((class_directory / "whistle").iterdir())[:3], "whistle")
        project.add(sorted((class_directory / "clap").iterdir())[:1], "clap")
        yield project


def write_room(tmp_path, rng, level=0.003):
    return sounds.write_wav(tmp_path / "room.wav", sounds.make_room_noise(rng, 11, level))


def test_a_quiet_room_has_no_misses_but_claims_no_zero_rate(whistles, tmp_path, rng):
    whistle, clap = whistles.test_room(write_room(tmp_path, rng)).classes
    assert (whistle.trial_count, whistle.miss_count, whistle.false_alarm_count) == (9, 0, 0)
    assert whistle.format_hourly_rate() == "up to 980"
    assert (clap.trial_count, clap.miss_rate, clap.suggested_threshold) == (0, None, None)


def test_too_high_a_threshold_misses_and_a_lower_one_is_suggested(whistles, tmp_path, rng):
    whistles.configure("whistle", threshold=1)
    result = whistles.test_room(write_room(tmp_path, rng))
    whistle = result.classes[0]
    assert whistle.miss_rate == 1 and whistle.suggested_threshold < 1
    whistles.apply_room_test(result, thresholds=True)
    assert whistles.snapshot().classes[whistle.class_id].threshold == whistle.suggested_threshold


def test_false_alarms_are_stored_only_on_request_and_then_do_not_recur(whistles, tmp_path, rng):
    similar_sound = sounds.make_whistle(rng, pitch_hz=1650)
    samples = sounds.make_sequence(rng, [similar_sound], lead_seconds=6, gap_seconds=5)[0]
    path = sounds.write_wav(tmp_path / "room.wav", samples)
    audio_paths, before = set(whistles.path.glob("audio/*")), whistles.snapshot()
    result = whistles.test_room(path)
    assert [each.event.label for each in result.false_alarms] == ["whistle"]
    assert whistles.snapshot() is before and set(whistles.path.glob("audio/*")) == audio_paths
    whistles.apply_room_test(result, false_alarms=True)
    samples = sounds.make_sequence(
        rng, [similar_sound, sounds.make_whistle(rng)], lead_seconds=5, gap_seconds=1
    )[0]
    (event,) = scan_file(whistles, sounds.write_wav(tmp_path / "later.wav", samples)).events
    assert event.start > 6


def test_too_short_a_recording_is_refused(whistles, tmp_path, rng):
    path = sounds.write_wav(tmp_path / "room.wav", sounds.make_room_noise(rng, 3))
    with pytest.raises(AudioError, match="at least 10 s"):
        whistles.test_room(path)


def test_a_muted_microphone_gives_no_result(whistles, audio_server):
    with pytest.raises(DeviceError, match="only silence"):
        whistles.test_room(seconds=10)


scores = st.floats(0, 1)


@given(st.floats(0.05, 0.99), st.lists(scores, min_size=1), st.lists(scores))
def test_a_suggestion_adds_no_false_alarm(threshold, trial_scores, room_peaks):
    suggestion = suggest_threshold(threshold, trial_scores, room_peaks)
    assert not any(suggestion <= peak < threshold for peak in room_peaks)


def test_the_suggestion_separates_the_trials_from_the_room():
    assert suggest_threshold(0.5, [0.9, 0.95], [0.7]) == pytest.approx(0.8, abs=0.02)
    assert suggest_threshold(0.5, [0.9, 0.95], [0.2]) == 0.5
