"""Synthetic embeddings, and classifiers fitted on them."""

import torch

from protolab.fewshot.classifier import FewShotClassifier
from protolab.fewshot.space import EmbeddingSpace


def make_clusters(class_count=3, class_size=5, spread=0.5, seed=0):
    """Return unit vectors [class_count * class_size, 32] and their classes."""
    generator = torch.Generator().manual_seed(seed)
    classes = torch.arange(class_count).repeat_interleave(class_size)
    centres = torch.randn(class_count, 32, generator=generator)
    noise = spread * torch.randn(len(classes), 32, generator=generator)
    return torch.nn.functional.normalize(centres[classes] + noise), classes


def fit_classifier(embeddings, classes, method="prototypical", **options):
    names = [str(index) for index in range(int(classes.max()) + 1)]
    return FewShotClassifier(embeddings, classes, names, EmbeddingSpace(), method, **options)
