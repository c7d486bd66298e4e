import numpy as np
import pytest
import torch

from protolab.detection import chunks
from protolab.detection.chunks import FeatureChunk, FrameExtractor
from protolab.detection.frames import TRAILING_FRAMES, FrameStream, Resampler, encode_sound
from protolab.detection.network.encoder import quantize_frames
from protolab.detection.weights import get_builtin_network
from tests.support.detection import make_labelled_sequence
from tests.support.sounds import SAMPLE_RATE, make_sound, write_wav


@pytest.fixture
def samples(rng):
    return make_labelled_sequence(rng, ["clap", "whistle", "thump"] * 2)[0]


@pytest.fixture
def encoder():
    return get_builtin_network()[0].encoder


def assert_frames_equal(actual, expected):
    """Rounding to int8 may differ by one step."""
    assert actual.shape == expected.shape
    assert (torch.as_tensor(actual).int() - expected.int()).abs().max() <= 1


def test_stream_matches_one_pass_of_the_encoder(encoder, samples):
    samples = np.tile(samples, 2)
    frames = FrameStream(encoder).process_block(samples)
    expected = quantize_frames(encoder(torch.from_numpy(samples)[None])[0])
    assert_frames_equal(frames, expected[: len(frames)])


def test_frames_are_independent_of_block_size(encoder, samples, rng):
    resampler, stream = Resampler(SAMPLE_RATE, 1.0), FrameStream(encoder)
    boundaries = np.sort([0, 1, 2, *rng.integers(0, len(samples), 20)])
    blocks = [*map(resampler.process_block, np.split(samples, boundaries)), resampler.flush()]
    frames = torch.cat([stream.process_block(block) for block in blocks])
    assert_frames_equal(frames, encode_sound(encoder, make_sound(samples), 1.0))


def test_frames_ignore_dc_offset(encoder, samples):
    frames, expected = (encode_sound(encoder, make_sound(samples + dc), 1.0) for dc in (0.2, 0))
    audible = slice(-TRAILING_FRAMES - 4)
    assert (frames[audible].int() - expected[audible].int()).abs().float().mean() < 0.1


def test_half_speed_doubles_frame_count(encoder):
    frames = encode_sound(encoder, make_sound(np.zeros(SAMPLE_RATE)), 0.5)
    assert len(frames) == 100 + TRAILING_FRAMES


@pytest.mark.parametrize("skipped_count", [0, 1])
def test_chunks_match_unbroken_encoding(encoder, samples, tmp_path, monkeypatch, skipped_count):
    monkeypatch.setattr(chunks, "CHUNK_FRAMES", 170)
    extractor = FrameExtractor(*get_builtin_network(), 1.0)
    items = extractor.extract_chunks(write_wav(tmp_path / "a.wav", samples), skipped_count)
    restored = [FeatureChunk.from_bytes(x.to_bytes()) for x in items if isinstance(x, FeatureChunk)]
    expected = encode_sound(encoder, make_sound(samples), 1.0)[170 * skipped_count :]
    assert_frames_equal(np.concatenate([chunk.values for chunk in restored]), expected)
    assert restored[-1].is_last and restored[-1].end_seconds == len(samples) / SAMPLE_RATE
