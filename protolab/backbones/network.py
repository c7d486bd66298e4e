"""The built-in network, which maps one second of 32 kHz audio to an embedding."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

SAMPLE_RATE = 32_000
FFT_SIZE = 1024
HOP_LENGTH = 320
MEL_BAND_COUNT = 96
FRAME_COUNT = 100
EMBEDDING_SIZE = 448
POOLED_FEATURE_COUNT = 2 * (MEL_BAND_COUNT + 64 + 96 + 256 + 384) + 384
_POWER_FLOOR = 1e-7  # 70 dB below the spectrogram's maximum
_TIME_STRIDE = 4  # Of the stem
_CPU_FFT_BATCH_SIZE = 4  # Windows whose spectra fit a CPU's cache


class MelPower(nn.Module):
    """Maps [batch, samples] to [batch, bands, frames]. Stored filters avoid loading torchaudio."""

    filters: Tensor  # [FFT bins, bands]
    window: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("filters", torch.zeros(FFT_SIZE // 2 + 1, MEL_BAND_COUNT))
        self.register_buffer("window", torch.hann_window(FFT_SIZE), persistent=False)

    def forward(self, windows: Tensor) -> Tensor:
        padded = functional.pad(windows, (FFT_SIZE // 2, FFT_SIZE // 2 - 1))
        return self.compute_band_power(padded).transpose(1, 2)

    def compute_band_power(self, padded: Tensor, hop_length: int = HOP_LENGTH) -> Tensor:
        """Map padded [batch, samples] to [batch, frames, bands]."""
        batches = padded.split(_CPU_FFT_BATCH_SIZE if padded.is_cpu else len(padded))
        frames = (batch.unfold(1, FFT_SIZE, hop_length) * self.window for batch in batches)
        return torch.cat([self.apply_filters(torch.fft.rfft(batch)) for batch in frames])

    def apply_filters(self, spectrum: Tensor) -> Tensor:
        """Map complex [batch, frames, FFT bins] to [batch, frames, bands]."""
        return torch.addcmul(spectrum.real.square(), spectrum.imag, spectrum.imag) @ self.filters


class ConvBlock(nn.Module):
    """Convolution and ReLU over (bands, time), with a residual connection if the shape allows."""

    def __init__(
        self,
        input_channels: int,
        output_channels: int,
        kernel_size: tuple[int, int] = (3, 3),
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
        pad_bands: bool = True,
    ) -> None:
        super().__init__()
        padding = (kernel_size[0] // 2 if pad_bands else 0, kernel_size[1] // 2 * dilation)
        self.conv = nn.Conv2d(
            input_channels, output_channels, kernel_size, stride, padding, (1, dilation)
        )
        self.norm: nn.Module = nn.Identity()
        self.is_residual = input_channels == output_channels and stride == (1, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.norm(self.conv(inputs)).relu_()
        return inputs + outputs if self.is_residual else outputs


class Trunk(nn.Module):
    """Maps mel power [batch, bands, frames] to pooled statistics [batch, POOLED_FEATURE_COUNT]."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            ConvBlock(1, 16, (5, 3), stride=(2, 2)),
            ConvBlock(16, 32, stride=(2, 1)),
            ConvBlock(32, 64, stride=(2, 2)),
            ConvBlock(64, 64),
        )
        self.spectral_stage = ConvBlock(64, 96, stride=(2, 1))
        self.fine_stage = nn.Sequential(
            ConvBlock(96, 256, (MEL_BAND_COUNT // 16, 1), pad_bands=False),
            ConvBlock(256, 256, (1, 3)),
            ConvBlock(256, 256, (1, 3), dilation=2),
        )
        self.attention = nn.Conv2d(256, 1, 1)
        self.middle_stage = nn.Sequential(
            ConvBlock(256, 384, (1, 3), stride=(1, 2)), ConvBlock(384, 384, (1, 3))
        )
        self.coarse_stage = nn.Sequential(
            ConvBlock(384, 384, (1, 3), dilation=2), ConvBlock(384, 384, (1, 3), dilation=3)
        )

    def forward(self, power: Tensor) -> Tensor:
        power = power / power.amax((1, 2), keepdim=True).clamp(min=1e-20) + _POWER_FLOOR
        log_mel = power.log10() * 0.5 + 2
        stem = self.stem(log_mel[:, None].contiguous(memory_format=torch.channels_last))
        spectral = self.spectral_stage(stem)
        fine = self.fine_stage(spectral)
        middle = self.middle_stage(fine)
        coarse = self.coarse_stage(middle)

        step_count = FRAME_COUNT // _TIME_STRIDE
        step_power = power.transpose(1, 2).reshape(-1, step_count, _TIME_STRIDE * MEL_BAND_COUNT)
        log_energy = step_power.sum(2, keepdim=True).log()
        step_log_mel = log_mel.transpose(1, 2).unflatten(1, (-1, _TIME_STRIDE)).mean(2)
        early_features = [step_log_mel, *map(_average_bands, (stem, spectral, fine))]
        late_features = [_average_bands(middle), _average_bands(coarse)]
        with torch.autocast(power.device.type, enabled=False):
            # The pooling weights grow with energy; attention learns to discount loud noise.
            attention = functional.linear(early_features[-1], self.attention.weight.view(1, -1))
            weights = attention.add(log_energy, alpha=0.25).view(-1, 1, step_count).softmax(2)
            late_weights = functional.pad(weights, (0, 1)).unflatten(2, (-1, 2)).sum(3)
            pooled = [
                _pool_statistics(torch.cat(early_features, 2), weights),
                _pool_statistics(torch.cat(late_features, 2), late_weights),
            ]
            # The slice drops the coarse stage's standard deviations.
            return torch.cat(pooled, 1)[:, :POOLED_FEATURE_COUNT]

    def add_batch_norm(self) -> None:
        for block in self.list_blocks():
            block.norm = nn.BatchNorm2d(block.conv.out_channels)
            if block.is_residual:
                nn.init.constant_(block.norm.weight, 0.5)

    def fold_batch_norm(self) -> None:
        self.eval()
        for block in self.list_blocks():
            if isinstance(block.norm, nn.BatchNorm2d):
                block.conv, block.norm = fuse_conv_bn_eval(block.conv, block.norm), nn.Identity()

    def list_blocks(self) -> list[ConvBlock]:
        return [module for module in self.modules() if isinstance(module, ConvBlock)]


class ProjectionHead(nn.Module):
    """A centred linear map to unit vectors. `weight` is [features, dimensions]."""

    mean: Tensor

    def __init__(self, mean: Tensor, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        self.weight = nn.Parameter(weight)

    def forward(self, features: Tensor) -> Tensor:
        return functional.normalize((features - self.mean) @ self.weight, dim=1)


class SoundNet(nn.Module):
    """Maps [batch, SAMPLE_RATE] samples to unit vectors [batch, EMBEDDING_SIZE]."""

    def __init__(self) -> None:
        super().__init__()
        self.mel = MelPower()
        self.trunk = Trunk()
        self.head = ProjectionHead(
            torch.zeros(POOLED_FEATURE_COUNT), torch.zeros(POOLED_FEATURE_COUNT, EMBEDDING_SIZE)
        )

    def forward(self, windows: Tensor) -> Tensor:
        embeddings: Tensor = self.head(self.trunk(self.mel(windows)))
        return embeddings


def _average_bands(features: Tensor) -> Tensor:
    """Map channels-last [batch, channels, bands, time] to float32 [batch, time, channels]."""
    features = features.permute(0, 2, 3, 1)
    return (features[:, 0] if features.shape[1] == 1 else features.mean(1)).float()


def _pool_statistics(frames: Tensor, weights: Tensor) -> Tensor:
    """Return the weighted mean and standard deviation over time, [batch, 2 * channels].

    `frames` is [batch, time, channels] and `weights` is [batch, 1, time].
    """
    mean = weights @ frames
    std = (weights @ (frames - mean).square() + 1e-4).sqrt()
    return torch.cat([mean, std], 2)[:, 0]
