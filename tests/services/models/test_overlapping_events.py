"""Regression tests of detection on real recordings that overlap: the demo's drums, mixed."""

import numpy as np

import protolab
from protolab.audio.io.decode import decode_file
from tests.support import sounds
from tests.support.detection import mix_into

DRUMS = {"kick": "bd_haus", "snare": "drum_snare_hard", "hi-hat": "drum_cymbal_closed"}
BEAT_SECONDS = 0.5


def write_pattern(path, rng, beats):
    """Write one tuple of simultaneous drums per beat, at varied levels, with Audacity labels."""
    clips = {
        label: decode_file(next(sounds.DEMO_DIRECTORY.rglob(f"{name}.flac")))
        for label, name in DRUMS.items()
    }
    samples, rows = sounds.make_room_noise(rng, 2 + BEAT_SECONDS * len(beats)), []
    for index, labels in enumerate(beats):
        start = 1 + index * BEAT_SECONDS
        for label in labels:
            clip = clips[label].resample(sounds.SAMPLE_RATE)
            mix_into(samples, rng.uniform(0.2, 0.35) * clip / np.abs(clip).max(), start)
            rows.append(f"{start}\t{start + 0.15}\t{label}\n")
    path.with_suffix(".txt").write_text("".join(rows))
    return sounds.write_wav(path, samples)


def test_a_kick_and_a_hi_hat_struck_together_give_two_events(tmp_path, rng):
    examples = write_pattern(tmp_path / "examples.wav", rng, [(label,) for label in DRUMS] * 5)
    query = write_pattern(tmp_path / "query.wav", rng, [("kick", "hi-hat")])
    with protolab.Project.open(tmp_path / "project") as project:
        project.import_labels(examples.with_suffix(".txt"))
        events = project.scan(query)
    assert sorted(event.label for event in events) == ["hi-hat", "kick"]
    assert all(abs(event.start - 1) <= 0.05 for event in events)


def test_f1_on_a_pattern_of_overlapping_drums(tmp_path, rng):
    bar = [("kick", "hi-hat"), ("hi-hat",), ("snare", "hi-hat"), ("kick", "snare")]
    write_pattern(tmp_path / "drums.wav", rng, [(label,) for label in DRUMS] * 5 + bar * 3)
    (evaluation,) = protolab.evaluate_events(tmp_path)
    assert evaluation.detector.f1 >= 0.85, evaluation
