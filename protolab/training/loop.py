"""The training loop: an episodic loss, plus a distillation loss if there is a teacher."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from protolab.backbones import whisper_encoder
from protolab.backbones.devices import autocast_bfloat16
from protolab.backbones.network import POOLED_FEATURE_COUNT, ProjectionHead, Trunk
from protolab.common.jobs import Job, Progress
from protolab.training.augmentation import (
    SpectralAugmentation,
    compute_band_frequencies,
    create_mel_frontend,
)
from protolab.training.checkpoints import load_checkpoint, save_checkpoint
from protolab.training.config import TrainingConfig
from protolab.training.corpus import CorpusClass
from protolab.training.episodes import EpisodeSampler, compute_episode_loss
from protolab.training.feature_cache import FeatureCache
from protolab.training.heads import fit_projection_head
from protolab.training.optimizers import OptimizerGroup

_EPISODIC_DIMENSIONS = 256
_DISTILLATION_DIMENSIONS = 384
_CHECKPOINT_INTERVAL_STEPS = 250
_VALIDATION_INTERVAL_STEPS = 1000
_REVERB_PROBABILITY = 0.35
_TEACHER_BATCH_SIZE = 4096


class TrainingNetwork(nn.Module):
    """A trunk with one linear head for each loss."""

    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.trunk = trunk
        self.norm = nn.BatchNorm1d(POOLED_FEATURE_COUNT, affine=False, eps=1e-3)
        self.episodic_head = nn.Linear(POOLED_FEATURE_COUNT, _EPISODIC_DIMENSIONS)
        self.distillation_head = nn.Linear(POOLED_FEATURE_COUNT, _DISTILLATION_DIMENSIONS)
        self.log_scale = nn.Parameter(torch.tensor(1.1))

    def forward(self, power: Tensor) -> tuple[Tensor, Tensor]:
        features = functional.dropout(self.norm(self.trunk(power)), 0.1, self.training)
        return self.episodic_head(features).float(), self.distillation_head(features).float()


class TrainingData:
    """The cached windows of the training classes. Each transposition has a label of its own."""

    def __init__(self, corpus: Sequence[CorpusClass], cache: FeatureCache) -> None:
        self.cache = cache
        self.labels = cache.classes * (cache.variants.max() + 1) + cache.variants
        is_held_out = np.array([entry.is_held_out for entry in corpus])
        self.windows = np.flatnonzero(~is_held_out[cache.classes])
        ordered = self.windows[np.argsort(self.labels[self.windows], kind="stable")]
        collections: dict[int, list[np.ndarray]] = {}
        for windows in np.split(ordered, np.flatnonzero(np.diff(self.labels[ordered])) + 1):
            if len(windows):
                collection_index = corpus[cache.classes[windows[0]]].collection_index
                collections.setdefault(collection_index, []).append(windows)
        self.sampler = EpisodeSampler(list(collections.values()))
        self.mel = create_mel_frontend()
        torch.manual_seed(0)
        self._augment = SpectralAugmentation(self.mel, self._select_ambiences())

    def read_augmented_power(self, windows: np.ndarray, rng: np.random.Generator) -> Tensor:
        views = (rng.random(len(windows)) < _REVERB_PROBABILITY).astype(int)
        return self._augment(self.cache.read_power(windows, views))

    def fit_teacher_head(self, dimensions: int) -> tuple[ProjectionHead, Tensor]:
        """Return a head fitted on the teacher's features, and its output for every window."""
        features = self.cache.teacher_features
        assert features is not None
        sample = self._sample_windows(40_000)
        head = fit_projection_head(
            torch.from_numpy(features[sample]).float(),
            torch.from_numpy(self.labels[sample]),
            dimensions,
            ridge=2.0,
        )
        batches = np.split(features, range(_TEACHER_BATCH_SIZE, len(features), _TEACHER_BATCH_SIZE))
        return head, torch.cat([head(torch.tensor(batch).float()) for batch in batches])

    def _sample_windows(self, max_count: int) -> np.ndarray:
        return np.sort(np.random.default_rng(0).permutation(self.windows)[:max_count])

    def _select_ambiences(self) -> Tensor:
        """Return the power of stationary, broadband windows, to use as background noise."""
        power = self.cache.read_power(self._sample_windows(8000))
        frame_power, spectrum = power.sum(1)[:, 3:-3], power.mean(2)
        is_stationary = frame_power.amin(1) > 0.08 * frame_power.amax(1)
        is_broadband = spectrum.amax(1) < 0.2 * spectrum.sum(1)
        return power[is_stationary & is_broadband]


def run_training_loop(
    network: TrainingNetwork,
    data: TrainingData,
    config: TrainingConfig,
    device: torch.device,
    checkpoint_path: Path,
    validate: Callable[[], str],
) -> Job[None]:
    """Train `network` in place, resuming from `checkpoint_path` if it exists."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    group = OptimizerGroup(network, device)
    first_step = 0
    if checkpoint_path.exists():
        first_step = load_checkpoint(checkpoint_path, network, group.optimizers)
    targets = None
    if data.cache.teacher_features is not None and first_step < config.steps:
        _, targets = data.fit_teacher_head(_DISTILLATION_DIMENSIONS)
    is_teacher_band = compute_band_frequencies(data.mel) < whisper_encoder.SAMPLE_RATE / 2
    for step in range(first_step, config.steps):
        # Seeding each step makes a resumed run identical to an uninterrupted one.
        rng = np.random.default_rng([config.seed, step])
        torch.manual_seed(int(rng.integers(2**62)))
        windows = data.sampler.sample_episode(config.ways, config.shots + config.queries, rng)
        power = data.read_augmented_power(windows.ravel(), rng).to(device)
        with autocast_bfloat16(device):
            episodic, distilled = network.train()(power)
        embeddings = functional.normalize(episodic) * network.log_scale.exp()
        loss = compute_episode_loss(embeddings.unflatten(0, windows.shape), config.shots)
        if targets is not None:
            # Sounds with little energy within the teacher's bandwidth are weighted down.
            spectrum = power.sum(2) + 1e-12
            weights = (spectrum[:, is_teacher_band].sum(1) / spectrum.sum(1) * 3).clamp(max=1)
            batch_targets = targets[torch.from_numpy(windows.ravel())].to(device)
            cosines = functional.cosine_similarity(distilled, batch_targets)
            loss = loss + config.distillation * (weights * (1 - cosines)).mean()
        group.apply_step(loss, _get_learning_rate_factor(step, config.steps))
        completed = step + 1
        is_last = completed == config.steps
        if completed % _CHECKPOINT_INTERVAL_STEPS == 0 or is_last:
            save_checkpoint(checkpoint_path, completed, network, group.optimizers)
        note = validate() if completed % _VALIDATION_INTERVAL_STEPS == 0 and not is_last else ""
        yield Progress("Training", completed, config.steps, loss.item(), note)
    network.eval()


def _get_learning_rate_factor(step: int, step_count: int) -> float:
    """Warm up linearly, hold, and decay linearly to zero over the last 70% of the steps."""
    warm_up = (step + 1) / min(100, step_count / 10 + 1)
    return min(1.0, warm_up, (step_count - step) / (0.7 * step_count))
