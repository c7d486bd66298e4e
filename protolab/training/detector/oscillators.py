"""Parametric sound classes: animal-like calls, sung notes, and struck or electronic tones.

Each generator returns [classes, `TAKE_COUNT`, `TAKE_LENGTH`]. Adjacent classes are near misses.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from protolab.detection.network.frontend import HOP_LENGTH, SAMPLE_RATE

TAKE_COUNT = 8
TAKE_LENGTH = 48_000
FAMILY_SIZE = 3
LOWEST_SUNG_NOTE = 45  # MIDI
SUNG_NOTE_COUNT = 33

_KNOT_COUNT = 12
_MAX_FREQUENCY = 15_500
_FAMILY, _CLASS, _TAKE = FAMILY_SIZE * TAKE_COUNT, TAKE_COUNT, 1


class _Parameters:
    """Random columns with one row for each take; `scope` consecutive rows share a value."""

    def __init__(self, class_count: int, device: torch.device) -> None:
        self.row_count, self.device = class_count * TAKE_COUNT, device
        self.time = torch.arange(TAKE_LENGTH, device=device) / SAMPLE_RATE
        self.variability = self.draw_uniform(0.15, 1.5)

    def draw_uniform(self, low: float, high: float, scope: int = _FAMILY, size: int = 1) -> Tensor:
        values = torch.rand(-(-self.row_count // scope), size, device=self.device)
        return (low + (high - low) * values).repeat_interleave(scope, 0)[: self.row_count]

    def draw_log_uniform(
        self, low: float, high: float, scope: int = _FAMILY, size: int = 1
    ) -> Tensor:
        return self.draw_uniform(math.log(low), math.log(high), scope, size).exp()

    def draw_mask(self, probability: float, scope: int = _FAMILY) -> Tensor:
        return self.draw_uniform(0, 1, scope) < probability

    def draw_jitter(self, deviation: float, size: int = 1) -> Tensor:
        return torch.randn(self.row_count, size, device=self.device) * deviation * self.variability

    def draw_noise(self, center: Tensor | float, bandwidth: Tensor) -> Tensor:
        """Band-pass noise of unit variance; `center` and `bandwidth` are in Hz."""
        frequencies = torch.fft.rfftfreq(TAKE_LENGTH, 1 / SAMPLE_RATE, device=self.device)
        white = torch.fft.rfft(torch.randn(self.row_count, TAKE_LENGTH, device=self.device))
        response = (1 + ((frequencies - center) / bandwidth) ** 4).rsqrt()
        noise: Tensor = torch.fft.irfft(white * response)
        return noise / noise.std(1, keepdim=True)


def _interpolate_knots(knots: Tensor, position: Tensor) -> Tensor:
    position = position.clamp(0, knots.shape[1] - 1.001).expand(len(knots), -1)
    index, fraction = position.long(), position.frac()
    smooth = fraction * fraction * (3 - 2 * fraction)
    return torch.lerp(knots.gather(1, index), knots.gather(1, index + 1), smooth)


def _integrate_phase(frequency: Tensor) -> Tensor:
    return (frequency.double().cumsum(1) / SAMPLE_RATE).frac().float() * 2 * math.pi


def _sum_harmonics(frequency: Tensor, gains: Tensor) -> Tensor:
    phase = _integrate_phase(frequency)
    total = torch.zeros_like(phase)
    for number, gain in enumerate(gains.split(1, 1), 1):
        total.addcmul_((number * phase).sin_() * (frequency < _MAX_FREQUENCY / number), gain)
    return total / gains.norm(dim=1, keepdim=True)


def _finish_takes(takes: Tensor) -> Tensor:
    takes = F.pad(takes, (HOP_LENGTH, -HOP_LENGTH))
    takes = 0.8 * takes / takes.abs().amax(1, keepdim=True).clamp(min=1e-6)
    return takes.unflatten(0, (-1, TAKE_COUNT))


def _draw_call_pitch(draws: _Parameters, note_index: Tensor, note_progress: Tensor) -> Tensor:
    """Return the deviation from the base pitch, in octaves."""
    depth = draws.draw_uniform(0, 0.85).square()
    contour = draws.draw_uniform(-1, 1, size=_KNOT_COUNT)
    contour = (contour + draws.draw_uniform(-1, 1, _CLASS, _KNOT_COUNT)) * depth
    contour = contour + draws.draw_jitter(0.06, _KNOT_COUNT) * (depth * 5).clamp(0.2, 1.5)
    octaves = _interpolate_knots(contour, note_progress * draws.draw_log_uniform(1, 8))
    sweep = draws.draw_mask(0.25) * draws.draw_uniform(-0.6, 1.5) * draws.draw_jitter(0.2).exp()
    octaves = octaves + sweep * ((-draws.draw_uniform(1, 5) * note_progress).exp() - 0.4)
    melody = draws.draw_uniform(-0.5, 0.5, _CLASS, 16) + draws.draw_jitter(0.04, 16)
    melody = melody * draws.draw_mask(0.45) * draws.draw_uniform(0.2, 1)
    vibrato_phase = 2 * math.pi * draws.draw_log_uniform(6, 160) * draws.time + draws.draw_jitter(3)
    vibrato = draws.draw_mask(0.25) * draws.draw_uniform(0.01, 0.2) * vibrato_phase.sin()
    return octaves + melody.gather(1, note_index.clamp(max=15)) + vibrato + draws.draw_jitter(0.08)


def synthesize_calls(class_count: int, device: torch.device) -> Tensor:
    """Whistles, sweeps, trills, buzzes and grunts."""
    draws = _Parameters(class_count, device)
    note_count = torch.where(draws.draw_mask(0.6), 1.0, draws.draw_log_uniform(2, 16))
    note_seconds = draws.draw_log_uniform(0.02, 0.6) * note_count**-0.45
    note_seconds = note_seconds * draws.draw_log_uniform(0.7, 1.4, _CLASS)
    note_seconds = note_seconds * (draws.draw_jitter(0.25) / note_count.sqrt()).exp()
    count_jitter = draws.draw_jitter(0.3) * draws.draw_mask(0.6) * (note_count > 1)
    note_count = (note_count * count_jitter.exp()).floor().clamp(min=1)
    progress = draws.time / (note_seconds * note_count).clamp(0.015, 1.45)
    duty = torch.where(note_count > 1, draws.draw_uniform(0.3, 1.0), 1.0)
    note_progress = (progress * note_count).frac() / duty
    octaves = _draw_call_pitch(draws, (progress * note_count).long(), note_progress)
    pitch = torch.where(
        draws.draw_mask(0.6), draws.draw_log_uniform(1200, 8500), draws.draw_log_uniform(90, 2000)
    )
    pitch = pitch * draws.draw_log_uniform(0.7, 1.4, _CLASS)
    roughness = draws.draw_noise(0, draws.draw_log_uniform(15, 400))
    octaves = octaves + roughness * draws.draw_log_uniform(0.001, 0.05)
    rolloff = draws.draw_uniform(0, 1.5) + (pitch > 1500) * draws.draw_uniform(0, 5)
    gains = draws.draw_uniform(-1, 1, size=14) + draws.draw_uniform(-0.7, 0.7, _CLASS, 14)
    gains = (gains + draws.draw_jitter(0.4, 14)).exp()
    gains = gains * torch.arange(1, 15, device=device) ** -(rolloff + draws.draw_jitter(0.3))
    tone = _sum_harmonics((pitch * octaves.exp2()).clamp(max=15_000), gains)
    noise = draws.draw_noise(0, pitch * draws.draw_log_uniform(0.02, 0.6))
    noisiness = (draws.draw_uniform(-1.5, 1.3) + draws.draw_jitter(0.2)).clamp(0, 1)

    attack, release = draws.draw_log_uniform(0.01, 0.5), draws.draw_log_uniform(0.03, 0.6)
    envelope = (note_progress / attack).clamp(0, 1) * ((1 - note_progress) / release).clamp(0, 1)
    decay = draws.draw_uniform(-3, 3.5).clamp(min=0)
    contour = draws.draw_uniform(-0.6, 0.6, _CLASS, _KNOT_COUNT)
    contour = _interpolate_knots(contour + draws.draw_jitter(0.45, _KNOT_COUNT), progress * 5)
    envelope = envelope * (contour - note_progress * decay).exp() * (progress < 1)
    pulse_rate = draws.draw_log_uniform(12, 220) * draws.draw_log_uniform(0.6, 1.6, _CLASS)
    pulses = (math.pi * pulse_rate * draws.draw_jitter(0.07).exp() * draws.time).cos().abs()
    pulses = pulses ** (draws.draw_mask(0.3) * draws.draw_log_uniform(1, 16))
    return _finish_takes(tone * (1 + (noise - 1) * noisiness) * envelope * pulses)


def synthesize_sung_notes(class_count: int, device: torch.device) -> Tensor:
    """Class i is semitone `i % SUNG_NOTE_COUNT`; each take has its own vowel, voice and length."""
    draws = _Parameters(class_count, device)

    def draw(low: float, high: float, size: int = 1) -> Tensor:
        return draws.draw_uniform(low, high, _TAKE, size)

    note = torch.arange(draws.row_count, device=device)[:, None] // TAKE_COUNT % SUNG_NOTE_COUNT
    pitch = 440 * ((note + LOWEST_SUNG_NOTE - 69 + draw(-0.4, 0.4)) / 12).exp2()
    duration = draws.draw_log_uniform(0.16, 1.3, _TAKE)
    consonant_seconds = draw(-0.06, 0.1).clamp(min=0)
    time = (draws.time - consonant_seconds).clamp(min=0)
    scoop = draw(-1.6, 1.0) ** 3 * (-time / draw(0.01, 0.06)).exp()
    vibrato = draw(-0.4, 0.5).clamp(min=0) * (2 * math.pi * draw(4.5, 7) * time).sin()
    drift = _interpolate_knots(draw(-1, 1, _KNOT_COUNT) * draw(0, 0.4), time * 9)
    jitter = draws.draw_noise(0, draw(30, 90)) * draw(0.01, 0.1)
    frequency = pitch * ((scoop + vibrato + drift + jitter) / 12).exp2()
    numbers = torch.arange(1, 25, device=device)

    def draw_vowel() -> Tensor:
        gains = numbers ** -draw(0.2, 1.6) * draw(-0.5, 0.5, len(numbers)).exp()
        for low, high in ((280, 900), (800, 2600), (2400, 3400), (3400, 4600)):
            ratio = numbers * pitch / draw(low, high)
            gains = (
                gains * ((1 - ratio.square()).square() + (ratio * draw(0.08, 0.25)) ** 2).rsqrt()
            )
        return _sum_harmonics(frequency, gains)

    transition = ((time - draw(-0.05, 0.12)) / 0.03).sigmoid()
    voice = torch.lerp(draw_vowel() * draw(0.2, 0.9), draw_vowel(), transition)
    voice = voice + draws.draw_noise(draw(500, 3000), draw(800, 3000)) * draw(0, 0.3).square()
    envelope = (time / draw(0.01, 0.07)).clamp(max=1)
    envelope = envelope * ((duration - time) / draw(0.02, 0.12)).clamp(0, 1)
    envelope = envelope * _interpolate_knots(draw(-0.45, 0.45, _KNOT_COUNT), time * 6).exp()
    consonant = draws.draw_noise(draw(2500, 8000), draw(800, 3000)) * draw(0, 0.4).square()
    return _finish_takes(voice * envelope + consonant * (draws.time < consonant_seconds))


def synthesize_tones(class_count: int, device: torch.device) -> Tensor:
    """Chimes with inharmonic partials and electronic beeps: the notes of doorbells and alarms."""
    draws = _Parameters(class_count, device)
    pitch = draws.draw_log_uniform(300, 3500) * draws.draw_log_uniform(0.7, 1.4, _CLASS)
    is_beep = draws.draw_mask(0.45)
    steps = torch.where(
        is_beep | draws.draw_mask(0.3),
        draws.draw_uniform(1, 3).floor(),
        draws.draw_uniform(0.3, 2.8, size=7),
    )
    ratios = 1 + F.pad(steps.cumsum(1), (1, 0))
    gains = ratios ** -draws.draw_uniform(0.5, 4, _CLASS) * draws.draw_jitter(0.25, 8).exp()
    gains = gains * draws.draw_log_uniform(0.4, 2, _CLASS, 8) * (ratios * pitch < _MAX_FREQUENCY)
    decays = draws.draw_log_uniform(2, 14) * ratios ** draws.draw_uniform(0, 1) * ~is_beep
    total = torch.zeros(draws.row_count, TAKE_LENGTH, device=device)
    for ratio, gain, decay in zip(*(x.split(1, 1) for x in (ratios, gains, decays)), strict=True):
        partial = (2 * math.pi * pitch * ratio * draws.time).sin()
        total += partial * gain * (-decay * draws.time).exp()
    duration = torch.where(is_beep, draws.draw_log_uniform(0.06, 0.9), 1.45)
    return _finish_takes(total * (draws.time.minimum(duration - draws.time) / 0.004).clamp(0, 1))


def synthesize_hits(class_count: int, device: torch.device) -> Tensor:
    """Drums, claps and knocks: a falling tone and two bursts of filtered noise."""
    draws = _Parameters(class_count, device)

    def draw_varied(low: float, high: float, deviation: float) -> Tensor:
        value = draws.draw_log_uniform(low, high) * draws.draw_log_uniform(0.6, 1.6, _CLASS)
        return value * draws.draw_jitter(deviation).exp()

    def draw_burst(shortest: float, longest: float) -> Tensor:
        center = draw_varied(200, 10_000, 0.1)
        noise = draws.draw_noise(center, center * draw_varied(0.15, 0.8, 0.15))
        return noise * (-draws.time / draw_varied(shortest, longest, 0.25)).exp()

    glide = 1 + draws.draw_uniform(-1, 2).clamp(min=0) * (-draws.time / 0.02).exp()
    tone = _integrate_phase(draw_varied(55, 500, 0.03) * glide).sin()
    tone = tone * (-draws.time / draw_varied(0.015, 0.15, 0.2)).exp() * draws.draw_mask(0.55)
    click = draw_burst(0.002, 0.02) * draw_varied(0.05, 1.5, 0.4)
    return _finish_takes(tone + click + draw_burst(0.01, 0.2) * draw_varied(0.01, 1, 0.3))
