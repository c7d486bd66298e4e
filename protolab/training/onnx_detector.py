"""Exporting a detector as one ONNX file: a waveform in, events out."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from protolab.detection import tensor_selection
from protolab.detection.frames import LOOKAHEAD_FRAMES, TRAILING_FRAMES, get_frame_seconds
from protolab.detection.network.encoder import (
    ENCODER_LOOKAHEAD_FRAMES,
    dequantize_frames,
    quantize_frames,
)
from protolab.detection.network.frontend import FRAME_LENGTH, HOP_LENGTH, SAMPLE_RATE, WINDOW_MARGIN
from protolab.detection.network.model import DetectorNetwork
from protolab.detection.network.proposals import stack_templates
from protolab.detection.scoring import (
    LAG_FRAMES,
    MIN_LOGIT,
    PreparedClass,
    find_candidate_ends,
    verify_candidates,
)
from protolab.detection.selection import ClassRule
from protolab.detection.tensor_selection import END, HIGH_HZ, LOW_HZ, SCORE, START
from protolab.training.onnx_export import FourierConvolution, trace_waveform_model

_OUTPUT_NAMES = ("start", "end", "label", "confidence", "low_hz", "high_hz")


class _ExportableOperators(TorchFunctionMode):
    """Replaces operators that the exporter lacks, or whose negative axes it mistranslates."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function == Tensor.mT.__get__:  # type: ignore[attr-defined]
            return args[0].transpose(-1, -2)
        if function is Tensor.unflatten:
            tensor, axis, sizes = args
            axis %= tensor.dim()
            return tensor.reshape(*tensor.shape[:axis], *sizes, *tensor.shape[axis + 1 :])
        if function is Tensor.movedim:
            tensor, source, destination = args
            return tensor.movedim(source % tensor.dim(), destination % tensor.dim())
        return function(*args, **(kwargs or {}))


class _WaveformDetector(nn.Module):
    def __init__(
        self,
        network: DetectorNetwork,
        classes: Sequence[PreparedClass],
        rules: Mapping[int, ClassRule],
    ) -> None:
        super().__init__()
        self.network, self._classes, self._rules = network, classes, rules
        self.power_spectrum = FourierConvolution(network.encoder.front_end.window)
        self._template = stack_templates([entry.model.template for entry in classes])
        self._frame_seconds = get_frame_seconds(classes[0].speed)

    def forward(self, waveform: Tensor) -> tuple[Tensor, ...]:
        with _ExportableOperators():
            return self._detect_events(waveform)

    def _detect_events(self, waveform: Tensor) -> tuple[Tensor, ...]:
        frames = self._encode_waveform(waveform)
        scores = self.network.head(frames, self._template)
        duration = torch.ones_like(waveform).double().sum() / FRAME_LENGTH * self._frame_seconds
        candidates = {
            entry.class_id: self._find_candidates(entry, frames, scores[index], duration)
            for index, entry in enumerate(self._classes)
        }
        parts = [
            tensor_selection.select_class_events(rule, candidates) for rule in self._rules.values()
        ]
        events = torch.cat(parts)
        labels = torch.cat([part[:, 0].long() * 0 + index for index, part in enumerate(parts)])
        order = events[:, START].argsort()[: -len(parts)]  # Without the sentinels
        events = events.index_select(0, order)
        scores_and_bounds = (events[:, column].float() for column in (SCORE, LOW_HZ, HIGH_HZ))
        return events[:, START], events[:, END], labels.index_select(0, order), *scores_and_bounds

    def _encode_waveform(self, waveform: Tensor) -> Tensor:
        """Pad as `Resampler` does, and return the frames that `FrameStream` would."""
        samples = waveform - waveform[:1]
        silence = samples[-1:].expand((TRAILING_FRAMES + LOOKAHEAD_FRAMES) * FRAME_LENGTH)
        padded = F.pad(torch.cat([samples, silence]), (WINDOW_MARGIN, 0))
        encoder = self.network.encoder
        mel_power = self.power_spectrum(padded[None], HOP_LENGTH) @ encoder.front_end.filters
        frames = encoder.encode_mel_power(mel_power[:, : mel_power.shape[1] // 2 * 2])
        return dequantize_frames(quantize_frames(frames[0, :-ENCODER_LOOKAHEAD_FRAMES]))

    def _find_candidates(
        self, entry: PreparedClass, frames: Tensor, scores: Tensor, duration: Tensor
    ) -> Tensor:
        ends = find_candidate_ends(entry, scores)[:-LAG_FRAMES].nonzero()[:, 0] + 1
        # A placeholder keeps the verifier's input from being empty.
        ends = torch.cat([ends, torch.ones(1, dtype=torch.long)])
        rows = verify_candidates(self.network, entry, frames, scores, ends)[:-1].double()
        times = (rows[:, :SCORE] * self._frame_seconds).minimum(duration)
        # A candidate below every threshold can neither be reported nor suppress one that is.
        threshold = min(min(rule.info.threshold for rule in self._rules.values()), 0.999)
        offset = max(rule.logit_offset for rule in self._rules.values())
        min_logit = max(MIN_LOGIT, math.log(threshold / (1 - threshold)) - offset)
        is_kept = (rows[:, SCORE] > min_logit) & (times[:, START] < duration)
        return tensor_selection.filter_events(torch.cat([times, rows[:, SCORE:]], 1), is_kept)


def serialize_detector(
    network: DetectorNetwork, classes: Sequence[PreparedClass], rules: Mapping[int, ClassRule]
) -> bytes:
    """Return an ONNX model of `classes`, which must all have the same speed."""
    return trace_waveform_model(
        _WaveformDetector(network, classes, rules),
        output_axes={name: {0: "events"} for name in _OUTPUT_NAMES},
        sample_rate=round(SAMPLE_RATE / classes[0].speed),
        labels=[rule.info.label for rule in rules.values()],
    )
