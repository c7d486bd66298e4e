"""The built-in detector network, loaded once for each process."""

import hashlib
from functools import cache

from protolab.common.resources import get_resource_path
from protolab.detection.network.model import (
    WEIGHTS_FILE_NAME,
    DetectorNetwork,
    load_detector_network,
)

# Part of every cache key. Increment it when the same weights would give other frames or candidates.
_PIPELINE_VERSION = b"5"


@cache
def get_builtin_network() -> tuple[DetectorNetwork, str]:
    """Return the network and its fingerprint."""
    path = get_resource_path("detector", WEIGHTS_FILE_NAME)
    network = load_detector_network(path)
    return network, hashlib.sha256(_PIPELINE_VERSION + path.read_bytes()).hexdigest()[:16]
