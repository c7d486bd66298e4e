"""Sampling N-way K-shot episodes, and the episodic loss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from protolab.common.errors import ModelError
from protolab.fewshot.errors import ModelUsageError
from protolab.fewshot.prototypical import compute_class_means, compute_prototype_logits

_MAX_SPLIT_ATTEMPTS = 200
_MAX_QUERIES_PER_CLASS = 10
_CLASS_BLOCK_SIZE = 12
# Collections and classes are sampled in proportion to their window counts to these powers.
_COLLECTION_SIZE_EXPONENT, _CLASS_SIZE_EXPONENT = 0.75, 0.6


@dataclass(frozen=True)
class Episode:
    support: np.ndarray  # Clip indices, grouped by class
    queries: np.ndarray


def sample_evaluation_episodes(
    classes: np.ndarray,
    groups: np.ndarray,
    ways: int,
    shots: int,
    episode_count: int,
    seed: int = 0,
) -> Iterator[Episode]:
    """Yield episodes in which no class has support and query clips from one group.

    Args:
        classes: Each clip's class, [clips].
        groups: Each clip's speaker or source recording, [clips].
    """
    rng = np.random.default_rng(seed)
    groups = np.unique(groups, return_inverse=True)[1]
    class_clips = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    eligible = [
        clips for clips in class_clips if len(clips) > shots and len(set(groups[clips])) > 1
    ]
    if len(eligible) < ways:
        raise ModelUsageError(
            f"A {ways}-way {shots}-shot episode needs {ways} classes with at least {shots + 1} "
            f"clips from two or more recordings. Only {len(eligible)} have that many."
        )
    for _ in range(episode_count):
        is_support_group = rng.permutation(groups.max() + 1) % 2 == 0
        support, queries = [], []
        for index in rng.choice(len(eligible), ways, replace=False):
            clips = eligible[index]
            is_support = _split_class(groups[clips], is_support_group, shots, rng)
            support.append(rng.permutation(clips[is_support])[:shots])
            queries.append(rng.permutation(clips[~is_support])[:_MAX_QUERIES_PER_CLASS])
        yield Episode(np.concatenate(support), np.concatenate(queries))


def _split_class(
    clip_groups: np.ndarray, is_support_group: np.ndarray, shots: int, rng: np.random.Generator
) -> np.ndarray:
    """Return a mask of support candidates; it is resampled if either side has too few clips."""
    for _ in range(_MAX_SPLIT_ATTEMPTS):
        is_support: np.ndarray = is_support_group[clip_groups]
        if shots <= is_support.sum() < len(clip_groups):
            return is_support
        is_support_group = rng.random(len(is_support_group)) < max(0.5, shots / len(clip_groups))
    raise ModelError(f"A class has too few separate recordings for {shots} examples and a query.")


class EpisodeSampler:
    """Samples training episodes. Classes come in blocks from one collection, as hard negatives.

    Args:
        collections: For each collection and each of its classes, an array of window indices.
    """

    def __init__(self, collections: Sequence[Sequence[np.ndarray]]) -> None:
        self._collections = [collection for collection in collections if len(collection)]
        class_sizes = [np.array(list(map(len, collection))) for collection in self._collections]
        collection_sizes = np.array([sizes.sum() for sizes in class_sizes])
        self._collection_weights = _normalize_weights(collection_sizes**_COLLECTION_SIZE_EXPONENT)
        self._class_weights = [
            _normalize_weights(sizes**_CLASS_SIZE_EXPONENT) for sizes in class_sizes
        ]
        self.class_count = sum(map(len, class_sizes))

    def sample_episode(
        self, ways: int, windows_per_class: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return window indices [min(ways, class_count), windows_per_class]."""
        ways = min(ways, self.class_count)
        rows: dict[tuple[int, int], np.ndarray] = {}
        while len(rows) < ways:
            collection_index = int(rng.choice(len(self._collections), p=self._collection_weights))
            classes = self._collections[collection_index]
            weights = self._class_weights[collection_index]
            block_size = min(_CLASS_BLOCK_SIZE, len(classes), ways - len(rows))
            for class_index in rng.choice(
                len(classes), block_size, replace=False, p=weights
            ).tolist():
                windows = rng.permutation(classes[class_index])
                rows[collection_index, class_index] = np.resize(windows, windows_per_class)
        return np.stack(list(rows.values()))


def compute_episode_loss(embeddings: Tensor, shots: int) -> Tensor:
    """Return the prototypical loss of [ways, shots + queries, dimensions].

    It is averaged over both orders of the second axis, so that support and queries swap roles.
    """
    ways, clips_per_class, _ = embeddings.shape
    classes = torch.arange(ways, device=embeddings.device)
    targets = classes.repeat_interleave(clips_per_class - shots)
    losses = []
    for ordered in (embeddings, embeddings.flip(1)):
        support, queries = ordered[:, :shots].flatten(0, 1), ordered[:, shots:].flatten(0, 1)
        prototypes = compute_class_means(support, classes.repeat_interleave(shots), ways)
        losses.append(cross_entropy(compute_prototype_logits(queries, prototypes), targets))
    return torch.stack(losses).mean()


def _normalize_weights(weights: np.ndarray) -> np.ndarray:
    return np.asarray(weights / weights.sum())
