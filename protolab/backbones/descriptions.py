"""Sentence embeddings of class descriptions, from text or an image.

An image is represented by the labels that an image classifier assigns to it, so that images and
text share one projection into the audio embedding space.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from protolab.backbones import hub
from protolab.backbones.catalog import IMAGE_CLASSIFIER, SENTENCE_ENCODER
from protolab.backbones.pretrained import load_pretrained
from protolab.common.errors import ModelError

type WeightedPhrases = tuple[tuple[str, float], ...]  # The weights sum to 1.
_IMAGE_LABEL_COUNT = 5
_IMAGE_SIZE = (224, 224)
_IMAGE_FORMATS = ["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF"]
_MAX_TOKEN_COUNT = 256

_load_cached = cache(load_pretrained)


@torch.no_grad()
def embed_sentences(texts: Sequence[str]) -> Tensor:
    """Return unit vectors [texts, 384], mean-pooled over tokens as in the encoder's training."""
    directory = hub.require_cached_model(SENTENCE_ENCODER)
    tokens = _load_cached("AutoTokenizer", directory)(
        list(texts), padding=True, truncation=True, max_length=_MAX_TOKEN_COUNT, return_tensors="pt"
    )
    hidden_states = _load_cached("BertModel", directory)(**tokens).last_hidden_state
    return normalize((hidden_states * tokens["attention_mask"][:, :, None]).sum(1))


def embed_weighted_phrases(phrases: WeightedPhrases) -> Tensor:
    texts, weights = zip(*phrases, strict=True)
    return normalize(torch.tensor(weights) @ embed_sentences(texts), dim=0)


@torch.no_grad()
def classify_image(pixels: np.ndarray) -> WeightedPhrases:
    """Return the most probable ImageNet labels of the output of `read_image`."""
    model = _load_cached("ViTForImageClassification", hub.require_cached_model(IMAGE_CLASSIFIER))
    inputs = torch.tensor(pixels).permute(2, 0, 1)[None] / 127.5 - 1
    probabilities, label_ids = model(inputs).logits[0].softmax(0).topk(_IMAGE_LABEL_COUNT)
    labels = [model.config.id2label[label_id] for label_id in label_ids.tolist()]
    return tuple(zip(labels, (probabilities / probabilities.sum()).tolist(), strict=True))


def read_image(path: Path) -> np.ndarray:
    """Return uint8 [224, 224, 3], with the EXIF orientation applied and padded with white."""
    hub.require_extra("models", "PIL")
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=_IMAGE_FORMATS) as image:
            oriented = ImageOps.exif_transpose(image).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "use a PNG, JPEG or WebP file"
        raise ModelError(f"{path.name} cannot be read as an image: {cause}.") from error
    padded = ImageOps.pad(oriented, _IMAGE_SIZE, color=(255, 255, 255, 0))
    opaque = Image.alpha_composite(Image.new("RGBA", _IMAGE_SIZE, "white"), padded)
    return np.asarray(opaque.convert("RGB"))
