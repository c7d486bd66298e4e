"""Building the detector of a project. Recordings and the microphone share it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from protolab.audio.dsp.envelope import LONG_SOUND_SECONDS
from protolab.common.jobs import Job
from protolab.detection.interface import Detector, DetectorClass, resolve_threshold
from protolab.detection.onsets import HitClass, OnsetClassifier
from protolab.detection.rules import build_class_rule, build_excerpt_rule, estimate_logit_offset
from protolab.detection.scoring import PreparedClass
from protolab.detection.selection import ClassRule
from protolab.detection.stream import FewShotDetector
from protolab.detection.weights import get_builtin_network
from protolab.domain.records import SoundClass
from protolab.domain.snapshot import Snapshot
from protolab.services.classification.classifier import FittedClassifier
from protolab.services.scanning.clip_model_factory import build_clip_model, describe_clip_inputs
from protolab.services.scanning.rival_weights import compute_rival_weights
from protolab.services.scanning.support_sets import ClassExamples, Example, SupportSetBuilder
from protolab.services.session import Session

_MAX_ONSET_EXAMPLE_COUNT = 12
_MAX_RIVAL_ONSET_COUNT = 5


def build_detector(
    session: Session, classifier: FittedClassifier, live: bool = False, *, frames_only: bool = False
) -> Job[Detector]:
    """Build the detector of `classifier.snapshot`. For one thread at a time in each session.

    With `live`, the detector also announces hits from their onsets; its final events are the same.
    With `frames_only`, the clip model has no part in the classes that have examples.
    """
    classifier.require_model()
    network, network_fingerprint = get_builtin_network()
    builder = SupportSetBuilder(session, classifier)
    settings = classifier.settings
    sound_classes = {item.id: item for item in classifier.classes if not item.background}
    class_examples = []
    for class_id in sound_classes:
        if examples := (yield from builder.load_examples(class_id)):
            class_examples.append(examples)
    background = yield from builder.load_background_examples()
    classes = []
    for examples in class_examples:
        prepared = yield from builder.prepare_class(examples, class_examples, background)
        classes.append((examples, prepared))
    clip_model = yield from build_clip_model(
        session, classifier, builder, dict(classes), frames_only
    )
    classes = [item for item in classes if item[0].class_id not in clip_model.exclusive_ids]
    prepared_classes = tuple(prepared for _, prepared in classes)

    steady_ids = {item.class_id for item in class_examples if item.shape.is_sustained}
    rules: dict[int, ClassRule] = {
        class_id: build_excerpt_rule(
            _describe_class(sound_class, settings.sensitivity, settings.speed),
            clip_model.time_scale,
            is_steady=class_id in steady_ids,
        )
        for class_id, sound_class in sound_classes.items()
    }
    rival_weights = compute_rival_weights([examples for examples, _ in classes], clip_model)
    for examples, prepared in classes:
        info = _describe_class(
            sound_classes[examples.class_id], settings.sensitivity, prepared.speed
        )
        rules[examples.class_id] = build_class_rule(
            info,
            examples.shape,
            rival_weights[examples.class_id],
            builder.time_scale,
        )
    for class_id, verdicts in _collect_verdicts(classifier.snapshot).items():
        if class_id in rules:
            rules[class_id] = replace(rules[class_id], logit_offset=estimate_logit_offset(verdicts))
    inputs: list[object] = [network_fingerprint, [item.fingerprint for item in prepared_classes]]
    inputs += [
        (key, item.wait_seconds, item.merge, item.logit_offset) for key, item in rules.items()
    ]
    if clip_model.uses_excerpts or clip_model.verified_ids:
        inputs += [describe_clip_inputs(classifier, builder), clip_model.segmentation]
    fingerprint = hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]
    onset_classifier = None
    if live:
        onset_classifier = yield from _build_onset_classifier(builder, classes, rules, background)
    builder.save_memo()
    return FewShotDetector(
        network, prepared_classes, rules, clip_model, fingerprint, onset_classifier
    )


def _build_onset_classifier(
    builder: SupportSetBuilder,
    classes: Sequence[tuple[ClassExamples, PreparedClass]],
    rules: Mapping[int, ClassRule],
    background: list[Example],
) -> Job[OnsetClassifier | None]:
    hit_classes, other_examples = [], list(background)
    for examples, prepared in classes:
        rule, shape = rules[examples.class_id], examples.shape
        selected = examples.examples[-_MAX_ONSET_EXAMPLE_COUNT:]
        if not shape.is_hit or rule.merge or any(item.shape.max_speed != 1 for item in selected):
            other_examples += selected[:_MAX_RIVAL_ONSET_COUNT]
        elif onsets := (yield from builder.load_onsets(selected)):
            hit_classes.append(
                HitClass(rule.info, onsets, shape.duration_seconds, prepared.frequency_range)
            )
            other_examples += builder.load_rejections(examples.class_id)[-_MAX_ONSET_EXAMPLE_COUNT:]
    # Among many other short sounds, a percussive class is more likely a word with a plosive.
    short_count = sum(item.shape.duration_seconds < LONG_SOUND_SECONDS for item, _ in classes)
    if not hit_classes or 2 * len(hit_classes) < short_count:
        return None
    return OnsetClassifier(hit_classes, (yield from builder.load_onsets(other_examples)))


def _collect_verdicts(snapshot: Snapshot) -> dict[int, list[tuple[float, bool]]]:
    verdicts: dict[int, list[tuple[float, bool]]] = {}
    for item in snapshot.validations.values():
        is_own = item.sampling == "ranked" and item.run_id not in snapshot.imported_runs
        if is_own and item.score is not None and item.class_id is not None:
            verdicts.setdefault(item.class_id, []).append((item.score, item.is_correct))
    return verdicts


def _describe_class(sound_class: SoundClass, sensitivity: float, speed: float) -> DetectorClass:
    return DetectorClass(
        class_id=sound_class.id,
        label=sound_class.name,
        threshold=resolve_threshold(sound_class.threshold, sensitivity),
        hold_off=sound_class.hold_off,
        speed=speed,
    )
