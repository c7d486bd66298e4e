import json
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import protolab
from protolab.backbones.catalog import BACKBONES, SENTENCE_ENCODER
from protolab.common.errors import ModelError
from protolab.common.jobs import run_job
from protolab.training import loop
from protolab.training.config import TrainingConfig
from protolab.training.train import train_backbone
from tests.support import sounds
from tests.support.commands import run_cli, run_python
from tests.support.needs import require_model

CPU = torch.device("cpu")
CONFIG = TrainingConfig(steps=12, ways=4)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    makers = {name: getattr(sounds, f"make_{name}") for name in ("clap", "thump", "shaker", "buzz")}
    for frequency in (400, 1200, 3600, 7000):
        makers[f"whistle_{frequency}"] = lambda rng, hz=frequency: sounds.make_whistle(rng, hz)
    directory = tmp_path_factory.mktemp("corpus")
    return sounds.write_class_directories(directory, np.random.default_rng(0), 3, **makers)


@pytest.fixture(scope="module")
def training_run(corpus, tmp_path_factory):
    """The output directory and the progress reports of an uninterrupted run."""
    directory, reports = tmp_path_factory.mktemp("model"), []
    run_job(train_backbone([corpus], directory, CONFIG, CPU), reports.append)
    return directory, reports


def test_the_loss_decreases(training_run):
    losses = [report.loss for report in training_run[1] if report.stage == "Training"]
    assert np.mean(losses[-4:]) < np.mean(losses[:4])


def test_the_report_has_the_documented_keys(training_run):
    report = json.loads((training_run[0] / "training.json").read_text())
    assert list(report) == ["recipe", "classes", "windows", "held_out", "validation", "skipped"]
    assert (report["recipe"]["steps"], report["classes"], len(report["held_out"])) == (12, 8, 2)


@pytest.mark.parametrize("method", ["prototypical", "relation"])
def test_the_trained_model_classifies_from_one_example(training_run, corpus, method):
    paths = sorted(corpus.glob("*/*"))
    embeddings = protolab.load_backbone(training_run[0]).embed(paths)
    labels = [path.parent.name for path in paths]
    classifier = protolab.fit(embeddings[::3], labels[::3], method)
    predictions = classifier.predict(embeddings[1::3] + embeddings[2::3])
    pairs = zip(predictions, labels[1::3] + labels[2::3], strict=True)
    assert np.mean([each.probabilities[label] for each, label in pairs]) > 0.6  # Chance is 0.125.


def test_a_resumed_run_equals_an_uninterrupted_one(training_run, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_INTERVAL_STEPS", 5)
    job = train_backbone([corpus], tmp_path, CONFIG, CPU)
    next(report for report in job if (report.stage, report.done) == ("Training", 7))
    job.close()
    assert not (tmp_path / "model.safetensors").exists()
    reports = []
    run_job(train_backbone([corpus], tmp_path, CONFIG, CPU), reports.append)
    assert (reports[0].stage, reports[0].done) == ("Training", 6)
    expected, actual = (load_file(d / "model.safetensors") for d in (training_run[0], tmp_path))
    assert all(torch.equal(actual[key], expected[key]) for key in expected if "trunk" in key)


def test_rebuilding_the_cache_keeps_other_files_in_the_work_directory(corpus, tmp_path):
    user_file = tmp_path / "work/weights.safetensors"
    user_file.parent.mkdir()
    user_file.touch()
    next(train_backbone([corpus], tmp_path, CONFIG, CPU))
    assert user_file.exists()


def test_the_command_distils_fits_descriptions_and_names_unreadable_files(corpus, tmp_path):
    require_model(BACKBONES["whisper-tiny"])
    require_model(SENTENCE_ENCODER)
    (tmp_path / "other/class").mkdir(parents=True)
    (tmp_path / "other/class/invalid.wav").write_text("not audio")
    options = ("--steps", 2, "--ways", 4, "--teacher", "whisper-tiny", "--described", corpus)
    result = run_cli("train", corpus, tmp_path / "other", "--out", tmp_path / "model", *options)
    assert (
        result.exit_status == 1 and "invalid.wav" in result.stderr and "held-out" in result.stdout
    )
    assert protolab.load_backbone(tmp_path / "model").space.text_projection is not None


def test_too_few_classes_raises_before_anything_is_written(class_directory, tmp_path):
    with pytest.raises(ModelError, match="at least 4 class directories"):
        run_job(train_backbone([class_directory], tmp_path / "model", CONFIG, CPU))
    assert not (tmp_path / "model").exists()


def test_a_broken_torchaudio_prevents_training_but_not_classification(
    corpus, project, class_directory, tmp_path
):
    (tmp_path / "torchaudio.py").write_text("raise OSError('libc10_cuda.so: not found')")
    run_command = partial(run_python, "-m", "protolab", cwd=tmp_path)
    assert run_command("classify", project.path, class_directory).exit_status == 0
    assert "Install a matching pair" in run_command("train", corpus, "--out", "model").stderr
