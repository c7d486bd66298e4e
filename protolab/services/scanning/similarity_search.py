"""Finding the spans of recordings that are most similar to one clip embedding."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from protolab.audio.dsp.time_scales import HITS, TIME_SCALES, WORDS
from protolab.common.jobs import Job, Progress
from protolab.detection.chunks import ExcerptExtractor, FeatureChunk
from protolab.detection.segments import Segmentation
from protolab.services.classification.classifier import FittedClassifier
from protolab.services.scanning.feature_store import FeatureStore
from protolab.services.session import Session
from protolab.services.visualization.analysis import Analysis

MAX_MATCH_COUNT = 100
_MAX_SHORT_QUERY_SECONDS = 0.3
_MAX_OVERLAPPING_COUNT = 4  # Windows and segments that can cover one instant


@dataclass(frozen=True)
class SimilarSpan:
    """`similarity` is a cosine. `annotation_id` is set if the span is a clip of the project."""

    recording_id: int
    start: float
    end: float
    similarity: float
    annotation_id: int | None = None


def _rank_matches(matches: list[SimilarSpan]) -> list[SimilarSpan]:
    return sorted(matches, key=lambda match: -match.similarity)


def _search_annotations(query: Tensor, analysis: Analysis) -> list[SimilarSpan]:
    similarities = (analysis.get_embeddings() @ query).numpy()
    annotations = analysis.classifier.snapshot.annotations
    return [
        SimilarSpan(item.recording_id, item.start, item.end, float(similarities[row]), item.id)
        for row in np.argsort(-similarities)[:MAX_MATCH_COUNT]
        for item in [annotations[int(analysis.projection.ids[row])]]
    ]


def _create_extractor(
    classifier: FittedClassifier, query_seconds: float | None
) -> ExcerptExtractor:
    speed = classifier.settings.speed
    is_short = query_seconds is not None and query_seconds / speed < _MAX_SHORT_QUERY_SECONDS
    time_scale = TIME_SCALES.get(classifier.settings.time_scale, HITS if is_short else WORDS)
    return ExcerptExtractor(classifier.backbone, Segmentation(time_scale, speed, has_windows=True))


def find_similar_spans(
    session: Session,
    analysis: Analysis,
    query: Tensor,
    paths: Mapping[int, Path],
    query_seconds: float | None = None,
) -> Job[list[SimilarSpan]]:
    """Rank the project's clips and the spans of `paths`, by recording ID, against `query` [d].

    `query_seconds` is the duration of the query's sound, if it has one. The matches do not overlap.
    """
    query = normalize(query, dim=0)
    matches = _search_annotations(query, analysis)
    extractor = _create_extractor(analysis.classifier, query_seconds)
    for index, (recording_id, path) in enumerate(paths.items()):
        for chunk in FeatureStore(session, path, extractor).iter_chunks():
            if isinstance(chunk, FeatureChunk) and len(chunk.spans):
                similarities = (torch.tensor(chunk.values).float() @ query).numpy()
                for row in np.argsort(-similarities)[:MAX_MATCH_COUNT]:
                    start, end, *_ = chunk.spans[row].tolist()
                    matches.append(SimilarSpan(recording_id, start, end, float(similarities[row])))
                matches = _rank_matches(matches)[: _MAX_OVERLAPPING_COUNT * MAX_MATCH_COUNT]
            yield Progress("Searching", index, len(paths))
    distinct: list[SimilarSpan] = []
    for match in _rank_matches(matches):
        if not any(
            other.recording_id == match.recording_id
            and other.start < match.end
            and match.start < other.end
            for other in distinct
        ):
            distinct.append(match)
    return distinct[:MAX_MATCH_COUNT]
