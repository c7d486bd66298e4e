"""Feature extraction on a Dask cluster. Scoring stays local, so the events are the same."""

import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from protolab.backbones.base import Backbone
from protolab.backbones.hub import require_extra
from protolab.backbones.loading import (
    download_backbone,
    open_backbone,
    parse_model_path,
    split_backbone_name,
)
from protolab.backbones.model_file import MODEL_FILENAME
from protolab.common.errors import AudioError, ModelError, ProtoLabError
from protolab.common.jobs import Job, Progress, run_job
from protolab.detection.chunks import (
    ExcerptExtractor,
    FeatureChunk,
    FeatureExtractor,
    FrameExtractor,
)
from protolab.detection.segments import Segmentation
from protolab.detection.weights import get_builtin_network
from protolab.services.scanning.feature_store import FeatureStore
from protolab.storage.hashing import hash_file

MAX_UPLOAD_BYTES = 2_000_000_000
_CONNECT_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 0.1

type ModelParts = tuple[tuple[str, bytes], ...]  # Each part's name, and its file if it has one


@dataclass(frozen=True)
class _ExtractionTask:
    """Runs on a worker, whose operating system may differ, so `path` is a string."""

    path: str
    suffix: str
    content_hash: str
    extractor_key: str
    speed: float
    segmentation: Segmentation | None = None  # With `backbone_parts`, for excerpts
    backbone_parts: ModelParts = ()
    file_content: bytes | None = None

    def __call__(self) -> list[bytes] | None:
        """Return the serialized chunks, or `None` to request `file_content`."""
        with tempfile.TemporaryDirectory() as directory:
            path = Path(self.path)
            if self.file_content is not None:
                path = Path(directory, f"audio{self.suffix}")
                path.write_bytes(self.file_content)
            elif not path.is_file() or hash_file(path) != self.content_hash:
                return None
            extractor = self._create_extractor()
            if extractor.key != self.extractor_key:
                raise ModelError(
                    "A worker has another version of the model. Install the same ProtoLab there."
                )
            items = extractor.extract_chunks(path)
            return [item.to_bytes() for item in items if isinstance(item, FeatureChunk)]

    def _create_extractor(self) -> FeatureExtractor:
        if self.segmentation is None:
            return FrameExtractor(*get_builtin_network(), self.speed)
        backbone = _open_worker_backbone(self.backbone_parts)
        return ExcerptExtractor(backbone, self.segmentation)


@dataclass
class _Submission:
    store: FeatureStore
    task: _ExtractionTask
    future: Any


class ClusterPrefetcher:
    """Fills the cache for each of `paths` in turn, while workers process the following ones.

    A worker that has the same file at the same path reads it; otherwise the file is sent.
    """

    def __init__(
        self,
        address: str,
        paths: Sequence[Path],
        list_missing_stores: Callable[[Path], list[FeatureStore]],
        project_directory: Path,
    ) -> None:
        require_extra("cluster", "distributed")
        from distributed import Client

        self._paths, self._list_missing_stores = paths, list_missing_stores
        self._read_parts = cache(lambda name: _read_model_parts(name, project_directory))
        self._submissions: dict[int, list[_Submission]] = {}
        try:
            self._client: Any = Client(
                address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise ProtoLabError(f"No Dask scheduler answers at {address}: {error}") from error

    def close(self) -> None:
        self._client.close()

    def fetch_features(self, index: int) -> Job[None]:
        """Wait until the features of `paths[index]` are in the cache."""
        self._submit_ahead(index)
        for submission in self._submissions.pop(index):
            while True:
                with suppress(TimeoutError):
                    if (chunks := self._get_result(submission.future)) is not None:
                        break
                    self._upload_file(submission)
                self._submit_ahead(index + 1)
                yield Progress("Scanning")
            for chunk_index, data in enumerate(chunks):
                submission.store.save_chunk(chunk_index, data)

    def _submit_ahead(self, first_index: int) -> None:
        lookahead_count = 2 * max(1, sum(self._client.nthreads().values()))
        for index in range(first_index, min(len(self._paths), first_index + lookahead_count)):
            with suppress(AudioError):  # It is raised again when this file's turn comes.
                if index not in self._submissions:
                    self._submissions[index] = []
                    stores = self._list_missing_stores(self._paths[index])
                    self._submissions[index] = [self._submit_store(store) for store in stores]
                for submission in self._submissions[index]:
                    future = submission.future
                    if future.status == "finished" and future.type is type(None):
                        self._upload_file(submission)

    def _submit_store(self, store: FeatureStore) -> _Submission:
        extractor, path = store.extractor, store.path.absolute()
        task = _ExtractionTask(
            str(path), path.suffix, store.content_hash, extractor.key, extractor.speed
        )
        if isinstance(extractor, ExcerptExtractor):
            parts = self._read_parts(extractor.backbone.name)
            task = replace(task, segmentation=extractor.segmentation, backbone_parts=parts)
        return _Submission(store, task, self._submit_task(task))

    def _submit_task(self, task: _ExtractionTask) -> Any:
        return self._client.submit(task, pure=False, retries=1)

    def _upload_file(self, submission: _Submission) -> None:
        path = submission.store.path
        try:
            if path.stat().st_size > MAX_UPLOAD_BYTES:
                raise AudioError(
                    "the workers cannot read it, and at over 2 GB it is too large to send"
                )
            file_content = path.read_bytes()
        except OSError as error:
            raise AudioError(str(error)) from error
        submission.future = self._submit_task(replace(submission.task, file_content=file_content))

    def _get_result(self, future: Any) -> list[bytes] | None:
        from distributed import KilledWorker

        try:
            chunks: list[bytes] | None = future.result(None if future.done() else _POLL_SECONDS)
        except KilledWorker as error:
            raise AudioError("every worker that processed it was terminated") from error
        except (CancelledError, ConnectionError) as error:
            raise ProtoLabError(
                "The connection to the scheduler was lost. Scan again to resume."
            ) from error
        return chunks


def _read_model_parts(backbone_name: str, project_directory: Path) -> ModelParts:
    def read_part(name: str) -> tuple[str, bytes]:
        path, sample_rate = parse_model_path(name)
        for location in (project_directory / path, path):
            for file in (location, location / MODEL_FILENAME):
                if file.is_file():
                    return file.name + (f"@{sample_rate}" if sample_rate else ""), file.read_bytes()
        return name, b""

    return tuple(map(read_part, split_backbone_name(backbone_name)))


@lru_cache(maxsize=1)
def _open_worker_backbone(parts: ModelParts) -> Backbone:
    with tempfile.TemporaryDirectory() as directory:
        names = [f"{index}-{name}" if data else name for index, (name, data) in enumerate(parts)]
        for name, (_, data) in zip(names, parts, strict=True):
            if data:
                Path(directory, parse_model_path(name)[0]).write_bytes(data)
        run_job(download_backbone("+".join(names)))
        return open_backbone("+".join(names), None, Path(directory))
