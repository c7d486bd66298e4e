"""Filtering and measuring the frequency band of a time-frequency selection."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from protolab.audio.dsp.spectrogram import compute_power_spectrum
from protolab.audio.sound import Sound
from protolab.common.errors import AudioError

_FILTER_ORDER = 6
_FADE_SECONDS = 0.002
_TARGET_RESOLUTION_HZ = 50
_MIN_FFT_SIZE = 16
_FRAME_BATCH_SIZE = 256


@dataclass(frozen=True)
class SpectralMeasurement:
    """`lower_hz` and `upper_hz` are the frequencies below which 5% and 95% of the energy lies."""

    peak_hz: float
    lower_hz: float
    upper_hz: float
    resolution_hz: float  # The width of one FFT bin

    @property
    def bandwidth_hz(self) -> float:
        """The 90% bandwidth."""
        return self.upper_hz - self.lower_hz


def apply_band_pass(sound: Sound, low_hz: float | None, high_hz: float | None) -> Sound:
    """Return `sound` through a zero-phase Butterworth filter, 6 dB down at each given edge.

    An edge that is `None` or outside 0 to the Nyquist frequency is open. Not for the GUI thread:
    the first call imports SciPy.
    """
    low_hz, high_hz = _resolve_band(sound, low_hz, high_hz)
    nyquist_hz = sound.sample_rate / 2
    if low_hz >= high_hz:
        return Sound(np.zeros_like(sound.samples), sound.sample_rate)
    if (low_hz, high_hz) == (0, nyquist_hz) or len(sound.samples) < 2:
        return sound
    from scipy.signal import butter, sosfiltfilt

    edges_hz: float | list[float]
    if low_hz == 0:
        filter_type, edges_hz = "lowpass", high_hz
    elif high_hz == nyquist_hz:
        filter_type, edges_hz = "highpass", low_hz
    else:
        filter_type, edges_hz = "bandpass", [low_hz, high_hz]
    sections = butter(_FILTER_ORDER, edges_hz, filter_type, output="sos", fs=sound.sample_rate)
    samples = sosfiltfilt(sections, sound.samples, padlen=0).astype(np.float32)
    # A selection usually starts and ends within a sound, which would click.
    fade_length = max(1, min(round(_FADE_SECONDS * sound.sample_rate), len(samples) // 4))
    fade = np.linspace(0, 1, fade_length, dtype=np.float32)
    samples[:fade_length] *= fade
    samples[-fade_length:] *= fade[::-1]
    return Sound(samples, sound.sample_rate)


def measure_spectrum(
    sound: Sound, low_hz: float | None = None, high_hz: float | None = None
) -> SpectralMeasurement | None:
    """Measure the mean power spectrum within a band; `None` if it is silent or holds no bin.

    Bins are at most 50 Hz wide, unless `sound` is too short for that. The peak is interpolated.
    """
    low_hz, high_hz = _resolve_band(sound, low_hz, high_hz)
    if len(sound.samples) < _MIN_FFT_SIZE or sound.is_silent:
        return None
    target_size = min(sound.sample_rate // _TARGET_RESOLUTION_HZ, len(sound.samples))
    fft_size = 1 << (target_size - 1).bit_length()
    padded = np.pad(sound.samples - sound.samples.mean(), fft_size // 2)
    frames = sliding_window_view(padded, fft_size)[:: fft_size // 4]
    power = np.zeros(fft_size // 2)
    for start in range(0, len(frames), _FRAME_BATCH_SIZE):
        power += compute_power_spectrum(frames[start : start + _FRAME_BATCH_SIZE]).sum(0)
    resolution_hz = sound.sample_rate / fft_size
    bin_hz = np.arange(1, len(power) + 1) * resolution_hz
    is_in_band = (bin_hz >= low_hz) & (bin_hz <= high_hz)
    power, bin_hz = power[is_in_band], bin_hz[is_in_band]
    if not power.any():
        return None
    peak_index = int(power.argmax())
    peak_hz = bin_hz[peak_index] + _interpolate_peak_offset(power, peak_index) * resolution_hz
    edges_hz = np.append(bin_hz, bin_hz[-1] + resolution_hz) - resolution_hz / 2
    cumulative_share = np.append(0, power.cumsum()) / power.sum()
    lower_hz, upper_hz = np.interp([0.05, 0.95], cumulative_share, edges_hz).clip(low_hz, high_hz)
    return SpectralMeasurement(float(peak_hz), float(lower_hz), float(upper_hz), resolution_hz)


def _resolve_band(sound: Sound, low_hz: float | None, high_hz: float | None) -> tuple[float, float]:
    if low_hz is not None and high_hz is not None and not low_hz <= high_hz:
        raise AudioError(f"low_hz must not exceed high_hz, got {low_hz:g} and {high_hz:g}")
    nyquist_hz = sound.sample_rate / 2
    return max(0.0, low_hz or 0.0), nyquist_hz if high_hz is None else min(nyquist_hz, high_hz)


def _interpolate_peak_offset(power: np.ndarray, peak_index: int) -> float:
    """Return the vertex, in bins from `peak_index`, of a parabola through the log power."""
    if not 0 < peak_index < len(power) - 1:
        return 0.0
    left, centre, right = np.log(power[peak_index - 1 : peak_index + 2] + 1e-30)
    curvature = left - 2 * centre + right
    return float((left - right) / (2 * curvature)) if curvature else 0.0
