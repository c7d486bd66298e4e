import shutil

import numpy as np
import pytest

from protolab import Project
from protolab.common.errors import AudioError
from protolab.common.jobs import run_job
from protolab.detection import chunks
from protolab.detection.scoring import CandidateScorer
from protolab.services.scanning import candidate_search
from protolab.services.scanning.recording_scan import scan_recording, scan_recordings
from tests.support import sounds
from tests.support.detection import (
    add_regions,
    create_detector,
    list_labels,
    mix_into,
    scan_file,
    write_sequence,
)
from tests.support.models import write_onnx_model
from tests.support.sounds import SAMPLE_RATE, make_sequence, write_class_directories, write_wav

LABELS = ["clap", "whistle", "thump"]


def test_each_known_sound_gives_one_event(project, tmp_path, rng):
    path, starts = write_sequence(tmp_path / "a.wav", rng, [*LABELS, "shaker"])
    events = scan_file(project, path).events
    assert list_labels(events) == LABELS
    assert [event.start for event in events] == pytest.approx(starts[:3], abs=0.04)


@pytest.mark.parametrize("sample_count", [12, SAMPLE_RATE])
def test_silence_gives_no_events(project, tmp_path, sample_count):
    result = scan_file(project, write_wav(tmp_path / "a.wav", np.zeros(sample_count)))
    assert result.events == [] and result.is_complete


def test_room_noise_gives_no_events(project, tmp_path, rng):
    path = write_wav(tmp_path / "a.wav", sounds.make_room_noise(rng, 30, 0.02))
    assert scan_file(project, path).events == []


def test_simultaneous_sounds_give_events_with_their_own_frequency_bounds(project, tmp_path, rng):
    samples = sounds.make_room_noise(rng, 3)
    mix_into(samples, sounds.make_thump(rng), 1.0)
    mix_into(samples, sounds.make_whistle(rng), 1.0)
    events = scan_file(project, write_wav(tmp_path / "a.wav", samples)).events
    thump, whistle = sorted(events, key=lambda event: event.label)
    assert thump.low_hz < 100 < thump.high_hz < whistle.low_hz < 1600 < whistle.high_hz < 3000


def test_score_curve_peaks_at_event_confidence(project, tmp_path, rng):
    result = scan_file(project, write_sequence(tmp_path / "a.wav", rng, ["whistle"])[0])
    (event,), scores = result.events, result.scores
    curve = scores.values[:, scores.class_ids.index(event.class_id)]
    assert curve[round((event.start + 0.1) / scores.frame_seconds)] == np.float16(event.confidence)


def test_syllables_fifty_milliseconds_apart_are_separate(tmp_path, rng):
    generators = {
        "low": lambda rng: sounds.make_whistle(rng, 2500, 0.08),
        "high": lambda rng: sounds.make_whistle(rng, 5000, 0.08),
    }
    labels = list(rng.choice(list(generators), 20))
    song, _ = make_sequence(rng, [generators[label](rng) for label in labels], gap_seconds=0.05)
    with Project.open(tmp_path / "project") as project:
        project.add(write_class_directories(tmp_path / "in", rng, **generators))
        assert list_labels(scan_file(project, write_wav(tmp_path / "a.wav", song)).events) == labels


def test_steady_sound_is_one_event_under_a_short_one(project, tmp_path, rng):
    project.add(write_class_directories(tmp_path / "in", rng, rain=sounds.make_rain))
    samples = sounds.make_room_noise(rng, 30)
    mix_into(samples, sounds.make_rain(rng, 20), 5)
    mix_into(samples, sounds.make_whistle(rng), 15)
    rain, whistle = scan_file(project, write_wav(tmp_path / "a.wav", samples)).events
    assert (rain.label, whistle.label) == ("rain", "whistle")
    assert (rain.start, rain.end, whistle.start) == pytest.approx((5, 25, 15), abs=0.8)


@pytest.mark.parametrize("example_count", [1, 50])
def test_any_example_count_works(tmp_path, rng, example_count):
    with Project.open(tmp_path / "project") as project:
        project.add(
            write_class_directories(tmp_path / "in", rng, example_count, clap=sounds.make_clap)
        )
        path, _ = write_sequence(tmp_path / "a.wav", rng, LABELS * 2)
        assert list_labels(scan_file(project, path).events) == ["clap", "clap"]


@pytest.mark.parametrize("is_marked", [False, True])
def test_ultrasonic_calls_need_no_speed_setting(tmp_path, rng, is_marked):
    def make_call():
        frequencies = np.linspace(rng.uniform(64e3, 66e3), 55e3, 2000)
        return 0.2 * np.sin(2 * np.pi * frequencies.cumsum() / 250_000) * np.hanning(2000)

    starts = 0.2 + np.arange(10) * 0.12
    samples = 0.002 * rng.standard_normal(400_000)
    for start in starts:
        mix_into(samples, make_call(), start, 250_000)
    path = write_wav(tmp_path / "a.wav", samples, 250_000)
    with Project.open(tmp_path / "project") as project:
        if is_marked:
            add_regions(project, path, "bat", [(s, s + 0.008) for s in starts[:5]], is_example=True)
        else:
            for index in range(5):
                write_wav(tmp_path / f"bat/{index}.wav", np.pad(make_call(), 9000), 250_000)
            project.add(tmp_path / "bat", "bat")
        events = scan_file(project, path).events
    assert [event.start for event in events] == pytest.approx(starts, abs=0.01)
    assert all(40e3 < event.low_hz < 60e3 < event.high_hz < 90e3 for event in events)


def test_event_times_do_not_drift(project, tmp_path, rng):
    samples = np.resize(sounds.make_room_noise(rng, 10)[::4], 11_025 * 130)
    mix_into(samples, sounds.make_sound(sounds.make_thump(rng)).resample(11_025), 125, 11_025)
    (event,) = scan_file(project, write_wav(tmp_path / "a.wav", samples, 11_025)).events
    assert event.start == pytest.approx(125, abs=0.021)


def test_events_are_independent_of_chunk_size(project, tmp_path, rng, monkeypatch):
    path, _ = write_sequence(tmp_path / "a.wav", rng, LABELS * 4)
    with Project.open(shutil.copytree(project.path, tmp_path / "copy")) as copy:
        expected = scan_file(copy, path).events
    monkeypatch.setattr(chunks, "CHUNK_FRAMES", 170)
    events = scan_file(project, path).events
    assert [(e.start, e.end, e.label) for e in events] == [
        (e.start, e.end, e.label) for e in expected
    ]
    assert [e.confidence for e in events] == pytest.approx(
        [e.confidence for e in expected], abs=2e-3
    )


def test_interrupted_scan_resumes_from_cached_features(project, tmp_path, rng, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_FRAMES", 170)
    path, _ = write_sequence(tmp_path / "a.wav", rng, LABELS * 8)
    detector = create_detector(project, frames_only=True)
    job = scan_recording(project.session, detector, path)
    next(job)
    job.close()
    partial = run_job(scan_recording(project.session, detector, path, cached_only=True))
    complete = run_job(scan_recording(project.session, detector, path))
    assert not partial.is_complete and 0 < partial.covered_seconds < complete.covered_seconds
    assert list_labels(complete.events) == LABELS * 8


def test_cached_only_scan_of_new_file_covers_nothing(project, tmp_path, rng):
    result = scan_file(
        project, write_sequence(tmp_path / "a.wav", rng, LABELS)[0], cached_only=True
    )
    assert (result.events, result.covered_seconds, result.is_complete) == ([], 0, False)


def test_deleting_the_cache_changes_no_result(project, tmp_path, rng):
    path, _ = write_sequence(tmp_path / "a.wav", rng, LABELS)
    scan_file(project, path)
    project.add(write_wav(tmp_path / "clap.wav", sounds.make_clap(rng)), "clap")
    expected = scan_file(project, path)
    project.close()
    shutil.rmtree(project.path / "cache")
    with Project.open(project.path) as reopened:
        result = scan_file(reopened, path)
    assert (result.events, result.candidates) == (expected.events, expected.candidates)


def test_new_example_rescores_one_class_without_decoding(project, tmp_path, rng, monkeypatch):
    path, _ = write_sequence(tmp_path / "a.wav", rng, LABELS)
    scan_file(project, path)
    project.add(write_wav(tmp_path / "clap.wav", sounds.make_clap(rng)), "clap")
    scored_ids = []

    def create_scorer(network, classes, *arguments):
        scored_ids.extend(entry.class_id for entry in classes)
        return CandidateScorer(network, classes, *arguments)

    monkeypatch.setattr(chunks, "decode_blocks", None)
    monkeypatch.setattr(candidate_search, "CandidateScorer", create_scorer)
    assert list_labels(scan_file(project, path).events) == LABELS
    assert scored_ids == [project.session.snapshot.classes_by_name["clap"].id]


def test_changed_file_is_encoded_again(project, tmp_path, rng):
    for label in ("clap", "thump"):
        path, _ = write_sequence(tmp_path / "a.wav", rng, [label])
        assert list_labels(scan_file(project, path).events) == [label]


def test_unreadable_file_does_not_stop_other_scans(project, tmp_path, rng):
    (tmp_path / "bad.wav").write_bytes(b"junk")
    paths = [tmp_path / "bad.wav", write_sequence(tmp_path / "a.wav", rng, ["clap"])[0]]
    results = {}
    run_job(scan_recordings(project.session, create_detector(project), paths, results.__setitem__))
    assert isinstance(results[paths[0]], AudioError)
    assert list_labels(results[paths[1]].events) == ["clap"]


def test_other_backbone_verifies_candidates(project, tmp_path, rng):
    path, _ = write_sequence(tmp_path / "a.wav", rng, LABELS)
    unverified = scan_file(project, path).events
    project.close()
    backbone = write_onnx_model(tmp_path / "filters.onnx", sample_rate=16_000)
    with Project.open(project.path, backbone=str(backbone)) as reopened:
        verified = scan_file(reopened, path).events
    assert list_labels(verified) == LABELS
    assert [event.confidence for event in verified] != [event.confidence for event in unverified]
