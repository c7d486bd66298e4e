"""The project's backbone, and its embeddings cached in memory and on disk."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import replace
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from protolab.audio.sound import Sound, batch_sounds
from protolab.backbones.base import Backbone
from protolab.backbones.loading import open_backbone
from protolab.common.errors import AudioError, ModelError
from protolab.common.jobs import Job, Progress
from protolab.domain.records import Annotation, Recording, Settings
from protolab.domain.snapshot import Snapshot
from protolab.services.audio_files import suggest_speed
from protolab.storage.cache import Cache
from protolab.storage.media import MODELS, MediaStore

type SpanKey = tuple[str, float, float, int | None]  # Content hash, start, end and channel

_ROW_BATCH_SIZE = 1000
_MAX_INSPECTED_SECONDS = 5


@dataclass(frozen=True, eq=False)
class EmbeddedAnnotations:
    """`embeddings` is [annotations, d]. Equal `keys` mean equal embeddings under one backbone."""

    annotations: list[Annotation]
    embeddings: Tensor
    failures: dict[int, str]  # The cause, by annotation ID; these are not in `annotations`
    keys: list[SpanKey]


class EmbeddingService:
    """For one thread at a time. `overrides` replace some of the project's settings."""

    def __init__(
        self, media: MediaStore, cache: Cache, device: str | None, overrides: Mapping[str, Any]
    ) -> None:
        self.media, self.cache, self.device, self.overrides = media, cache, device, overrides
        self._backbone: tuple[str, Backbone] | None = None
        self._memory_cache: tuple[str, dict[SpanKey, np.ndarray]] = ("", {})
        self._suggested_speeds: dict[tuple[SpanKey, float, float], float | None] = {}

    def resolve_settings(self, snapshot: Snapshot) -> Settings:
        return replace(snapshot.settings, **self.overrides)

    def get_backbone(self, snapshot: Snapshot) -> Backbone:
        name = self.resolve_settings(snapshot).backbone
        if self._backbone is None or self._backbone[0] != name:
            self._backbone = (name, self.open_backbone(name))
        return self._backbone[1]

    def open_backbone(self, name: str) -> Backbone:
        """Open a new instance. Only the caller's override may be a path outside the project."""
        if name == self.overrides.get("backbone"):
            return open_backbone(name, self.device)
        for part in name.split("+"):
            if any(mark in part.removeprefix(f"{MODELS}/") for mark in ("/", "\\", ":", "..")):
                raise ModelError(f"The project names a model outside itself, “{part}”.")
        return open_backbone(name, self.device, self.media.directory)

    def cache_embeddings[K](
        self,
        snapshot: Snapshot,
        batches: Iterable[tuple[K, Mapping[SpanKey, Sound]]],
        backbone: Backbone | None = None,
    ) -> Generator[K]:
        """Embed batches of decoded audio, and yield each batch's tag once it is cached."""
        backbone = backbone or self.get_backbone(snapshot)
        speed = self.resolve_settings(snapshot).speed
        prefix, cached = self._get_memory_cache(backbone, speed)

        def iter_uncached() -> Iterator[tuple[tuple[K, list[SpanKey]], list[Sound]]]:
            for tag, sounds in batches:
                keys = [key for key in sounds if key not in cached]
                yield (tag, keys), [sounds[key].change_speed(speed) for key in keys]

        for (tag, keys), embeddings in backbone.embed_batches(iter_uncached()):
            if rows := dict(zip(keys, embeddings.numpy(), strict=True)):
                cached.update(rows)
                self.cache.put({_format_key(prefix, k): row.tobytes() for k, row in rows.items()})
            yield tag

    def embed_annotations(
        self,
        snapshot: Snapshot,
        annotations: Sequence[Annotation],
        backbone: Backbone | None = None,
    ) -> Job[EmbeddedAnnotations]:
        """Annotations whose audio is unreadable, or has changed, become failures."""
        backbone = backbone or self.get_backbone(snapshot)
        prefix, cached = self._get_memory_cache(backbone, self.resolve_settings(snapshot).speed)
        hashes, changed = self._hash_recordings(snapshot, annotations)
        keys = [(hashes[a.recording_id], a.start, a.end, a.channel) for a in annotations]
        missing = {k: a for k, a in zip(keys, annotations, strict=True) if k not in cached}
        causes = {k: changed[a.recording_id] for k, a in missing.items() if not k[0]}
        stored_keys = {_format_key(prefix, key): key for key in missing}
        for stored_key, value in self.cache.get_many(list(stored_keys)).items():
            cached[stored_keys[stored_key]] = np.frombuffer(value, np.float32)
            del missing[stored_keys[stored_key]]

        def iter_sounds() -> Iterator[tuple[SpanKey, Sound]]:
            # In file order, so that formats without exact seeking are decoded once.
            for key in sorted(missing.keys() - causes.keys(), key=lambda key: key[:3]):
                try:
                    recording = snapshot.recordings[missing[key].recording_id]
                    yield key, self.read_annotation(recording, missing[key])
                except AudioError as error:
                    causes[key] = str(error)

        batches = (
            (len(sounds), dict(zip(batch_keys, sounds, strict=True)))
            for batch_keys, sounds in batch_sounds(iter_sounds(), backbone.batch_size)
        )
        embedded_count = 0
        for batch_size in self.cache_embeddings(snapshot, batches, backbone):
            embedded_count += batch_size
            yield Progress("Analysing", embedded_count, len(missing))

        failures = {a.id: causes[k] for k, a in zip(keys, annotations, strict=True) if k in causes}
        keys = [key for key in keys if key not in causes]
        assert backbone.space.negative_embeddings is not None
        embeddings = torch.empty(len(keys), backbone.space.negative_embeddings.shape[1])
        for start in range(0, len(keys), _ROW_BATCH_SIZE):  # One copy would hold the GIL too long.
            rows = slice(start, start + _ROW_BATCH_SIZE)
            embeddings.numpy()[rows] = [cached[key] for key in keys[rows]]
        embedded = [annotation for annotation in annotations if annotation.id not in failures]
        return EmbeddedAnnotations(embedded, embeddings, failures, keys)

    def read_annotation(self, recording: Recording, annotation: Annotation) -> Sound:
        """Return at least one sample. A silent example raises `AudioError`."""
        sound = self.media.read_span(
            recording, annotation.start, annotation.end, annotation.channel
        )
        if sound.is_silent and annotation.is_example:
            raise AudioError("it is silent")
        return sound if len(sound.samples) else Sound(np.zeros(1, np.float32), sound.sample_rate)

    def suggest_speed(self, snapshot: Snapshot, annotation: Annotation) -> float | None:
        """Return a speed at which the backbone can analyse the annotation, if it cannot now."""
        recording = snapshot.recordings[annotation.recording_id]
        max_hz = self.get_backbone(snapshot).max_frequency_hz
        speed = self.resolve_settings(snapshot).speed
        if recording.sample_rate / 2 * speed <= max_hz:
            return None
        end = min(annotation.end, annotation.start + _MAX_INSPECTED_SECONDS)
        key = ((recording.digest, annotation.start, end, annotation.channel), max_hz, speed)
        if key not in self._suggested_speeds:
            with suppress(AudioError):
                sound = self.read_annotation(recording, replace(annotation, end=end))
                self._suggested_speeds[key] = suggest_speed(sound, max_hz, speed)
        return self._suggested_speeds.get(key)

    def _hash_recordings(
        self, snapshot: Snapshot, annotations: Sequence[Annotation]
    ) -> tuple[dict[int, str], dict[int, str]]:
        """Return content hashes, empty for a changed file, and those failures' causes, by ID."""
        hashes, causes = {}, {}
        for recording_id in {annotation.recording_id for annotation in annotations}:
            try:
                hashes[recording_id] = self.media.get_content_hash(
                    snapshot.recordings[recording_id]
                )
            except AudioError as error:
                hashes[recording_id], causes[recording_id] = "", str(error)
        return hashes, causes

    def _get_memory_cache(
        self, backbone: Backbone, speed: float
    ) -> tuple[str, dict[SpanKey, np.ndarray]]:
        prefix = f"{backbone.space.fingerprint}/{speed:g}"
        if self._memory_cache[0] != prefix:
            self._memory_cache = (prefix, {})
        return self._memory_cache


def _format_key(prefix: str, key: SpanKey) -> str:
    content_hash, start, end, channel = key
    return f"embedding/{prefix}/{content_hash}/{start:.6f}/{end:.6f}/{channel}"
