"""Baselines for the accuracy and speed benchmarks: other embeddings, and other classifiers."""

from collections.abc import Iterable
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import normalize

from protolab.audio.sound import Sound
from protolab.backbones import hub, whisper_encoder
from protolab.backbones.base import Backbone
from protolab.backbones.catalog import BACKBONES
from protolab.backbones.devices import autocast_bfloat16
from protolab.backbones.network import SAMPLE_RATE
from protolab.backbones.trained import SoundNetBackbone
from protolab.common.jobs import run_job
from protolab.fewshot.prototypical import compute_class_means, compute_prototype_logits
from protolab.fewshot.space import EmbeddingSpace
from protolab.training.augmentation import create_mel_frontend
from protolab.training.corpus import read_corpus
from protolab.training.episodes import compute_episode_loss
from protolab.training.feature_cache import open_feature_cache
from protolab.training.loop import TrainingData
from protolab.training.train import WORK_DIRECTORY_NAME

CPU = torch.device("cpu")


def _load_whisper_encoder() -> whisper_encoder.PooledWhisperEncoder:
    directory = run_job(hub.download_model(BACKBONES["whisper-tiny"]))
    return whisper_encoder.PooledWhisperEncoder(directory)


def _compute_log_mel(power: Tensor) -> Tensor:
    return (power / power.amax((1, 2), keepdim=True).clamp(min=1e-20) + 1e-7).log10()


class LogMelStatistics(nn.Module):
    """Each band's mean and standard deviation over time."""

    def __init__(self) -> None:
        super().__init__()
        self.mel = create_mel_frontend()

    def forward(self, windows: Tensor) -> Tensor:
        log_mel = _compute_log_mel(self.mel(windows))
        mean = log_mel.mean(2)
        return normalize(torch.cat([mean - mean.mean(1, keepdim=True), log_mel.std(2)], 1))


class WhisperLastLayer(nn.Module):
    """Whisper-tiny without padding to 30 s, which is both faster and more accurate."""

    def __init__(self, use_bfloat16: bool = False) -> None:
        super().__init__()
        self.whisper, self._use_bfloat16 = _load_whisper_encoder(), use_bfloat16

    def forward(self, windows: Tensor) -> Tensor:
        log_mel, _ = self.whisper.compute_log_mel(windows)
        with autocast_bfloat16(CPU) if self._use_bfloat16 else nullcontext():
            last_state = self.whisper.compute_hidden_states(log_mel)[-1].float()
        return normalize(self.whisper.encoder.layer_norm(last_state).mean(1))


class PaddedWhisper:
    """Whisper-tiny as transformers runs it, with every clip padded to 30 s."""

    def __init__(self) -> None:
        from transformers import WhisperFeatureExtractor

        self._extractor, self._encoder = WhisperFeatureExtractor(), _load_whisper_encoder().encoder

    @torch.no_grad()
    def embed_sounds(self, sounds: Iterable[Sound]) -> Tensor:
        sample_rate = whisper_encoder.SAMPLE_RATE
        clips = [sound.resample(sample_rate) for sound in sounds]
        inputs = self._extractor(clips, sampling_rate=sample_rate, return_tensors="pt")
        return self._encoder(inputs.input_features).last_hidden_state.mean(1)


class FiveBlockNetwork(nn.Module):
    """The usual prototypical network: five blocks of convolution, batch norm, ReLU and pooling."""

    def __init__(self) -> None:
        super().__init__()
        self.mel = create_mel_frontend()
        blocks = [
            nn.Sequential(
                nn.Conv2d(input_channels, output_channels, 3, padding=1),
                nn.BatchNorm2d(output_channels),
                nn.ReLU(),
                nn.MaxPool2d(2),
            )
            for input_channels, output_channels in pairwise((1, 16, 32, 64, 128, 256))
        ]
        self.blocks = nn.Sequential(*blocks).to(memory_format=torch.channels_last)

    def embed_power(self, power: Tensor) -> Tensor:
        inputs = _compute_log_mel(power)[:, None].contiguous(memory_format=torch.channels_last)
        return normalize(self.blocks(inputs).float().amax(3).flatten(1))

    def forward(self, windows: Tensor) -> Tensor:
        return self.embed_power(self.mel(windows))


def train_five_blocks(
    run_directory: Path, corpus_directories: list[Path], step_count: int
) -> FiveBlockNetwork:
    """Train with the cached windows, augmentation and sampling of a `protolab train` run."""
    cache = open_feature_cache(next((run_directory / WORK_DIRECTORY_NAME).glob("bank-*")))
    assert cache is not None
    data, rng = TrainingData(read_corpus(corpus_directories), cache), np.random.default_rng(0)
    network = FiveBlockNetwork()
    optimizer = torch.optim.AdamW(network.parameters())
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 3e-3, total_steps=step_count, pct_start=0.1
    )
    for _ in range(step_count):
        windows = data.sampler.sample_episode(24, 4, rng)
        with autocast_bfloat16(CPU):
            embeddings = network.embed_power(data.read_augmented_power(windows.ravel(), rng))
        optimizer.zero_grad()
        compute_episode_loss(4 * embeddings.unflatten(0, windows.shape), shots=2).backward()
        optimizer.step()
        scheduler.step()
    return network.eval()


def create_float32_backbone(backbone: SoundNetBackbone) -> SoundNetBackbone:
    return backbone.copy_with_precision(torch.float32)


def wrap_network(network: nn.Module) -> Backbone:
    """Add ProtoLab's windowing and pooling, so that only the embedding differs."""
    is_whisper = isinstance(network, WhisperLastLayer)
    sample_rate = whisper_encoder.SAMPLE_RATE if is_whisper else SAMPLE_RATE
    return Backbone("", network, sample_rate, sample_rate, EmbeddingSpace(), CPU)


def classify_nearest_mean(support: Tensor, classes: Tensor, queries: Tensor) -> Tensor:
    means = compute_class_means(support, classes, int(classes.max()) + 1)
    return compute_prototype_logits(queries, means).softmax(1)


def classify_logistic_regression(support: Tensor, classes: Tensor, queries: Tensor) -> Tensor:
    mean = support.mean(0)
    scale = (support - mean).norm(dim=1).mean()
    model = LogisticRegression(alpha=0.01).fit(((support - mean) / scale).numpy(), classes.numpy())
    return torch.from_numpy(model.predict_proba(((queries - mean) / scale).numpy())).float()
