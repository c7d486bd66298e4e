"""Few-shot accuracy on the classes held out of training."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from protolab.common.errors import ModelError
from protolab.fewshot.prototypical import compute_class_means
from protolab.fewshot.space import EmbeddingSpace
from protolab.training.corpus import CorpusClass
from protolab.training.evaluation import (
    LabelledEmbeddings,
    create_episode_classifier,
    evaluate_episodes,
)
from protolab.training.feature_cache import FeatureCache

_EPISODE_COUNT = 60
_MAX_WAYS = _MAX_SHOTS = 5


class ValidationSet:
    """The held-out clips. `windows` holds the indices of their windows in the feature cache."""

    def __init__(
        self, corpus: Sequence[CorpusClass], cache: FeatureCache, collection_names: Sequence[str]
    ) -> None:
        is_held_out = np.array([entry.is_held_out for entry in corpus])
        self.windows = np.flatnonzero(is_held_out[cache.classes])
        _, first_windows, clip_indices = np.unique(
            cache.clips[self.windows], return_index=True, return_inverse=True
        )
        self._clip_indices = torch.from_numpy(clip_indices)
        self._classes = cache.classes[self.windows][first_windows]
        self._groups = cache.groups[self.windows][first_windows]
        self._collections = np.array([corpus[index].collection_index for index in self._classes])
        self._collection_names = collection_names

    def compute_accuracies(self, window_embeddings: Tensor) -> dict[str, float]:
        """Return each collection's accuracy, at up to 5 ways and 5 shots."""
        embeddings = normalize(
            compute_class_means(
                normalize(window_embeddings), self._clip_indices, len(self._classes)
            )
        )
        classify = create_episode_classifier(EmbeddingSpace())
        accuracies = {}
        for collection_index in np.unique(self._collections).tolist():
            name = self._collection_names[collection_index]
            clips = np.flatnonzero(self._collections == collection_index)
            _, classes, sizes = np.unique(
                self._classes[clips], return_inverse=True, return_counts=True
            )
            ways, shots = min(_MAX_WAYS, len(sizes)), max(1, min(_MAX_SHOTS, int(sizes.min()) - 1))
            # If classes have too few source recordings, each clip counts as its own.
            for groups in (self._groups[clips], clips):
                class_names = [""] * len(sizes)
                vectors = embeddings[torch.from_numpy(clips)]
                dataset = LabelledEmbeddings(name, class_names, vectors, classes, groups)
                try:
                    result = evaluate_episodes(dataset, classify, ways, shots, _EPISODE_COUNT)
                except ModelError:
                    continue
                accuracies[name] = round(result.accuracy, 4)
                break
        return accuracies

    def format_summary(self, window_embeddings: Tensor) -> str:
        accuracies = self.compute_accuracies(window_embeddings).items()
        return "Held-out classes: " + ", ".join(f"{name} {value:.1%}" for name, value in accuracies)
