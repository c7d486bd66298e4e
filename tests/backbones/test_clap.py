import numpy as np
import pytest
import torch

import protolab
from protolab.audio.dsp.windows import split_into_windows
from protolab.backbones import clap
from protolab.backbones.catalog import CLAP
from protolab.common.errors import ModelError
from tests.support import sounds
from tests.support.models import measure_accuracy, write_tiny_clap
from tests.support.needs import require_model
from tests.support.sounds import SAMPLE_RATE


@pytest.fixture(autouse=True)
def few_negatives(monkeypatch):
    monkeypatch.setattr(clap, "_NEGATIVE_COUNT", 2)


@pytest.mark.parametrize("is_fused", [False, True], ids=["unfused", "fused"])
def test_batched_embeddings_equal_transformers_on_single_clips(tmp_path, rng, is_fused):
    from transformers import ClapFeatureExtractor, ClapModel

    backbone = protolab.load_backbone(write_tiny_clap(tmp_path, is_fused), "cpu")
    model = ClapModel.from_pretrained(tmp_path).eval()
    extractor = ClapFeatureExtractor.from_pretrained(tmp_path)
    clips = [make(rng).astype(np.float32) for make in (sounds.make_buzz, sounds.make_clap)]
    embeddings = backbone.embed_batch([sounds.make_sound(clip) for clip in clips])
    for clip, embedding in zip(clips, embeddings, strict=True):
        window = np.trim_zeros(split_into_windows(clip, SAMPLE_RATE, 10 * SAMPLE_RATE)[0][0], "b")
        inputs = extractor(window, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        expected = model(input_ids=torch.zeros(1, 2).long(), **inputs).audio_embeds[0]
        assert torch.allclose(embedding, expected, atol=1e-4)


def test_text_embeddings_equal_transformers(tmp_path):
    from transformers import AutoTokenizer, ClapModel

    backbone = protolab.load_backbone(write_tiny_clap(tmp_path), "cpu")
    tokens = AutoTokenizer.from_pretrained(tmp_path)(["a dog"], return_tensors="pt")
    model = ClapModel.from_pretrained(tmp_path).eval()
    expected = model(input_features=torch.zeros(1, 1, 1001, 64), **tokens).text_embeds
    assert torch.allclose(backbone.embed_text(["a dog"]), expected, atol=1e-4)


def test_pickled_weights_are_not_loaded(tmp_path):
    (write_tiny_clap(tmp_path) / "model.safetensors").unlink()
    torch.save({}, tmp_path / "pytorch_model.bin")
    with pytest.raises(ModelError, match="safetensors"):
        protolab.load_backbone(tmp_path)


def test_the_published_weights_classify_sounds_and_match_text(class_directory):
    require_model(CLAP)
    backbone = protolab.load_backbone("clap")
    (whistle,) = backbone.embed([class_directory / "whistle/whistle0.wav"])
    assert measure_accuracy(backbone, class_directory) == 1
    assert (backbone.embed_text(["a whistle", "a bass drum"]).numpy() @ whistle).argmax() == 0
