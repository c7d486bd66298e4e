"""Streaming conversion of audio to the detector's quantized frames."""

import numpy as np
import soxr
import torch
from torch import Tensor

from protolab.audio.sound import Samples, Sound
from protolab.detection.network.encoder import (
    ENCODER_CONTEXT_FRAMES,
    ENCODER_LOOKAHEAD_FRAMES,
    FRAME_SIZE,
    FrameEncoder,
    quantize_frames,
)
from protolab.detection.network.frontend import (
    FRAME_LENGTH,
    FRAME_RATE,
    MEL_BAND_COUNT,
    SAMPLE_RATE,
    WINDOW_MARGIN,
)

# Frames of audio that must precede and follow a frame, with the analysis window's margin
CONTEXT_FRAMES = ENCODER_CONTEXT_FRAMES + 1
LOOKAHEAD_FRAMES = ENCODER_LOOKAHEAD_FRAMES + 1
# Silence after the end of a stream, in which the end of a final event becomes observable
TRAILING_FRAMES = 10

_MEL_BATCH_FRAMES = 100
_ENCODER_BATCH_FRAMES = 500


def get_frame_seconds(speed: float) -> float:
    """Return the duration of one frame in the original audio."""
    return speed / FRAME_RATE


class Resampler:
    """Converts a stream, played at `speed`, to the network's sample rate.

    The first sample is subtracted from all, so that a DC offset is not a step at the start.
    """

    def __init__(self, sample_rate: int, speed: float) -> None:
        input_rate = sample_rate * speed
        self._stream = (
            None if input_rate == SAMPLE_RATE else soxr.ResampleStream(input_rate, SAMPLE_RATE, 1)
        )
        self._offset: np.float32 | None = None
        self._last_sample = np.float32(0)
        self._trailing_length = round(
            (TRAILING_FRAMES + LOOKAHEAD_FRAMES) * sample_rate * get_frame_seconds(speed)
        )

    def process_block(self, samples: Samples) -> Samples:
        if len(samples) == 0:
            return samples
        if self._offset is None:
            self._offset = samples[0]
        samples = samples - self._offset
        self._last_sample = samples[-1]
        return self._resample(samples, is_last=False)

    def flush(self) -> Samples:
        """Return the remaining samples, followed by silence for `TRAILING_FRAMES` frames."""
        silence = np.full(self._trailing_length, self._last_sample, np.float32)
        return self._resample(silence, is_last=True)

    def _resample(self, samples: Samples, is_last: bool) -> Samples:
        if self._stream is None:
            return samples
        return np.asarray(self._stream.resample_chunk(samples, is_last), np.float32)


class FrameStream:
    """Encodes samples at `SAMPLE_RATE`. The first `skipped_count` frames are context only."""

    def __init__(self, encoder: FrameEncoder, skipped_count: int = 0) -> None:
        self._encoder = encoder
        self._samples = np.zeros(FRAME_LENGTH, np.float32)  # Starts one frame before the next
        self._mel_power = torch.zeros(1, 0, MEL_BAND_COUNT)  # Two hops for each frame
        self._next_index = skipped_count  # In frames of `_mel_power`

    @torch.inference_mode()
    def process_block(self, samples: Samples) -> Tensor:
        """Return the int8 frames [frames, `FRAME_SIZE`] whose lookahead is complete."""
        self._append_mel_power(samples)
        end_index = self._mel_power.shape[1] // 2 - ENCODER_LOOKAHEAD_FRAMES
        parts = [torch.zeros(0, FRAME_SIZE, dtype=torch.int8)]
        for first in range(self._next_index, end_index, _ENCODER_BATCH_FRAMES):
            count = min(_ENCODER_BATCH_FRAMES, end_index - first)
            origin = max(0, first - ENCODER_CONTEXT_FRAMES)
            mel_power = self._mel_power[
                :, 2 * origin : 2 * (first + count + ENCODER_LOOKAHEAD_FRAMES)
            ]
            frames = self._encoder.encode_mel_power(mel_power, first - origin)
            parts.append(quantize_frames(frames[0, :count]))
        self._next_index = max(self._next_index, end_index)
        discarded_count = max(0, end_index - ENCODER_CONTEXT_FRAMES)
        self._mel_power = self._mel_power[:, 2 * discarded_count :]
        self._next_index -= discarded_count
        return torch.cat(parts)

    def _append_mel_power(self, samples: Samples) -> None:
        samples = np.concatenate([self._samples, samples])
        frame_count = max(0, (len(samples) - WINDOW_MARGIN) // FRAME_LENGTH - 1)
        parts = [self._mel_power]
        for first in range(0, frame_count, _MEL_BATCH_FRAMES):
            count = min(_MEL_BATCH_FRAMES, frame_count - first)
            excerpt = samples[first * FRAME_LENGTH : (first + count + 2) * FRAME_LENGTH]
            mel_power = self._encoder.front_end.compute_mel_power(torch.from_numpy(excerpt)[None])
            parts.append(mel_power[:, 2 : 2 + 2 * count])
        self._mel_power = torch.cat(parts, 1)
        self._samples = samples[frame_count * FRAME_LENGTH :]


def encode_sound(
    encoder: FrameEncoder, sound: Sound, speed: float, skipped_count: int = 0
) -> Tensor:
    """Return the int8 frames of `sound` from `skipped_count`, then `TRAILING_FRAMES` of silence."""
    resampler = Resampler(sound.sample_rate, speed)
    samples = np.concatenate([resampler.process_block(sound.samples), resampler.flush()])
    return FrameStream(encoder, skipped_count).process_block(samples)
