import numpy as np
import pytest
import soxr
import torch

import protolab
from protolab.audio.io.decode import decode_file
from protolab.backbones.trained import SoundNetBackbone
from protolab.common.errors import AudioError
from tests.support import sounds
from tests.support.sounds import SAMPLE_RATE


def embed_samples(backbone, clips):
    return backbone.embed([(clip, SAMPLE_RATE) for clip in clips])


def classify_samples(backbone, examples, queries):
    """Fit on `examples`, a list of clips for each label, and return the labels of `queries`."""
    labels = [label for label, clips in examples.items() for _ in clips]
    embeddings = embed_samples(backbone, [clip for clips in examples.values() for clip in clips])
    predictions = protolab.fit(embeddings, labels).predict(embed_samples(backbone, queries))
    return [prediction.label for prediction in predictions]


def resample_to(sample_rate):
    return lambda clip: (soxr.resample(clip, SAMPLE_RATE, sample_rate), sample_rate)


INVARIANCES = {f"{rate} Hz": resample_to(rate) for rate in (16_000, 44_100, 44_101, 96_000)} | {
    "level": lambda clip: (clip / 20, SAMPLE_RATE),
    "offset": lambda clip: (clip + 0.3, SAMPLE_RATE),
    "silent channel": lambda clip: (np.stack([clip, 0 * clip]), SAMPLE_RATE),
    "padding": lambda clip: (np.pad(clip, SAMPLE_RATE), SAMPLE_RATE),
}


@pytest.mark.parametrize("name", INVARIANCES)
def test_the_embedding_is_invariant_to_the_recording_format(backbone, rng, name):
    clip = soxr.resample(*resample_to(14_000)(sounds.make_buzz(rng)), SAMPLE_RATE)
    original, transformed = backbone.embed([(clip, SAMPLE_RATE), INVARIANCES[name](clip)])
    assert original @ transformed > 0.99


def test_the_embedding_is_independent_of_the_batch(backbone, rng):
    clips = [rng.standard_normal(4000) * np.hanning(4000) ** power for power in range(70)]
    embeddings = embed_samples(backbone, clips)
    for index in (0, 40, 69):
        (expected,) = embed_samples(backbone, [clips[index]])
        assert embeddings[index] == pytest.approx(expected, abs=1e-4)


def test_a_path_and_its_decoded_sound_have_equal_embeddings(backbone, class_directory):
    path = class_directory / "clap/clap0.wav"
    from_path, from_sound = backbone.embed([str(path), decode_file(path)])
    assert from_path @ from_sound > 0.99999


@pytest.mark.parametrize("sample_count", [1, 12, 640, 32_000, 32_001])
def test_the_embedding_is_finite_for_any_length(backbone, rng, sample_count):
    (embedding,) = backbone.embed([(rng.standard_normal(sample_count), 32_000)])
    assert np.isfinite(embedding).all()


def test_an_empty_clip_raises_an_audio_error(backbone):
    with pytest.raises(AudioError, match="no samples"):
        embed_samples(backbone, [np.zeros(0)])


def test_pooling_selects_the_one_second_of_twenty_that_holds_the_sound(backbone, rng):
    makers = {"whistle": sounds.make_whistle, "clap": sounds.make_clap}
    examples = {
        label: [sounds.make_sequence(rng, [make(rng)], 0.3, 19)[0] for _ in range(3)]
        for label, make in makers.items()
    }
    queries = [make(rng) for make in makers.values()]
    assert classify_samples(backbone, examples, queries) == list(makers)


def test_surrounding_noise_is_trimmed(backbone, rng):
    padded = sounds.make_sequence(rng, [sounds.make_clap(rng)], 2, 2, 0.05)[0]
    trimmed = padded[round(1.9 * SAMPLE_RATE) :][:16_000]
    padded_embedding, trimmed_embedding = embed_samples(backbone, [padded, trimmed])
    assert padded_embedding @ trimmed_embedding > 0.9


def test_frequencies_above_8_khz_are_distinguished(backbone, rng):
    frequencies = {"low": 9000, "high": 12_500}
    examples = {
        label: [sounds.make_whistle(rng, frequency) for _ in range(5)]
        for label, frequency in frequencies.items()
    }
    queries = [
        sounds.make_sequence(rng, [sounds.make_whistle(rng, frequency)], 0.1, 0.05)[0]
        for frequency in frequencies.values()
    ]
    assert classify_samples(backbone, examples, queries) == list(frequencies)


def test_a_reused_input_buffer_is_copied_before_it_is_refilled(backbone, rng):
    clips, buffer = rng.standard_normal((3, 8000), np.float32), np.zeros(8000, np.float32)
    clips[1] *= np.hanning(8000) ** 8
    items = ((np.copyto(buffer, clip) or buffer, SAMPLE_RATE) for clip in clips)
    assert np.allclose(backbone.embed(items), embed_samples(backbone, clips))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_a_gpu_failure_falls_back_to_the_cpu(backbone, rng):
    clips, cuda = [sounds.make_clap(rng)], torch.device("cuda")
    failing = SoundNetBackbone("", backbone.network, backbone.network_space, cuda)
    assert embed_samples(failing, clips)[0] @ embed_samples(backbone, clips)[0] > 0.999
    assert failing.device.type == "cpu"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_embeddings_match_the_cpu(backbone, class_directory):
    paths = sorted(class_directory.glob("*/*"))
    actual = np.array(protolab.load_backbone(device="cuda").embed(paths))
    assert (actual * np.array(backbone.embed(paths))).sum(1).min() > 0.999
