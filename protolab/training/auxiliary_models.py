"""Models fitted on a frozen embedding space: the relation module and the text projection."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from protolab.backbones.descriptions import embed_sentences
from protolab.common.jobs import Job, Progress
from protolab.fewshot.calibration import fit_inverse_temperature
from protolab.fewshot.geometry import SupportSet
from protolab.fewshot.relation import RelationModule
from protolab.fewshot.zero_shot import TextProjection, solve_ridge_regression
from protolab.training.episodes import EpisodeSampler

NEGATIVE_COUNT = 384  # Negative embeddings in a model file
_QUERIES_PER_CLASS = 3
_LEARNING_RATE = 2e-3
_TEXT_BATCH_SIZE = 128
_TEXT_RIDGE = 1.5


def train_relation_module(
    embeddings: Tensor, sampler: EpisodeSampler, step_count: int, rng: np.random.Generator
) -> Job[RelationModule]:
    """Train on episodes of 2 to 10 ways and 1 to 5 shots, through the inference code."""
    module = RelationModule(embeddings.shape[1])
    optimizer = torch.optim.AdamW(module.parameters(), _LEARNING_RATE, weight_decay=0.1)
    for step in range(step_count):
        shots, ways = int(rng.integers(1, 6)), int(rng.integers(2, 11))
        episode = embeddings[sampler.sample_episode(ways, shots + _QUERIES_PER_CLASS, rng)]
        classes = torch.arange(len(episode))
        support, queries = episode[:, :shots].flatten(0, 1), episode[:, shots:].flatten(0, 1)
        support_set = SupportSet(support, classes.repeat_interleave(shots), len(classes), {})
        inverse_temperature = fit_inverse_temperature(
            support_set.compare_leave_one_out(support_set.find_non_singleton_examples())
        )
        logits = module(support_set.compare_queries(queries), inverse_temperature)
        targets = classes.repeat_interleave(_QUERIES_PER_CLASS)
        loss = cross_entropy(logits, targets, label_smoothing=0.01)
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / step_count)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        yield Progress("Training the relation module", step + 1, step_count, loss.item())
    return module.requires_grad_(False)


def embed_texts(texts: Sequence[str]) -> Tensor:
    """Return sentence embeddings [texts, sentence size], computed in batches."""
    batches = batched(texts, _TEXT_BATCH_SIZE, strict=False)
    return torch.cat([embed_sentences(batch) for batch in batches])


def fit_text_projection(
    sentences: Tensor, prototypes: Tensor, class_sizes: Tensor, prior: TextProjection | None = None
) -> TextProjection:
    """Fit a ridge regression from `sentences` to `prototypes`, weighting larger classes more.

    The weights are shrunk towards those of `prior`, or towards zero.
    """
    weights = (class_sizes / class_sizes.float().mean())[:, None] ** 0.25
    mean = sentences.mean(0)
    inputs = (sentences - mean) * weights
    targets = (normalize(prototypes) - normalize(prototypes).mean(0)) * weights
    initial = torch.zeros(len(mean), targets.shape[1]) if prior is None else prior.weight
    update = solve_ridge_regression(inputs, targets - inputs @ initial, _TEXT_RIDGE)
    return TextProjection(mean, initial + update)
