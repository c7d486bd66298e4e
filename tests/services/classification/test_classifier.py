import shutil
from unittest import mock

import numpy as np
import pytest

from protolab import Project
from protolab.backbones.base import Backbone
from protolab.common.errors import ModelError
from tests.support import models, sounds


def write_chirp(path, rng, kilohertz):
    pitch = 1000 * kilohertz * rng.uniform(0.97, 1.03) * np.linspace(1.1, 0.9, 5000)
    samples = np.pad(np.sin(np.cumsum(pitch) * 2 * np.pi / 256_000) * np.hanning(5000), 4000)
    return sounds.write_wav(path, samples / 2 + 1e-3 * rng.standard_normal(13_000), 256_000)


def test_classify_equals_the_fitted_model(project, backbone, tmp_path, rng):
    mixture = sounds.make_clap(rng) + sounds.make_thump(rng)[:9600]
    query = sounds.write_wav(tmp_path / "q.wav", mixture)
    (expected,) = project.model.predict(backbone.embed([query]))
    assert project.classify(query)[0].probabilities == pytest.approx(
        expected.probabilities, abs=1e-5
    )


def test_reopening_uses_cached_embeddings(project):
    with (
        mock.patch.object(Backbone, "embed_batch", side_effect=AssertionError),
        Project.open(project.path) as reopened,
    ):
        assert reopened.model.names == ["clap", "thump", "whistle"]


def test_colour_change_does_not_refit(project):
    model = project.model
    project.configure("clap", colour="#123456", hold_off=1)
    assert project.model is model


def test_background_change_refits(project):
    model = project.model
    project.configure("clap", background=True)
    assert project.model is not model


@pytest.mark.parametrize(
    "damage", [shutil.rmtree, lambda path: (path / "cache.sqlite").write_text("x" * 999)]
)
def test_losing_the_cache_changes_no_prediction(project, class_directory, damage):
    expected = [each.probabilities for each in project.classify(class_directory / "clap")]
    project.close()
    damage(project.path / "cache")
    actual = [each.probabilities for each in project.classify(class_directory / "clap")]
    assert actual == [pytest.approx(each, abs=1e-5) for each in expected]


def test_missing_example_audio_is_reported_and_its_label_kept(project, class_directory):
    project.close()
    shutil.rmtree(project.path / "cache")
    next((project.path / "audio").iterdir()).unlink()
    predictions = project.classify(class_directory / "clap")
    assert len(predictions) == 5 and "missing" in predictions.failures[0].cause
    assert sum(project.classes.values()) == 15


@pytest.fixture
def onnx_project(project, class_directory, tmp_path):
    path = models.write_onnx_model(tmp_path / "mine.onnx", sample_rate=16_000)
    with Project.open(project.path, backbone=path) as changed:
        changed.add(class_directory)
    path.unlink()
    return project


def test_model_file_is_copied_into_the_project(onnx_project):
    assert onnx_project.model.prototypes.shape == (3, 24)


def test_project_opens_without_its_model_file(onnx_project, class_directory):
    shutil.rmtree(onnx_project.path / "models")
    assert onnx_project.classes["clap"] == 5
    with pytest.raises(ModelError, match="no model"):
        onnx_project.classify(class_directory)


def test_ultrasonic_clips_are_separable_at_the_suggested_speed(tmp_path, rng):
    for kilohertz in (40, 60):
        for index in range(3):
            write_chirp(tmp_path / f"in/{kilohertz}/{index}.wav", rng, kilohertz)
    with Project.open(tmp_path / "p") as project:
        assert "Set the speed to 0.125" in project.add(tmp_path / "in").notes[-1]
    with Project.open(tmp_path / "p", speed=0.125) as project:
        predictions = project.classify(
            [write_chirp(tmp_path / f"{k}.wav", rng, k) for k in (40, 60)]
        )
    assert [each.label for each in predictions] == ["40", "60"] and not predictions.notes


def test_ultrasonic_timeline_example_offers_a_speed(harness, tmp_path, rng):
    workspace = harness.workspace
    recording = workspace.media.link_recording(write_chirp(tmp_path / "bat.wav", rng, 60))
    with workspace.edit("Mark") as transaction:
        class_id = transaction.add_class("bat").id
        recording = transaction.add_recording(recording)
        transaction.add_annotation(recording, 0.01, 0.04, class_id=class_id, is_example=True)
    harness.wait_until_idle()
    text, apply_speed = harness.messages[-1].action
    apply_speed()
    assert (text, workspace.settings.speed) == ("Analyse 8× slower", 0.125)
