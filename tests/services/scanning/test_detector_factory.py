"""How a project's records and settings shape its detector."""

import numpy as np
import pytest

from protolab import Project
from protolab.common.errors import ModelError
from tests.support import sounds
from tests.support.detection import (
    add_regions,
    create_detector,
    list_labels,
    mix_into,
    scan_file,
    write_sequence,
)
from tests.support.sounds import encode_audio, make_sequence, make_whistle, write_wav


def write_near_misses(path, rng):
    """Whistles a little higher and shorter than the examples."""
    samples, starts = make_sequence(rng, [make_whistle(rng, 1680, 0.4) for _ in range(3)])
    return write_wav(path, samples), [(start, start + 0.4) for start in starts]


def get_max_confidence(project, path):
    return float(scan_file(project, path).scores.values.max())


@pytest.fixture
def near_misses(project, tmp_path, rng):
    """One recording to mark, its spans, and a function that scores another such recording."""
    marked_path, spans = write_near_misses(tmp_path / "marked.wav", rng)
    query_path, _ = write_near_misses(tmp_path / "query.wav", rng)
    initial_confidence = get_max_confidence(project, query_path)
    assert initial_confidence > 0.5
    return marked_path, spans, lambda: get_max_confidence(project, query_path)


def test_rejected_detections_do_not_recur(project, near_misses):
    path, spans, measure_confidence = near_misses
    add_regions(project, path, "whistle", spans, "add_validation", is_correct=False)
    assert measure_confidence() < 0.5


def test_reviewed_interval_supplies_negatives(project, near_misses):
    path, spans, measure_confidence = near_misses
    add_regions(project, path, "whistle", [(0, spans[-1][1] + 0.5)], "add_reviewed_interval")
    assert measure_confidence() < 0.5


def test_background_class_supplies_negatives(project, near_misses):
    path, _, measure_confidence = near_misses
    project.add(path, "other", background=True)
    assert measure_confidence() < 0.5


def test_rival_class_takes_its_own_sounds(project, tmp_path, rng):
    path, spans = write_near_misses(tmp_path / "marked.wav", rng)
    add_regions(project, path, "high", spans, is_example=True)
    query_path, _ = write_near_misses(tmp_path / "query.wav", rng)
    assert list_labels(scan_file(project, query_path).events) == ["high"] * 3


def test_annotated_events_in_reviewed_interval_are_not_negatives(project, tmp_path, rng):
    path, starts = write_sequence(tmp_path / "a.wav", rng, ["whistle"] * 3)
    add_regions(project, path, "whistle", [(start, start + 0.6) for start in starts])
    add_regions(project, path, "whistle", [(0, starts[-1] + 1)], "add_reviewed_interval")
    assert list_labels(scan_file(project, path).events) == ["whistle"] * 3


def test_stratified_verdict_leaves_detector_unchanged(project, tmp_path, rng):
    path, spans = write_near_misses(tmp_path / "a.wav", rng)
    expected = create_detector(project).fingerprint
    options = {"is_correct": False, "sampling": "stratified"}
    add_regions(project, path, "whistle", spans, "add_validation", **options)
    assert create_detector(project).fingerprint == expected


def test_threshold_changes_fingerprint_but_not_score_fingerprint(project):
    before = create_detector(project)
    project.configure("clap", threshold=0.9)
    after = create_detector(project)
    assert after.fingerprint != before.fingerprint
    assert after.score_fingerprint == before.score_fingerprint


def test_class_threshold_moves_events_to_candidates(project, tmp_path, rng):
    project.configure("clap", threshold=1.0)
    result = scan_file(project, write_sequence(tmp_path / "a.wav", rng, ["clap", "thump"])[0])
    assert list_labels(result.events) == ["thump"] and "clap" in list_labels(result.candidates)


def test_sensitivity_lowers_default_thresholds(project):
    project.configure(sensitivity=0.8)
    assert {entry.threshold for entry in create_detector(project).classes} == {0.2}


def test_hold_off_drops_repeated_events(project, tmp_path, rng):
    project.configure("clap", hold_off=1.2)
    path, starts = write_sequence(tmp_path / "a.wav", rng, ["clap"] * 4)
    events = scan_file(project, path).events
    assert [event.start for event in events] == pytest.approx(starts[::2], abs=0.04)


def test_phrases_time_scale_merges_close_events(project, tmp_path, rng):
    path, _ = write_sequence(tmp_path / "a.wav", rng, ["whistle"] * 3, gap_seconds=0.2)
    assert len(scan_file(project, path).events) == 3
    project.configure(time_scale="phrases")
    assert len(scan_file(project, path).events) == 1


def test_frequency_box_bounds_detections(tmp_path, rng):
    samples = sounds.make_room_noise(rng, 8)
    for start in range(1, 8):
        mix_into(samples, make_whistle(rng, 1500, 0.5) + make_whistle(rng, 6000, 0.5), start)
    path = write_wav(tmp_path / "a.wav", samples)
    with Project.open(tmp_path / "project") as project:
        box = {"is_example": True, "low_hz": 1200.0, "high_hz": 2200.0}
        add_regions(project, path, "low", [(start, start + 0.5) for start in (1, 2, 3)], **box)
        events = scan_file(project, path).events
    assert len(events) == 7 and all(event.high_hz < 2600 for event in events)


def test_example_uses_its_channel(tmp_path, rng):
    channels = [
        make_sequence(rng, [make_whistle(rng, pitch, 0.5) for _ in range(3)], gap_seconds=0.5)[0]
        for pitch in (1500, 5000)
    ]
    stereo_path = encode_audio(tmp_path / "stereo.flac", np.stack(channels), "flac")
    with Project.open(tmp_path / "project") as project:
        spans = [(start, start + 0.5) for start in (1, 2, 3)]
        add_regions(project, stereo_path, "right", spans, is_example=True, channel=2)
        paths = [write_wav(tmp_path / f"{index}.wav", x) for index, x in enumerate(channels)]
        assert [len(scan_file(project, path).events) for path in paths] == [0, 3]


def test_point_labels_are_examples(tmp_path, rng):
    path, starts = write_sequence(tmp_path / "a.wav", rng, ["clap"] * 6)
    with Project.open(tmp_path / "project") as project:
        add_regions(
            project, path, "clap", [(start, start) for start in starts[:3]], is_example=True
        )
        events = scan_file(project, path).events
    assert [event.start for event in events] == pytest.approx(starts, abs=0.04)


def test_project_without_examples_is_refused(tmp_path):
    with Project.open(tmp_path / "project") as project:
        add_regions(project, write_wav(tmp_path / "a.wav", np.zeros(100)), "clap", [])
        with pytest.raises(ModelError, match="no examples"):
            create_detector(project)
