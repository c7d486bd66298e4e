"""An open project with the models that serve it. The API and the window each hold one."""

from collections.abc import Mapping
from copy import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from protolab.common.jobs import Job
from protolab.common.report import Report
from protolab.domain.records import Settings
from protolab.domain.snapshot import Snapshot
from protolab.services.audio_files import format_speed_note
from protolab.storage.document import Document

if TYPE_CHECKING:
    from protolab.services.classification.classifier import FittedClassifier
    from protolab.services.classification.embedding_service import EmbeddingService


class Session:
    """`overrides` replace some of the project's settings without being saved.

    `embedding_service` and `fit_classifier` import torch, and are for one thread at a time.
    """

    def __init__(
        self,
        document: Document,
        device: str | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self.document, self.device, self.overrides = document, device, dict(overrides or {})
        self.media, self.cache = document.media, document.cache
        self._last_classifier: FittedClassifier | None = None

    @property
    def snapshot(self) -> Snapshot:
        return self.document.snapshot

    @property
    def settings(self) -> Settings:
        """The settings in effect."""
        return replace(self.snapshot.settings, **self.overrides)

    @cached_property
    def embedding_service(self) -> EmbeddingService:
        from protolab.services.classification.embedding_service import EmbeddingService

        return EmbeddingService(self.media, self.cache, self.device, self.overrides)

    def fit_classifier(
        self, snapshot: Snapshot | None = None, report: Report[Any] | None = None
    ) -> Job[FittedClassifier]:
        """Fit the classifier of `snapshot`, by default the latest. Problems go to `report`."""
        from protolab.services.classification.classifier import fit_classifier

        classifier = self._last_classifier = yield from fit_classifier(
            self.embedding_service, snapshot or self.snapshot, self._last_classifier
        )
        if report is not None:
            for annotation_id, cause in classifier.examples.failures.items():
                path = classifier.get_example_path(annotation_id)
                report.add_failure(f"The example {path}", cause)
            for note in classifier.notes:
                report.add_note(note)
            if classifier.suggested_speed:
                report.add_note(format_speed_note("An example", classifier.suggested_speed))
        return classifier

    def close(self) -> None:
        self.document.close()
