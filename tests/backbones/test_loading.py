import pytest

import protolab
from protolab.common.errors import ModelError
from tests.support.models import measure_accuracy, write_onnx_model


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ModelError, match="whisper-tiny"):
        protolab.load_backbone("whisper")


def test_a_plus_sign_concatenates_two_backbones(tmp_path, class_directory):
    path = write_onnx_model(tmp_path / "model.onnx", sample_rate=16_000)
    backbone = protolab.load_backbone(f"built-in+{path}")
    assert backbone.embed([class_directory / "clap/clap0.wav"])[0].shape == (512 + 24,)
    assert measure_accuracy(backbone, class_directory) == 1


def test_embeddings_of_different_backbones_cannot_be_mixed(tmp_path, class_directory, backbone):
    other = protolab.load_backbone(write_onnx_model(tmp_path / "model.onnx", sample_rate=16_000))
    paths = [class_directory / "clap/clap0.wav"]
    with pytest.raises(ModelError, match="different models"):
        protolab.fit(backbone.embed(paths), ["clap"]).predict(other.embed(paths))
