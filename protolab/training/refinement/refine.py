"""From training audio and an initial model to a refined model file."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from protolab.backbones import hub
from protolab.backbones.catalog import SENTENCE_ENCODER
from protolab.backbones.loading import download_backbone, open_backbone
from protolab.backbones.model_file import MODEL_FILENAME, save_model
from protolab.backbones.trained import SoundNetBackbone
from protolab.common.atomic import write_atomically
from protolab.common.jobs import Job, Progress
from protolab.fewshot.errors import ModelUsageError
from protolab.fewshot.space import EmbeddingSpace
from protolab.training import auxiliary_models
from protolab.training.detector.shards import read_shards
from protolab.training.episodes import EpisodeSampler
from protolab.training.refinement.config import RefinementConfig
from protolab.training.refinement.sampling import BLOCK_SIZE
from protolab.training.refinement.student import SENTENCE_SIZE
from protolab.training.refinement.trainer import CorpusEmbeddings, RefinementTrainer
from protolab.training.refinement.waveforms import WaveformStore
from protolab.training.train import WORK_DIRECTORY_NAME


@dataclass(frozen=True)
class RefinementReport:
    config: RefinementConfig
    step_count: int
    head_settings: dict[str, float]
    # 1-shot, 5-shot and 5-shot in noise on the held-out classes, by collection
    initial_accuracies: dict[str, tuple[float, ...]]
    refined_accuracies: dict[str, tuple[float, ...]]


def refine_backbone(
    initial_name: str,
    directories: Sequence[Path],
    output_directory: Path,
    config: RefinementConfig,
    device: torch.device,
) -> Job[RefinementReport]:
    """Write model.safetensors and training.json. An interrupted run resumes when called again.

    Args:
        initial_name: The built-in model's name, or the path of a model from `protolab train`.
        directories: Each holds packed shards or class directories; see `read_shards`.
    """
    if config.steps < 1:
        raise ModelUsageError(f"Refining needs at least 1 step, got steps={config.steps}.")
    initial = open_backbone(initial_name, "cpu")
    if not isinstance(initial, SoundNetBackbone):
        raise ModelUsageError(
            "Only the built-in model, or one from protolab train, can be refined."
        )
    teacher = None
    if config.teacher:
        yield from download_backbone(config.teacher)
        teacher = open_backbone(config.teacher, "cpu").network
    yield Progress("Reading the training audio")
    store = WaveformStore(read_shards(directories), device, config.undescribed_collections)
    sentences = torch.zeros(len(store.classes), SENTENCE_SIZE)
    described = [index for index, item in enumerate(store.classes) if item.description]
    if described and initial.space.text_projection is not None:
        yield from hub.download_model(SENTENCE_ENCODER)
        texts = [store.classes[index].description for index in described]
        sentences[described] = auxiliary_models.embed_texts(texts)

    trainer = RefinementTrainer(store, initial.network, teacher, sentences, config)
    run_key = json.dumps([initial.space.fingerprint, asdict(config), store.clip_ends.tolist()])
    work_directory = output_directory / WORK_DIRECTORY_NAME
    work_directory.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256(run_key.encode()).hexdigest()[:12]
    step_count = yield from trainer.train(work_directory / f"{digest}.safetensors")
    network, head_settings = yield from trainer.fit_network()
    space = yield from fit_space(
        initial.network_space,
        trainer.embed_corpus(network),
        sentences[described],
        store.clip_counts.cpu()[described],
        config.seed,
    )
    before, after = (
        trainer.validation.measure_accuracies(trainer.embed_validation(each))
        for each in (initial.network, network)
    )
    report = RefinementReport(config, step_count, head_settings, before, after)
    save_model(output_directory / MODEL_FILENAME, network, space)
    document = json.dumps(asdict(report), indent=1)
    write_atomically(output_directory / "training.json", document.encode())
    return report


def fit_space(
    initial: EmbeddingSpace,
    embeddings: CorpusEmbeddings,
    sentences: Tensor,
    clip_counts: Tensor,
    seed: int,
) -> Job[EmbeddingSpace]:
    """Fit the relation module, the negative embeddings and the text projection.

    `sentences` and `clip_counts` have one row for each of `embeddings.prototypes`.
    """
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    class_count, example_count, _ = embeddings.examples.shape
    rows = np.arange(class_count * example_count).reshape(class_count, example_count)
    blocks = [list(rows[first : first + BLOCK_SIZE]) for first in range(0, class_count, BLOCK_SIZE)]
    relation_module = yield from auxiliary_models.train_relation_module(
        embeddings.examples.flatten(0, 1), EpisodeSampler(blocks), 2 * class_count, rng
    )
    negative_classes = torch.randperm(class_count)[: auxiliary_models.NEGATIVE_COUNT]
    text_projection = None
    if initial.text_projection is not None:
        text_projection = initial.text_projection.transform(embeddings.transfer)
        if len(sentences):
            text_projection = auxiliary_models.fit_text_projection(
                sentences, embeddings.prototypes, clip_counts, prior=text_projection
            )
    return EmbeddingSpace(
        negative_embeddings=embeddings.examples[negative_classes, 0],
        relation_module=relation_module,
        text_projection=text_projection,
    )
