"""CLAP (Wu et al., 2023) through transformers. Its text encoder gives zero-shot prototypes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from protolab.backbones.base import Backbone, compute_fingerprint
from protolab.backbones.pretrained import load_pretrained
from protolab.backbones.synthetic_negatives import generate_synthetic_negatives
from protolab.fewshot.space import EmbeddingSpace

_NEGATIVE_COUNT = 24
_MAX_TOKEN_COUNT = 77


class _AudioEncoder(nn.Module):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.model = load_pretrained("ClapModel", directory)
        self.extractor = load_pretrained("ClapFeatureExtractor", directory)
        self.is_fused: bool = self.model.config.audio_config.enable_fusion

    def forward(self, windows: Tensor) -> Tensor:
        # CLAP was trained on short clips repeated to ten seconds, so the zero padding is removed.
        clips = [np.trim_zeros(row, "b") if row.any() else row for row in windows.cpu().numpy()]
        inputs = self.extractor(
            clips, sampling_rate=self.extractor.sampling_rate, return_tensors="pt"
        ).to(windows.device)
        # The extractor of a fused model flags one random clip per batch as long. Flagging all of
        # them gives each clip the embedding that it has in a batch of one.
        is_longer = torch.full_like(inputs["is_longer"], self.is_fused)
        outputs = self.model.audio_model(inputs["input_features"].float(), is_longer)
        return normalize(self.model.audio_projection(outputs.pooler_output))


class ClapBackbone(Backbone):
    def __init__(self, name: str, directory: Path, device: torch.device) -> None:
        self._encoder = _AudioEncoder(directory)
        self._tokenizer = load_pretrained("AutoTokenizer", directory)
        projection = self._encoder.model.audio_projection.linear2.weight.numpy().tobytes()
        variant = b"clap-fused" if self._encoder.is_fused else b"clap"
        super().__init__(
            name,
            self._encoder,
            rate=self._encoder.extractor.sampling_rate,
            window_length=self._encoder.extractor.nb_max_samples,
            space=EmbeddingSpace(compute_fingerprint(variant, projection)),
            device=device,
            cpu_batch_size=2,
        )
        negatives = self.embed_sounds(generate_synthetic_negatives(_NEGATIVE_COUNT))
        self.space = replace(self.space, negative_embeddings=negatives)

    @property
    def max_frequency_hz(self) -> float:
        return float(self._encoder.extractor.frequency_max)

    def embed_text(self, texts: Sequence[str]) -> Tensor:
        """Return unit vectors [texts, dimensions] in the audio embedding space."""
        model = self._encoder.model
        tokens = self._tokenizer(
            list(texts),
            padding=True,
            truncation=True,
            max_length=_MAX_TOKEN_COUNT,
            return_tensors="pt",
        ).to(model.device)
        outputs = model.text_model(tokens["input_ids"], tokens["attention_mask"])
        return normalize(model.text_projection(outputs.pooler_output)).cpu()
