import numpy as np
import pytest
from PIL import Image

from protolab import Project
from protolab.backbones.catalog import IMAGE_CLASSIFIER, SENTENCE_ENCODER
from protolab.common.errors import ModelError
from tests.support import sounds
from tests.support.commands import run_cli
from tests.support.needs import require_model


def test_described_classes_compete_with_examples(tmp_path, monkeypatch):
    require_model(SENTENCE_ENCODER)
    for name, text in (("low", "a bass drum"), ("bright", "a crash cymbal")):
        assert run_cli("describe", tmp_path / "p", name, "--text", text).exit_status == 0
    monkeypatch.setattr("protolab.backbones.hub.find_cached_model", lambda _: None)
    names = ("bd_klub", "drum_splash_hard", "drum_snare_soft")
    with Project.open(tmp_path / "p") as project:
        project.add(sounds.DEMO_DIRECTORY / "examples/Snare")
        predictions = project.classify(sounds.DEMO_DIRECTORY / f"to-label/{n}.flac" for n in names)
    labels = [max(each.probabilities, key=each.probabilities.get) for each in predictions]
    assert labels == ["low", "bright", "Snare"]


def test_picture_gives_a_prototype(project, tmp_path):
    require_model(SENTENCE_ENCODER)
    require_model(IMAGE_CLASSIFIER)
    squares = np.kron(np.indices((8, 8)).sum(0) % 2, np.ones((40, 40))) * 255
    Image.fromarray(squares.astype(np.uint8)).save(tmp_path / "board.png")
    project.describe("board", image=tmp_path / "board.png")
    board = project.snapshot().classes_by_name["board"]
    assert (project.path / "pictures" / board.picture).exists() and len(board.weighted_phrases) == 5
    assert project.model.names[-1] == "board" and np.abs(project.model.prototypes[-1]).max() > 0


def test_invalid_picture_adds_no_class(project, tmp_path):
    (tmp_path / "a.png").write_text("text")
    with pytest.raises(ModelError, match="cannot be read as"):
        project.describe("x", image=tmp_path / "a.png")
    assert "x" not in project.classes


def test_attributes_need_three_classes_with_examples(project):
    result = run_cli("describe", project.path, "kick", "--attributes", "kind=struck", "pitch=low")
    assert "at least 3 classes" in result.stderr and "kick" not in project.model.names


def test_attribute_prototype_is_nearest_to_the_matching_class(project, tmp_path):
    project.describe("kick", "", None, {"kind": "struck", "pitch": "low"})
    (tmp_path / "a.csv").write_text(
        "class,kind,pitch\nclap,struck,high\nthump,struck,low\nwhistle,blown,high\n"
    )
    assert run_cli("describe", project.path, "--attributes", tmp_path / "a.csv").exit_status == 0
    *others, kick = project.model.prototypes
    assert np.linalg.norm(others - kick, axis=1).argmin() == 1
