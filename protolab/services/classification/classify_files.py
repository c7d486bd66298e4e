"""Classifying files without adding them to the project."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from protolab.audio.sound import Sound, batch_sounds
from protolab.common.jobs import Job, Progress
from protolab.common.report import Report
from protolab.fewshot.classifier import Prediction
from protolab.services.audio_files import format_speed_note, read_sounds, suggest_speed
from protolab.services.classification.classifier import FittedClassifier


@dataclass(frozen=True)
class FilePrediction(Prediction):
    path: str


def classify_files(
    classifier: FittedClassifier,
    files: Sequence[Path],
    report: Report[FilePrediction],
    on_result: Callable[[FilePrediction], None],
) -> Job[None]:
    model, backbone = classifier.require_model(), classifier.backbone
    speed = classifier.settings.speed

    def iter_sounds() -> Iterator[tuple[int, Sound]]:
        for index, sound in read_sounds(files, report):
            if suggested_speed := suggest_speed(sound, backbone.max_frequency_hz, speed):
                report.add_note(format_speed_note(files[index], suggested_speed))
            yield index, sound.change_speed(speed)

    batches = batch_sounds(iter_sounds(), backbone.batch_size)
    for indices, embeddings in backbone.embed_batches(batches):
        predictions = model.build_predictions(model.score_embeddings(embeddings))
        for index, prediction in zip(indices, predictions, strict=True):
            report.append(FilePrediction(**vars(prediction), path=str(files[index])))
            on_result(report[-1])
        yield Progress("Classifying", indices[-1] + 1, len(files))
