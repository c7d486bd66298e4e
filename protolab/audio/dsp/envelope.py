"""Envelope and spectrum features of a clip, from which a time scale is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, median

import numpy as np

from protolab.audio.dsp.segmenter import segment_sound
from protolab.audio.dsp.time_scales import HITS, PHRASES, SYLLABLES, WORDS, TimeScale
from protolab.audio.sound import Sound

LONG_SOUND_SECONDS = 0.85
_FRAME_SECONDS = 0.005
_MAX_ANALYSIS_SECONDS = 30
_FFT_SIZE = 512
# A stomp takes several periods to reach its peak, so its rise time does not mark it as a hit.
_MAX_THUD_SECONDS = 0.6
_MAX_THUD_HZ = 90


@dataclass(frozen=True)
class EnvelopeFeatures:
    duration_seconds: float  # Of the central 96% of the energy
    is_percussive: bool  # A fast attack, then a decay
    unsplit_time_scales: frozenset[str]  # Names of the fine time scales that give one segment


def _compute_envelope(sound: Sound) -> np.ndarray:
    """Return the mean power of each 5 ms frame."""
    frame_length = max(2, round(_FRAME_SECONDS * sound.sample_rate))
    samples = np.pad(sound.samples - sound.samples.mean(), (0, -len(sound.samples) % frame_length))
    return np.asarray(np.square(samples).reshape(-1, frame_length).mean(1))


def compute_envelope_features(sound: Sound) -> EnvelopeFeatures:
    sound = sound.slice_seconds(0, _MAX_ANALYSIS_SECONDS)
    energy = _compute_envelope(sound) + 1e-20
    noise_floor = float(np.quantile(energy, 0.1))
    if energy.max() > 100 * noise_floor:  # Noise around a clear sound is not part of its duration.
        energy = np.maximum(energy - 3 * noise_floor, 1e-20)
    first_frame, median_frame, last_frame = np.searchsorted(
        energy.cumsum() / energy.sum(), [0.02, 0.5, 0.98]
    )
    onset_frame = int(np.argmax(energy > 0.01 * energy.max()))
    rise_frame_count = int(np.argmax(energy > 0.5 * energy.max())) - onset_frame
    decays_early = median_frame - first_frame <= min(20, 0.33 * (last_frame - first_frame) + 1)
    duration_seconds = float(last_frame - first_frame + 1) * _FRAME_SECONDS
    return EnvelopeFeatures(
        duration_seconds=duration_seconds,
        is_percussive=bool(rise_frame_count * _FRAME_SECONDS <= 0.03 and decays_early)
        or (duration_seconds <= _MAX_THUD_SECONDS and _is_low_pitched(sound)),
        unsplit_time_scales=frozenset(
            time_scale.name
            for time_scale in (SYLLABLES, HITS)
            if duration_seconds < LONG_SOUND_SECONDS and _is_single_segment(sound, time_scale)
        ),
    )


def is_long(examples: Sequence[EnvelopeFeatures]) -> bool:
    return median(example.duration_seconds for example in examples) >= LONG_SOUND_SECONDS


def is_percussive(examples: Sequence[EnvelopeFeatures]) -> bool:
    return mean(example.is_percussive for example in examples) >= 0.6


def choose_time_scale(examples_by_class: Sequence[Sequence[EnvelopeFeatures]]) -> TimeScale:
    """Return the finest time scale that suits every class that is not long."""
    short_classes = [examples for examples in examples_by_class if not is_long(examples)]
    if not short_classes:
        return PHRASES if examples_by_class else WORDS
    durations = [median(e.duration_seconds for e in examples) for examples in short_classes]
    percussive_flags = [is_percussive(examples) for examples in short_classes]

    def compute_unsplit_shares(time_scale: TimeScale) -> list[float]:
        return [
            mean(time_scale.name in example.unsplit_time_scales for example in examples)
            for examples in short_classes
        ]

    # The mean, not the minimum: one syllable with an internal dip must not merge a whole song.
    if (
        mean(percussive_flags) < 0.5
        and max(durations) <= 0.15
        and mean(compute_unsplit_shares(SYLLABLES)) >= 0.75
    ):
        return SYLLABLES
    are_all_brief = all(
        is_class_percussive or seconds <= 0.22
        for is_class_percussive, seconds in zip(percussive_flags, durations, strict=True)
    )
    return HITS if are_all_brief and min(compute_unsplit_shares(HITS)) >= 0.6 else WORDS


def find_out_of_band_frequency(sound: Sound, max_hz: float) -> float | None:
    """Return the highest prominent frequency in Hz, if the dominant sound lies above `max_hz`."""
    samples = sound.samples[: 10 * sound.sample_rate]
    if sound.sample_rate <= 2 * max_hz or len(samples) < _FFT_SIZE:
        return None
    frames = samples[: len(samples) // _FFT_SIZE * _FFT_SIZE].reshape(-1, _FFT_SIZE)
    power = np.abs(np.fft.rfft(frames * np.hanning(_FFT_SIZE).astype(np.float32))).max(0) ** 2
    bin_hz = np.fft.rfftfreq(_FFT_SIZE, 1 / sound.sample_rate)
    # Noise below 1 kHz is excluded, since it dominates field recordings of bats.
    in_band, out_of_band = power[(bin_hz > 1000) & (bin_hz <= max_hz)], power[bin_hz > max_hz]
    if len(in_band) and out_of_band.max() > max(4 * in_band.max(), 1e-3 * power[2:].max()):
        return float(bin_hz[bin_hz > max_hz][out_of_band > 0.1 * out_of_band.max()].max())
    return None


def _is_low_pitched(sound: Sound) -> bool:
    power = np.square(np.abs(np.fft.rfft(sound.samples - sound.samples.mean())))
    return bool(power[: round(_MAX_THUD_HZ * sound.duration_seconds)].sum() > 0.75 * power.sum())


def _is_single_segment(sound: Sound, time_scale: TimeScale) -> bool:
    """Segments more than 15 dB below the loudest do not count."""
    segments = segment_sound(sound, time_scale, estimate_noise_floor=False)
    peaks_db = [segment.peak_db for segment in segments]
    return sum(peak_db > max(peaks_db) - 15 for peak_db in peaks_db) <= 1
