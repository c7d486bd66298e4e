"""The cacheable features of a recording, in chunks: detector frames, or clip embeddings."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from protolab.audio.io.decode import decode_blocks
from protolab.audio.sound import Samples, batch_sounds
from protolab.backbones.base import Backbone
from protolab.backbones.parallel import MAX_WORKER_COUNT, map_batches_parallel
from protolab.detection.frames import (
    CONTEXT_FRAMES,
    LOOKAHEAD_FRAMES,
    FrameStream,
    Resampler,
    get_frame_seconds,
)
from protolab.detection.network.frontend import FRAME_LENGTH
from protolab.detection.network.model import DetectorNetwork
from protolab.detection.segments import SPAN_SIZE, Excerpt, ExcerptStream, Segmentation, stack_spans

CHUNK_FRAMES = 3000
_EXCERPT_CHUNK_SECONDS = 120
# Row count, row size, span count, bytes per value, sample rate, is_last, end, damaged seconds
_HEADER = struct.Struct("<5I?3xdd")


@dataclass(frozen=True, eq=False)
class FeatureChunk:
    """`end_seconds` is how far the recording is covered; `damaged_seconds` counts from 0 too."""

    sample_rate: int
    end_seconds: float
    damaged_seconds: float
    is_last: bool = False
    # [rows, d]: int8 frames, or the float16 embeddings of `spans` [rows, `SPAN_SIZE`]
    values: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float16))
    spans: np.ndarray = field(default_factory=lambda: np.zeros((0, SPAN_SIZE)))

    def to_bytes(self) -> bytes:
        sizes = (*self.values.shape, len(self.spans), self.values.itemsize, self.sample_rate)
        header = _HEADER.pack(*sizes, self.is_last, self.end_seconds, self.damaged_seconds)
        return header + self.spans.tobytes() + self.values.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> FeatureChunk:
        row_count, row_size, span_count, item_size, sample_rate, is_last, end, damaged = (
            _HEADER.unpack_from(data)
        )
        spans = np.frombuffer(data, np.float64, SPAN_SIZE * span_count, _HEADER.size).reshape(
            -1, SPAN_SIZE
        )
        dtype = np.int8 if item_size == 1 else np.float16
        values = np.frombuffer(data, dtype, offset=_HEADER.size + spans.nbytes)
        return cls(sample_rate, end, damaged, is_last, values.reshape(row_count, row_size), spans)


class FeatureExtractor(Protocol):
    @property
    def speed(self) -> float: ...

    @property
    def key(self) -> str:
        """Identifies everything but the audio that determines the chunks."""

    def extract_chunks(self, path: Path, skipped_count: int = 0) -> Iterator[FeatureChunk | float]:
        """Yield the chunks after the first `skipped_count`, and between them the seconds reached.

        The skipped audio is decoded too, so that the chunks equal those of an unbroken run.
        """


@dataclass(frozen=True, eq=False)
class _AudioChunk:
    chunk: FeatureChunk
    samples: Samples  # With context and lookahead
    context_count: int


@dataclass(frozen=True, eq=False)
class FrameExtractor:
    network: DetectorNetwork
    network_fingerprint: str
    speed: float

    @property
    def key(self) -> str:
        return f"frames/{self.network_fingerprint}/{self.speed:g}"

    def extract_chunks(self, path: Path, skipped_count: int = 0) -> Iterator[FeatureChunk | float]:
        audio_chunks = self._split_audio(path)
        for _, skipped in zip(range(skipped_count), audio_chunks, strict=False):
            yield skipped.chunk.end_seconds
        yield from map_batches_parallel(self._encode, audio_chunks, MAX_WORKER_COUNT, lambda _: 0)

    def _encode(self, audio: _AudioChunk) -> FeatureChunk:
        stream = FrameStream(self.network.encoder, audio.context_count)
        return replace(audio.chunk, values=stream.process_block(audio.samples).numpy())

    def _split_audio(self, path: Path) -> Iterator[_AudioChunk]:
        resampler: Resampler | None = None
        blocks: list[Samples] = []
        context_count = frame_count = sample_count = 0
        damaged_seconds = 0.0
        for block in decode_blocks(path):
            resampler = resampler or Resampler(block.sample_rate, self.speed)
            blocks.append(resampler.process_block(block.samples))
            sample_count += len(block.samples)
            damaged_seconds += block.lost_seconds
            while sum(map(len, blocks)) >= (
                length := (context_count + CHUNK_FRAMES + LOOKAHEAD_FRAMES) * FRAME_LENGTH
            ):
                samples = np.concatenate(blocks)
                frame_count += CHUNK_FRAMES
                end_seconds = frame_count * get_frame_seconds(self.speed)
                chunk = FeatureChunk(block.sample_rate, end_seconds, damaged_seconds)
                yield _AudioChunk(chunk, samples[:length], context_count)
                context_count = CONTEXT_FRAMES
                blocks = [samples[length - (CONTEXT_FRAMES + LOOKAHEAD_FRAMES) * FRAME_LENGTH :]]
        assert resampler is not None
        end_seconds = sample_count / block.sample_rate
        chunk = FeatureChunk(block.sample_rate, end_seconds, damaged_seconds, is_last=True)
        yield _AudioChunk(chunk, np.concatenate([*blocks, resampler.flush()]), context_count)


@dataclass(frozen=True)
class _ExcerptBatch:
    excerpts: list[Excerpt]
    end_seconds: float
    completed_chunk: FeatureChunk | None = None


@dataclass(frozen=True, eq=False)
class ExcerptExtractor:
    backbone: Backbone
    segmentation: Segmentation

    @property
    def speed(self) -> float:
        return self.segmentation.speed

    @property
    def key(self) -> str:
        options = (self.segmentation.time_scale.name, self.speed, self.segmentation.has_windows)
        return f"excerpts/{self.backbone.space.fingerprint}/{options}"

    def extract_chunks(self, path: Path, skipped_count: int = 0) -> Iterator[FeatureChunk | float]:
        spans, embeddings = [stack_spans([])], []
        batches = (
            (batch, [excerpt.sound for excerpt in batch.excerpts])
            for batch in self._split_audio(path, skipped_count)
        )
        for batch, batch_embeddings in self.backbone.embed_batches(batches):
            if batch.excerpts:
                spans.append(stack_spans(batch.excerpts))
                embeddings.append(batch_embeddings.half())
            if (chunk := batch.completed_chunk) is None:
                yield batch.end_seconds
                continue
            values = torch.cat(embeddings).numpy() if embeddings else chunk.values
            yield replace(chunk, values=values, spans=np.concatenate(spans))
            spans, embeddings = [stack_spans([])], []

    def _split_audio(self, path: Path, skipped_count: int) -> Iterator[_ExcerptBatch]:
        """Yield at least one batch for each block, so that a silent recording reports progress."""
        stream: ExcerptStream | None = None
        chunk_index, damaged_seconds = 0, 0.0
        excerpts: list[Excerpt] = []
        for block in decode_blocks(path):
            if stream is None:
                stream = ExcerptStream(block.sample_rate, self.segmentation)
                stream.initialize_noise_floor(block.samples)
            new_excerpts = stream.process_block(block.samples)
            excerpts += new_excerpts if chunk_index >= skipped_count else []
            damaged_seconds += block.lost_seconds
            end_seconds = stream.elapsed_seconds
            keyed = ((excerpt, excerpt.sound) for excerpt in excerpts)
            batches = [keys for keys, _ in batch_sounds(keyed, self.backbone.batch_size)]
            excerpts = batches.pop() if batches else []  # The last batch may not be full.
            for batch in batches or [[]]:
                yield _ExcerptBatch(batch, end_seconds)
            if end_seconds >= (chunk_index + 1) * _EXCERPT_CHUNK_SECONDS * self.speed:
                if chunk_index >= skipped_count:
                    chunk = FeatureChunk(block.sample_rate, end_seconds, damaged_seconds)
                    yield _ExcerptBatch(excerpts, end_seconds, chunk)
                excerpts, chunk_index = [], chunk_index + 1
        assert stream is not None
        chunk = FeatureChunk(block.sample_rate, end_seconds, damaged_seconds, is_last=True)
        yield _ExcerptBatch(excerpts + stream.flush(), end_seconds, chunk)
