"""One recording's cached feature chunks."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from protolab.detection.chunks import FeatureChunk, FeatureExtractor
from protolab.services.session import Session


class FeatureStore:
    """Raises `AudioError` if the file at `path` cannot be read."""

    def __init__(self, session: Session, path: Path, extractor: FeatureExtractor) -> None:
        self.path, self.extractor, self._cache = path, extractor, session.cache
        self.content_hash = session.media.hash_file(path)
        self.key = f"{extractor.key}/{self.content_hash}"

    @property
    def is_complete(self) -> bool:
        return any(chunk.is_last for chunk in self._iter_cached())

    def save_chunk(self, index: int, data: bytes) -> None:
        self._cache.put({f"{self.key}/{index}": data})

    def iter_chunks(self, cached_only: bool = False) -> Iterator[FeatureChunk | float]:
        """Yield the cached chunks, then extract the rest; between chunks, the seconds reached."""
        index = 0
        for chunk in self._iter_cached():
            yield chunk
            index += 1
            if chunk.is_last:
                return
        if not cached_only:
            for item in self.extractor.extract_chunks(self.path, index):
                if isinstance(item, FeatureChunk):
                    self.save_chunk(index, item.to_bytes())
                    index += 1
                yield item

    def _iter_cached(self) -> Iterator[FeatureChunk]:
        for index in count():
            if (data := self._cache.get(f"{self.key}/{index}")) is None:
                return
            yield FeatureChunk.from_bytes(data)
