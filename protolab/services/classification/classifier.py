"""Fitting the few-shot classifier to a snapshot's examples and class metadata."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from operator import attrgetter

import numpy as np
import torch
from torch import Tensor

from protolab.backbones.base import Backbone
from protolab.backbones.clap import ClapBackbone
from protolab.backbones.descriptions import WeightedPhrases
from protolab.common.errors import ModelError
from protolab.common.jobs import Job
from protolab.domain.records import Annotation, Settings, SoundClass
from protolab.domain.snapshot import Snapshot
from protolab.fewshot.classifier import FewShotClassifier, get_similarity_metrics
from protolab.fewshot.prototypical import compute_class_means
from protolab.fewshot.zero_shot import predict_attribute_prototypes, scale_text_prototype
from protolab.services.classification.embedding_service import (
    EmbeddedAnnotations,
    EmbeddingService,
)

_MAX_INSPECTED_EXAMPLES = 3  # Of each class, for `suggested_speed`
_get_class_inputs = attrgetter("id", "name", "background", "weighted_phrases", "attributes")


@dataclass(frozen=True, eq=False)
class FittedClassifier:
    """The classifier of one snapshot. `model` is None until a class has a prototype."""

    snapshot: Snapshot
    settings: Settings  # With the session's overrides
    backbone: Backbone
    examples: EmbeddedAnnotations
    classes: list[SoundClass]  # In the order of the model's outputs
    model: FewShotClassifier | None
    notes: list[str] = field(default_factory=list)
    suggested_speed: float | None = None  # If timeline examples exceed the backbone's band

    def require_model(self) -> FewShotClassifier:
        if self.model is not None:
            return self.model
        for annotation_id, cause in self.examples.failures.items():
            path = self.get_example_path(annotation_id)
            raise ModelError(f"The project has no usable examples. {path}: {cause}.")
        raise ModelError(" ".join(["The project has no examples yet.", *self.notes[:1]]))

    def get_example_path(self, annotation_id: int) -> str:
        return self.snapshot.recordings[self.snapshot.annotations[annotation_id].recording_id].path


def fit_classifier(
    service: EmbeddingService, snapshot: Snapshot, previous: FittedClassifier | None = None
) -> Job[FittedClassifier]:
    """Fit a classifier. The model of `previous` is reused if none of its inputs has changed."""
    backbone, settings = service.get_backbone(snapshot), service.resolve_settings(snapshot)
    annotations = [each for members in snapshot.examples.values() for each in members]
    examples = yield from service.embed_annotations(snapshot, annotations)
    speed = _suggest_speed(service, snapshot)
    unfitted = FittedClassifier(snapshot, settings, backbone, examples, [], None, [], speed)
    if previous and _list_model_inputs(previous) == _list_model_inputs(unfitted):
        classes = [snapshot.classes[sound_class.id] for sound_class in previous.classes]
        return replace(unfitted, classes=classes, model=previous.model, notes=previous.notes)

    notes = list(backbone.notes)
    metadata_prototypes = _embed_metadata(snapshot, backbone, examples, notes)
    class_ids = {each.class_id for each in examples.annotations} | metadata_prototypes.keys()
    classes = [each for each in snapshot.classes.values() if each.id in class_ids]
    method = settings.method
    if method not in get_similarity_metrics(backbone.space) and "method" not in service.overrides:
        notes.append("This model has no relation module, so the prototypical method is used.")
        method = "prototypical"
    model = None
    if not all(sound_class.background for sound_class in classes):
        model = FewShotClassifier(
            examples.embeddings,
            get_class_indices(examples.annotations, classes),
            [sound_class.name for sound_class in classes],
            backbone.space,
            method=method,
            background={sound_class.name for sound_class in classes if sound_class.background},
            sensitivity=settings.sensitivity,
            metadata_prototypes={
                index: metadata_prototypes[sound_class.id]
                for index, sound_class in enumerate(classes)
                if sound_class.id in metadata_prototypes
            },
        )
    return replace(unfitted, classes=classes, model=model, notes=notes)


def get_class_indices(annotations: Sequence[Annotation], classes: Sequence[SoundClass]) -> Tensor:
    """Return each annotation's index in `classes`, as int64 [annotations]."""
    indices: dict[int | None, int] = {each.id: index for index, each in enumerate(classes)}
    return torch.from_numpy(np.array([indices[each.class_id] for each in annotations], np.int64))


def embed_description(
    backbone: Backbone, phrases: WeightedPhrases, sentence_embedding: Sequence[float]
) -> Tensor:
    """Map a description into the backbone's space, as [d]."""
    if isinstance(backbone, ClapBackbone):
        texts, weights = zip(*phrases, strict=True)
        return scale_text_prototype(torch.tensor(weights).float() @ backbone.embed_text(texts))
    if backbone.space.text_projection is None or not sentence_embedding:
        raise ModelError("This model cannot use descriptions. Choose the built-in one to use them.")
    return torch.as_tensor(backbone.space.text_projection(torch.tensor(sentence_embedding).float()))


def _list_model_inputs(classifier: FittedClassifier) -> tuple[object, ...]:
    settings = classifier.settings
    return (
        classifier.backbone,
        (settings.method, settings.sensitivity, settings.speed),
        list(map(_get_class_inputs, classifier.snapshot.classes.values())),
        [annotation.class_id for annotation in classifier.examples.annotations],
        classifier.examples.keys,
    )


def _suggest_speed(service: EmbeddingService, snapshot: Snapshot) -> float | None:
    """Files are inspected when they are imported, so only timeline examples are checked."""
    if not snapshot.timeline_recordings:
        return None
    speeds = [
        service.suggest_speed(snapshot, annotation)
        for members in snapshot.examples.values()
        for annotation in islice(
            (each for each in members if snapshot.recordings[each.recording_id].on_timeline),
            _MAX_INSPECTED_EXAMPLES,
        )
    ]
    return min(filter(None, speeds), default=None)


def _embed_metadata(
    snapshot: Snapshot, backbone: Backbone, examples: EmbeddedAnnotations, notes: list[str]
) -> dict[int, Tensor]:
    """Return prototypes [d] from descriptions and attributes, by class ID."""
    classes = list(snapshot.classes.values())
    prototypes: dict[int, Tensor] = {}
    try:
        prototypes = {
            each.id: embed_description(backbone, each.weighted_phrases, each.sentence_embedding)
            for each in classes
            if each.weighted_phrases
        }
    except ModelError as error:
        notes.append(str(error))
    seen_ids = {annotation.class_id for annotation in examples.annotations}
    seen = [i for i, each in enumerate(classes) if each.attributes and each.id in seen_ids]
    unseen = [each for each in classes if each.attributes and each.id not in seen_ids]
    if not unseen:
        return prototypes
    class_indices = get_class_indices(examples.annotations, classes)
    means = compute_class_means(examples.embeddings, class_indices, len(classes))
    try:
        predicted = predict_attribute_prototypes(
            [classes[index].attributes for index in seen],
            means[seen],
            [each.attributes for each in unseen],
        )
    except ModelError as error:
        notes.append(str(error))
        return prototypes
    for sound_class, prototype in zip(unseen, predicted, strict=True):
        prototypes[sound_class.id] = (prototype + prototypes.get(sound_class.id, prototype)) / 2
    return prototypes
