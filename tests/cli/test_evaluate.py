import shutil

import pytest

from protolab.training.detector import loop
from tests.support.commands import run_cli


def test_a_project_is_evaluated_at_the_largest_feasible_episode(project):
    (row,) = run_cli("evaluate", project.path, "--json", "--episodes", 10).rows
    assert (row["ways"], row["shots"], row["accuracy"]) == (3, 4, 1)


def test_several_datasets_give_a_mean_row_and_plots(class_directory, tmp_path):
    for name in "ab":
        shutil.copytree(class_directory, tmp_path / "sets" / name)
    result = run_cli("evaluate", tmp_path / "sets", "--episodes", 3, "--plots", tmp_path / "plots")
    assert result.stdout.splitlines()[-1].split()[:4] == ["Mean", "100.0%", "±", "0.0"]
    plot_names = sorted(path.name for path in (tmp_path / "plots").iterdir())
    assert plot_names == ["accuracy.png", "confusion-a.png", "confusion-b.png"]


def test_one_dataset_gives_a_confusion_matrix(class_directory):
    last_line = run_cli("evaluate", class_directory, "--episodes", 3).stdout.splitlines()[-1]
    assert last_line.split() == ["3", "whistle", "0", "0", "100"]


def test_more_ways_than_classes_is_a_usage_error(class_directory):
    result = run_cli("evaluate", class_directory, "--ways", 5)
    assert result.exit_status == 2 and "needs 5 classes" in result.stderr


def test_detector_options_reach_the_training_job(class_directory, tmp_path, monkeypatch):
    configs = []

    def record_config(directories, output_directory, config, device):
        configs.append(config)
        yield from ()
        return loop.DetectorTrainingResult(output_directory / "weights", 7, {"calls": 0.5})

    monkeypatch.setattr(loop, "train_detector", record_config)
    options = ("--steps", 7, "--max-seconds", 60, "--episodes", 3, "--synthetic-classes", 9)
    result = run_cli("train", class_directory, "--out", tmp_path, "--detector", *options)
    expected = loop.DetectorTrainingConfig(
        step_count=7, max_seconds=60, episode_count=3, synthetic_class_count=9
    )
    assert configs == [expected] and "F1 0.50" in result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--detector", "--ways", 4), "--ways cannot be used with --detector"),
        (("--synthetic-classes", 4), "--synthetic-classes needs --detector"),
        (("--max-seconds", 9), "--max-seconds needs --refine or --detector"),
        (("--refine", "built-in", "--shots", 1), "--shots cannot be used with --refine"),
        (("--detector", "--steps", 0), "--steps must be at least 1"),
    ],
)
def test_an_inapplicable_training_option_is_a_usage_error(
    class_directory, tmp_path, options, message
):
    result = run_cli("train", class_directory, "--out", tmp_path, *options)
    assert result.exit_status == 2 and message in result.stderr
