import numpy as np
import pytest
import torch

from protolab.training.detector.shards import read_shards
from protolab.training.refinement.waveforms import WaveformStore
from tests.support import sounds


@pytest.fixture(scope="package")
def training_directories(tmp_path_factory):
    rng, root = np.random.default_rng(0), tmp_path_factory.mktemp("corpus")
    makers = {name: getattr(sounds, f"make_{name}") for name in ("clap", "thump", "whistle")}
    return [
        sounds.write_class_directories(root / "sounds", rng, 3, **makers),
        sounds.write_class_directories(root / "noise_rain", rng, 1, rain=sounds.make_rain),
    ]


@pytest.fixture(scope="package")
def store(training_directories):
    return WaveformStore(read_shards(training_directories), torch.device("cpu"))
