"""The refinement loop, and the embeddings that the rest of a model file is fitted on."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from protolab.backbones.devices import autocast_bfloat16
from protolab.backbones.network import SoundNet
from protolab.backbones.quantization import round_weights
from protolab.common.jobs import Job, Progress
from protolab.training.checkpoints import load_checkpoint, save_checkpoint
from protolab.training.optimizers import OptimizerGroup
from protolab.training.refinement.config import RefinementConfig
from protolab.training.refinement.degradation import (
    MILD,
    SEVERE,
    WaveformDegradation,
    stretch_frames,
)
from protolab.training.refinement.projection import INITIAL_SETTINGS, ProjectionFitter
from protolab.training.refinement.sampling import WaveformEpisode, WaveformSampler
from protolab.training.refinement.student import SHOT_COUNT, Student, compute_losses
from protolab.training.refinement.targets import DistillationTargets
from protolab.training.refinement.validation import HeldOutEpisodes
from protolab.training.refinement.waveforms import WaveformStore

_CHECKPOINT_INTERVAL = 500
_WARM_UP_FRACTION = 0.03
_DECAY_FRACTION = 0.75
_MAX_STATISTICS_EPISODE_COUNT = 80
_EXAMPLES_PER_CLASS = 8
_BATCH_SIZE = 256


@dataclass(frozen=True)
class CorpusEmbeddings:
    """Unit vectors of training audio in the refined space, on the CPU."""

    examples: Tensor  # [classes, 8, d], mildly degraded; blocks of classes share a collection.
    prototypes: Tensor  # [described classes, d]
    transfer: Tensor  # [d, d], the least-squares map from the initial space to the refined one


class RefinementTrainer:
    def __init__(
        self,
        store: WaveformStore,
        initial: SoundNet,
        teacher: nn.Module | None,
        sentences: Tensor,
        config: RefinementConfig,
    ) -> None:
        """See `DistillationTargets` for `teacher` and `sentences`. Modules move to the device."""
        torch.manual_seed(config.seed)
        self._store, self._config, device = store, config, store.device
        self._initial = initial.to(device).eval().requires_grad_(False)
        self._sampler = WaveformSampler(store)
        self._degradation = WaveformDegradation(store, min(1024, 8 * config.ways))
        self.validation = HeldOutEpisodes(store, self._degradation, initial.mel)
        self._targets = DistillationTargets(
            initial, teacher and teacher.to(device), sentences.to(device)
        )
        episode, power = self._sample_batch()
        teacher_size = self._targets.compute(episode)["teacher"].shape[1] if teacher else None
        self.student = Student(initial, power, teacher_size)
        self.student.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def train(self, checkpoint_path: Path) -> Job[int]:
        """Train from the checkpoint, if there is one. Return the total number of steps."""
        student, config = self.student, self._config
        group = OptimizerGroup(student, self._store.device)
        step = 0
        if checkpoint_path.exists():
            step = load_checkpoint(checkpoint_path, student, group.optimizers)
        progress = float(student.progress)
        previous_time = time.monotonic()
        while progress < 1:
            # Seeding each step makes a resumed run equal to an uninterrupted one.
            torch.manual_seed(config.seed * 2**32 + step + 1)
            episode, power = self._sample_batch()
            with autocast_bfloat16(power.device):
                outputs = student.train()(power)
            losses = compute_losses(outputs, episode, self._targets.compute(episode))
            loss = torch.stack(list(losses.values())).sum()
            group.apply_step(loss, config.learning_rate_scale * _compute_schedule(progress))
            step += 1
            elapsed, previous_time = time.monotonic() - previous_time, time.monotonic()
            if config.max_seconds:
                progress += elapsed / config.max_seconds
            progress = min(1.0, max(progress, step / config.steps))
            note = ""
            if step % _CHECKPOINT_INTERVAL == 0 or progress == 1:
                student.progress.fill_(progress)
                save_checkpoint(checkpoint_path, step, student, group.optimizers)
                note = self._describe_validation()
            yield Progress(
                "Training", round(progress * config.steps), config.steps, loss.item(), note
            )
        return step

    def fit_network(self) -> Job[tuple[SoundNet, dict[str, float]]]:
        """Return the network for inference, and the selected settings of its head."""
        torch.manual_seed(self._config.seed)
        network = copy.deepcopy(self._initial)
        network.trunk = copy.deepcopy(self.student.trunk).requires_grad_(False)
        network.trunk.fold_batch_norm()
        round_weights(network.trunk)
        parts = []
        count = min(_MAX_STATISTICS_EPISODE_COUNT, 1 + self._config.steps)
        for index in range(count):
            parts.append(
                _run_in_batches(network.trunk, self._sample_batch()[1]).unflatten(0, (2, -1))
            )
            yield Progress("Measuring the features", index + 1, count)
        fitter = ProjectionFitter(torch.cat(parts, 1), self.student.get_projections())
        settings = INITIAL_SETTINGS
        if self.validation.episodes:
            features = _run_in_batches(network.trunk, self.validation.power)
            settings = yield from fitter.search_settings(
                lambda head: self.validation.compute_score(head(features))
            )
        network.head = fitter.fit(settings)
        return network, settings

    def embed_validation(self, network: SoundNet) -> Tensor:
        return network.head(_run_in_batches(network.trunk, self.validation.power))

    @torch.no_grad()
    def embed_corpus(self, network: SoundNet) -> CorpusEmbeddings:
        torch.manual_seed(self._config.seed)
        store, ways = self._store, self._config.ways
        examples, initial = [], []
        for _ in range(4):
            windows = self._sampler.sample_episode(ways, _EXAMPLES_PER_CLASS).windows
            windows = self._degradation.degrade(windows, MILD)
            examples.append(_run_in_batches(network, windows))
            initial.append(_run_in_batches(self._initial, windows))
        inputs, outputs = torch.cat(initial), torch.cat(examples)
        gram = inputs.T @ inputs
        gram.diagonal().add_(0.01 * gram.diagonal().mean())
        described = [index for index, item in enumerate(store.classes) if item.description]
        prototypes = [outputs[:0]]
        for first in range(0, len(described), ways):
            classes = torch.tensor(described[first : first + ways], device=store.device)
            count = min(24, 2 * int(store.clip_counts[classes].max()))
            clips = store.sample_clips(classes, count).flatten()
            speeds = torch.ones(len(clips), device=store.device)
            starts = store.sample_starts(clips, speeds, onset_probability=0.25)
            vectors = _run_in_batches(
                network, store.read_windows(starts, store.clip_ends[clips], speeds)
            )
            prototypes.append(normalize(vectors.unflatten(0, (-1, count)).mean(1)))
        return CorpusEmbeddings(
            outputs.unflatten(0, (-1, _EXAMPLES_PER_CLASS)).cpu(),
            torch.cat(prototypes).cpu(),
            torch.linalg.solve(gram, inputs.T @ outputs).cpu(),
        )

    @torch.no_grad()
    def _sample_batch(self) -> tuple[WaveformEpisode, Tensor]:
        """Return an episode, and the mel power of its mild views followed by its severe views."""
        episode = self._sampler.sample_episode(self._config.ways, SHOT_COUNT)
        views = [self._degradation.degrade(episode.windows, level) for level in (MILD, SEVERE)]
        return episode, stretch_frames(self._initial.mel(torch.cat(views)))

    def _describe_validation(self) -> str:
        """Return the held-out score of each head."""
        with torch.no_grad():
            parts = [self.student.eval()(part) for part in self.validation.power.split(_BATCH_SIZE)]
        scores = {
            name: self.validation.compute_score(normalize(torch.cat([p[name] for p in parts])))
            for name in parts[0]
        }
        summary = ", ".join(f"{name} {score:.1%}" for name, score in scores.items())
        return f"Held-out accuracy: {summary}" if self.validation.episodes else ""


def _compute_schedule(progress: float) -> float:
    """Return the learning rate factor: linear warm-up, plateau, linear decay to zero."""
    return min(1.0, 0.01 + progress / _WARM_UP_FRACTION, (1 - progress) / _DECAY_FRACTION)


@torch.no_grad()
def _run_in_batches(network: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    return torch.cat([network(part) for part in inputs.split(_BATCH_SIZE)])
