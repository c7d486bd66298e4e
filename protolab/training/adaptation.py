"""Fine-tuning the built-in network on a project's examples, with cross-validation."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from protolab.audio.dsp.windows import resample_without_offset, split_into_windows
from protolab.audio.sound import Sound
from protolab.backbones.base import Backbone
from protolab.backbones.model_file import serialize_model
from protolab.backbones.network import SAMPLE_RATE, SoundNet
from protolab.backbones.sequence import append_descriptors, extend_space
from protolab.backbones.synthetic_negatives import generate_synthetic_negatives
from protolab.backbones.trained import SoundNetBackbone
from protolab.common.errors import ModelError
from protolab.common.jobs import Job, Progress
from protolab.fewshot.classifier import FewShotClassifier
from protolab.fewshot.prototypical import compute_class_means
from protolab.fewshot.space import EmbeddingSpace
from protolab.fewshot.zero_shot import solve_ridge_regression
from protolab.training.augmentation import SpectralAugmentation
from protolab.training.episodes import EpisodeSampler, compute_episode_loss

MIN_EXAMPLES_PER_CLASS = 3
MAX_EXAMPLES_PER_CLASS = 60
STEP_COUNT = 60
_FOLD_COUNT = 3
_MAX_WINDOWS_PER_CLIP = 6
_WAYS, _SHOTS, _QUERIES = 8, 2, 2
_EMBEDDING_SCALE = 2.5
_TRUNK_LEARNING_RATE, _HEAD_LEARNING_RATE = 1.5e-4, 6e-3
_NEGATIVE_COUNT = 24
_NEGATIVES_PER_STEP = 4
_DRIFT_LOSS_WEIGHT = 3.0
_BATCH_SIZE = 32
_MIN_Z_SCORE = 1.645  # The 95th percentile of the normal distribution


@dataclass(frozen=True)
class FineTuningResult:
    original_accuracy: float  # Cross-validated
    tuned_accuracy: float
    model_bytes: bytes | None  # A model file; None unless the accuracy improved significantly


class FineTuner:
    """Collects examples, then tunes the network's last two stages and its head."""

    def __init__(self, backbone: Backbone) -> None:
        if not isinstance(backbone, SoundNetBackbone):
            raise ModelError("Only the built-in model, or one from protolab train, can be adapted.")
        self._original_network = copy.deepcopy(backbone.network).cpu()
        self._space, self._device = backbone.network_space, backbone.device
        self._example_power: list[Tensor] = []  # [windows, bands, frames] for each example
        self._class_indices: list[int] = []
        self._sequence_encoder = backbone.sequence_encoder
        self._descriptors: list[np.ndarray] = []
        negatives = generate_synthetic_negatives(_NEGATIVE_COUNT)
        self._negative_power = torch.cat([self._compute_mel_power(sound) for sound in negatives])
        self._augment = SpectralAugmentation(self._original_network.mel)
        self._completed_step_count = 0

    def add_example(self, sound: Sound, class_index: int) -> None:
        self._example_power.append(self._compute_mel_power(sound))
        self._descriptors.append(
            self._sequence_encoder(resample_without_offset(sound, SAMPLE_RATE))
        )
        self._class_indices.append(class_index)

    def fine_tune(self) -> Job[FineTuningResult]:
        """Cross-validate, and tune on all examples if the gain is unlikely to be chance."""
        _, classes, class_sizes = np.unique(
            self._class_indices, return_inverse=True, return_counts=True
        )
        if len(class_sizes) < 2 or class_sizes.min() < MIN_EXAMPLES_PER_CLASS:
            raise ModelError(
                f"Adapting needs 2 or more classes of {MIN_EXAMPLES_PER_CLASS} or more examples."
            )
        # Consecutive examples often come from one recording, so the folds are contiguous.
        folds = np.zeros(len(classes), int)
        for index, size in enumerate(class_sizes):
            folds[classes == index] = np.arange(size) * _FOLD_COUNT // size
        original_embeddings = yield from self._embed_all(self._original_network)
        original_correct, tuned_correct = np.zeros((2, len(classes)), bool)
        for fold in range(_FOLD_COUNT):
            is_query = folds == fold
            network = yield from self._train_network(np.flatnonzero(~is_query), classes)
            tuned_embeddings = yield from self._embed_all(network)
            space = _transfer_space(self._space, original_embeddings, tuned_embeddings)
            original_correct[is_query] = self._check_labels(
                original_embeddings, self._space, classes, is_query
            )
            tuned_correct[is_query] = self._check_labels(tuned_embeddings, space, classes, is_query)
        model_bytes = None
        if is_significant_gain(original_correct, tuned_correct):
            network = yield from self._train_network(np.arange(len(classes)), classes)
            tuned_embeddings = yield from self._embed_all(network)
            space = _transfer_space(self._space, original_embeddings, tuned_embeddings)
            model_bytes = serialize_model(network, space)
        return FineTuningResult(
            float(original_correct.mean()), float(tuned_correct.mean()), model_bytes
        )

    def _check_labels(
        self, pooled: Tensor, space: EmbeddingSpace, classes: np.ndarray, is_query: np.ndarray
    ) -> np.ndarray:
        """Classify the examples marked by `is_query` from the others. A rejection is incorrect."""
        descriptors = torch.from_numpy(np.array(self._descriptors, np.float32))
        examples = append_descriptors(pooled[: len(classes)], descriptors)
        names = [str(index) for index in range(classes.max() + 1)]
        classifier = FewShotClassifier(
            examples[~is_query], torch.from_numpy(classes[~is_query]), names, extend_space(space)
        )
        scores = classifier.score_embeddings(examples[is_query])
        return np.asarray((scores.best_class == classes[is_query]) & scores.is_accepted)

    def _compute_mel_power(self, sound: Sound) -> Tensor:
        samples = resample_without_offset(sound, SAMPLE_RATE)
        windows, weights = split_into_windows(samples, SAMPLE_RATE, SAMPLE_RATE)
        loudest = np.argsort(-weights)[:_MAX_WINDOWS_PER_CLIP]
        return torch.as_tensor(self._original_network.mel(torch.from_numpy(windows[loudest])))

    def _embed_power(self, network: SoundNet, power: Tensor) -> Tensor:
        network.to(self._device)
        return torch.as_tensor(network.head(network.trunk(power.to(self._device)))).cpu()

    def _embed_all(self, network: SoundNet) -> Job[Tensor]:
        """Return the embeddings of the examples, followed by those of the negatives."""
        clip_power = [*self._example_power, *self._negative_power.split(1)]
        batches = []
        for power in torch.cat(clip_power).split(_BATCH_SIZE):
            with torch.no_grad():
                batches.append(self._embed_power(network, power))
            yield self._get_progress()
        window_counts = torch.tensor([len(power) for power in clip_power])
        clip_indices = torch.arange(len(clip_power)).repeat_interleave(window_counts)
        return normalize(compute_class_means(torch.cat(batches), clip_indices, len(clip_power)))

    def _train_network(self, example_indices: np.ndarray, classes: np.ndarray) -> Job[SoundNet]:
        network = copy.deepcopy(self._original_network)
        stages = (network.trunk.middle_stage, network.trunk.coarse_stage)
        trunk_parameters = [p for stage in stages for p in stage.requires_grad_().parameters()]
        parameter_groups = [
            {"params": trunk_parameters, "lr": _TRUNK_LEARNING_RATE},
            {"params": [network.head.weight.requires_grad_()], "lr": _HEAD_LEARNING_RATE},
        ]
        optimizer = torch.optim.AdamW(parameter_groups, weight_decay=0)
        sampler = EpisodeSampler(
            [[example_indices[classes[example_indices] == index] for index in np.unique(classes)]]
        )
        rng = np.random.default_rng(0)
        torch.manual_seed(0)
        with torch.no_grad():
            original_negatives = self._embed_power(network, self._negative_power)
        for _ in range(STEP_COUNT):
            episode = sampler.sample_episode(_WAYS, _SHOTS + _QUERIES, rng)
            clips = [self._example_power[index] for index in episode.ravel()]
            power = torch.stack([clip[int(rng.integers(len(clip)))] for clip in clips])
            negative_indices = rng.integers(
                len(original_negatives), size=_NEGATIVES_PER_STEP
            ).tolist()
            batch = torch.cat([self._augment(power), self._negative_power[negative_indices]])
            embeddings = self._embed_power(network, batch)
            examples, negatives = embeddings[: episode.size], embeddings[episode.size :]
            loss = compute_episode_loss(
                _EMBEDDING_SCALE * examples.unflatten(0, episode.shape), _SHOTS
            )
            # Anchoring the negatives preserves open-set rejection.
            drift = (negatives - original_negatives[negative_indices]).square().sum(1).mean()
            optimizer.zero_grad()
            torch.autograd.backward(loss + _DRIFT_LOSS_WEIGHT * drift)
            optimizer.step()
            self._completed_step_count += 1
            yield self._get_progress(loss.item())
        return network.requires_grad_(False)

    def _get_progress(self, loss: float | None = None) -> Progress:
        total = (_FOLD_COUNT + 1) * STEP_COUNT
        return Progress("Adapting", self._completed_step_count, total, loss)


def is_significant_gain(original_correct: np.ndarray, tuned_correct: np.ndarray) -> bool:
    """Apply a one-sided McNemar test to two boolean arrays with one entry per example."""
    gained = int((tuned_correct & ~original_correct).sum())
    lost = int((original_correct & ~tuned_correct).sum())
    return bool(gained - lost > _MIN_Z_SCORE * (gained + lost) ** 0.5)


def _transfer_space(space: EmbeddingSpace, original: Tensor, tuned: Tensor) -> EmbeddingSpace:
    """Transform `space` by the linear map that best takes `original` embeddings to `tuned`."""
    update = solve_ridge_regression(original, tuned - original, 1)
    return space.transform(torch.eye(original.shape[1]) + update)
