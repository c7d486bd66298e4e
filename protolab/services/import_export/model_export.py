"""Exporting a project's classifier or detector as ONNX."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from protolab.common.errors import ModelError
from protolab.common.jobs import Job
from protolab.domain.snapshot import Snapshot
from protolab.services.session import Session
from protolab.storage.paths import check_output_path

if TYPE_CHECKING:
    from protolab.services.classification.classifier import FittedClassifier


def export_onnx(
    session: Session, snapshot: Snapshot, path: Path, *, detector: bool = False
) -> Job[None]:
    """Write the clip classifier, or with `detector` the detector's frame network.

    Raises `ModelError` rather than write a model that lacks any of the examples or classes.
    """
    from protolab.training.onnx_export import require_exportable_network, serialize_classifier
    from protolab.training.onnx_process import export_onnx_in_subprocess

    check_output_path(path, snapshot)
    classifier = yield from session.fit_classifier(snapshot)
    model = classifier.require_model()
    _check_completeness(classifier)
    if detector:
        serialize = yield from _prepare_detector_export(session, classifier)
    else:
        network = require_exportable_network(classifier.backbone)
        serialize = partial(serialize_classifier, network, model, classifier.settings.speed)
    yield from export_onnx_in_subprocess(serialize, path)


def _check_completeness(classifier: FittedClassifier) -> None:
    for annotation_id, cause in classifier.examples.failures.items():
        raise ModelError(
            f"{len(classifier.examples.failures)} example(s) cannot be read, so the export would "
            f"be incomplete. {classifier.get_example_path(annotation_id)}: {cause}."
        )
    exported_ids = {each.id for each in classifier.classes}
    for each in classifier.snapshot.classes.values():
        if each.id not in exported_ids and (each.weighted_phrases or each.attributes):
            sentences = [f"The export would lack the class “{each.name}”.", *classifier.notes]
            raise ModelError(" ".join(sentences))


def _prepare_detector_export(session: Session, classifier: FittedClassifier) -> Job[partial[bytes]]:
    from protolab.detection.stream import require_few_shot_detector
    from protolab.services.scanning.detector_factory import build_detector
    from protolab.training.onnx_detector import serialize_detector

    job = build_detector(session, classifier, frames_only=True)
    detector = require_few_shot_detector((yield from job))
    for class_id in sorted(detector.clip_model.exclusive_ids):
        label = detector.rules[class_id].info.label
        raise ModelError(
            f"The exported detector needs examples of every class; “{label}” has none."
        )
    if len(speeds := detector.group_by_speed()) > 1:
        raise ModelError(
            "The exported detector has one sample rate, but the classes are analysed at speeds "
            f"{', '.join(f'{speed:g}' for speed in sorted(speeds))}. Set one speed other than 1, "
            "or export them from separate projects."
        )
    return partial(serialize_detector, detector.network, detector.prepared_classes, detector.rules)
