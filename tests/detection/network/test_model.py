import pytest
import torch
from safetensors.torch import load, save_file

from protolab.common.errors import ModelError
from protolab.detection.network.events import describe_events
from protolab.detection.network.frontend import FRAME_LENGTH, SAMPLE_RATE, compute_spectrum_edges
from protolab.detection.network.model import load_detector_network, serialize_weights
from protolab.detection.network.proposals import propose_events, stack_templates

CHIRP_FRAMES = 12
RISING_STARTS = torch.arange(30, 500, 60)
FALLING_STARTS = RISING_STARTS + 30


@pytest.fixture(scope="module")
def frames(network):
    """Rising and falling chirps that alternate in noise."""
    generator = torch.Generator().manual_seed(0)
    samples = torch.randn(540 * FRAME_LENGTH, generator=generator) * 0.03
    length = CHIRP_FRAMES * FRAME_LENGTH
    for starts, first, last in ((RISING_STARTS, 2000, 4000), (FALLING_STARTS, 4000, 2000)):
        for start in starts * FRAME_LENGTH:
            scale = 1 + 0.02 * torch.randn((), generator=generator)
            phase = (torch.linspace(first, last, length) * scale / SAMPLE_RATE).cumsum(0)
            samples[start : start + length] += 0.1 * (2 * torch.pi * phase).sin()
    return network.encoder(samples[None])[0]


def describe_chirps(frames, starts):
    return describe_events(frames, starts, starts + CHIRP_FRAMES)


def verify_chirps(network, frames, model, starts):
    scores = network.head(frames, stack_templates([model.template]))[0]
    return network.verify_events(frames, scores, starts, starts + CHIRP_FRAMES, model.support)


@pytest.mark.parametrize("shot_count", [1, 5])
def test_accepted_candidates_are_the_events_of_the_class(network, frames, shot_count):
    model = network.prepare_class(describe_chirps(frames, RISING_STARTS[:shot_count]))
    scores = network.head(frames, stack_templates([model.template]))[0]
    starts, ends = propose_events(scores)
    is_accepted = network.verify_events(frames, scores, starts, ends, model.support) > 0
    assert starts[is_accepted].tolist() == pytest.approx(RISING_STARTS.tolist(), abs=2)
    assert ends[is_accepted].tolist() == pytest.approx(
        (RISING_STARTS + CHIRP_FRAMES).tolist(), abs=2
    )


def test_negatives_lower_the_logits_of_similar_events(network, frames):
    examples = describe_chirps(frames, torch.cat([RISING_STARTS[:4], FALLING_STARTS[:1]]))
    negatives = describe_chirps(frames, FALLING_STARTS[1:4])
    before, after = (
        verify_chirps(network, frames, model, FALLING_STARTS[4:])
        for model in (
            network.prepare_class(examples),
            network.prepare_class(examples, negatives=negatives),
        )
    )
    assert (after < before - 0.5).all()


def test_frequency_range_excludes_other_bands(network, frames):
    examples = describe_chirps(frames, RISING_STARTS[:2])
    model = network.prepare_class(examples, frequency_range=(2500, 3000))
    lower_edges = compute_spectrum_edges()[:-1][model.support.summary.band_weights > 0]
    assert 2200 < lower_edges.min() < 2500
    assert 2900 < lower_edges.max() < 3300


def test_frequency_range_above_every_band_is_ignored(network, frames):
    examples = describe_chirps(frames, RISING_STARTS[:2])
    model = network.prepare_class(examples, frequency_range=(30_000, 40_000))
    assert (model.support.summary.band_weights > 0).all()


def test_serialized_weights_load_unchanged(network, tmp_path):
    path = tmp_path / "weights.safetensors"
    path.write_bytes(serialize_weights(network))
    torch.testing.assert_close(load_detector_network(path).state_dict(), network.state_dict())


def test_missing_tensor_is_named(network, tmp_path):
    tensors = load(serialize_weights(network))
    del tensors["head.cues"]
    save_file(tensors, tmp_path / "weights.safetensors")
    with pytest.raises(ModelError, match=r"head\.cues"):
        load_detector_network(tmp_path / "weights.safetensors")


def test_unreadable_weights_file_is_refused(tmp_path):
    (tmp_path / "weights.safetensors").write_text("not weights")
    with pytest.raises(ModelError, match="Cannot read the detector weights"):
        load_detector_network(tmp_path / "weights.safetensors")
