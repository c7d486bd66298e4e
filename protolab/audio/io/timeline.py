"""One timeline for a whole file: its links end to end, each read by the reader for its format."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache

from protolab.audio.io.chains import find_links
from protolab.audio.io.checkpoint_reader import CheckpointReader
from protolab.audio.io.container import AudioTrack, translate_read_errors
from protolab.audio.io.frame_reader import FrameReader, TimedFrame
from protolab.audio.io.source import AudioSource
from protolab.audio.io.timestamp_reader import TimestampReader, has_exact_timestamps
from protolab.common.errors import AudioError


class Timeline:
    """The sample rate and channel count are those of the first frame."""

    def __init__(self, links: tuple[AudioSource, ...], first_reader: FrameReader) -> None:
        self._links, self._first_reader = links, first_reader
        self.sample_rate = first_reader.sample_rate
        self.channel_count = first_reader.channel_count
        self.byte_count = links[-1].end_byte
        self.declared_duration_seconds = first_reader.track.declared_duration_seconds

    def measure_duration(self) -> float:
        """Return the duration in seconds that a full decode gives."""
        if len(self._links) == 1:
            return self._first_reader.measure_duration()
        return sum(map(_measure_link_duration, self._links))

    def read_frames(self, start_seconds: float) -> Iterator[TimedFrame]:
        """Yield the frames from `start_seconds`, or from some earlier position, to the end."""
        if len(self._links) == 1:
            return self._first_reader.read_frames(start_seconds)
        return self._read_chained_frames(start_seconds)

    def _read_chained_frames(self, start_seconds: float) -> Iterator[TimedFrame]:
        link_end = 0.0
        for link in self._links:
            link_start, link_end = link_end, link_end + _measure_link_duration(link)
            if link_end > max(start_seconds, link_start):
                with _open_reader(link) as reader:
                    for frame in reader.read_frames(start_seconds - link_start):
                        yield frame._replace(start_seconds=frame.start_seconds + link_start)


@contextmanager
def open_timeline(path: str | os.PathLike[str]) -> Iterator[Timeline]:
    """Every failure to open or read the file inside the context is raised as `AudioError`."""
    with translate_read_errors():
        links = find_links(AudioSource.from_path(path))
        with _open_reader(links[0]) as first_reader:
            yield Timeline(links, first_reader)


@contextmanager
def _open_reader(link: AudioSource) -> Iterator[FrameReader]:
    with closing(AudioTrack(link)) as track:
        yield TimestampReader(track) if has_exact_timestamps(track) else CheckpointReader(track)


@lru_cache(maxsize=16_384)
def _measure_link_duration(link: AudioSource) -> float:
    with ExitStack() as resources:
        try:
            with translate_read_errors():
                reader = resources.enter_context(_open_reader(link))
        except AudioError:
            # A capture can stop within the headers of its last link. Skipping an earlier link
            # would shift the audio after it.
            if link.end_byte == link.path.stat().st_size:
                return 0.0
            raise
        return reader.measure_duration()
