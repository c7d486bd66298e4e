import numpy as np
import onnxruntime
import pytest

import protolab
from protolab.backbones import onnx_model
from protolab.backbones.synthetic_negatives import generate_synthetic_negatives
from protolab.common.errors import ModelError, UnknownSampleRateError
from tests.support.models import measure_accuracy, write_onnx_model

# Input length and outputs; expected sample rate, window length and peak amplitude
PUBLISHED_MODELS = {
    "YAMNet": (("samples", {"a": 521, "b": 1024, "c": 64}), (16_000, 15_600, 1)),
    "BirdNET 2": ((144_000, {"scores": 6522, "embedding": 1024}), (48_000, 144_000, 1)),
    "BirdNET 3": ((96_000, {"embeddings": 1280}), (32_000, 96_000, 1)),
    "BirdNET 3, dynamic": (("samples", {"embeddings": 1280, "p": 11_560}), (32_000, 96_000, 1)),
    "Perch": ((160_000, {"embedding": 1536, "label": 14_795}), (32_000, 160_000, 0.25)),
}


@pytest.fixture(autouse=True)
def few_negatives(monkeypatch):
    monkeypatch.setattr(
        onnx_model, "generate_synthetic_negatives", lambda: generate_synthetic_negatives(6)
    )


def test_an_onnx_backbone_classifies_synthetic_sounds(tmp_path, class_directory):
    path = write_onnx_model(tmp_path / "model.onnx", sample_rate=16_000)
    assert measure_accuracy(protolab.load_backbone(path), class_directory) == 1


@pytest.mark.parametrize("name", PUBLISHED_MODELS)
def test_a_published_model_receives_its_own_input_format(tmp_path, monkeypatch, name):
    (length, outputs), expected = PUBLISHED_MODELS[name]
    waveforms, run_session = [], onnxruntime.InferenceSession.run

    def record_input(session, names, inputs):
        waveforms.append(inputs["waveform"])
        return run_session(session, names, inputs)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", record_input)
    backbone = protolab.load_backbone(write_onnx_model(tmp_path / "model.onnx", length, outputs))
    actual = (backbone.rate, waveforms[-1].size, np.abs(waveforms[-1]).max())
    assert actual == pytest.approx(expected)
    assert backbone.notes == []


@pytest.mark.parametrize("length", ["samples", 160_000])
def test_an_unrecognized_model_needs_a_sample_rate(tmp_path, length):
    path = write_onnx_model(tmp_path / "model.onnx", length)
    with pytest.raises(UnknownSampleRateError, match="@16000"):
        protolab.load_backbone(path)


def test_a_sample_rate_in_the_name_overrides_the_metadata(tmp_path):
    path = write_onnx_model(tmp_path / "model.onnx", sample_rate=16_000)
    assert protolab.load_backbone(f"{path}@22050").rate == 22_050


def test_external_weights_are_loaded(tmp_path, class_directory):
    path = write_onnx_model(tmp_path / "model.onnx", sample_rate=16_000, has_external_data=True)
    assert measure_accuracy(protolab.load_backbone(path), class_directory) == 1


def test_missing_external_weights_are_named(tmp_path):
    path = write_onnx_model(tmp_path / "model.onnx", sample_rate=16_000, has_external_data=True)
    (tmp_path / "model.onnx.data").unlink()
    with pytest.raises(ModelError, match=r"model\.onnx\.data"):
        protolab.load_backbone(path)


def test_a_model_without_an_embedding_output_logs_a_warning(tmp_path, caplog):
    protolab.load_backbone(write_onnx_model(tmp_path / "model.onnx", 144_000, {"scores": 6522}))
    assert "6,522 class scores" in caplog.text


@pytest.mark.parametrize("content", [b"not a model", b""])
def test_an_invalid_file_raises_a_model_error(tmp_path, content):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(ModelError, match=r"model\.onnx cannot be"):
        protolab.load_backbone(tmp_path / "model.onnx")
