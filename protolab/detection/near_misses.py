"""Evidence against sounds that resemble a class only loosely, from the built-in clip model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

# A generic sound with a higher cosine to an example may be an instance of the class.
_MAX_UNRELATED_SIMILARITY = 0.6
_UNRELATED_SLOPE, _UNRELATED_MARGIN = 25.0, 0.06
# The cosine to an example above which unrelated sounds are ignored. It is higher for hits, which
# resemble many other transients, such as plosives.
_SUFFICIENT_SIMILARITY, _SUFFICIENT_HIT_SIMILARITY = 0.36, 0.58
# Mean cosines between examples and their nearest other example, from which a sound begins to count
# as played back (a doorbell, an alarm), and does so fully
_REPEATABILITY_RANGE = (0.93, 0.98)
_MAX_REPEATABILITY_PENALTY = 1.3
_MIN_REPEATABILITY_EXAMPLE_COUNT = 3


@dataclass(frozen=True, eq=False)
class NearMissFilter:
    """One class's limits on the logits of its candidates.

    Attributes:
        examples: Unit embeddings [examples, d].
        unrelated: Unit embeddings [sounds, d] of generic sounds that are unlike all examples.
        penalty: Subtracted from each logit.
    """

    examples: Tensor
    unrelated: Tensor
    penalty: float
    sufficient_similarity: float

    @classmethod
    def fit(cls, examples: Tensor, generic: Tensor, is_pattern: bool, is_hit: bool = False) -> Self:
        """A pattern that repeats exactly needs a closer match, so that a part of it is refused."""
        unrelated = generic[(generic @ examples.T).amax(1) < _MAX_UNRELATED_SIMILARITY]
        penalty = 0.0
        if is_pattern and len(examples) >= _MIN_REPEATABILITY_EXAMPLE_COUNT:
            repeatability = float((examples @ examples.T).fill_diagonal_(-1).amax(1).mean())
            penalty = float(
                np.interp(repeatability, _REPEATABILITY_RANGE, (0, _MAX_REPEATABILITY_PENALTY))
            )
        sufficient_similarity = _SUFFICIENT_HIT_SIMILARITY if is_hit else _SUFFICIENT_SIMILARITY
        return cls(examples, unrelated, penalty, sufficient_similarity)

    def limit_logits(self, logits: np.ndarray, embeddings: Tensor) -> np.ndarray:
        """Make negative the logit of a sound that is about as near to an unrelated sound."""
        logits = logits - self.penalty
        if len(self.unrelated) == 0:
            return logits
        to_examples = (embeddings @ self.examples.T).amax(1)
        to_unrelated = (embeddings @ self.unrelated.T).amax(1)
        required = (to_unrelated + _UNRELATED_MARGIN).clamp(max=self.sufficient_similarity)
        return np.asarray(np.minimum(logits, _UNRELATED_SLOPE * (to_examples - required).numpy()))
