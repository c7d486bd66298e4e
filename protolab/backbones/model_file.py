"""The safetensors file of a trained model: its network and its embedding space, in float16."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from protolab.backbones import tensor_keys
from protolab.backbones.base import compute_fingerprint
from protolab.backbones.network import ProjectionHead, SoundNet
from protolab.common.atomic import write_atomically
from protolab.common.errors import ModelError
from protolab.fewshot.relation import RelationModule
from protolab.fewshot.space import EmbeddingSpace
from protolab.fewshot.zero_shot import TextProjection

MODEL_FILENAME = "model.safetensors"
_MAX_FILE_BYTES = 200_000_000
_STORED_KEYS: dict[type[nn.Module], dict[str, str]] = {
    SoundNet: tensor_keys.SOUND_NET_KEYS,
    ProjectionHead: tensor_keys.PROJECTION_HEAD_KEYS,
    RelationModule: tensor_keys.RELATION_MODULE_KEYS,
    TextProjection: tensor_keys.TEXT_PROJECTION_KEYS,
}


@dataclass(frozen=True)
class ModelFile:
    network: SoundNet | ProjectionHead  # A head alone belongs to a pretrained encoder.
    space: EmbeddingSpace


def serialize_model(network: SoundNet | ProjectionHead, space: EmbeddingSpace) -> bytes:
    tensors = {}
    if space.negative_embeddings is not None:
        tensors[tensor_keys.NEGATIVE_EMBEDDINGS_KEY] = space.negative_embeddings
    for module in (network, space.relation_module, space.text_projection):
        if module is not None:
            stored_keys = _STORED_KEYS[type(module)]
            tensors |= {stored_keys[key]: value for key, value in module.state_dict().items()}
    return save({key: value.cpu().half().contiguous() for key, value in tensors.items()})


def save_model(path: Path, network: SoundNet | ProjectionHead, space: EmbeddingSpace) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, serialize_model(network, space))


def read_model(path: Path) -> ModelFile:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise create_invalid_model_error(path)
        return _deserialize_model(path.read_bytes())
    except OSError as error:
        raise ModelError(f"The model {path} cannot be read: {error.strerror}.") from error
    except (SafetensorError, KeyError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise create_invalid_model_error(path) from error


def create_invalid_model_error(path: Path) -> ModelError:
    return ModelError(f"{path} is damaged, or is not a model made by protolab train.")


def _deserialize_model(data: bytes) -> ModelFile:
    tensors = {key: value.float() for key, value in load(data).items()}
    if not all(value.sum().isfinite() for value in tensors.values()):
        raise ValueError("A tensor is not finite.")
    negative_embeddings = tensors[tensor_keys.NEGATIVE_EMBEDDINGS_KEY]
    network: SoundNet | ProjectionHead
    if state := _extract_state(tensors, ProjectionHead):
        network = ProjectionHead(**state)
    else:
        network = SoundNet()
        network.load_state_dict(_extract_state(tensors, SoundNet))
    relation_module = None
    if state := _extract_state(tensors, RelationModule):
        relation_module = RelationModule(negative_embeddings.shape[1]).requires_grad_(False)
        relation_module.load_state_dict(state)
    text_state = _extract_state(tensors, TextProjection)
    space = EmbeddingSpace(
        fingerprint=compute_fingerprint(data),
        negative_embeddings=negative_embeddings,
        relation_module=relation_module,
        text_projection=TextProjection(**text_state) if text_state else None,
    )
    return ModelFile(network, space)


def _extract_state(
    tensors: Mapping[str, Tensor], module_type: type[nn.Module]
) -> dict[str, Tensor]:
    """Return the stored tensors of `module_type`, by `state_dict` key."""
    stored_keys = _STORED_KEYS[module_type]
    return {key: tensors[stored] for key, stored in stored_keys.items() if stored in tensors}
