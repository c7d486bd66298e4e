import pytest
import torch
from safetensors.torch import load, load_file, save_file

import protolab
from protolab.backbones.model_file import read_model, serialize_model
from protolab.common.errors import ModelError
from protolab.common.resources import get_resource_path

BUILT_IN_PATH = get_resource_path("model", "model.safetensors")
WHISPER_HEAD_PATH = get_resource_path("whisper-heads", "whisper-tiny.safetensors")


def test_the_built_in_weights_fit_in_eight_megabytes():
    assert BUILT_IN_PATH.stat().st_size <= 8_000_000


@pytest.mark.parametrize("path", [BUILT_IN_PATH, WHISPER_HEAD_PATH], ids=["network", "head"])
def test_serializing_a_shipped_model_reproduces_its_keys_and_values(path):
    model_file, expected = read_model(path), load_file(path)
    actual = load(serialize_model(model_file.network, model_file.space))
    assert actual.keys() == expected.keys()
    assert all(torch.equal(actual[key], expected[key]) for key in expected)


def test_a_file_in_another_format_is_reported_as_damaged(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"\x80\x04not a model")
    with pytest.raises(ModelError, match="damaged"):
        protolab.load_backbone(tmp_path)


@pytest.mark.parametrize("key", ["unrelated", "network.head.matrix", "relation.score.2.bias"])
def test_a_missing_tensor_is_reported_as_damage(tmp_path, key):
    tensors = load_file(BUILT_IN_PATH)
    del tensors[key]
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match="damaged"):
        protolab.load_backbone(tmp_path)


def test_a_head_without_its_encoder_is_not_a_backbone():
    with pytest.raises(ModelError, match="not a model"):
        protolab.load_backbone(WHISPER_HEAD_PATH)
