"""Datasets for event detection: directories of recordings with a label file beside each."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from protolab.audio.io.decode import probe_audio
from protolab.audio.io.files import find_audio_files, normalize_file_name
from protolab.common.errors import LabelError
from protolab.domain.records import SPEED_RANGE
from protolab.formats.label import LabelStatus
from protolab.formats.registry import read_labels
from protolab.training.event_evaluation import EvaluationProtocol, LabelledEvent

PROTOCOL_FILENAME = "protocol.json"
_LABEL_SUFFIXES = (".txt", ".selections.txt", ".Table.1.selections.txt", ".csv", ".tsv", ".json")


@dataclass(frozen=True)
class EventDataset:
    name: str
    recordings: dict[Path, list[LabelledEvent]]
    unlabelled_paths: list[Path]  # Recordings without a label file, which are not scored
    protocol: EvaluationProtocol


def find_event_datasets(directory: Path) -> list[Path]:
    """Return the directories, at any depth, that directly hold a labelled recording."""
    paths = find_audio_files([directory]) if directory.is_dir() else ()
    return list(dict.fromkeys(path.parent for path in paths if _find_label_file(path)))


def has_event_labels(directory: Path) -> bool:
    """Whether a recording under `directory` has labels beside it, as opposed to other metadata."""
    for path in find_audio_files([directory]) if directory.is_dir() else ():
        with suppress(LabelError):
            if (label_path := _find_label_file(path)) and read_labels(label_path).labels:
                return True
    return False


def read_event_dataset(directory: Path) -> EventDataset:
    """Read the labels of the recordings directly in `directory`.

    An empty label file marks a recording without events.

    Raises:
        LabelError: A row or the protocol is invalid. Skipping it would misstate the metrics.
    """
    directory = directory.absolute()
    paths = [path for path in find_audio_files([directory]) if path.parent == directory]
    label_paths = {path: _find_label_file(path) for path in paths}
    return EventDataset(
        name=normalize_file_name(directory.name),
        recordings={
            path: _read_events(path, label_path)
            for path, label_path in label_paths.items()
            if label_path is not None
        },
        unlabelled_paths=[path for path, label_path in label_paths.items() if label_path is None],
        protocol=_read_protocol(directory / PROTOCOL_FILENAME),
    )


def _find_label_file(audio_path: Path) -> Path | None:
    candidates = (audio_path.with_name(audio_path.stem + suffix) for suffix in _LABEL_SUFFIXES)
    return next((path for path in candidates if path.is_file()), None)


def _read_events(audio_path: Path, label_path: Path) -> list[LabelledEvent]:
    """Return the confirmed labels; a detector's predictions are not references."""
    if not label_path.read_bytes().strip():
        return []
    reading = read_labels(label_path)
    if reading.errors:
        raise LabelError(f"{label_path}: {reading.errors[0]}")
    if len({label.audio_path for label in reading.labels} - {""}) > 1:
        raise LabelError(f"{label_path} names several recordings, not only {audio_path.name}.")
    if any(label.is_in_samples for label in reading.labels):
        raise LabelError(f"{label_path} must give its times in seconds, not in samples.")
    return [
        LabelledEvent(
            audio_path,
            label.start,
            probe_audio(audio_path).duration_seconds if label.end is None else label.end,
            label.text,
            low_hz=label.low_hz,
            high_hz=label.high_hz,
        )
        for label in reading.labels
        if label.status is LabelStatus.CONFIRMED
    ]


def _is_number(value: object) -> bool:
    return type(value) in (int, float) and isinstance(value, int | float) and math.isfinite(value)


# Stored key: (expected value, validator)
_PROTOCOL_KEYS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "across_recordings": ("true or false", lambda value: isinstance(value, bool)),
    "speed": (
        f"a number from {SPEED_RANGE[0]:g} to {SPEED_RANGE[1]:g}",
        lambda value: _is_number(value) and SPEED_RANGE[0] <= value <= SPEED_RANGE[1],
    ),
    "collar": ("a number of seconds", lambda value: _is_number(value) and value >= 0),
    "point_span": (
        "two increasing numbers of seconds",
        lambda value: (
            isinstance(value, list)
            and len(value) == 2
            and all(map(_is_number, value))
            and value[0] < value[1]
        ),
    ),
    "labels": (
        "a list of class names",
        lambda value: isinstance(value, list) and all(isinstance(name, str) for name in value),
    ),
}


def _read_protocol(path: Path) -> EvaluationProtocol:
    default = EvaluationProtocol()
    if not path.is_file():
        return default
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise LabelError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(document, dict) or document.keys() - _PROTOCOL_KEYS.keys():
        raise LabelError(f"{path} must be an object with keys among: {', '.join(_PROTOCOL_KEYS)}.")
    values = {key: value for key, value in document.items() if value is not None}
    for key, value in values.items():
        expected, is_valid = _PROTOCOL_KEYS[key]
        if not is_valid(value):
            raise LabelError(f"{path}: {key} must be {expected}, got {json.dumps(value)}.")
    return EvaluationProtocol(
        across_recordings=values.get("across_recordings", default.across_recordings),
        speed=values.get("speed", default.speed),
        collar_seconds=values.get("collar", default.collar_seconds),
        point_span_seconds=tuple(values.get("point_span", default.point_span_seconds)),
        labels=frozenset(values["labels"]) if "labels" in values else None,
    )
