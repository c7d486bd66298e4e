"""Signals in which any time shift is measurable, and functions that damage their files."""

import av
import numpy as np

from protolab.audio.io.decode import decode_blocks, decode_file, decode_span, probe_audio

SAMPLE_RATE = 48_000


def make_tone(frequency_hz=440, seconds=1.0, sample_rate=SAMPLE_RATE):
    times = np.arange(round(seconds * sample_rate)) / sample_rate
    return 0.5 * np.sin(2 * np.pi * frequency_hz * times)


def make_sweep(seconds=8.0, sample_rate=SAMPLE_RATE):
    times = np.arange(round(seconds * sample_rate)) / sample_rate
    return 0.4 * np.sin(2 * np.pi * (200 * times + 40 * times**2))


def measure_peak_frequency(sound):
    return np.abs(np.fft.rfft(sound.samples)).argmax() / sound.duration_seconds


def overwrite_bytes(path, offset, replacement):
    data = bytearray(path.read_bytes())
    data[offset : offset + len(replacement)] = replacement
    path.write_bytes(data)
    return path


def insert_timestamp_gap(source_path, output_path, at_seconds, gap_seconds):
    """Copy the packets, delaying those from `at_seconds` on."""
    with av.open(str(source_path)) as source, av.open(str(output_path), "w") as output:
        stream = output.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux():
            if packet.size:
                if packet.pts * packet.time_base >= at_seconds:
                    packet.pts = packet.dts = packet.pts + round(gap_seconds / packet.time_base)
                packet.stream = stream
                output.mux(packet)
    return output_path


def assert_one_timeline(path, tolerance=0.02):
    """Assert that probe, blocks and spans agree with the full decode, and return that."""
    whole = decode_file(path)
    duration_seconds = whole.duration_seconds
    assert probe_audio(path).duration_seconds == duration_seconds
    blocks = np.concatenate([block.samples for block in decode_blocks(path)])
    np.testing.assert_array_equal(blocks, whole.samples)
    for fraction in (0.71, 0, 0.97, 0.52, 0.3, 0.62):
        start = fraction * duration_seconds
        expected = whole.slice_seconds(start, start + 0.5).samples
        actual = decode_span(path, start, start + 0.5).samples
        np.testing.assert_allclose(actual, expected, atol=tolerance)
    return whole
