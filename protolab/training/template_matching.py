"""The baseline for event detection: spectrogram cross-correlation with the examples."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import numpy as np
import soxr
import torch
from torch import Tensor
from torch.nn import functional

from protolab.audio.io.decode import decode_blocks
from protolab.common.jobs import Job, Progress
from protolab.training.augmentation import import_torchaudio_functional
from protolab.training.event_evaluation import DetectionTask, LabelledEvent, group_by_label

_SAMPLE_RATE = 32_000
_FFT_SIZE = 1024
_HOP_LENGTH = 320
_MEL_BAND_COUNT = 128
_MIN_FREQUENCY_HZ = 30.0
_CONTEXT_FRAMES = 2  # Included in a template on each side of the example
_MAX_SHIFT_FRAMES = 3  # Allowed when two examples are aligned
_THRESHOLD_RATIO = 0.8
_SINGLE_EXAMPLE_THRESHOLD = 0.5
_SUPPRESSION_RADIUS_RATIO = 0.7


def detect_with_templates(task: DetectionTask) -> Job[list[LabelledEvent]]:
    """Detect peaks of the mean normalised correlation with each class's examples.

    The threshold is 0.8 of the examples' median leave-one-out correlation. A detection's
    `confidence` is its correlation, which is not a probability.
    """
    speed = task.protocol.speed or 1.0
    frame_rate = _SAMPLE_RATE / _HOP_LENGTH / speed
    example_spectrograms = {}
    for path in {example.path for example in task.examples}:
        yield Progress("Extracting templates")
        example_spectrograms[path] = _compute_spectrogram(path, speed)
    matchers = {
        label: _TemplateMatcher(examples, example_spectrograms, frame_rate)
        for label, examples in group_by_label(task.examples).items()
    }
    detections = []
    for index, path in enumerate(task.query_paths):
        yield Progress("Matching templates", index, len(task.query_paths))
        spectrogram = example_spectrograms.get(path)
        if spectrogram is None:
            spectrogram = _compute_spectrogram(path, speed)
        for label, matcher in matchers.items():
            for frame, correlation in matcher.find_peaks(spectrogram):
                start, end = frame / frame_rate, (frame + matcher.frame_count) / frame_rate
                detections.append(LabelledEvent(path, start, end, label, correlation))
    return detections


class _TemplateMatcher:
    """One class's templates, each as long as its median example."""

    def __init__(
        self, examples: Sequence[LabelledEvent], spectrograms: dict[Path, Tensor], frame_rate: float
    ) -> None:
        duration = median(example.end - example.start for example in examples)
        self.frame_count = max(2, round(duration * frame_rate))
        margin = _CONTEXT_FRAMES + _MAX_SHIFT_FRAMES
        regions = [
            _slice_padded(
                spectrograms[example.path],
                start=round(example.start * frame_rate) - margin,
                length=self.frame_count + 2 * margin,
            )
            for example in examples
        ]
        templates = torch.stack(regions)[:, :, _MAX_SHIFT_FRAMES:-_MAX_SHIFT_FRAMES]
        centred = templates - templates.mean((1, 2), keepdim=True)
        self._templates = functional.normalize(centred.flatten(1)).view_as(templates)
        self._threshold = _SINGLE_EXAMPLE_THRESHOLD
        if len(examples) > 1:
            shift_count = 2 * _MAX_SHIFT_FRAMES + 1
            pairwise = torch.stack(
                [self._correlate(region)[:, :shift_count].amax(1) for region in regions]
            )
            leave_one_out = (pairwise.sum(1) - pairwise.diag()) / (len(examples) - 1)
            self._threshold = _THRESHOLD_RATIO * float(leave_one_out.median())

    def find_peaks(self, spectrogram: Tensor) -> list[tuple[int, float]]:
        """Return the onset frame and correlation of each local maximum above the threshold."""
        scores = self._correlate(spectrogram).mean(0)
        radius = max(2, int(self.frame_count * _SUPPRESSION_RADIUS_RATIO))
        maxima = functional.max_pool1d(scores[None], 2 * radius + 1, 1, radius)[0]
        frames = torch.nonzero((scores == maxima) & (scores > self._threshold))[:, 0]
        return list(zip((frames + _CONTEXT_FRAMES).tolist(), scores[frames].tolist(), strict=True))

    def _correlate(self, spectrogram: Tensor) -> Tensor:
        """Map [bands, frames] to the Pearson correlation at each offset, [templates, frames]."""
        width = self._templates.shape[2]
        padded = functional.pad(spectrogram, (0, width - 1))
        sums, squared_sums = (
            functional.avg_pool1d(values.sum(0)[None], width, 1) * width
            for values in (padded, padded.square())
        )
        scatter = squared_sums - sums.square() / self._templates[0].numel()
        return functional.conv1d(padded, self._templates) / scatter.clamp(min=1e-6).sqrt()


def _slice_padded(spectrogram: Tensor, start: int, length: int) -> Tensor:
    """Return `length` frames from `start`, with zeros outside the spectrogram."""
    frames = spectrogram[:, max(0, start) : start + length]
    left_padding = max(0, -start)
    return functional.pad(frames, (left_padding, length - left_padding - frames.shape[1]))


def _compute_spectrogram(path: Path, speed: float) -> Tensor:
    """Return the log-mel level above each band's median, [bands, frames]."""
    filters = import_torchaudio_functional().melscale_fbanks(
        _FFT_SIZE // 2 + 1, _MIN_FREQUENCY_HZ, _SAMPLE_RATE / 2, _MEL_BAND_COUNT, _SAMPLE_RATE,
        mel_scale="slaney",
    )  # fmt: skip
    window = torch.hann_window(_FFT_SIZE)
    buffered, blocks = torch.zeros((_FFT_SIZE - _HOP_LENGTH) // 2), []
    for samples in _read_resampled(path, round(_SAMPLE_RATE / speed)):
        buffered = torch.cat([buffered, torch.from_numpy(samples)])
        if len(buffered) >= _FFT_SIZE:
            frames = buffered.unfold(0, _FFT_SIZE, _HOP_LENGTH)
            blocks.append(torch.fft.rfft(frames * window).abs().square() @ filters)
            buffered = buffered[len(frames) * _HOP_LENGTH :]
    power = torch.cat(blocks)
    levels = (power / power.max().clamp(min=1e-20) + 1e-8).log10()
    return (levels - levels[::4].median(0).values).clamp(0, 5).T.contiguous()


def _read_resampled(path: Path, sample_rate: int) -> Iterator[np.ndarray]:
    """Yield a file's samples in blocks, followed by enough zeros to complete the last frame."""
    resampler = None
    for block in decode_blocks(path):
        resampler = resampler or soxr.ResampleStream(block.sample_rate, sample_rate, 1)
        yield resampler.resample_chunk(block.samples)
    if resampler is not None:
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    yield np.zeros(_FFT_SIZE - _HOP_LENGTH, np.float32)
