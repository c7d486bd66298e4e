"""Describing a class by text, by an image or by attributes, for zero-shot use."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from protolab.backbones import hub
from protolab.backbones.catalog import IMAGE_CLASSIFIER, SENTENCE_ENCODER
from protolab.common.errors import ProjectError
from protolab.common.jobs import Job, Progress
from protolab.domain.records import SoundClass
from protolab.formats.attributes import read_attributes
from protolab.storage.media import PICTURES
from protolab.viewmodels.workspace import Workspace

__all__ = [
    "build_description",
    "get_image_path",
    "measure_download_megabytes",
    "read_attributes",
    "save_attributes",
]


def get_image_path(workspace: Workspace, sound_class: SoundClass) -> Path | None:
    directory = workspace.media.directory / PICTURES
    return directory / sound_class.picture if sound_class.picture else None


def measure_download_megabytes(has_image: bool) -> Job[int]:
    """Return the size of the models that a description needs and the machine lacks."""
    yield Progress("")
    models = [SENTENCE_ENCODER, IMAGE_CLASSIFIER] if has_image else [SENTENCE_ENCODER]
    return sum(model.size_megabytes for model in models if not hub.find_cached_model(model))


def build_description(
    workspace: Workspace, text: str, image_path: Path | None
) -> Job[dict[str, Any]]:
    """Return the fields of `SoundClass` that the description sets."""
    if workspace.read_only_reason:
        raise ProjectError(workspace.read_only_reason)
    from protolab.services.classification import descriptions

    return (yield from descriptions.build_description(workspace.media, text, image_path))


def save_attributes(workspace: Workspace, attributes: Mapping[str, dict[str, str]]) -> None:
    """Set the attributes of each named class, adding those that do not exist."""
    with workspace.edit("Attributes") as transaction:
        for name, values in attributes.items():
            transaction.update(transaction.get_or_add_class(name), attributes=values)
