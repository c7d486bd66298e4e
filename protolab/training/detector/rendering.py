"""Rendering of planned scenes on the device: mixing, rooms, microphones and spectral distortion."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from protolab.detection.network.frontend import FRAME_LENGTH, SAMPLE_RATE
from protolab.training.detector.episodes import Batch, upload_tensor
from protolab.training.detector.scenes import BUS_COUNT, SCENE_FRAMES, SCENE_LENGTH

_RESPONSE_LENGTH = 32_000
_CURVE_RESOLUTION = 256


def mix_parts(samples: Tensor, parts: Tensor, scene_count: int) -> Tensor:
    """Sum `Batch.parts`, read from the bank's `samples`, into [buses, scenes, samples]."""
    device = samples.device
    first_frames = (parts[:, 3] / FRAME_LENGTH).floor().clamp(0, SCENE_FRAMES)
    end_frames = ((parts[:, 3] + parts[:, 4]) / FRAME_LENGTH).ceil().clamp(0, SCENE_FRAMES)
    counts = (end_frames - first_frames).long().clamp(min=0)
    block_count = int(counts.sum())
    extra = [
        first_frames - (counts.cumsum(0) - counts),
        *torch.rand(2, len(parts)).double(),
        counts.double(),
    ]
    table = upload_tensor(torch.cat([parts, torch.stack(extra, 1)], 1), device)

    # Each part is rendered in blocks of one frame, within which its speed is constant.
    blocks = table.repeat_interleave(table[:, -1].long(), 0, output_size=block_count)
    scene, bus, offset, delay, length, speed, gain, fade_in, fade_out, warp = blocks.T[:10]
    frame_shift, phase, rate = blocks.T[10:13]
    frames = torch.arange(block_count, device=device) + frame_shift
    elapsed = frames * FRAME_LENGTH - delay
    angular_rate = 2 * math.pi * (0.5 + rate) / length.clamp(min=4 * FRAME_LENGTH)

    def compute_position(time: Tensor) -> Tensor:
        angle = 2 * math.pi * phase
        modulation = ((angular_rate * time + angle).sin() - angle.sin()) * warp / angular_rate
        return offset + speed * (time + modulation)

    first, last = compute_position(elapsed), compute_position(elapsed + FRAME_LENGTH)
    steps = torch.arange(FRAME_LENGTH, device=device, dtype=torch.float32)

    def compute_ramp(initial: Tensor, slope: Tensor) -> Tensor:
        return torch.addcmul(initial.float()[:, None], slope.float()[:, None], steps)

    positions = compute_ramp(first - first.floor(), (last - first) / FRAME_LENGTH)
    indices = positions.long().add_(first.floor().long()[:, None]).clamp_(0, len(samples) - 2)
    values = samples[indices].float().lerp_(samples[1:][indices].float(), positions.frac_())
    envelope = compute_ramp(elapsed / fade_in, 1 / fade_in)
    envelope = envelope.minimum(compute_ramp((length - elapsed) / fade_out, -1 / fade_out))
    values *= envelope.clamp_(0, 1).mul_(gain.float()[:, None])
    mixture = values.new_zeros(BUS_COUNT * scene_count * SCENE_FRAMES, FRAME_LENGTH)
    mixture.index_add_(0, ((bus * scene_count + scene) * SCENE_FRAMES + frames).long(), values)
    return mixture.view(BUS_COUNT, scene_count, SCENE_LENGTH)


class SceneRenderer:
    def __init__(self, samples: Tensor, response_count: int) -> None:
        """`samples` are the bank's; `response_count` rooms are simulated for each bus."""
        self.samples, self.device = samples, samples.device
        self.frequencies = torch.linspace(1, SAMPLE_RATE / 2, SCENE_LENGTH // 2 + 1).to(self.device)
        position = (self.frequencies / 100).log1p()
        self.curve_indices = (position / position[-1] * (_CURVE_RESOLUTION - 1)).long()
        self.near_responses = self.simulate_rooms(response_count, (0.08, 1.1), 0.8)
        self.far_responses = self.simulate_rooms(response_count, (0.4, 2.5), 1.4)

    def draw_uniform(self, low: float, high: float, count: int) -> Tensor:
        return torch.empty(count, 1, device=self.device).uniform_(low, high)

    def draw_log_uniform(self, low: float, high: float, count: int) -> Tensor:
        return self.draw_uniform(math.log(low), math.log(high), count).exp()

    def draw_curves(self, count: int, knot_count: int, max_deviation: float) -> Tensor:
        """Return smooth random gains [count, `_CURVE_RESOLUTION`], even in log frequency."""
        knots = torch.randn(count, 1, knot_count, device=self.device)
        curves = F.interpolate(knots, _CURVE_RESOLUTION, mode="linear", align_corners=True)[:, 0]
        return (curves * self.draw_uniform(0, max_deviation, count)).exp()

    def simulate_rooms(self, count: int, gains: tuple[float, float], max_seconds: float) -> Tensor:
        """Return transfer functions of a direct path, a few echoes and a diffuse tail."""
        time = torch.arange(_RESPONSE_LENGTH, device=self.device) / SAMPLE_RATE
        decay = (-6.9 * time / self.draw_log_uniform(0.06, max_seconds, count)).exp()
        decay = decay * (time > self.draw_uniform(0.002, 0.02, count))
        noise = torch.randn_like(decay)
        echoes = noise * (torch.rand_like(decay) < 0.001) * self.draw_log_uniform(1, 60, count)
        tails = F.normalize((noise + echoes) * decay) * self.draw_log_uniform(*gains, count)
        damping = (1 + (self.frequencies / self.draw_log_uniform(2500, 20_000, count)) ** 2).rsqrt()
        responses: Tensor = 1 + torch.fft.rfft(tails, SCENE_LENGTH) * damping
        return responses / (1 + tails.square().sum(1, keepdim=True)).sqrt()

    def draw_noise_spectrum(self, sites: Tensor) -> Tensor:
        """Return coloured noise of unit level; scenes of one site share its colour."""
        count = len(sites)
        slope = self.draw_uniform(-0.1, 1.1, count)[sites]
        color = self.draw_curves(count, 14, 0.9)[sites][:, self.curve_indices]
        color *= (self.frequencies + 50) ** -slope
        emphasis = (2 * (self.frequencies * math.pi / SAMPLE_RATE).sin()).square()
        power = color.square()
        level = (power.mean(1) * (power @ emphasis) / len(emphasis))[:, None] ** 0.25
        white = torch.view_as_complex(torch.randn(*color.shape, 2, device=self.device))
        return white * color.mul_(math.sqrt(SCENE_LENGTH / 2) / level)

    def render_scenes(self, batch: Batch) -> Tensor:
        """Return [scenes, samples] for a `batch` that is on the device."""
        count = len(batch.channels)
        site, noise_gain, low_cutoff, high_cutoff, reverb_probability = batch.channels.split(1, 1)
        sites = site[:, 0].long()
        near, far, background = torch.fft.rfft(mix_parts(self.samples, batch.parts, count))
        rooms = torch.randint(len(self.near_responses), (count,), device=self.device)[sites]
        has_reverb = self.draw_uniform(0, 1, count)[sites] < reverb_probability
        near *= torch.where(has_reverb, self.near_responses[rooms], 1)
        near *= self.draw_curves(count, 9, 0.35)[:, self.curve_indices]
        far *= self.far_responses[rooms] * self.draw_curves(count, 6, 0.6)[:, self.curve_indices]
        spectrum = near + far + background + self.draw_noise_spectrum(sites) * noise_gain
        microphone = self.draw_curves(count, 8, 0.65)[sites][:, self.curve_indices]
        microphone *= ((high_cutoff - self.frequencies) / 60).sigmoid()
        microphone *= (1 + (low_cutoff / self.frequencies).square().square()).rsqrt()
        samples: Tensor = torch.fft.irfft(spectrum * microphone, SCENE_LENGTH)
        overload = self.draw_uniform(-25, 4, count).clamp(min=0.5)
        samples *= overload / samples.abs().amax(1, keepdim=True).clamp(min=1e-9)
        frames = samples.clamp_(-1, 1).unflatten(1, (-1, FRAME_LENGTH))
        return (frames * batch.is_audible[..., None]).flatten(1)

    def distort_mel_power(self, mel_power: Tensor) -> Tensor:
        """Imitate moving sources, lossy codecs and noise suppression on [scenes, hops, bands]."""
        count, hop_count, band_count = mel_power.shape
        log_gain = torch.zeros_like(mel_power)
        for hop_stride, band_stride, max_deviation in ((25, 20, 0.7), (3, 4, 0.45)):
            shape = (count, 1, hop_count // hop_stride, band_count // band_stride)
            knots = torch.randn(shape, device=self.device)
            field = F.interpolate(knots, (hop_count, band_count), mode="bilinear")[:, 0]
            log_gain += (
                field * self.draw_uniform(-0.2, max_deviation, count).clamp(min=0)[..., None]
            )
        floor = mel_power.clamp(min=1e-12).log().mean(1, keepdim=True).exp()
        strength = self.draw_uniform(-40, 4, count).clamp(min=0)[..., None]
        suppression = mel_power / (mel_power + floor * strength + 1e-20)
        return mel_power * log_gain.exp() * suppression.square()
