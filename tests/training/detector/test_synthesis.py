import numpy as np
import pytest
import torch

from protolab.common.jobs import run_job
from protolab.detection.network.frontend import FRAME_LENGTH, SAMPLE_RATE
from protolab.training.detector.bank import build_bank, find_events
from protolab.training.detector.episodes import SCENE_COUNT, plan_batch
from protolab.training.detector.rendering import mix_parts
from protolab.training.detector.scenes import FAR_BUS, NEAR_BUS, SCENE_FRAMES
from protolab.training.detector.shards import Clip, Shard, read_shards
from protolab.training.detector.sources import Part


@pytest.fixture(scope="module")
def bank(class_directory):
    noise = torch.randn(8 * SAMPLE_RATE, generator=torch.Generator().manual_seed(0)) * 0.1
    units = [Clip(1, 1.3, "first"), Clip(2, 2.3, "first"), Clip(3, 3.3, "second")]
    teacher_frames = torch.ones(len(noise) // FRAME_LENGTH, 64)
    shards = [
        *read_shards([class_directory]),
        Shard("speech", "speech", noise, [Clip(0, 8, "speaker")], units, teacher_frames),
        Shard("noise", "noise", noise, [Clip(0, 4, "rain"), Clip(4, 8, "wind")]),
    ]
    torch.manual_seed(0)
    return run_job(build_bank(shards, 0, torch.device("cpu")))


def test_events_are_split_at_long_gaps_only():
    energies = np.full(100, 1e-9)
    energies[[*range(10, 20), *range(25, 30), *range(60, 70)]] = 1
    assert find_events(energies, max_gap=12) == [(10, 30), (60, 70)]


def test_class_directories_become_classes(bank):
    labels = [item.label for item in bank.catalog.pools["sound"].classes]
    assert labels == ["clap", "thump", "whistle"]


def test_part_is_mixed_at_its_delay_speed_and_gain():
    part = Part(offset=100, delay=1000, length=2000, speed=0.5, gain=2, fade_in=10, fade_out=10)
    parts = torch.tensor([[1, FAR_BUS, *part]], dtype=torch.float64)
    mixture = mix_parts(torch.arange(2000.0), parts, scene_count=2)
    expected = 2 * (100 + 0.5 * torch.arange(10.0, 1990))
    torch.testing.assert_close(mixture[FAR_BUS, 1, 1010:2990], expected)
    assert mixture.count_nonzero() == mixture[FAR_BUS, 1, 1000:3000].count_nonzero()


def test_plan_depends_on_the_seed_only(bank):
    first, again, other = (plan_batch(bank.catalog, 2, seed) for seed in (1, 1, 2))
    assert torch.equal(first.parts, again.parts)
    assert not torch.equal(first.events, other.events)


def test_examples_never_come_from_their_query_scene(bank):
    starts, ends = plan_batch(bank.catalog, 40, 0).examples.unbind(-1)
    is_own_scene = starts // SCENE_FRAMES == torch.arange(SCENE_COUNT)[:, None, None]
    assert (ends > starts).any()
    assert not (is_own_scene & (ends > starts)).any()


def test_every_family_plans_valid_parts(bank):
    batch = plan_batch(bank.catalog, 120, 0)
    assert len(set(batch.family_names)) == 11
    assert batch.parts.isfinite().all()
    assert (batch.parts[:, 4:9] > 0).all()  # Length, speed, gain and fades


def test_labelled_events_are_audible(bank):
    batch = plan_batch(bank.catalog, 3, 3)
    mixture = mix_parts(bank.samples, batch.parts, len(batch.channels))
    foreground = (mixture[NEAR_BUS] + mixture[FAR_BUS]).unflatten(1, (SCENE_FRAMES, -1))
    peaks = [
        foreground[scene, int(start) : int(end) + 1].abs().max()
        for scene, events in enumerate(batch.events.flatten(0, 1))
        for start, end in events.flatten(0, 1).tolist()
        if start < end <= SCENE_FRAMES
    ]
    assert min(peaks) > 0.1
