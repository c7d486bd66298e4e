"""Describing a class by text, a picture or attributes, for zero-shot classification."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from protolab.backbones import descriptions, hub
from protolab.backbones.catalog import IMAGE_CLASSIFIER, SENTENCE_ENCODER
from protolab.backbones.descriptions import WeightedPhrases
from protolab.common.errors import InvalidValueError
from protolab.common.jobs import Job, Progress
from protolab.domain.transaction import Transaction
from protolab.storage.media import PICTURES, MediaStore

MAX_TEXT_LENGTH = 1000


def build_description(media: MediaStore, text: str, picture: Path | None) -> Job[dict[str, Any]]:
    """Return the `SoundClass` fields to set. Downloads the text and image models if needed."""
    text = text.strip()
    if len(text) > MAX_TEXT_LENGTH:
        raise InvalidValueError(
            f"text must have at most {MAX_TEXT_LENGTH} characters, got {len(text)}."
        )
    parts: list[WeightedPhrases] = [((text, 1.0),)] if text else []
    stored_name = ""
    if picture:
        pixels = descriptions.read_image(picture)
        yield from hub.download_model(IMAGE_CLASSIFIER)
        yield Progress("Analysing the picture")
        parts.append(descriptions.classify_image(pixels))
        stored_name = media.store_bytes(PICTURES, _encode_png(pixels), ".png")
    phrases = tuple((phrase, weight / len(parts)) for part in parts for phrase, weight in part)
    return {
        "description": text,
        "picture": stored_name,
        "weighted_phrases": phrases,
        "sentence_embedding": (yield from embed_phrases(phrases)) if phrases else [],
    }


def embed_phrases(phrases: WeightedPhrases) -> Job[list[float]]:
    yield from hub.download_model(SENTENCE_ENCODER)
    yield Progress("Analysing the description")
    return [round(value, 5) for value in descriptions.embed_weighted_phrases(phrases).tolist()]


def set_attributes(transaction: Transaction, table: Mapping[str, dict[str, str]]) -> None:
    """Replace the attributes of the classes that `table` names, adding any that are new."""
    for name, attributes in table.items():
        transaction.update(transaction.get_or_add_class(name), attributes=attributes)


def _encode_png(pixels: Any) -> bytes:
    from PIL import Image

    output = io.BytesIO()
    Image.fromarray(pixels).save(output, "PNG")
    return output.getvalue()
