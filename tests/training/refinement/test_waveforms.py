import math

import pytest
import torch

from protolab.backbones.network import SAMPLE_RATE
from protolab.training.detector.shards import Clip, Shard
from protolab.training.refinement.degradation import NOISE_AT_10_DB, WaveformDegradation
from protolab.training.refinement.labels import identify_instrument
from protolab.training.refinement.sampling import WaveformSampler
from protolab.training.refinement.waveforms import WaveformStore

TONE = torch.sin(2 * math.pi * 1000 * torch.arange(3 * SAMPLE_RATE) / SAMPLE_RATE)


def create_tone_store(labels, kind="sound"):
    clips = [Clip(0.1 * index, 0.1 * index + 2, label) for index, label in enumerate(labels)]
    return WaveformStore([Shard("tones", kind, TONE, clips)], torch.device("cpu"))


@pytest.mark.parametrize("speed", [0.6, 1.0, 1.7])
def test_speed_scales_the_frequency(speed):
    store = create_tone_store(["tone"])
    (window,) = store.read_windows(store.clip_starts, store.clip_ends, torch.tensor([speed]))
    assert int(torch.fft.rfft(window).abs().argmax()) == round(1000 * speed)


def test_a_window_is_silent_after_its_clip():
    store = create_tone_store(["tone"])
    (window,) = store.read_windows(torch.tensor([0]), torch.tensor([8000]), torch.ones(1))
    assert window[:8000].any() and not window[9000:].any()


def test_sampled_clips_of_a_class_are_distinct(store):
    clips = store.sample_clips(torch.tensor([1, 2, 3] * 20), 3)
    assert all(len(set(row)) == 3 for row in clips.tolist())


def test_held_out_classes_are_never_sampled():
    store = create_tone_store(["cello_sus", "oboe_vib", "flute_stac"], kind="note")
    sampled = WaveformSampler(store).sample_episode(ways=40, shots=1).classes.tolist()
    assert {store.classes[index].description for index in sampled} == {"cello", "flute"}


def test_noise_is_mixed_at_the_requested_snr():
    torch.manual_seed(0)
    degradation = WaveformDegradation(create_tone_store(["tone"]), room_count=2)
    mixtures = degradation.degrade(TONE[:SAMPLE_RATE].repeat(16, 1), NOISE_AT_10_DB)
    power = torch.fft.rfft(mixtures[:, SAMPLE_RATE // 2 :]).abs().square()
    snr_db = 10 * (power[:, 500] / (power.sum(1) - power[:, 500])).log10()
    assert float(snr_db.median()) == pytest.approx(10, abs=1)


@pytest.mark.parametrize(
    ("label", "expected"),
    [("cello_section_susvib", "cello"), ("Tenor Sax", "saxophone"), ("harpsichord", "harpsichord")],
)
def test_articulations_and_libraries_share_an_instrument(label, expected):
    assert identify_instrument(label) == expected
