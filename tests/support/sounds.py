"""Synthetic sounds with random variation between calls, and functions that write them."""

import av
import numpy as np

from protolab.audio.io.wav import encode_wav
from protolab.audio.sound import Sound
from protolab.common.resources import get_resource_path

SAMPLE_RATE = 48_000
DEMO_DIRECTORY = get_resource_path("demo")


def make_band_noise(rng, seconds, low_hz, high_hz):
    sample_count = round(seconds * SAMPLE_RATE)
    bin_hz = np.fft.rfftfreq(sample_count, 1 / SAMPLE_RATE) + 1
    gains = 1 / (1 + (low_hz / bin_hz) ** 6) / (1 + (bin_hz / high_hz) ** 6)
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(sample_count)) * gains, sample_count)
    return noise / np.abs(noise).max()


def _make_time_axis(seconds):
    return np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE


def make_clap(rng):
    noise = make_band_noise(rng, 0.2, rng.uniform(700, 1000), rng.uniform(3000, 4500))
    return rng.uniform(0.4, 0.7) * noise * np.exp(-_make_time_axis(0.2) * rng.uniform(35, 50))


def make_thump(rng):
    times = _make_time_axis(0.3)
    pitch = rng.uniform(85, 105) * (1 + np.exp(-times * 40))
    return (
        0.5
        * np.sin(2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE)
        * np.exp(-times * rng.uniform(20, 26))
    )


def make_shaker(rng):
    times = _make_time_axis(0.2)
    return (
        0.4
        * make_band_noise(rng, 0.2, rng.uniform(9000, 10_000), 15_000)
        * np.sin(np.pi * times / 0.2) ** 3
    )


def make_whistle(rng, pitch_hz=1500.0, seconds=None):
    times = _make_time_axis(seconds or rng.uniform(0.4, 0.6))
    frequency_hz = (
        pitch_hz
        * rng.uniform(0.95, 1.05)
        * (1 + 0.2 * times / times[-1] + 0.01 * np.sin(35 * times))
    )
    return (
        0.3
        * np.sin(2 * np.pi * np.cumsum(frequency_hz) / SAMPLE_RATE)
        * np.abs(np.sin(np.pi * times / times[-1])) ** 0.5
    )


def make_rain(rng, seconds=2.0):
    return 0.08 * make_band_noise(rng, seconds, 2500, 9000) + 0.02 * make_band_noise(
        rng, seconds, 200, 3000
    )


def make_buzz(rng):
    times = _make_time_axis(0.5)
    return 0.2 * (2 * (times * rng.uniform(215, 225) % 1) - 1) * np.minimum(1, 50 * (0.5 - times))


def make_room_noise(rng, seconds, amplitude=0.003):
    return amplitude * (
        make_band_noise(rng, seconds, 40, 500) + 0.3 * make_band_noise(rng, seconds, 200, 8000)
    )


def make_sequence(rng, sounds, gap_seconds=0.6, lead_seconds=1.0, noise_amplitude=0.003):
    """Return `sounds` in sequence over room noise, and their onsets in seconds."""
    parts, starts = [np.zeros(round(lead_seconds * SAMPLE_RATE))], []
    for sound in sounds:
        starts.append(sum(map(len, parts)) / SAMPLE_RATE)
        parts += [sound, np.zeros(round(gap_seconds * SAMPLE_RATE))]
    samples = np.concatenate(parts)
    return (samples + make_room_noise(rng, len(samples) / SAMPLE_RATE, noise_amplitude)).astype(
        np.float32
    ), starts


def make_sound(samples, sample_rate=SAMPLE_RATE):
    return Sound(np.asarray(samples, np.float32), sample_rate)


def write_wav(path, samples, sample_rate=SAMPLE_RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_wav(make_sound(samples, sample_rate)))
    return path


def write_class_directories(directory, rng, count=5, **generators):
    for name, generate in generators.items():
        for index in range(count):
            write_wav(directory / name / f"{name}{index}.wav", generate(rng))
    return directory


def encode_audio(
    path, samples, codec, sample_rate=SAMPLE_RATE, with_video=False, codec_options=None, **options
):
    """Write [sample] or [channel, sample] through FFmpeg."""
    channels = np.ascontiguousarray(np.atleast_2d(samples), np.float32)
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(channels)]
    with av.open(str(path), "w", **options) as container:
        video_stream = (
            container.add_stream("mpeg4", rate=5, width=32, height=32) if with_video else None
        )
        stream = container.add_stream(
            codec, options=codec_options, rate=sample_rate, layout=layout, bit_rate=128_000
        )
        for start in range(0, channels.shape[1], sample_rate):
            part = np.ascontiguousarray(channels[:, start : start + sample_rate])
            frame = av.AudioFrame.from_ndarray(part, format="fltp", layout=layout)
            frame.sample_rate, frame.pts = sample_rate, start
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if video_stream:
            container.mux(
                video_stream.encode(av.VideoFrame(32, 32, "yuv420p")) + video_stream.encode(None)
            )
    return path
