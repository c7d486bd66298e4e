"""The predictions, diagnostics and map of one snapshot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from protolab.backbones.devices import describe_device
from protolab.common.jobs import Job
from protolab.domain.records import Annotation, SoundClass
from protolab.domain.snapshot import Snapshot
from protolab.fewshot.classifier import Scores, get_similarity_metrics
from protolab.fewshot.diagnosis import (
    SupportSetDiagnostics,
    compute_diagnostics,
    compute_leave_one_out_accuracy,
    find_nearest_examples,
)
from protolab.services.classification.classifier import FittedClassifier
from protolab.services.classification.embedding_service import EmbeddedAnnotations
from protolab.services.session import Session
from protolab.services.visualization.explanation import PredictionExplanation, explain_comparison
from protolab.services.visualization.projection import (
    EmbeddingProjection,
    project_classified,
    project_unlabelled,
)


@dataclass(frozen=True)
class ClipPrediction:
    best_class: SoundClass
    is_known: bool  # False for "none of these"
    confidence: float
    nearest_example: Annotation | None  # Among the best class's examples


@dataclass(frozen=True, eq=False)
class Analysis:
    """`scores`, `diagnosis` and `projection` keep their identity while their inputs are equal."""

    classifier: FittedClassifier
    device: str
    queries: EmbeddedAnnotations
    rows: dict[int, int]  # Each query's row in `queries` and `scores`, by annotation ID
    scores: Scores | None
    nearest_example_rows: np.ndarray  # [queries], -1 if the best class has no examples
    diagnosis: SupportSetDiagnostics | None
    suspected_label_errors: dict[int, SoundClass]  # The likelier class by example ID, worst first
    failures: dict[int, str]  # Why an annotation could not be embedded, by ID
    focus: tuple[int, ...]  # The class indices that the map passes through; empty for all
    projection: EmbeddingProjection
    class_indices: np.ndarray  # [points], confirmed or else predicted; -1 for none

    def get_prediction(self, annotation_id: int) -> ClipPrediction | None:
        row, scores = self.rows.get(annotation_id), self.scores
        if row is None or scores is None:
            return None
        example_row = self.nearest_example_rows[row]
        return ClipPrediction(
            self.classifier.classes[scores.best_class[row]],
            bool(scores.is_accepted[row]),
            float(scores.confidence[row]),
            self.classifier.examples.annotations[example_row] if example_row >= 0 else None,
        )

    def compare_methods(self) -> dict[str, float | None]:
        """Return the leave-one-out accuracy of each method that the backbone supports."""
        model = self.classifier.require_model()
        return {
            method: compute_leave_one_out_accuracy(model, method)
            for method in get_similarity_metrics(model.space)
        }

    def get_embeddings(self) -> Tensor:
        """Return [points, d], in the order of `projection`."""
        return torch.cat([self.classifier.examples.embeddings, self.queries.embeddings])

    def project_embedding(self, embedding: Tensor) -> np.ndarray | None:
        """Return the map coordinates [2] of an embedding [1, d]."""
        plane, model = self.projection.plane, self.classifier.model
        if plane is None or model is None:
            return None
        return np.asarray(plane.project_points(model.support_set.whiten(embedding))[0])

    def explain_prediction(self, annotation_id: int) -> PredictionExplanation | None:
        """An example is explained by leave-one-out, so its class needs a second example."""
        model = self.classifier.model
        rows = torch.from_numpy(np.flatnonzero(self.projection.ids == annotation_id))
        if model is None or not len(rows):
            return None
        annotation = self.classifier.snapshot.annotations[annotation_id]
        support_set = model.support_set
        if not annotation.is_example:
            embedding = self.queries.embeddings[self.rows[annotation_id]]
            comparison = support_set.compare_queries(embedding[None])
        elif support_set.class_sizes[support_set.classes[rows]] > 1:
            comparison = support_set.compare_leave_one_out(rows)
        else:
            return None
        return explain_comparison(self.classifier, annotation, comparison)


def analyse_snapshot(
    session: Session,
    snapshot: Snapshot,
    focused_class_ids: Sequence[int],
    previous: Analysis | None,
) -> Job[Analysis]:
    """Analyse `snapshot`, reusing each result of `previous` whose inputs are unchanged."""
    classifier = yield from session.fit_classifier(snapshot)
    queries = yield from session.embedding_service.embed_annotations(snapshot, snapshot.queries)
    model, examples = classifier.model, classifier.examples
    annotations = [*examples.annotations, *queries.annotations]
    ids = np.array([annotation.id for annotation in annotations], np.int64)
    indices: dict[int | None, int] = {each.id: i for i, each in enumerate(classifier.classes)}
    class_indices = np.array([indices.get(each.class_id, -1) for each in annotations], np.int64)
    focus = tuple(indices[class_id] for class_id in focused_class_ids if class_id in indices)
    old_projection = previous.projection if previous else None
    scores, diagnosis, nearest_rows, error_classes = None, None, np.zeros(0, np.int64), {}
    if model is None:
        embeddings = torch.cat([examples.embeddings, queries.embeddings])
        projection = project_unlabelled(ids, embeddings, len(examples.annotations), old_projection)
    else:
        same_model = previous if previous and previous.classifier.model is model else None
        diagnosis = (same_model and same_model.diagnosis) or compute_diagnostics(model)
        error_classes = {
            int(diagnosis.example_indices[index]): classifier.classes[
                diagnosis.predicted_classes[index]
            ]
            for index in diagnosis.suspected_label_errors
        }
        if same_model and (same_model.queries.keys, same_model.focus) == (queries.keys, focus):
            scores, nearest_rows = same_model.scores, same_model.nearest_example_rows
            projection = same_model.projection
            if not np.array_equal(ids, projection.ids):
                projection = replace(projection, ids=ids)
        else:
            whitened = model.support_set.whiten(queries.embeddings)
            scores = model.score_embeddings(queries.embeddings, whitened)
            nearest_rows, _ = find_nearest_examples(model, whitened, scores.best_class)
            projection = project_classified(
                model, ids, whitened, list(error_classes), focus, old_projection
            )
    if scores is not None:
        query_classes = class_indices[len(examples.annotations) :]
        is_predicted = (query_classes < 0) & scores.is_accepted
        query_classes[is_predicted] = scores.best_class[is_predicted]
    return Analysis(
        classifier=classifier,
        device=describe_device(classifier.backbone.device),
        queries=queries,
        rows={annotation.id: row for row, annotation in enumerate(queries.annotations)},
        scores=scores,
        nearest_example_rows=nearest_rows,
        diagnosis=diagnosis,
        suspected_label_errors={annotations[row].id: each for row, each in error_classes.items()},
        failures=examples.failures | queries.failures,
        focus=focus,
        projection=projection,
        class_indices=class_indices,
    )
