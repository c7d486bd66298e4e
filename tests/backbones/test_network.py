"""The reference values are those of the built-in weights, computed in float32 on a CPU."""

import pytest
import torch

import protolab
from protolab.backbones import network
from tests.support.sounds import DEMO_DIRECTORY

# The first eight components
REFERENCE_EMBEDDINGS = {
    "bd_klub": [-0.0907, -0.0105, -0.2971, -0.1418, -0.0105, 0.1179, -0.081, -0.0689],
    "drum_splash_hard": [-0.1941, -0.109, -0.0016, 0.0051, -0.0522, -0.295, 0.141, 0.2413],
    "misc_crow": [-0.0184, 0.0331, -0.0313, -0.0455, 0.1469, -0.1962, -0.0767, 0.1019],
}
# Of misc_crow, for the demo's Cymbal, Kick drum and Snare
REFERENCE_PROBABILITIES = {
    "prototypical": [0.8403, 0.0008, 0.1589],
    "matching": [0.8246, 0.0012, 0.1742],
    "relation": [0.5297, 0.0873, 0.383],
}
REFERENCE_FAMILIARITY = 0.01953


@pytest.fixture(scope="module")
def float32_backbone(backbone):
    return backbone.copy_with_precision(torch.float32)


@pytest.mark.parametrize("name", REFERENCE_EMBEDDINGS)
def test_embeddings_match_the_reference(float32_backbone, name):
    (embedding,) = float32_backbone.embed([next(DEMO_DIRECTORY.rglob(f"{name}.flac"))])
    assert embedding[:8].tolist() == pytest.approx(REFERENCE_EMBEDDINGS[name], abs=2e-4)


@pytest.mark.parametrize("method", REFERENCE_PROBABILITIES)
def test_predictions_match_the_reference(float32_backbone, method):
    paths = sorted((DEMO_DIRECTORY / "examples").glob("*/*"))
    labels = [path.parent.name for path in paths]
    classifier = protolab.fit(float32_backbone.embed(paths), labels, method)
    query = float32_backbone.embed([next(DEMO_DIRECTORY.rglob("misc_crow.flac"))])
    (prediction,) = classifier.predict(query)
    probabilities = list(prediction.probabilities.values())
    assert probabilities == pytest.approx(REFERENCE_PROBABILITIES[method], abs=2e-3)
    assert prediction.familiarity == pytest.approx(REFERENCE_FAMILIARITY, abs=2e-4)


def test_mel_power_equals_torchaudio(backbone):
    from torchaudio.transforms import MelSpectrogram

    reference = MelSpectrogram(
        network.SAMPLE_RATE,
        network.FFT_SIZE,
        hop_length=network.HOP_LENGTH,
        f_min=30,
        n_mels=network.MEL_BAND_COUNT,
        pad_mode="constant",
    )
    noise = torch.randn(1, network.SAMPLE_RATE, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(backbone.network.mel(noise), reference(noise)[..., :-1], rtol=2e-3)
