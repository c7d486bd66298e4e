import pytest

from protolab.detection.network.model import load_detector_network


@pytest.fixture(scope="session")
def network():
    return load_detector_network()
