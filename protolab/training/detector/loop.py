"""The resumable training loop of the detector network."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from protolab.backbones.devices import autocast_bfloat16
from protolab.common.atomic import write_atomically
from protolab.common.errors import ModelError
from protolab.common.jobs import Job, Progress
from protolab.detection.network.model import (
    WEIGHTS_FILE_NAME,
    DetectorNetwork,
    load_detector_network,
    serialize_weights,
)
from protolab.training.checkpoints import load_checkpoint, save_checkpoint
from protolab.training.detector.bank import Bank, build_bank
from protolab.training.detector.catalog import Catalog
from protolab.training.detector.episodes import Batch, plan_batch
from protolab.training.detector.losses import LOSS_WEIGHTS, Outcome, compute_losses
from protolab.training.detector.muon import Muon
from protolab.training.detector.rendering import SceneRenderer
from protolab.training.detector.replay import VerifierReplay
from protolab.training.detector.scenes import MAX_EVENT_COUNT
from protolab.training.detector.shards import Shard, read_shards
from protolab.training.detector.validation import EventCounter

CHECKPOINT_FILE_NAME = "detector-checkpoint.safetensors"

_WARMUP_STEPS = 100
_DECAY_SHARE = 0.6
_MIN_MUON_SIZE = 32
_MAX_WORKER_COUNT = 11
_REPORT_INTERVAL_SECONDS = 0.5
_SEED_STRIDE = 1 << 32


@dataclass(frozen=True)
class DetectorTrainingConfig:
    """The defaults suit a CPU. Training ends at the first of `step_count` and `max_seconds`."""

    step_count: int = 3000
    max_seconds: float | None = None
    episode_count: int = 2  # For each step; an episode is five scenes of 6.4 s.
    synthetic_class_count: int = 600  # Each takes 0.8 MB.
    room_count: int = 60  # Each takes 1.6 MB.
    learning_rate: float = 1e-3
    replay_step_count: int = 10  # Extra steps of the verifier, on a CPU only
    validation_batch_count: int = 16
    checkpoint_interval_seconds: float = 120
    initial_weights: Path | None = None  # None starts from random weights.
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("step_count", "max_seconds", "episode_count", "room_count", "learning_rate"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise ModelError(f"{name} must be positive, got {value}.")


@dataclass(frozen=True)
class DetectorTrainingResult:
    weights_path: Path
    step_count: int
    validation_f1_scores: dict[str, float]  # By family of synthetic scenes


class _BatchPlans(Dataset[Batch]):
    def __init__(self, catalog: Catalog, config: DetectorTrainingConfig) -> None:
        self.catalog, self.config = catalog, config

    def __getitem__(self, step: int) -> Batch:
        seed = (self.config.seed + 1) * _SEED_STRIDE + step
        return plan_batch(self.catalog, self.config.episode_count, seed)


class _TrainingState(nn.Module):
    elapsed_seconds: Tensor

    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("elapsed_seconds", torch.zeros(()))


class _Trainer:
    def __init__(self, bank: Bank, config: DetectorTrainingConfig, device: torch.device) -> None:
        self.bank, self.config, self.device = bank, config, device
        self.renderer = SceneRenderer(bank.samples, config.room_count)
        path = config.initial_weights
        network = load_detector_network(path) if path else DetectorNetwork()
        self.network = network.to(device).train().requires_grad_()
        self.state = _TrainingState(self.network)
        matrices, others = [], []
        for parameter in self.network.parameters():
            if parameter.ndim > 1 and min(parameter.flatten(1).shape) >= _MIN_MUON_SIZE:
                matrices.append(parameter)
            else:
                others.append(parameter)
        adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01)
        self.optimizers = [adam, Muon(matrices)]
        self.replay = VerifierReplay(self.network.verifier)

    def encode_scenes(self, batch: Batch) -> Tensor:
        encoder = self.network.encoder
        with torch.no_grad():
            mel_power = encoder.front_end.compute_mel_power(self.renderer.render_scenes(batch))
            mel_power = self.renderer.distort_mel_power(mel_power)
        with autocast_bfloat16(self.device):
            return encoder.encode_mel_power(mel_power)

    def run_step(self, batch: Batch, learning_rate: float) -> Outcome:
        frames = self.encode_scenes(batch)
        outcome = compute_losses(self.network, frames, batch, self.bank.teacher_frames)
        self.network.zero_grad()
        _sum_losses(outcome).backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for parameter in self.network.parameters():
            assert parameter.grad is not None
            parameter.grad.nan_to_num_(0, 0, 0)  # A test for finiteness would wait for the device.
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate
            optimizer.step()
        if self.device.type == "cpu":
            self.replay.add_outcome(outcome)
            self.replay.run_steps(self.config.replay_step_count, learning_rate)
        return outcome

    @torch.no_grad()
    def validate(self, batches: Iterable[Batch]) -> dict[str, float]:
        counter = EventCounter()
        self.network.eval()
        for planned in batches:
            batch = planned.to(self.device)
            frames, teacher_frames = self.encode_scenes(batch), self.bank.teacher_frames
            outcome = compute_losses(self.network, frames, batch, teacher_frames, MAX_EVENT_COUNT)
            counter.add_outcome(batch, outcome)
        self.network.train()
        return counter.compute_f1_scores()

    def plan_batches(self, catalog: Catalog, steps: Iterable[int]) -> Iterator[Batch]:
        """Worker processes plan ahead of a GPU; a CPU needs its cores for the network."""
        worker_count = min(_MAX_WORKER_COUNT, (os.cpu_count() or 1) - 1)
        return iter(
            DataLoader(
                _BatchPlans(catalog, self.config),
                batch_size=None,
                sampler=steps,
                num_workers=0 if self.device.type == "cpu" else worker_count,
            )
        )

    def save(self, output_directory: Path, step: int, elapsed_seconds: float) -> None:
        self.state.elapsed_seconds.fill_(elapsed_seconds)
        save_checkpoint(output_directory / CHECKPOINT_FILE_NAME, step, self.state, self.optimizers)
        write_atomically(output_directory / WEIGHTS_FILE_NAME, serialize_weights(self.network))


def _sum_losses(outcome: Outcome) -> Tensor:
    return torch.stack([LOSS_WEIGHTS[name] * loss for name, loss in outcome.losses.items()]).sum()


def train_on_shards(
    shards: Iterable[Shard],
    output_directory: Path,
    config: DetectorTrainingConfig,
    device: torch.device,
) -> Job[DetectorTrainingResult]:
    torch.manual_seed(config.seed)
    output_directory.mkdir(parents=True, exist_ok=True)
    bank = yield from build_bank(shards, config.synthetic_class_count, device)
    training_catalog, validation_catalog = bank.catalog.split()
    trainer = _Trainer(bank, config, device)
    step, checkpoint_path = 0, output_directory / CHECKPOINT_FILE_NAME
    if checkpoint_path.exists():
        step = load_checkpoint(checkpoint_path, trainer.state, trainer.optimizers)
        torch.manual_seed(config.seed + step)
    elapsed = saved_elapsed = reported_elapsed = float(trainer.state.elapsed_seconds)
    start_time = time.monotonic() - elapsed
    for batch in trainer.plan_batches(training_catalog, count(step)):
        fraction = max(step / config.step_count, elapsed / (config.max_seconds or float("inf")))
        if fraction >= 1:
            break
        scale = min(1, (step + 1) / _WARMUP_STEPS) * min(1, (1 - fraction) / _DECAY_SHARE)
        outcome = trainer.run_step(batch.to(device), config.learning_rate * scale)
        step, elapsed = step + 1, time.monotonic() - start_time
        if elapsed - saved_elapsed >= config.checkpoint_interval_seconds:
            trainer.save(output_directory, step, elapsed)
            saved_elapsed = elapsed
        if device.type != "cpu" and elapsed - reported_elapsed < _REPORT_INTERVAL_SECONDS:
            continue  # Reading the loss waits for the device.
        loss, reported_elapsed = _sum_losses(outcome).item(), elapsed
        try:
            yield Progress(
                "Training the detector",
                round(fraction * config.step_count),
                config.step_count,
                loss,
            )
        except GeneratorExit:
            trainer.save(output_directory, step, elapsed)
            raise
    trainer.save(output_directory, step, elapsed)
    yield Progress("Validating the detector")
    batches = trainer.plan_batches(validation_catalog, range(-config.validation_batch_count, 0))
    f1_scores = trainer.validate(batches)
    return DetectorTrainingResult(output_directory / WEIGHTS_FILE_NAME, step, f1_scores)


def train_detector(
    directories: Sequence[Path],
    output_directory: Path,
    config: DetectorTrainingConfig,
    device: torch.device,
) -> Job[DetectorTrainingResult]:
    """Train on `directories` of class directories or of packed shards.

    A checkpoint in `output_directory` is resumed; closing the job writes one.
    """
    return train_on_shards(read_shards(directories), output_directory, config, device)
