"""A project's detector on a stream of blocks."""

import gc
import tracemalloc

import numpy as np
import pytest

from tests.support import sounds
from tests.support.detection import (
    collect_events,
    create_detector,
    list_labels,
    make_labelled_sequence,
    scan_file,
    stream_blocks,
)
from tests.support.sounds import SAMPLE_RATE, write_wav

LABELS = ["clap", "whistle", "thump", "clap"]
BLOCK_LENGTH = 480


@pytest.fixture
def stream(project):
    return create_detector(project, live=True).create_stream(SAMPLE_RATE)


@pytest.mark.parametrize("block_length", [997, 10**6])
def test_stream_agrees_with_file_scan(project, stream, tmp_path, rng, block_length):
    samples, _ = make_labelled_sequence(rng, LABELS)
    expected = scan_file(project, write_wav(tmp_path / "a.wav", samples)).events
    events = collect_events(stream_blocks(stream, samples, block_length))
    assert [(e.start, e.end, e.label) for e in events] == [
        (e.start, e.end, e.label) for e in expected
    ]
    assert [e.confidence for e in events] == pytest.approx(
        [e.confidence for e in expected], abs=2e-3
    )


def test_each_sound_is_announced_once(stream, rng):
    outputs = stream_blocks(stream, make_labelled_sequence(rng, LABELS)[0], BLOCK_LENGTH)
    assert list_labels(collect_events(outputs, "begun")) == LABELS
    assert collect_events(outputs, "retracted") == []


@pytest.mark.parametrize(("label", "max_delay"), [("clap", 0.04), ("whistle", 0.6 + 0.3)])
def test_announcement_delay_from_start_of_sound(stream, rng, label, max_delay):
    samples, (start,) = make_labelled_sequence(rng, [label])
    outputs = stream_blocks(stream, samples, BLOCK_LENGTH)
    block_count = next(index for index, output in enumerate(outputs) if output.begun) + 1
    assert block_count * BLOCK_LENGTH / SAMPLE_RATE - start <= max_delay + 1e-9


def test_frame_scores_are_contiguous(stream, rng):
    samples, _ = make_labelled_sequence(rng, ["whistle"])
    scores = [output.scores for output in stream_blocks(stream, samples, 4800)]
    assert [item.start for item in scores[1:]] == pytest.approx([item.end for item in scores[:-1]])
    assert scores[-1].end == pytest.approx(len(samples) / SAMPLE_RATE, abs=0.02)
    peaks = np.concatenate([item.values for item in scores]).max(0)
    assert [
        entry.label
        for entry, peak in zip(stream.detector.classes, peaks, strict=True)
        if peak > 0.5
    ] == ["whistle"]


def test_suppressed_playback_gives_no_event(stream, rng):
    samples, _ = make_labelled_sequence(rng, ["clap"])
    outputs = [stream.process_block(samples, is_suppressed=True)]
    outputs += stream_blocks(stream, make_labelled_sequence(rng, ["thump"])[0], 4800)
    assert list_labels(collect_events(outputs, "begun")) == ["thump"]


def test_detector_is_replaced_during_a_sound(project, stream, tmp_path, rng):
    samples, starts = make_labelled_sequence(rng, ["whistle", "shaker"])
    split_index = round((starts[0] + 0.3) * SAMPLE_RATE)
    project.add(sounds.write_class_directories(tmp_path / "in", rng, shaker=sounds.make_shaker))
    outputs = [stream.process_block(samples[:split_index])]
    outputs.append(stream.replace_detector(create_detector(project, live=True)))
    outputs += stream_blocks(stream, samples[split_index:], 4800)
    events = collect_events(outputs)
    assert (
        list_labels(events)
        == list_labels(collect_events(outputs, "begun"))
        == ["whistle", "shaker"]
    )
    assert [event.start for event in events] == pytest.approx(starts, abs=0.05)


def test_stream_state_does_not_grow(stream, rng):
    samples, _ = make_labelled_sequence(rng, ["clap"] * 20, gap_seconds=0.1, lead_seconds=0)

    def measure_memory(repetition_count):
        for _ in range(repetition_count):
            stream.process_block(samples)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        initial_bytes = measure_memory(3)
        assert measure_memory(5) - initial_bytes < 50_000  # The interpreter's caches vary by less.
    finally:
        tracemalloc.stop()
