"""Export of the clips to classify, with their predictions, as a CSV table."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from protolab.common.atomic import write_atomically
from protolab.common.errors import translate_os_errors
from protolab.formats.label import LabelStatus
from protolab.formats.registry import encode_text
from protolab.formats.tables import format_csv
from protolab.services.import_export.label_conversion import get_annotation_status
from protolab.storage.export_paths import build_export_paths
from protolab.storage.media import MediaStore
from protolab.storage.paths import check_output_path

if TYPE_CHECKING:
    from protolab.services.visualization.analysis import Analysis


@translate_os_errors()
def export_query_table(
    analysis: Analysis, media: MediaStore, annotation_ids: Iterable[int], output_path: Path
) -> None:
    """Write one row for each annotation, with one probability column for each class."""
    check_output_path(output_path, analysis.classifier.snapshot)
    text = format_csv(_build_rows(analysis, media, annotation_ids))
    write_atomically(output_path, encode_text(output_path, text))


def _build_rows(
    analysis: Analysis, media: MediaStore, annotation_ids: Iterable[int]
) -> Iterator[list[object]]:
    snapshot, scores = analysis.classifier.snapshot, analysis.scores
    paths = build_export_paths(snapshot, media)
    probability_headers = [f"p({each.name})" for each in analysis.classifier.classes]
    yield ["path", "label", "status", "confidence", "nearest example", *probability_headers]
    for annotation in filter(None, map(snapshot.annotations.get, annotation_ids)):
        prediction = analysis.get_prediction(annotation.id)
        label, status, confidence, nearest_path = "", LabelStatus.PREDICTED, None, ""
        if prediction and prediction.is_known:
            label, confidence = prediction.best_class.name, prediction.confidence
            if prediction.nearest_example:
                nearest_path = paths[prediction.nearest_example.recording_id]
        if annotation.class_id is not None:
            label, status = snapshot.get_label(annotation), get_annotation_status(annotation)
            confidence = None if status is LabelStatus.CONFIRMED else annotation.detection_score
        probabilities = []
        if prediction and scores:
            probabilities = scores.probabilities[analysis.rows[annotation.id]].tolist()
        yield [
            paths[annotation.recording_id],
            label,
            status,
            None if confidence is None else round(confidence, 4),
            nearest_path,
            *(round(probability, 4) for probability in probabilities),
        ]
