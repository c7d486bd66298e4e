"""Classes without examples, and similarity search: both use the clip model's excerpts."""

import pytest
import torch

from protolab.common.jobs import run_job
from protolab.services.scanning.similarity_search import find_similar_spans
from protolab.services.visualization.analysis import analyse_snapshot
from tests.support import sounds
from tests.support.detection import (
    collect_events,
    create_detector,
    list_labels,
    make_labelled_sequence,
    scan_file,
    stream_blocks,
    write_sequence,
)

LABELS = ["shaker", "clap", "shaker"]


@pytest.fixture
def shaker_embedding(backbone, rng):
    return backbone.embed_sounds([sounds.make_sound(sounds.make_shaker(rng))])[0]


@pytest.fixture
def described_project(project, shaker_embedding, monkeypatch):
    """The text encoder is an optional download, so a shaker's embedding replaces its output."""
    monkeypatch.setattr(
        "protolab.services.classification.classifier.embed_description", lambda *_: shaker_embedding
    )
    with project._create_and_lock() as session, session.document.edit("Describe") as transaction:
        transaction.update(transaction.add_class("shaker"), weighted_phrases=(("shaker", 1.0),))
    return project


def test_described_class_is_found_beside_classes_with_examples(described_project, tmp_path, rng):
    path, starts = write_sequence(tmp_path / "a.wav", rng, LABELS, gap_seconds=1.0)
    events = scan_file(described_project, path).events
    assert list_labels(events) == LABELS
    assert [event.start for event in events] == pytest.approx(starts, abs=0.06)


def test_described_class_is_announced_in_a_stream(described_project, rng):
    stream = create_detector(described_project, live=True).create_stream(sounds.SAMPLE_RATE)
    outputs = stream_blocks(stream, make_labelled_sequence(rng, LABELS, gap_seconds=1.0)[0], 4800)
    assert list_labels(collect_events(outputs, "begun")) == LABELS
    assert list_labels(collect_events(outputs)) == LABELS


def test_similarity_search_ranks_matching_spans_first(project, shaker_embedding, tmp_path, rng):
    path, starts = write_sequence(tmp_path / "a.wav", rng, LABELS, gap_seconds=1.0)
    session = project.session
    analysis = run_job(analyse_snapshot(session, session.snapshot, (), None))
    job = find_similar_spans(session, analysis, torch.clone(shaker_embedding), {7: path}, 0.2)
    best = sorted(run_job(job)[:2], key=lambda match: match.start)
    assert [match.recording_id for match in best] == [7, 7]
    assert all(m.start < start + 0.1 < m.end for m, start in zip(best, starts[::2], strict=True))
