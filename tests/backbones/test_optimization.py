import copy

import numpy as np
import pytest
import torch

from protolab.audio.dsp.windows import split_into_windows
from protolab.audio.io.decode import decode_file
from protolab.backbones.network import SAMPLE_RATE
from protolab.backbones.optimization import HalfPrecisionNetwork, pack_network
from protolab.backbones.quantization import QuantizedConvBlock, round_weights
from tests.support.sounds import DEMO_DIRECTORY


@pytest.fixture(scope="module")
def windows():
    paths = sorted((DEMO_DIRECTORY / "examples").glob("*/*"))[::3]
    clips = [decode_file(path).resample(SAMPLE_RATE) for path in paths]
    first_windows = [split_into_windows(clip, SAMPLE_RATE, SAMPLE_RATE)[0][0] for clip in clips]
    return torch.from_numpy(np.stack(first_windows))


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_this_torch_has_the_packed_convolution_operators(backbone):
    assert pack_network(backbone.network, torch.float32) is not backbone.network


def test_the_packed_network_equals_the_original(backbone, windows):
    packed = pack_network(backbone.network, torch.float32)
    assert torch.allclose(packed(windows), backbone.network(windows), atol=1e-4)


@pytest.mark.parametrize(
    "convert",
    [lambda network: pack_network(network, torch.bfloat16), HalfPrecisionNetwork],
    ids=["bfloat16", "float16"],
)
def test_half_precision_keeps_a_cosine_of_0_999(backbone, windows, convert):
    assert (convert(backbone.network)(windows) * backbone.network(windows)).sum(1).min() > 0.999


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("batch_size", [1, 4])
def test_int8_keeps_a_cosine_of_0_999_for_weights_stored_rounded(backbone, windows, batch_size):
    network = copy.deepcopy(backbone.network)
    round_weights(network.trunk)
    packed = pack_network(network.half().float(), torch.int8)
    assert isinstance(packed.trunk.spectral_stage, QuantizedConvBlock)
    actual = torch.cat([packed(batch) for batch in windows.split(batch_size)])
    assert (actual * network(windows)).sum(1).min() > 0.999


def test_weights_that_are_not_rounded_run_in_float32(backbone):
    network = copy.deepcopy(backbone.network)
    network.trunk.spectral_stage.conv.weight.normal_()
    packed = pack_network(network, torch.int8)
    assert not isinstance(packed.trunk.spectral_stage, QuantizedConvBlock)
