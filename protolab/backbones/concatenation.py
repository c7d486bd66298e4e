"""A backbone whose embedding is the concatenation of several others'."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from protolab.audio.sound import Sound
from protolab.backbones.base import Backbone, compute_fingerprint
from protolab.fewshot.space import EmbeddingSpace
from protolab.fewshot.zero_shot import TextProjection


def concatenate_embeddings(embeddings: Sequence[Tensor]) -> Tensor:
    """Concatenate unit vectors to a unit vector. Its cosines are the means of the parts'."""
    concatenated: Tensor = torch.cat(list(embeddings), -1) / len(embeddings) ** 0.5
    return concatenated


class ConcatenatedBackbone(Backbone):
    def __init__(self, parts: Sequence[Backbone]) -> None:
        self._parts = parts
        sample_rate = max(part.rate for part in parts)
        super().__init__(
            "+".join(part.name for part in parts),
            nn.Identity(),
            rate=sample_rate,
            window_length=sample_rate,
            space=_concatenate_spaces([part.space for part in parts]),
            device=parts[0].device,
            cpu_batch_size=4,
        )
        self.notes = [note for part in parts for note in part.notes]

    def embed_batch(self, sounds: Sequence[Sound]) -> Tensor:
        return concatenate_embeddings([part.embed_batch(sounds) for part in self._parts])


def _concatenate_spaces(spaces: Sequence[EmbeddingSpace]) -> EmbeddingSpace:
    negatives = [s.negative_embeddings for s in spaces if s.negative_embeddings is not None]
    negative_count = min(map(len, negatives))
    projections = [s.text_projection for s in spaces if s.text_projection is not None]
    has_projections = len(projections) == len(spaces)
    return EmbeddingSpace(
        fingerprint=compute_fingerprint(*(space.fingerprint.encode() for space in spaces)),
        negative_embeddings=concatenate_embeddings([part[:negative_count] for part in negatives]),
        text_projection=TextProjection.concatenate(projections) if has_projections else None,
    )
