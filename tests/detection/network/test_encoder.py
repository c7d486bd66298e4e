import pytest
import torch

from protolab.detection.network.encoder import (
    ENCODER_CONTEXT_FRAMES,
    ENCODER_LOOKAHEAD_FRAMES,
    FRAME_SIZE,
    dequantize_frames,
    quantize_frames,
)
from protolab.detection.network.frontend import FRAME_LENGTH


@pytest.fixture(scope="module")
def samples():
    """Noise whose level changes in every frame."""
    generator = torch.Generator().manual_seed(0)
    levels = torch.randn(230, 1, generator=generator).exp() * 0.02
    return (torch.randn(230, FRAME_LENGTH, generator=generator) * levels).view(1, -1)


def test_frames_are_exact_given_the_stated_context(network, samples):
    first, end = 190, 200
    context = ENCODER_CONTEXT_FRAMES + 1
    excerpt = samples[
        :, (first - context) * FRAME_LENGTH : (end + ENCODER_LOOKAHEAD_FRAMES + 1) * FRAME_LENGTH
    ]
    actual = network.encoder(excerpt, first_frame=context)[:, : end - first]
    torch.testing.assert_close(actual, network.encoder(samples)[:, first:end], atol=1e-4, rtol=0)


@pytest.mark.parametrize("gain", [1e-3, 30.0])
def test_frames_do_not_depend_on_gain(network, samples, gain):
    actual = network.encoder(samples * gain)
    torch.testing.assert_close(actual, network.encoder(samples), atol=2e-3, rtol=0)


def test_dc_offset_does_not_reach_the_mel_bands(network, samples):
    compute_mel_power = network.encoder.front_end.compute_mel_power
    actual, expected = compute_mel_power(samples + 0.3), compute_mel_power(samples)
    torch.testing.assert_close(actual[:, 2:-2], expected[:, 2:-2], atol=1e-3, rtol=1e-2)


@pytest.mark.parametrize(("sample_count", "frame_count"), [(1, 1), (640, 1), (641, 2)])
def test_short_digital_silence_gives_finite_frames(network, sample_count, frame_count):
    frames = network.encoder(torch.zeros(1, sample_count))
    assert frames.shape == (1, frame_count, FRAME_SIZE)
    assert frames.isfinite().all()


def test_quantization_error_is_at_most_half_a_step(network, samples):
    frames = network.encoder(samples)
    assert (dequantize_frames(quantize_frames(frames)) - frames).abs().max() <= 0.5 / 127 + 1e-6
