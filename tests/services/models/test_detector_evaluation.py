import pytest

from protolab.api.evaluation import evaluate_events
from protolab.common.errors import UsageError
from tests.support import sounds
from tests.support.commands import run_cli


def write_recording(path, rng, labelled_count, unlabelled_count=0):
    """Write a sequence of claps, of which only the first are labelled."""
    claps = [sounds.make_clap(rng) for _ in range(labelled_count + unlabelled_count)]
    samples, starts = sounds.make_sequence(rng, claps, 1.5)
    sounds.write_wav(path, samples)
    rows = [f"{start}\t{start + 0.12}\tclap\n" for start in starts[:labelled_count]]
    path.with_suffix(".txt").write_text("".join(rows))


def test_detections_without_a_reference_lower_the_precision(tmp_path, rng):
    write_recording(tmp_path / "a.wav", rng, labelled_count=9, unlabelled_count=4)
    (evaluation,) = evaluate_events(tmp_path)
    assert evaluation.event_count == 4
    for metrics in (evaluation.detector, evaluation.templates, evaluation.by_class["clap"]):
        assert (metrics.precision, metrics.recall) == (0.5, 1)


def test_short_recordings_are_evaluated_across_recordings(tmp_path, rng):
    for index in range(6):
        write_recording(tmp_path / f"{index}.wav", rng, labelled_count=1)
    (evaluation,) = evaluate_events(tmp_path, shots=2)
    assert (evaluation.event_count, evaluation.detector.f1) == (4, 1)


def test_too_few_events_is_a_failure_that_states_the_minimum(tmp_path, rng):
    write_recording(tmp_path / "a.wav", rng, labelled_count=8)
    report = evaluate_events(tmp_path)
    assert report == [] and "9 labelled events" in report.failures[0].cause


@pytest.mark.parametrize("name", ["0.wav", "5.wav"], ids=["example", "query"])
def test_an_unreadable_recording_fails_its_dataset(tmp_path, rng, name):
    for index in range(6):
        write_recording(tmp_path / f"{index}.wav", rng, labelled_count=1)
    (tmp_path / name).write_text("not audio")
    report = evaluate_events(tmp_path, shots=2)
    assert report == [] and name in report.failures[0].cause


def test_a_directory_without_labels_raises_a_usage_error(class_directory):
    with pytest.raises(UsageError, match="no recording with a label file"):
        evaluate_events(class_directory)


def test_the_command_prints_a_json_row_for_each_dataset_and_their_mean(tmp_path, rng):
    write_recording(tmp_path / "north/a.wav", rng, labelled_count=6)
    write_recording(tmp_path / "south/a.wav", rng, labelled_count=6, unlabelled_count=4)
    rows = run_cli("evaluate", tmp_path, "--shots", 2, "--json").rows
    summary = [(row["set"], row["precision"], row["templates"]["recall"]) for row in rows]
    assert summary == [("north", 1, 1), ("south", 0.5, 1), ("mean", 0.75, 1)]


def test_the_command_prints_both_systems_side_by_side(tmp_path, rng):
    write_recording(tmp_path / "north/a.wav", rng, labelled_count=9, unlabelled_count=4)
    lines = run_cli("evaluate", tmp_path / "north").stdout.splitlines()
    assert "Template matching" in lines[0]
    assert lines[2].split() == ["north", "4", *["0.50", "1.00", "0.67"] * 2]
