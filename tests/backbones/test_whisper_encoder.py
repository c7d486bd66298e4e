import numpy as np
import pytest
import torch

import protolab
from protolab.backbones.catalog import BACKBONES
from protolab.backbones.whisper_encoder import PooledWhisperEncoder
from tests.support.models import measure_accuracy
from tests.support.needs import require_model


@pytest.fixture(scope="module")
def encoder():
    return PooledWhisperEncoder(require_model(BACKBONES["whisper-tiny"]))


def test_whisper_classifies_synthetic_sounds(class_directory):
    require_model(BACKBONES["whisper-tiny"])
    assert measure_accuracy(protolab.load_backbone("whisper-tiny"), class_directory) == 1


def test_log_mel_equals_transformers(encoder, rng):
    from transformers import WhisperFeatureExtractor

    samples = rng.standard_normal(480_000).astype(np.float32) / 10
    expected = WhisperFeatureExtractor()(samples, sampling_rate=16_000, return_tensors="pt")
    actual, _ = encoder.compute_log_mel(torch.from_numpy(samples)[None])
    assert torch.allclose(actual, expected.input_features, atol=1e-3)


def test_hidden_states_equal_transformers(encoder):
    log_mel = torch.rand(1, 80, 3000, generator=torch.Generator().manual_seed(0))
    actual = encoder.encoder.layer_norm(encoder.compute_hidden_states(log_mel)[-1])
    assert torch.allclose(actual, encoder.encoder(log_mel).last_hidden_state, atol=1e-3)
