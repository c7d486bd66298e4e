"""A backbone from an ONNX file that takes a waveform, such as YAMNet, BirdNET or Perch."""

from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from protolab.audio.sound import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from protolab.backbones.base import Backbone, compute_fingerprint
from protolab.backbones.hub import require_extra
from protolab.backbones.synthetic_negatives import generate_synthetic_negatives
from protolab.common.errors import ModelError, UnknownSampleRateError
from protolab.fewshot.space import EmbeddingSpace

_MAX_WINDOW_SECONDS = 30
_MAX_EMBEDDING_SIZE = 2048  # A wider output is taken for class scores.


@dataclass(frozen=True)
class _InputFormat:
    sample_rate: int
    window_length: int
    peak_amplitude: float = 1.0


_YAMNET = _InputFormat(16_000, 15_600)  # A longer input is padded to a second patch.
_BIRDNET_2 = _InputFormat(48_000, 144_000)
_BIRDNET_3 = _InputFormat(32_000, 96_000)
_PERCH = _InputFormat(32_000, 160_000, peak_amplitude=0.25)


class _OnnxNetwork(nn.Module):
    def __init__(self, session: Any, output_name: str, peak_amplitude: float) -> None:
        super().__init__()
        self._session, self._output_name = session, output_name
        self._input = session.get_inputs()[0]
        self._peak_amplitude = np.float32(peak_amplitude)
        self.mean = torch.zeros(1)

    def forward(self, windows: Tensor) -> Tensor:
        shape = [1] * (len(self._input.shape) - 1) + [-1]
        embeddings = []
        for window in windows.numpy() * self._peak_amplitude:
            inputs = {self._input.name: window.reshape(shape)}
            (output,) = self._session.run([self._output_name], inputs)
            embeddings.append(np.asarray(output, np.float32).reshape(-1, output.shape[-1]).mean(0))
        return normalize(normalize(torch.from_numpy(np.stack(embeddings)).nan_to_num()) - self.mean)


def read_onnx_model(path: Path) -> bytes:
    """Return the model as one self-contained file, with any external weights inlined."""
    require_extra("onnx", "onnx", "onnxruntime")
    import onnx

    try:
        return onnx.load(path, format="protobuf").SerializeToString()
    except Exception as error:  # protobuf's and onnx's exceptions have no common base class.
        raise ModelError(f"{path.name} cannot be read as an ONNX model: {error}") from error


def load_onnx(name: str, path: Path, sample_rate: int | None) -> Backbone:
    """Load a backbone that runs on the CPU. `sample_rate` overrides the model's own."""
    data = read_onnx_model(path)
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    try:
        session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
        input_format = _resolve_input_format(session, sample_rate, path)
        output = max(session.get_outputs(), key=_rank_output)
        network = _OnnxNetwork(session, output.name, input_format.peak_amplitude)
        backbone = Backbone(
            name,
            network,
            rate=input_format.sample_rate,
            window_length=input_format.window_length,
            space=EmbeddingSpace(compute_fingerprint(data, repr(astuple(input_format)).encode())),
            device=torch.device("cpu"),
            cpu_batch_size=2,
        )
        # Non-negative embeddings have high cosines with each other unless they are centred.
        network.mean = backbone.embed_sounds(generate_synthetic_negatives()).mean(0)
        negatives = backbone.embed_sounds(generate_synthetic_negatives())
    except ModelError:
        raise
    except Exception as error:  # onnxruntime's exceptions have no common base class.
        raise ModelError(f"{path.name} cannot be run on a waveform: {error}") from error
    backbone.space = replace(backbone.space, negative_embeddings=negatives)
    if not _is_named_embedding(output) and negatives.shape[1] > _MAX_EMBEDDING_SIZE:
        backbone.notes.append(
            f"The ONNX model has no embedding output, so its {negatives.shape[1]:,} class scores "
            "are used. A version that outputs embeddings is likely to be more accurate."
        )
    return backbone


def _resolve_input_format(session: Any, sample_rate: int | None, path: Path) -> _InputFormat:
    inputs = session.get_inputs()
    if len(inputs) != 1 or any(isinstance(size, int) and size > 1 for size in inputs[0].shape[:-1]):
        raise ModelError(f"{path.name} must have one input, a mono waveform.")
    length = _get_width(inputs[0])
    known_format = _recognize_model(length, [_get_width(each) for each in session.get_outputs()])
    metadata = session.get_modelmeta().custom_metadata_map
    sample_rate = sample_rate or int(metadata.get("sample_rate", 0))
    if known_format and sample_rate in (0, known_format.sample_rate):
        return known_format
    if not sample_rate:
        raise UnknownSampleRateError(
            f"{path.name} does not state its sample rate. Add it to the name: {path.name}@16000"
        )
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise ModelError(
            f"The sample rate of {path.name} must be between {MIN_SAMPLE_RATE} and "
            f"{MAX_SAMPLE_RATE} Hz, got {sample_rate}."
        )
    if length > _MAX_WINDOW_SECONDS * sample_rate:
        raise ModelError(
            f"The input of {path.name} must be at most {_MAX_WINDOW_SECONDS} s long, "
            f"got {length} samples at {sample_rate} Hz."
        )
    return _InputFormat(sample_rate, window_length=length or sample_rate)


def _recognize_model(length: int, output_widths: list[int]) -> _InputFormat | None:
    """Identify a published model by its input length (0 if dynamic) and its output widths."""
    has_species_scores = max(output_widths) > 10_000
    if length == _YAMNET.window_length or (not length and output_widths == [521, 1024, 64]):
        return _YAMNET
    if length == _BIRDNET_2.window_length:
        return _BIRDNET_2
    if length == _PERCH.window_length and {1280, 1536} & set(output_widths):
        return _PERCH
    is_birdnet_3_input = length == _BIRDNET_3.window_length or (not length and has_species_scores)
    return _BIRDNET_3 if is_birdnet_3_input and 1280 in output_widths else None


def _rank_output(output: Any) -> tuple[bool, int, int]:
    """Prefer an output named as an embedding, then a low rank, then the widest but for scores."""
    width = _get_width(output)
    embedding_width = width if width <= _MAX_EMBEDDING_SIZE else 0
    return _is_named_embedding(output), -max(2, len(output.shape)), embedding_width


def _is_named_embedding(output: Any) -> bool:
    return "embed" in output.name.lower()


def _get_width(argument: Any) -> int:
    """Return the size of the last axis of a graph input or output, or 0 if it is dynamic."""
    return argument.shape[-1] if argument.shape and isinstance(argument.shape[-1], int) else 0
