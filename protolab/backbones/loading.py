"""Resolving a backbone's name or path."""

import os
import re
from pathlib import Path

from protolab.backbones import hub
from protolab.backbones.base import Backbone
from protolab.backbones.catalog import BACKBONES, BUILT_IN, CLAP
from protolab.backbones.clap import ClapBackbone
from protolab.backbones.concatenation import ConcatenatedBackbone
from protolab.backbones.devices import select_device
from protolab.backbones.model_file import MODEL_FILENAME
from protolab.backbones.onnx_model import load_onnx
from protolab.backbones.trained import load_trained, load_whisper
from protolab.common.jobs import Job, run_job
from protolab.common.report import logger
from protolab.common.resources import get_resource_path
from protolab.fewshot.errors import ModelUsageError


def load_backbone(
    name: str | os.PathLike[str] | None = None, device: str | None = None
) -> Backbone:
    """Load the built-in model, or another by name or path. A named one is downloaded if needed.

    Args:
        device: "cpu", "cuda" or "mps"; by default, the fastest available.
    """
    name = os.fspath(name or BUILT_IN)
    run_job(download_backbone(name))
    backbone = open_backbone(name, device)
    for note in backbone.notes:
        logger.warning("%s", note)
    return backbone


def download_backbone(name: str) -> Job[None]:
    for part in split_backbone_name(name):
        if part in BACKBONES:
            yield from hub.download_model(BACKBONES[part])


def split_backbone_name(name: str) -> list[str]:
    """Split the concatenation `a+b` into its parts, unless `name` is an existing path."""
    return [name] if os.path.exists(parse_model_path(name)[0]) else name.split("+")


def parse_model_path(name: str) -> tuple[Path, int | None]:
    """Return the path and the sample rate of `FILE.onnx@RATE`; any other name has no rate."""
    match = re.fullmatch(r"(.+\.onnx)@([0-9]{1,7})", name, re.IGNORECASE)
    return (Path(match[1]), int(match[2])) if match else (Path(name), None)


def open_backbone(name: str, device: str | None = None, base_directory: Path = Path()) -> Backbone:
    """Load a backbone without downloading. A relative path is resolved in `base_directory`."""
    if len(parts := split_backbone_name(name)) > 1:
        return ConcatenatedBackbone([open_backbone(part, device, base_directory) for part in parts])
    torch_device = select_device(device)
    if name == BUILT_IN:
        return load_trained(name, get_resource_path("model", MODEL_FILENAME), torch_device)
    if name in BACKBONES:
        load = ClapBackbone if name == CLAP.name else load_whisper
        return load(name, hub.require_cached_model(BACKBONES[name]), torch_device)
    path, sample_rate = parse_model_path(name)
    path = base_directory / path
    if not path.exists():
        known_names = ", ".join([BUILT_IN, *BACKBONES])
        raise ModelUsageError(f"There is no model “{name}”. Give a path, or one of: {known_names}.")
    if path.suffix.lower() == ".onnx":
        return load_onnx(name, path, sample_rate)
    if (path / "preprocessor_config.json").exists():
        hub.require_extra("models", "transformers")
        return ClapBackbone(name, path, torch_device)
    return load_trained(name, path / MODEL_FILENAME if path.is_dir() else path, torch_device)
