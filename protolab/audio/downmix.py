"""Mixing channels to mono without losing sounds that have opposite polarity in two of them."""

import numpy as np
from numpy.typing import NDArray

DOWNMIX_BLOCK_LENGTH = 1 << 15
_FFT_SIZE = 128
_HOP_LENGTH = 256  # Analysing every second frame halves the cost.
_FRAMES_PER_CELL = 16
_CELL_LENGTH = _HOP_LENGTH * _FRAMES_PER_CELL
# Power of the mean, relative to what uncorrelated channels would give
_BLOCK_CANCELLATION_RATIO = 0.25
_CELL_CANCELLATION_RATIO = 0.1
_MIN_CELL_POWER_RATIO = 1e-4  # Relative to the strongest cell; ignores codec artefacts

type _Samples = NDArray[np.float32]


def downmix(channels: _Samples) -> _Samples:
    """Average [channel, sample]; frequency bands that would cancel come from the loudest channel.

    Each block of `DOWNMIX_BLOCK_LENGTH` samples is mixed independently of the others.
    """
    channels = np.ascontiguousarray(channels)
    if len(channels) == 1:
        return channels[0]
    mix: _Samples = channels.mean(axis=0)
    for start in range(0, len(mix), DOWNMIX_BLOCK_LENGTH):
        block = slice(start, start + DOWNMIX_BLOCK_LENGTH)
        _restore_cancelled_audio(channels[:, block], mix[block])
    return mix


class StreamDownmixer:
    """Mixes live blocks without latency. After a cancellation it keeps to one channel."""

    def __init__(self) -> None:
        self._pending_blocks: list[_Samples] = []
        self._channel_index: int | None = None

    def process_block(self, channels: _Samples) -> _Samples:
        """[channel, sample] to [sample]."""
        if self._channel_index is None and len(channels) > 1:
            self._pending_blocks.append(channels)
            if len(self._pending_blocks) * channels.shape[1] >= _CELL_LENGTH:
                recent, self._pending_blocks = np.concatenate(self._pending_blocks, axis=1), []
                if cancellation := _find_cancelled_bins(recent[:, -_CELL_LENGTH:]):
                    self._channel_index = cancellation[0]
        return downmix(channels) if self._channel_index is None else channels[self._channel_index]


def _restore_cancelled_audio(channels: _Samples, mix: _Samples) -> None:
    """Modify `mix`, the mean of `channels`, in place."""
    energies = np.einsum("cs,cs->c", channels, channels)
    mix_energy = np.einsum("s,s", mix, mix)
    if mix_energy < _BLOCK_CANCELLATION_RATIO * energies.mean() / len(channels):
        mix[:] = channels[energies.argmax()]
    elif cancellation := _find_cancelled_bins(channels):
        channel_index, is_cancelled = cancellation
        fft_size = 1 << (len(mix) + _FFT_SIZE).bit_length()
        bin_indices = np.linspace(0, len(is_cancelled) - 1, fft_size // 2 + 1)
        is_restored = np.convolve(is_cancelled, np.ones(3), "same") > 0
        gains = np.interp(bin_indices, np.arange(len(is_restored)), is_restored)
        spectrum = np.fft.rfft(channels[channel_index] - mix, fft_size) * gains.astype(np.float32)
        mix += np.fft.irfft(spectrum)[: len(mix)]


def _find_cancelled_bins(channels: _Samples) -> tuple[int, NDArray[np.bool_]] | None:
    """Return the channel that is loudest in the bins that cancel, and a mask of those bins."""
    if channels.shape[1] < _CELL_LENGTH or np.array_equal(channels[:-1], channels[1:]):
        return None
    if remainder := channels.shape[1] % _CELL_LENGTH:  # The last two cells overlap.
        channels = np.hstack([channels[:, :-remainder], channels[:, -_CELL_LENGTH:]])
    frames = channels.reshape(len(channels), -1, _FRAMES_PER_CELL, _HOP_LENGTH)
    # Pre-emphasis keeps hum from leaking into the other bins.
    frames = frames[..., 1 : _FFT_SIZE + 1] - frames[..., :_FFT_SIZE]
    spectra = np.fft.rfft(frames, norm="forward")  # [channel, cell, frame, bin]
    channel_power = _sum_power(spectra)
    total_power = channel_power.sum(axis=0)
    is_cancelled = _sum_power(spectra.sum(axis=0)) < _CELL_CANCELLATION_RATIO * total_power
    is_cancelled &= total_power > _MIN_CELL_POWER_RATIO * total_power.max()
    if not is_cancelled.any():
        return None
    return int(channel_power[:, is_cancelled].sum(axis=1).argmax()), is_cancelled.any(axis=0)


def _sum_power(spectra: NDArray[np.complexfloating]) -> _Samples:
    """[..., frame, bin] to the power in [..., bin]."""
    parts = spectra.view(np.float32)
    power = np.einsum("...fb,...fb->...b", parts, parts)
    return power[..., ::2] + power[..., 1::2]
