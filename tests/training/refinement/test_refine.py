import json

import pytest
import torch

import protolab
from protolab.common.jobs import run_job
from protolab.training.refinement import projection, trainer
from protolab.training.refinement.config import RefinementConfig
from protolab.training.refinement.student import SENTENCE_SIZE, Student
from tests.support.commands import run_cli
from tests.support.models import measure_accuracy


def create_trainer(store, backbone):
    sentences = torch.zeros(len(store.classes), SENTENCE_SIZE)
    config = RefinementConfig(steps=3, ways=2)
    return trainer.RefinementTrainer(store, backbone.network, None, sentences, config)


def test_the_student_starts_as_the_initial_network(backbone):
    power = backbone.network.mel(torch.randn(4, backbone.rate))
    student = Student(backbone.network, power, teacher_size=None).eval()
    expected = backbone.network.head(backbone.network.trunk(power))
    assert torch.allclose(student(power)["reference"], expected, atol=1e-3)


def test_a_resumed_run_equals_an_uninterrupted_one(store, backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_CHECKPOINT_INTERVAL", 1)
    uninterrupted, resumed = create_trainer(store, backbone), create_trainer(store, backbone)
    run_job(uninterrupted.train(tmp_path / "whole"))
    next(create_trainer(store, backbone).train(tmp_path / "interrupted"))
    reports = []
    run_job(resumed.train(tmp_path / "interrupted"), reports.append)
    assert [report.done for report in reports] == [2, 3]
    torch.testing.assert_close(resumed.student.state_dict(), uninterrupted.student.state_dict())


def test_the_search_raises_the_weight_of_the_head_that_scores_best(monkeypatch):
    monkeypatch.setattr(projection, "EMBEDDING_SIZE", 4)
    features = torch.randn(2, 300, 4, generator=torch.Generator().manual_seed(0))
    fitter = projection.ProjectionFitter(features, {"text": torch.eye(4)[:, :1]})

    def compute_score(head):
        return float(head.weight[0].norm() / head.weight.norm())

    assert run_job(fitter.search_settings(compute_score))["text"] == pytest.approx(
        0.3 * 3 * 2 * 1.5
    )


def test_the_command_writes_a_usable_model(training_directories, class_directory, tmp_path):
    options = ["--refine", "built-in", "--steps", "2", "--ways", "2", "--device", "cpu"]
    undescribed = ["--undescribed", "sounds", "noise_rain"]
    run_cli("train", *training_directories, "--out", tmp_path, *options, *undescribed)
    assert json.loads((tmp_path / "training.json").read_text())["step_count"] == 2
    refined = protolab.load_backbone(tmp_path)
    assert refined.space.text_projection is not None
    assert measure_accuracy(refined, class_directory) == 1
