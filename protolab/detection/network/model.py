"""The detector network as a whole, its interface for inference, and its weights file."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from protolab.common.errors import ModelError
from protolab.common.resources import get_resource_path
from protolab.detection.network.encoder import FrameEncoder
from protolab.detection.network.events import EventFeatures, concatenate_events, describe_events
from protolab.detection.network.frontend import SPECTRUM_SIZE, compute_spectrum_edges
from protolab.detection.network.proposals import ProposalHead, Template
from protolab.detection.network.support import (
    NEGATIVE,
    RIVAL,
    Support,
    build_support,
    summarize_class,
)
from protolab.detection.network.verifier import EventVerifier, describe_proposals

WEIGHTS_FILE_NAME = "detector.safetensors"


@dataclass(frozen=True)
class ClassModel:
    """One class, prepared for both stages."""

    template: Template
    support: Support


def _compute_band_mask(frequency_range: tuple[float, float] | None) -> Tensor:
    """Select the bands that overlap `frequency_range`, or all of them if fewer than two do."""
    if frequency_range is not None:
        edges = compute_spectrum_edges()
        low, high = frequency_range
        # One band on each side is kept, so that a spectral peak has a shape.
        overlaps = ((edges[1:] > low) & (edges[:-1] < high)).float()
        if overlaps.any():
            return nn.functional.max_pool1d(overlaps[None], 3, 1, 1)[0]
    return torch.ones(SPECTRUM_SIZE)


class DetectorNetwork(nn.Module):
    """`encoder` maps audio to frames, `head` scores frames and `verifier` scores candidates."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = FrameEncoder()
        self.head = ProposalHead()
        self.verifier = EventVerifier()

    def prepare_class(
        self,
        examples: EventFeatures,
        *,
        negatives: EventFeatures | None = None,
        rivals: EventFeatures | None = None,
        frequency_range: tuple[float, float] | None = None,
        is_sustained: bool = False,
    ) -> ClassModel:
        """Prepare a class from at least one example.

        `negatives` are known not to be the class. `rivals` are examples of other classes, in which
        this one may be audible too. `frequency_range` is in Hz at `SAMPLE_RATE`. With
        `is_sustained`, the examples are windows of a longer sound, not whole events.
        """
        device = examples.durations.device
        summary = summarize_class(
            examples,
            is_valid=torch.ones_like(examples.durations, dtype=torch.bool),
            band_mask=_compute_band_mask(frequency_range).to(device),
            is_sustained=torch.tensor(is_sustained, device=device),
        )
        empty = examples.select(slice(0))
        negatives, rivals = negatives or empty, rivals or empty
        roles = [NEGATIVE] * len(negatives.durations) + [RIVAL] * len(rivals.durations)
        support = build_support(
            summary,
            concatenate_events([negatives, rivals]),
            torch.tensor(roles, dtype=torch.long, device=device),
        )
        return ClassModel(self.head.build_template(summary), support)

    def verify_events(
        self, frames: Tensor, scores: Tensor, starts: Tensor, ends: Tensor, support: Support
    ) -> Tensor:
        """Return a logit for each candidate, given `frames` and one class's `scores` for them."""
        if len(starts) == 0:
            return frames.new_zeros(0)
        candidates = describe_events(frames, starts, ends)
        logits: Tensor = self.verifier(
            candidates, describe_proposals(scores, starts, ends), support
        )
        return logits


def _select_stored_tensors(network: DetectorNetwork) -> dict[str, Tensor]:
    return {key: value for key, value in network.state_dict().items() if value.is_floating_point()}


def serialize_weights(network: DetectorNetwork) -> bytes:
    """Return the content of a weights file, in float16."""
    tensors = _select_stored_tensors(network)
    return save({key: value.half().cpu().contiguous() for key, value in tensors.items()})


def load_detector_network(path: Path | None = None) -> DetectorNetwork:
    """Load the weights file at `path`, or the built-in one, for inference on the CPU."""
    path = path or get_resource_path("detector", WEIGHTS_FILE_NAME)
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"Cannot read the detector weights {path}: {error}") from error
    with torch.random.fork_rng(devices=[]):
        network = DetectorNetwork()
    expected = {key: value.shape for key, value in _select_stored_tensors(network).items()}
    actual = {key: value.shape for key, value in tensors.items()}
    if mismatches := sorted({key for key, _ in expected.items() ^ actual.items()}):
        raise ModelError(
            f"{path} does not hold detector weights: tensor {mismatches[0]} is missing, "
            "unexpected or of the wrong shape."
        )
    network.load_state_dict(tensors, strict=False)
    return network.eval().requires_grad_(False)
