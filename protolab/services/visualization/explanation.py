"""Why a clip has its label, in the terms of the method that decided it."""

from dataclasses import dataclass

import numpy as np
import torch

from protolab.domain.records import Annotation, SoundClass
from protolab.fewshot.classifier import get_similarity_metrics
from protolab.fewshot.geometry import MASKED_DISTANCE, QueryComparison
from protolab.services.classification.classifier import FittedClassifier

_MAX_CLASS_COUNT = 3
_MAX_ATTENDED_EXAMPLES = 5
_SUMMARY_PREFIXES = {
    "prototypical": "Distance to",
    "matching": "Attention on",
    "relation": "Relation score for",
}


@dataclass(frozen=True)
class ClassScore:
    sound_class: SoundClass
    score: float  # By method: the distance to the prototype, the attention, or the relation logit
    score_text: str
    probability: float
    nearest_example: Annotation | None


@dataclass(frozen=True)
class AttentionWeight:
    example: Annotation
    sound_class: SoundClass
    weight: float  # The weights of a class's examples sum to its probability.


@dataclass(frozen=True)
class PredictionExplanation:
    annotation: Annotation
    label: SoundClass | None  # The confirmed class
    method: str
    class_scores: list[ClassScore]  # The most probable first; `label` is always included.
    attention_weights: list[AttentionWeight]  # The largest first; only for `matching`
    is_known: bool  # False for "none of these"

    @property
    def is_misclassified(self) -> bool:
        if self.label is None:
            return False
        if self.label.background:
            return self.is_known
        return not self.is_known or self.class_scores[0].sound_class.id != self.label.id

    def format_summary(self) -> str:
        best = self.class_scores[0].sound_class
        # U+200E keeps a number apart from a right-to-left name.
        scores = ", ".join(
            f"“{each.sound_class.name}”\u200e: {each.score_text}"
            for each in self.class_scores[:_MAX_CLASS_COUNT]
        )
        verdict = ""
        if not self.is_known:
            verdict = "Like the background. " if best.background else "Too unlike every class. "
        elif self.is_misclassified:
            verdict = f"Sounds more like “{best.name}”. "
        return f"{verdict}{_SUMMARY_PREFIXES[self.method]} {scores}"

    def format_details(self) -> str:
        best, label, is_example = self.class_scores[0], self.label, self.annotation.is_example
        subject = "Compared with the other examples, it" if is_example else "It"
        text = f"{subject} is most like {self._format_evidence(best)}."
        if not self.is_known and best.sound_class.background:
            text += " That is the background, so the answer is “none of these”."
        elif not self.is_known:
            text += " But it resembles that class too little, so the answer is “none of these”."
        if label is None or not self.is_misclassified:
            return text
        own = next((s for s in self.class_scores[1:] if s.sound_class.id == label.id), None)
        text += f" You labelled it {self._format_evidence(own) if own else f'“{label.name}”'}."
        if is_example:
            return f"{text} Either it is mislabelled, or that class needs more examples like it."
        return f"{text} As an example, it would teach that class sounds like it."

    def _format_evidence(self, score: ClassScore) -> str:
        evidence = {
            "prototypical": f"whose prototype is at a distance of {score.score_text}",
            "matching": f"which gets {score.score_text} of the attention",
            "relation": f"whose relation score is {score.score_text}",
        }
        return f"“{score.sound_class.name}”, {evidence[self.method]}"


@torch.no_grad()
def explain_comparison(
    classifier: FittedClassifier, annotation: Annotation, comparison: QueryComparison
) -> PredictionExplanation:
    """`comparison` has one query, the embedding of `annotation`."""
    model, classes = classifier.require_model(), classifier.classes
    examples, scale = classifier.examples.annotations, model.inverse_temperature
    probabilities, *_, is_accepted = (each[0].numpy() for each in model.compute_scores(comparison))
    logits = get_similarity_metrics(model.space)[model.method](comparison, scale)[0].numpy()
    distances = np.sqrt(scale * comparison.prototype_distances[0].numpy().clip(min=0))
    scores, score_format = {
        "prototypical": (distances, ".1f"),
        "matching": (probabilities, ".0%"),
        "relation": (logits, "+.1f"),
    }[model.method]
    example_distances = comparison.compute_example_distances()[0].double().numpy()
    example_classes = model.support_set.classes.numpy()
    is_compared = example_distances < MASKED_DISTANCE

    def create_class_score(index: int) -> ClassScore:
        members = np.flatnonzero((example_classes == index) & is_compared)
        nearest = examples[members[example_distances[members].argmin()]] if len(members) else None
        score = float(scores[index])
        return ClassScore(
            classes[index], score, f"{score:{score_format}}", float(probabilities[index]), nearest
        )

    attention_weights = []
    if model.method == "matching" and is_compared.any():
        weights = _compute_attention(-scale * example_distances, example_classes, probabilities)
        attention_weights = [
            AttentionWeight(examples[row], classes[example_classes[row]], float(weights[row]))
            for row in np.argsort(-weights)[:_MAX_ATTENDED_EXAMPLES]
            if is_compared[row]
        ]
    ranking = np.lexsort((distances, -logits)).tolist()
    class_id = annotation.class_id
    own = [i for i in ranking[_MAX_CLASS_COUNT:] if classes[i].id == class_id]
    return PredictionExplanation(
        annotation=annotation,
        label=None if class_id is None else classifier.snapshot.classes[class_id],
        method=model.method,
        class_scores=list(map(create_class_score, ranking[:_MAX_CLASS_COUNT] + own)),
        attention_weights=attention_weights,
        is_known=bool(is_accepted),
    )


def _compute_attention(
    logits: np.ndarray, classes: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """Divide each class's probability among its examples, by the softmax of `logits` [examples]."""
    maxima = np.full(len(probabilities), -np.inf)
    np.maximum.at(maxima, classes, logits)
    weights = np.exp(logits - maxima[classes])
    return np.asarray(weights / np.bincount(classes, weights)[classes] * probabilities[classes])
