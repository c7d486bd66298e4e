"""The candidates of one recording: from its frames, from its excerpts, and verified."""

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from protolab.audio.io.decode import decode_span
from protolab.audio.sound import Sound, batch_sounds
from protolab.backbones.parallel import MAX_WORKER_COUNT, map_batches_parallel
from protolab.common.jobs import Job, Progress
from protolab.detection.chunks import FeatureChunk
from protolab.detection.clip_scoring import VERIFIER_MARGIN_SECONDS, ClipModel, ExcerptScorer
from protolab.detection.network.encoder import FRAME_SIZE
from protolab.detection.network.model import DetectorNetwork
from protolab.detection.scoring import HISTORY_FRAMES, Candidate, CandidateScorer, PreparedClass
from protolab.detection.selection import clip_candidates
from protolab.services.scanning.feature_store import FeatureStore
from protolab.services.session import Session
from protolab.storage.cache import Cache

type ProgressMapper = Callable[[float], Progress]  # From the seconds reached

_HEADER = struct.Struct("<Qdd")  # Sample rate, duration and damaged seconds


@dataclass
class CandidateSet:
    """`coverage` is the last chunk that was scored, if any."""

    candidates: list[Candidate] = field(default_factory=list)
    coverage: FeatureChunk | None = None

    def clip_to_audio(self) -> list[Candidate]:
        if self.coverage is None:
            return []
        return clip_candidates(
            self.candidates, self.coverage.end_seconds, self.coverage.sample_rate
        )


@dataclass(frozen=True, eq=False)
class _ScoringTask:
    item: FeatureChunk | float
    history: Tensor
    position: int


def _serialize_candidates(candidates: list[Candidate], coverage: FeatureChunk) -> bytes:
    rows = [(item.end, item.start, item.logit, item.low_hz, item.high_hz) for item in candidates]
    header = _HEADER.pack(coverage.sample_rate, coverage.end_seconds, coverage.damaged_seconds)
    return header + np.array(rows, np.float64).tobytes()


def _deserialize_candidates(data: bytes, class_id: int) -> CandidateSet:
    rows = np.frombuffer(data, np.float64, offset=_HEADER.size).reshape(-1, 5).tolist()
    sample_rate, end_seconds, damaged_seconds = _HEADER.unpack_from(data)
    return CandidateSet(
        [
            Candidate(end, start, class_id, logit, low, high)
            for end, start, logit, low, high in rows
        ],
        FeatureChunk(sample_rate, end_seconds, damaged_seconds, is_last=True),
    )


def _get_candidates_key(store: FeatureStore, entry: PreparedClass) -> str:
    return f"candidates/{store.key}/{entry.fingerprint}"


def has_cached_candidates(
    cache: Cache, store: FeatureStore, classes: Sequence[PreparedClass]
) -> bool:
    keys = {_get_candidates_key(store, entry) for entry in classes}
    return len(cache.get_many(list(keys))) == len(keys)


def _iter_scoring_tasks(items: Iterator[FeatureChunk | float]) -> Iterator[_ScoringTask]:
    history, position = torch.zeros(0, FRAME_SIZE, dtype=torch.int8), 0
    for item in items:
        yield _ScoringTask(item, history, position)
        if isinstance(item, FeatureChunk):
            history, position = (
                torch.tensor(item.values[-HISTORY_FRAMES:]),
                position + len(item.values),
            )


def find_frame_candidates(
    cache: Cache,
    store: FeatureStore,
    network: DetectorNetwork,
    classes: Sequence[PreparedClass],
    cached_only: bool,
    to_progress: ProgressMapper,
) -> Job[CandidateSet]:
    """Score only the classes whose candidates in this recording are not cached."""
    result, unscored = CandidateSet(), []
    stored = cache.get_many([_get_candidates_key(store, entry) for entry in classes])
    for entry in classes:
        if data := stored.get(_get_candidates_key(store, entry)):
            cached = _deserialize_candidates(data, entry.class_id)
            result = CandidateSet(result.candidates + cached.candidates, cached.coverage)
        else:
            unscored.append(entry)
    if not unscored:
        return result

    def score_chunk(task: _ScoringTask) -> tuple[FeatureChunk | float, list[list[Candidate]]]:
        if not isinstance(task.item, FeatureChunk):
            return task.item, [[] for _ in unscored]
        frames = torch.tensor(task.item.values)
        # One class at a time, so that its rounding does not depend on which others are scored.
        return task.item, [
            CandidateScorer(network, [entry], task.history, task.position).process_frames(frames)
            for entry in unscored
        ]

    result.coverage = None
    by_class: list[list[Candidate]] = [[] for _ in unscored]
    tasks = _iter_scoring_tasks(store.iter_chunks(cached_only))
    for item, parts in map_batches_parallel(score_chunk, tasks, MAX_WORKER_COUNT, lambda _: 0):
        for candidates, part in zip(by_class, parts, strict=True):
            candidates += part
        if isinstance(item, FeatureChunk):
            result.coverage = item
        yield to_progress(result.coverage.end_seconds if result.coverage else 0)
    if result.coverage and result.coverage.is_last:
        cache.put(
            {
                _get_candidates_key(store, entry): _serialize_candidates(items, result.coverage)
                for entry, items in zip(unscored, by_class, strict=True)
            }
        )
    result.candidates += [candidate for candidates in by_class for candidate in candidates]
    return result


def find_excerpt_candidates(
    store: FeatureStore, model: ClipModel, cached_only: bool, to_progress: ProgressMapper
) -> Job[CandidateSet]:
    result, scorer, seconds = CandidateSet(), ExcerptScorer(model), 0.0
    for item in store.iter_chunks(cached_only):
        if isinstance(item, FeatureChunk):
            result.candidates += scorer.score_excerpts(
                item.spans, torch.tensor(item.values).float()
            )
            result.coverage = item
        seconds = max(seconds, item.end_seconds if isinstance(item, FeatureChunk) else item)
        yield to_progress(seconds)
    return result


def verify_candidates(
    session: Session, path: Path, model: ClipModel, candidates: list[Candidate], progress: Progress
) -> Job[list[Candidate]]:
    """Add the clip model's evidence. Each span is embedded once, and then read from the cache."""
    selected = sorted(item for item in candidates if model.needs_verification(item))
    if not selected:
        return candidates
    margin = VERIFIER_MARGIN_SECONDS * model.speed
    prefix = f"verifier/{model.backbone.space.fingerprint}/{model.speed:g}"
    prefix += f"/{session.media.hash_file(path)}"
    keys = [f"{prefix}/{item.start:.6f}/{item.end:.6f}" for item in selected]
    stored = session.cache.get_many(keys)

    def iter_missing() -> Iterator[tuple[str, Sound]]:
        for key, item in dict(zip(keys, selected, strict=True)).items():
            if key not in stored:
                sound = decode_span(path, max(0, item.start - margin), item.end + margin)
                yield key, sound.change_speed(model.speed)

    batches = batch_sounds(iter_missing(), model.backbone.batch_size)
    for batch_keys, embeddings in model.backbone.embed_batches(batches):
        rows = {key: row.tobytes() for key, row in zip(batch_keys, embeddings.numpy(), strict=True)}
        session.cache.put(rows)
        stored |= rows
        yield progress
    matrix = np.stack([np.frombuffer(stored[key], np.float32) for key in keys])
    unverified = [item for item in candidates if not model.needs_verification(item)]
    return unverified + model.verify_candidates(selected, torch.from_numpy(matrix))
