"""Tunes on one synthetic bell that differ only in the order of their notes."""

import numpy as np

TUNE_SAMPLE_RATE = 32_000
TUNES = {"rising": (0, 4, 7, 9), "falling": (9, 7, 4, 0), "zigzag": (0, 7, 4, 9)}  # Semitones


def synthesize_tune(name, rng):
    """Return one performance, with a random tempo, note levels and noise."""
    times = np.arange(TUNE_SAMPLE_RATE) / TUNE_SAMPLE_RATE
    interval = round(rng.uniform(0.45, 0.55) * TUNE_SAMPLE_RATE)
    samples = 0.002 * rng.standard_normal(3 * interval + len(times))
    for index, semitones in enumerate(TUNES[name]):
        phases = 2 * np.pi * 600 * 2 ** (semitones / 12) * times
        note = (np.sin(phases) + 0.4 * np.sin(2.76 * phases)) * np.exp(-5 * times)
        samples[index * interval :][: len(note)] += rng.uniform(0.2, 0.35) * note
    return samples.astype(np.float32)
