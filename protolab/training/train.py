"""The training pipeline, from directories of classes to a model file."""

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from protolab.backbones import hub
from protolab.backbones.catalog import BACKBONES, SENTENCE_ENCODER
from protolab.backbones.devices import autocast_bfloat16
from protolab.backbones.model_file import MODEL_FILENAME, save_model
from protolab.backbones.network import EMBEDDING_SIZE, ProjectionHead, SoundNet
from protolab.backbones.whisper_encoder import PooledWhisperEncoder
from protolab.common.atomic import write_atomically
from protolab.common.errors import ModelError
from protolab.common.jobs import Job, Progress
from protolab.fewshot.prototypical import compute_class_means
from protolab.fewshot.space import EmbeddingSpace
from protolab.fewshot.zero_shot import TextProjection
from protolab.training.augmentation import import_torchaudio_functional
from protolab.training.auxiliary_models import (
    NEGATIVE_COUNT,
    embed_texts,
    fit_text_projection,
    train_relation_module,
)
from protolab.training.config import TrainingConfig
from protolab.training.corpus import CorpusClass, read_class_description, read_corpus
from protolab.training.feature_cache import FeatureCache, build_feature_cache, open_feature_cache
from protolab.training.heads import compute_standardization, fit_projection_head
from protolab.training.loop import TrainingData, TrainingNetwork, run_training_loop
from protolab.training.validation import ValidationSet

WORK_DIRECTORY_NAME = "work"
_MAX_HEAD_EPISODE_COUNT = 120
_MAX_RELATION_STEP_COUNT = 1500
_WHISPER_DIMENSIONS = 256
_BATCH_SIZE = 128
# The contribution of each source to the final embedding
_DISTILLATION_WEIGHT, _EPISODIC_WEIGHT, _TRUNK_WEIGHT = 1.0, 1.5, 1.0


@dataclass(frozen=True)
class TrainingReport:
    config: TrainingConfig
    class_count: int
    window_count: int
    held_out_classes: list[str]
    validation_accuracies: dict[str, float]  # By collection
    skipped_files: list[str]

    def to_json(self) -> str:
        document = {
            "recipe": asdict(self.config),
            "classes": self.class_count,
            "windows": self.window_count,
            "held_out": self.held_out_classes,
            "validation": self.validation_accuracies,
            "skipped": self.skipped_files,
        }
        return json.dumps(document, indent=1)


@dataclass(frozen=True)
class _TrainedEncoder:
    network: SoundNet | ProjectionHead
    augmented_embeddings: Tensor  # [cached windows, dimensions]
    clean_embeddings: Tensor


def train_backbone(
    directories: Sequence[Path],
    output_directory: Path,
    config: TrainingConfig,
    device: torch.device,
    described_directories: Sequence[Path] = (),
) -> Job[TrainingReport]:
    """Write model.safetensors and training.json. An interrupted run resumes when called again.

    With zero steps, only a head for the teacher is fitted.

    Args:
        described_directories: Those of `directories` whose class names describe the sounds, for
            the text projection.
    """
    import_torchaudio_functional()  # Fail before any download or preprocessing.
    corpus = read_corpus(directories)
    if described_directories:
        yield from hub.download_model(SENTENCE_ENCODER)
    work_directory = output_directory / WORK_DIRECTORY_NAME
    cache = yield from _prepare_feature_cache(corpus, work_directory, config, device)
    data = TrainingData(corpus, cache)
    validation = ValidationSet(corpus, cache, [each.absolute().name for each in directories])
    if config.steps:
        encoder = yield from _train_encoder(data, validation, config, device, work_directory)
    else:
        encoder = _fit_teacher_head(data)
    rng = np.random.default_rng(config.seed)
    torch.manual_seed(config.seed)
    step_count = min(_MAX_RELATION_STEP_COUNT, 10 * data.sampler.class_count)
    relation_module = yield from train_relation_module(
        encoder.augmented_embeddings, data.sampler, step_count, rng
    )
    negative_windows = data.sampler.sample_episode(NEGATIVE_COUNT, 1, rng)[:, 0]
    text_projection = None
    if described_directories:
        collections = {i for i, each in enumerate(directories) if each in described_directories}
        text_projection = _fit_descriptions(corpus, collections, cache, encoder.clean_embeddings)
    space = EmbeddingSpace(
        negative_embeddings=encoder.augmented_embeddings[torch.tensor(negative_windows)],
        relation_module=relation_module,
        text_projection=text_projection,
    )
    report = TrainingReport(
        config=config,
        class_count=len(corpus),
        window_count=len(cache.classes),
        held_out_classes=[entry.name for entry in corpus if entry.is_held_out],
        validation_accuracies=validation.compute_accuracies(
            encoder.clean_embeddings[torch.tensor(validation.windows)]
        ),
        skipped_files=cache.failures,
    )
    save_model(output_directory / MODEL_FILENAME, encoder.network, space)
    write_atomically(output_directory / "training.json", report.to_json().encode())
    return report


def _prepare_feature_cache(
    corpus: list[CorpusClass], work_directory: Path, config: TrainingConfig, device: torch.device
) -> Job[FeatureCache]:
    """Open the cache for this corpus, or build it and delete stale caches and checkpoints."""
    paths = [path for entry in corpus for path in entry.paths if path.exists()]
    file_sizes = [(str(path.absolute()), path.stat().st_size) for path in paths]
    directory = work_directory / f"bank-{_hash_json([file_sizes, config.teacher, config.seed])}"
    if cache := open_feature_cache(directory):
        return cache
    digest_pattern = "[0-9a-f]" * len(_hash_json(None))
    for stale_directory in work_directory.glob(f"bank-{digest_pattern}"):
        shutil.rmtree(stale_directory)
    for stale_checkpoint in work_directory.glob(f"{digest_pattern}.safetensors"):
        stale_checkpoint.unlink()
    teacher = None
    if config.teacher:
        teacher_directory = yield from hub.download_model(BACKBONES[config.teacher])
        teacher = PooledWhisperEncoder(teacher_directory).to(device)
    return (yield from build_feature_cache(corpus, directory, teacher, device, config.seed))


def _train_encoder(
    data: TrainingData,
    validation: ValidationSet,
    config: TrainingConfig,
    device: torch.device,
    work_directory: Path,
) -> Job[_TrainedEncoder]:
    torch.manual_seed(config.seed)
    network = SoundNet()
    network.mel = data.mel
    network.trunk.add_batch_norm()
    training_network = TrainingNetwork(network.trunk)

    def validate() -> str:
        power = data.cache.read_power(validation.windows)
        embeddings = _run_in_batches(lambda batch: training_network.eval()(batch)[0], power, device)
        return validation.format_summary(embeddings)

    # A checkpoint is valid only for the same hyperparameters and the same tensor names.
    digest = _hash_json([asdict(config), list(training_network.state_dict())])
    checkpoint_path = work_directory / f"{digest}.safetensors"
    yield from run_training_loop(training_network, data, config, device, checkpoint_path, validate)

    rng = np.random.default_rng(config.seed)
    torch.manual_seed(config.seed)
    episode_count = min(_MAX_HEAD_EPISODE_COUNT, 4 + len(data.windows) // 50)
    episodes = [data.sampler.sample_episode(48, 6, rng).ravel() for _ in range(episode_count)]
    batches = []
    for windows in episodes:
        power = data.read_augmented_power(windows, rng)
        batches.append(_run_in_batches(network.trunk, power, device))
        yield Progress("Fitting the embedding", len(batches), episode_count)
    features, labels = torch.cat(batches), torch.from_numpy(data.labels[np.concatenate(episodes)])
    has_teacher = data.cache.teacher_features is not None
    basis = _build_head_basis(training_network.cpu(), features, has_teacher)
    network.head = fit_projection_head(features, labels, EMBEDDING_SIZE, ridge=2.0, basis=basis)
    network.trunk.fold_batch_norm()
    network.trunk.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return (yield from _embed_cached_windows(network, data, device, rng))


def _embed_cached_windows(
    network: SoundNet, data: TrainingData, device: torch.device, rng: np.random.Generator
) -> Job[_TrainedEncoder]:
    def embed_power(power: Tensor) -> Tensor:
        return torch.as_tensor(network.head(_run_in_batches(network.trunk, power, device)))

    window_count = len(data.labels)
    augmented, clean = [], []
    for windows in np.array_split(np.arange(window_count), window_count // _BATCH_SIZE + 1):
        augmented.append(embed_power(data.read_augmented_power(windows, rng)))
        clean.append(embed_power(data.cache.read_power(windows)))
        yield Progress("Embedding the training data", int(windows[-1]) + 1, window_count)
    return _TrainedEncoder(network, torch.cat(augmented), torch.cat(clean))


def _fit_teacher_head(data: TrainingData) -> _TrainedEncoder:
    if data.cache.teacher_features is None:
        raise ModelError("With --steps 0, training needs a --teacher to fit a head for.")
    head, embeddings = data.fit_teacher_head(_WHISPER_DIMENSIONS)
    return _TrainedEncoder(head, embeddings, embeddings)


def _build_head_basis(network: TrainingNetwork, features: Tensor, has_teacher: bool) -> Tensor:
    """Concatenate the trained heads and the standardised features, each at a set RMS norm."""
    assert network.norm.running_var is not None
    gain = (network.norm.running_var + network.norm.eps).rsqrt()
    projections = [
        (_EPISODIC_WEIGHT, (network.episodic_head.weight.detach() * gain).T),
        (_TRUNK_WEIGHT, compute_standardization(features)),
    ]
    if has_teacher:
        distillation = (network.distillation_head.weight.detach() * gain).T
        projections.insert(0, (_DISTILLATION_WEIGHT, distillation))
    centred = features[:5000] - features.mean(0)
    scaled = [
        weight * projection / (centred @ projection).square().sum(1).mean().sqrt().clamp(min=1e-9)
        for weight, projection in projections
    ]
    return torch.cat(scaled, 1)


def _fit_descriptions(
    corpus: list[CorpusClass], collections: set[int], cache: FeatureCache, embeddings: Tensor
) -> TextProjection:
    is_untransposed = torch.from_numpy(cache.variants == 0)
    classes = torch.from_numpy(cache.classes)[is_untransposed]
    prototypes = compute_class_means(embeddings[is_untransposed], classes, len(corpus))
    class_sizes = classes.bincount(minlength=len(corpus))
    texts = {
        index: read_class_description(entry)
        for index, entry in enumerate(corpus)
        if entry.collection_index in collections
    }
    indices = [index for index, text in texts.items() if text and class_sizes[index]]
    if len(indices) < 2:
        raise ModelError("The --described directories must be among the training directories.")
    return fit_text_projection(
        embed_texts([texts[index] for index in indices]), prototypes[indices], class_sizes[indices]
    )


@torch.no_grad()
def _run_in_batches(
    network: Callable[[Tensor], Tensor], power: Tensor, device: torch.device
) -> Tensor:
    with autocast_bfloat16(device):
        batches = power.split(_BATCH_SIZE)
        return torch.cat([network(batch.to(device)).float().cpu() for batch in batches])


def _hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
