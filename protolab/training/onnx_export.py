"""Exporting a classifier as one ONNX file, traced from the code that the app runs."""

import copy
import io
import json
import warnings

import torch
from torch import Tensor, nn
from torch.nn import functional

from protolab.audio.dsp.windows import split_into_windows
from protolab.backbones.base import Backbone, pool_windows
from protolab.backbones.network import HOP_LENGTH, SAMPLE_RATE, MelPower, SoundNet
from protolab.backbones.sequence import SequenceEncoder, append_descriptors
from protolab.common.errors import ModelError
from protolab.fewshot.classifier import FewShotClassifier


class FourierConvolution(nn.Module):
    """The short-time Fourier transform as a convolution, which every ONNX runtime supports."""

    def __init__(self, window: Tensor) -> None:
        super().__init__()
        basis = torch.fft.rfft(torch.diag(window)).T
        self.kernels = torch.cat([basis.real, basis.imag])[:, None]
        self._bin_count = len(basis)

    def forward(self, padded: Tensor, hop_length: int) -> Tensor:
        """Map [batch, samples] to the power [batch, hops, bins]."""
        squares = functional.conv1d(padded[:, None], self.kernels, stride=hop_length).square()
        return (squares[:, : self._bin_count] + squares[:, self._bin_count :]).transpose(1, 2)


class _ConvolutionalMelPower(MelPower):
    def __init__(self, mel: MelPower) -> None:
        super().__init__()
        self.filters = mel.filters
        self.power_spectrum = FourierConvolution(mel.window)

    def compute_band_power(self, padded: Tensor, hop_length: int = HOP_LENGTH) -> Tensor:
        power: Tensor = self.power_spectrum(padded, hop_length)
        return power @ self.filters


class _WaveformClassifier(nn.Module):
    def __init__(self, network: SoundNet, classifier: FewShotClassifier) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).cpu()
        self.network.mel = _ConvolutionalMelPower(self.network.mel)
        self.sequence_encoder = SequenceEncoder(self.network.mel, torch)
        # Only the weights of registered submodules are exported.
        self.relation_module = classifier.space.relation_module
        self._classifier = classifier

    def forward(self, waveform: Tensor) -> tuple[Tensor, ...]:
        windows, weights = split_into_windows(waveform, SAMPLE_RATE, SAMPLE_RATE, torch)
        pooled = pool_windows(self.network(windows), weights[None])
        embedding = append_descriptors(pooled, self.sequence_encoder(waveform)[None])
        scores = self._classifier.compute_scores(
            self._classifier.support_set.compare_queries(embedding)
        )
        probabilities, _, best_class, familiarity, _, is_accepted = (field[0] for field in scores)
        return probabilities, ~is_accepted, familiarity, torch.where(is_accepted, best_class, -1)


def require_exportable_network(backbone: Backbone) -> SoundNet:
    if not isinstance(backbone.network, SoundNet):
        raise ModelError(
            "Only the built-in model, or one adapted or trained from it, exports to ONNX."
        )
    return backbone.network


def trace_waveform_model(
    module: nn.Module, output_axes: dict[str, dict[int, str]], sample_rate: int, labels: list[str]
) -> bytes:
    """Return an ONNX model whose metadata holds `sample_rate` and, as `classes`, `labels`.

    `output_axes` has the name of each output, in order, with its dynamic axes.
    """
    import onnx

    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module.eval(),
            (torch.randn(3 * SAMPLE_RATE),),
            buffer,  # type: ignore[arg-type]
            input_names=["waveform"],
            output_names=list(output_axes),
            dynamic_axes={"waveform": {0: "samples"}, **output_axes},
            opset_version=17,
            # The dynamo exporter cannot trace data-dependent shapes. This one is deprecated, so
            # the `onnx` extra has an upper bound on torch.
            dynamo=False,
        )
    # Without stored shapes, ONNX Runtime can mistake two data-dependent sizes for the same one.
    model = onnx.shape_inference.infer_shapes(buffer.getvalue())
    metadata = {"sample_rate": str(sample_rate), "classes": json.dumps(labels)}
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()


def serialize_classifier(network: SoundNet, classifier: FewShotClassifier, speed: float) -> bytes:
    return trace_waveform_model(
        _WaveformClassifier(network, classifier),
        output_axes={
            name: {} for name in ("probabilities", "none_of_these", "familiarity", "label")
        },
        # Input at a higher sample rate than the network's is equivalent to slower playback.
        sample_rate=round(SAMPLE_RATE / speed),
        labels=classifier.names,
    )
