"""Embeddings, and the parameters that belong to one backbone's embedding space."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import normalize

from protolab.common.errors import ModelError
from protolab.fewshot.relation import RelationModule
from protolab.fewshot.zero_shot import TextProjection


@dataclass(frozen=True, eq=False)
class EmbeddingSpace:
    """Parameters that are valid only for the backbone that `fingerprint` identifies."""

    fingerprint: str = ""
    negative_embeddings: Tensor | None = None  # [sounds, dimensions], for open-set rejection
    relation_module: RelationModule | None = None
    text_projection: TextProjection | None = None
    sequence_size: int = 0  # The number of trailing dimensions that hold a sequence descriptor

    def transform(self, matrix: Tensor) -> EmbeddingSpace:
        """Return this space for embeddings multiplied by `matrix` [dimensions, new dimensions]."""
        negatives, projection = self.negative_embeddings, self.text_projection
        return replace(
            self,
            negative_embeddings=None if negatives is None else normalize(negatives @ matrix),
            text_projection=projection and projection.transform(matrix),
        )


class Embedding(np.ndarray):
    """A unit vector with a reference to its space. Silence is the zero vector."""

    space: EmbeddingSpace | None

    def __new__(cls, vector: np.ndarray, space: EmbeddingSpace) -> Embedding:
        embedding = vector.view(cls)
        embedding.space = space
        return embedding

    def __array_finalize__(self, source: Any) -> None:
        self.space = getattr(source, "space", None)

    def __array_wrap__(
        self, array: Any, context: Any = None, return_scalar: bool = False, /
    ) -> Any:
        return array[()] if return_scalar else super().__array_wrap__(array, context, return_scalar)


def stack_embeddings(
    clips: Sequence[ArrayLike], space: EmbeddingSpace | None = None
) -> tuple[Tensor, EmbeddingSpace]:
    """Return `clips` as [clips, dimensions] and their common space, which must match `space`."""
    for clip in clips:
        clip_space = getattr(clip, "space", None)
        if space is None or not space.fingerprint:
            space = clip_space or space
        elif clip_space is not None and clip_space.fingerprint != space.fingerprint:
            raise ModelError("The embeddings come from different models. Use one backbone for all.")
    try:
        matrix = np.array(clips, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise ModelError("clips must be equal-length embeddings from backbone.embed().") from error
    if matrix.ndim != 2 or not np.isfinite(matrix).all():
        raise ModelError("clips must be a list of finite embeddings, from backbone.embed().")
    return torch.from_numpy(matrix), space or EmbeddingSpace()
