"""Backbones made by `protolab train`: the built-in architecture, and Whisper with a fitted head."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Self, override

import numpy as np
import torch
from torch import Tensor, nn

from protolab.audio.sound import Samples
from protolab.backbones import whisper_encoder
from protolab.backbones.base import Backbone
from protolab.backbones.model_file import create_invalid_model_error, read_model
from protolab.backbones.network import SAMPLE_RATE, SoundNet
from protolab.backbones.optimization import optimize_network, pack_network
from protolab.backbones.sequence import (
    SequenceEncoder,
    append_descriptors,
    extend_space,
)
from protolab.common.resources import get_resource_path
from protolab.fewshot.space import EmbeddingSpace


class SoundNetBackbone(Backbone):
    """Embeds a clip as the network's pooled vector, followed by a sequence descriptor.

    Attributes:
        network_space: The space of the pooled vectors alone, as a model file stores it.
    """

    network: SoundNet

    def __init__(
        self, name: str, network: SoundNet, space: EmbeddingSpace, device: torch.device
    ) -> None:
        network.to(memory_format=torch.channels_last)
        self.network_space = space
        self.sequence_encoder = SequenceEncoder(copy.deepcopy(network.mel))  # Stays on the CPU.
        super().__init__(
            name,
            network,
            rate=SAMPLE_RATE,
            window_length=SAMPLE_RATE,
            space=extend_space(space),
            device=device,
            optimized_network=optimize_network(network.eval(), device),
        )

    def copy_with_precision(self, dtype: torch.dtype) -> Self:
        """Return a copy whose convolutions run in `dtype` on the CPU, for comparisons."""
        duplicate = copy.copy(self)
        duplicate.device, duplicate.network = torch.device("cpu"), copy.deepcopy(self.network).cpu()
        duplicate._inference_network = pack_network(duplicate.network, dtype)
        return duplicate

    @override
    def _embed_clips(self, clips: Sequence[Samples]) -> Tensor:
        with self._windowing_lock:
            descriptors = np.array([self.sequence_encoder(clip) for clip in clips], np.float32)
        return append_descriptors(super()._embed_clips(clips), torch.from_numpy(descriptors))


def load_trained(name: str, path: Path, device: torch.device) -> Backbone:
    model_file = read_model(path)
    if not isinstance(model_file.network, SoundNet):
        raise create_invalid_model_error(path)
    return SoundNetBackbone(name, model_file.network, model_file.space, device)


def load_whisper(name: str, directory: Path, device: torch.device) -> Backbone:
    head_file = read_model(get_resource_path("whisper-heads", f"{name}.safetensors"))
    return Backbone(
        name,
        nn.Sequential(whisper_encoder.PooledWhisperEncoder(directory), head_file.network),
        rate=whisper_encoder.SAMPLE_RATE,
        window_length=whisper_encoder.SAMPLE_RATE,
        space=head_file.space,
        device=device,
        cpu_batch_size=8,
    )
