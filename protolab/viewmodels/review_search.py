"""Searching the project's audio for sounds that resemble a span or a description."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from protolab.common.errors import AudioError
from protolab.common.jobs import Job, Progress
from protolab.common.worker import Priority
from protolab.domain.records import Annotation
from protolab.domain.selection import Span
from protolab.services.annotation.review_items import ReviewItem
from protolab.viewmodels.formatting import format_span_name
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

if TYPE_CHECKING:
    from torch import Tensor

    from protolab.services.visualization.analysis import Analysis


class SearchViewModel:
    def __init__(self, workspace: Workspace) -> None:
        self.found: Signal[[str, list[ReviewItem]]] = Signal()  # A title, and the ranked results
        self._workspace = workspace

    def find_similar(self, span: Span) -> None:
        def embed_span(analysis: Analysis) -> Job[Tensor]:
            query = Annotation(0, span.recording_id, span.start, span.end, channel=span.channel)
            embedded = yield from self._workspace.embedding_service.embed_annotations(
                analysis.classifier.snapshot, [query]
            )
            if embedded.failures:
                raise AudioError(embedded.failures[query.id])
            return embedded.embeddings[0]

        title = f"Like {format_span_name(self._workspace.snapshot, span)}"
        self._submit_search(title, embed_span, span.end - span.start)

    def find_text(self, text: str) -> None:
        """Downloads the text model if it is needed."""

        def embed_text(analysis: Analysis) -> Job[Tensor]:
            from protolab.services.classification.classifier import embed_description
            from protolab.services.classification.descriptions import embed_phrases

            phrases = ((text, 1.0),)
            sentence_embedding = yield from embed_phrases(phrases)
            return embed_description(analysis.classifier.backbone, phrases, sentence_embedding)

        self._submit_search(f"Like “{text}”", embed_text, None)

    def _submit_search(
        self, title: str, embed_query: Callable[[Analysis], Job[Tensor]], seconds: float | None
    ) -> None:
        workspace = self._workspace

        def run_search(analysis: Analysis) -> Job[list[ReviewItem]]:
            from protolab.services.scanning.similarity_search import find_similar_spans

            query, snapshot = (yield from embed_query(analysis)), analysis.classifier.snapshot
            paths = {}
            for recording in snapshot.timeline_recordings:
                with suppress(AudioError):
                    paths[recording.id] = workspace.media.get_verified_path(recording)
                yield Progress("Searching")
            matches = yield from find_similar_spans(
                workspace.session, analysis, query, paths, seconds
            )
            return [
                ReviewItem(
                    Span.from_annotation(annotation) if annotation else span,
                    class_id=annotation.class_id if annotation else None,
                    annotation_id=match.annotation_id,
                    similarity=match.similarity,
                )
                for match in matches
                for annotation in [snapshot.annotations.get(match.annotation_id or 0)]
                for span in [Span(match.recording_id, match.start, match.end)]
            ]

        workspace.call_when_analysed(
            lambda analysis: workspace.model_worker.submit(
                run_search(analysis), partial(self.found.emit, title), Priority.DEFERRED, "search"
            )
        )
