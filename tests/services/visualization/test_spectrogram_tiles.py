from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protolab.common.jobs import run_job
from protolab.services.visualization import spectrogram_tiles
from protolab.services.visualization.spectrogram_tiles import (
    Overview,
    TileKey,
    compute_tile,
    fill_overview,
    pool_maximum,
)
from protolab.storage.document import Document
from protolab.storage.media import RecordingChangedError
from tests.support import sounds

SAMPLE_RATE = 16_000


@pytest.fixture
def document(tmp_path):
    with closing(Document(tmp_path / "project", create=True)) as opened:
        yield opened


def link_samples(document, samples):
    path = sounds.write_wav(document.media.directory.parent / "a.wav", samples, SAMPLE_RATE)
    return document.media.link_recording(path)


def compute_overview(document, recording):
    overview = Overview(recording)
    run_job(fill_overview(overview, document.media, document.cache, recording, None))
    return overview


def make_tone(sample_count):
    return 0.3 * np.sin(2 * np.pi * 4000 * np.arange(sample_count) / SAMPLE_RATE)


@pytest.mark.parametrize("start", [100, 2**19 - 40, 1_099_900])
def test_short_call_is_visible_in_a_coarse_overview(document, rng, monkeypatch, start):
    monkeypatch.setattr(spectrogram_tiles, "_MAX_OVERVIEW_COLUMN_COUNT", 16)
    samples = rng.normal(0, 0.002, 1_100_000)
    samples[start : start + 80] += make_tone(80)
    overview = compute_overview(document, link_samples(document, samples))
    levels = overview.columns[:, 127]
    assert overview.hop_length == 2**17  # As for ten hours
    assert levels[start // 2**17] - np.median(levels) > 20 * spectrogram_tiles.LEVELS_PER_DB


def test_second_overview_is_read_from_the_cache(document, monkeypatch):
    recording = link_samples(document, make_tone(20_000))
    expected = compute_overview(document, recording).columns
    monkeypatch.delattr(spectrogram_tiles, "decode_blocks")
    assert np.array_equal(compute_overview(document, recording).columns, expected)


def test_cached_overview_of_a_changed_file_is_refused(document):
    recording = link_samples(document, make_tone(20_000))
    compute_overview(document, recording)
    link_samples(document, make_tone(30_000))
    with pytest.raises(RecordingChangedError):
        compute_overview(document, recording)


def test_adjacent_tiles_have_no_seam(document):
    recording = link_samples(document, make_tone(20_000))
    tiles = [compute_tile(document.media, recording, None, TileKey(16, 1024, i)) for i in (1, 2)]
    near_tone = np.concatenate(tiles)[:, 254:257].astype(int)
    assert np.ptp(near_tone, axis=0).max() <= 1


@given(st.integers(1, 300), st.integers(1, 50), st.data())
def test_pooling_keeps_a_single_peak_at_its_position(length, max_count, data):
    values, index = np.zeros(length), data.draw(st.integers(0, length - 1))
    values[index] = 1
    pooled = pool_maximum(values, max_count)
    assert (len(pooled), pooled.sum()) == (min(length, max_count), 1)
    assert abs(pooled.argmax() - index * len(pooled) / length) <= 1
