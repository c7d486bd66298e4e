import copy

import numpy as np
import pytest
import torch

import protolab
from protolab.backbones.model_file import save_model
from protolab.backbones.network import EMBEDDING_SIZE
from protolab.common.errors import ModelError
from protolab.training import adaptation


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr(adaptation, "STEP_COUNT", 3)


@pytest.fixture
def degraded_model(backbone, class_directory, tmp_path):
    """The built-in model, with a head that maps the examples to random embeddings."""
    embeddings = torch.tensor(
        np.array(backbone.embed(sorted(class_directory.glob("*/*"))))[:, :EMBEDDING_SIZE]
    )
    targets = torch.randn(embeddings.shape, generator=torch.Generator().manual_seed(0))
    network = copy.deepcopy(backbone.network)
    network.head.weight.copy_(1e-4 * network.head.weight @ torch.linalg.pinv(embeddings) @ targets)
    save_model(tmp_path / "model/model.safetensors", network, backbone.network_space)
    return tmp_path / "model"


def test_a_model_that_tuning_improves_is_stored_and_used(project, class_directory, degraded_model):
    with protolab.Project.open(project.path, backbone=degraded_model) as overridden:
        result = overridden.adapt()
    assert result.before <= 2 / 3 and result.after > 0.9
    with protolab.Project.open(project.path) as reopened:
        fingerprint = reopened.model.space.fingerprint
        assert [each.label for each in reopened.classify(class_directory / "clap")] == ["clap"] * 5
    stored_model = protolab.load_backbone(project.path / result.settings["backbone"])
    assert fingerprint == stored_model.space.fingerprint


def test_the_base_model_of_an_adaptation_is_stored_in_the_project(project, degraded_model):
    with protolab.Project.open(project.path, backbone=degraded_model) as overridden:
        stored_name = overridden.adapt().settings["adapted_from"]
    expected = (degraded_model / "model.safetensors").read_bytes()
    assert (
        stored_name.startswith("models/") and (project.path / stored_name).read_bytes() == expected
    )


def test_a_model_that_tuning_degrades_is_discarded(project, monkeypatch):
    monkeypatch.setattr(adaptation, "_TRUNK_LEARNING_RATE", 30.0)
    fingerprint = project.model.space.fingerprint
    result = project.adapt()
    assert result.after < result.before
    assert result.settings == {} and project.model.space.fingerprint == fingerprint


def test_adapting_needs_two_classes(class_directory, tmp_path):
    with protolab.Project.open(tmp_path / "project") as project:
        project.add(class_directory / "clap", "clap")
        with pytest.raises(ModelError, match="2 or more classes"):
            project.adapt()


@pytest.mark.parametrize(
    ("gained", "lost", "expected"), [(0, 0, False), (1, 0, False), (7, 4, False), (9, 2, True)]
)
def test_only_a_gain_that_is_unlikely_to_be_chance_counts(gained, lost, expected):
    original = np.array([False] * gained + [True] * (lost + 50))
    tuned = np.array([True] * gained + [False] * lost + [True] * 50)
    assert adaptation.is_significant_gain(original, tuned) == expected
