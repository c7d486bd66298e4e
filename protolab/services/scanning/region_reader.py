"""The shapes and detector frames of marked regions, cached on disk."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import torch

from protolab.audio.dsp.time_scales import TimeScale
from protolab.audio.sound import Samples, Sound
from protolab.common.errors import AudioError
from protolab.detection.examples import ExampleShape, analyze_example, is_sound_isolated
from protolab.detection.frames import (
    CONTEXT_FRAMES,
    TRAILING_FRAMES,
    encode_sound,
    get_frame_seconds,
)
from protolab.detection.network.encoder import FRAME_SIZE
from protolab.detection.preparation import FrameExcerpt
from protolab.detection.weights import get_builtin_network
from protolab.domain.records import Annotation, Recording
from protolab.services.session import Session

_MAX_REGION_SECONDS = 60
_POINT_RADIUS_SECONDS = 0.25
_ISOLATION_CONTEXT_SECONDS = 1.5
_NOISE_FLOOR_RATIO = 0.004  # To the peak amplitude
_MARGIN_FRAMES = 12  # Kept on each side of a region


@dataclass(frozen=True)
class Region:
    """A span of audio. `content_hash` identifies the recording; equal regions sound the same."""

    content_hash: str
    recording_id: int
    start: float
    end: float
    channel: int | None
    is_point: bool = False  # The span surrounds a label of zero length.

    @property
    def key(self) -> str:
        return f"{self.content_hash}/{self.start:.6f}/{self.end:.6f}/{self.channel}"

    def overlaps(self, other: Region) -> bool:
        """Whether the regions share more than half of the shorter one."""
        if (self.recording_id, self.channel) != (other.recording_id, other.channel):
            return False
        shared_seconds = min(self.end, other.end) - max(self.start, other.start)
        return 2 * shared_seconds > min(self.end - self.start, other.end - other.start)


@dataclass(frozen=True)
class Overlay:
    """The audio of `region`, added to another recording from that recording's second `start`."""

    region: Region
    start: float


def _add_silence(sound: Sound, seconds: float) -> Samples:
    """Pad both ends. Faint noise is added, since no query has digital silence around its sound."""
    samples = np.pad(sound.samples - sound.samples.mean(), round(seconds * sound.sample_rate))
    if seconds:
        noise = np.random.default_rng(0).standard_normal(len(samples), np.float32)
        samples += noise * np.float32(_NOISE_FLOOR_RATIO * sound.peak_amplitude)
    return samples


class RegionReader:
    """Methods raise `AudioError` if the audio is needed and cannot be read."""

    def __init__(self, session: Session, recordings: dict[int, Recording]) -> None:
        self._media, self._cache, self._recordings = session.media, session.cache, recordings
        self._network, self._network_fingerprint = get_builtin_network()
        self._content_hashes: dict[int, str] = {}

    def create_region(
        self, recording_id: int, start: float, end: float, channel: int | None
    ) -> Region:
        recording = self._recordings[recording_id]
        if recording_id not in self._content_hashes:
            self._content_hashes[recording_id] = self._media.get_content_hash(recording)
        is_point = end <= start
        if is_point:
            start, end = max(0.0, start - _POINT_RADIUS_SECONDS), end + _POINT_RADIUS_SECONDS
        end = min(end, start + _MAX_REGION_SECONDS)
        return Region(
            self._content_hashes[recording_id], recording_id, start, end, channel, is_point
        )

    def locate_annotation(self, annotation: Annotation) -> Region:
        return self.create_region(
            annotation.recording_id, annotation.start, annotation.end, annotation.channel
        )

    def read_shape(
        self,
        region: Region,
        high_hz: float | None,
        speed: float | None,
        time_scale: TimeScale | None,
    ) -> ExampleShape:
        is_exact = self._recordings[region.recording_id].on_timeline and not region.is_point
        options = (is_exact, region.is_point, high_hz, speed, time_scale and time_scale.name)
        key = f"shape/{self._network_fingerprint}/{region.key}/{options}"
        if data := self._cache.get(key):
            return msgspec.json.decode(data, type=ExampleShape)
        shape = analyze_example(
            self.read_sound(region, region.start, region.end),
            has_exact_bounds=is_exact,
            is_isolated=self._is_isolated(region),
            high_hz=high_hz,
            speed=speed,
            time_scale=time_scale,
        )
        if region.is_point:
            point = region.end - region.start - _POINT_RADIUS_SECONDS
            nearest = min(shape.pieces, key=lambda span: max(span[0] - point, point - span[1]))
            shape = replace(shape, pieces=(nearest,))
        self._cache.put({key: msgspec.json.encode(shape)})
        return shape

    def read_frames(
        self,
        region: Region,
        speed: float,
        after_silence: bool = False,
        overlay: Overlay | None = None,
    ) -> FrameExcerpt:
        """Encode `region` with its context; with `after_silence`, between added silences."""
        frame_seconds = get_frame_seconds(speed)
        earliest, latest = self.get_readable_span(region)
        first_kept = int(region.start / frame_seconds) - _MARGIN_FRAMES
        first_read = max(first_kept - CONTEXT_FRAMES, -int(-earliest // frame_seconds))
        lacks_context = earliest > max(0, first_kept * frame_seconds)
        silence_count = TRAILING_FRAMES if after_silence or lacks_context else 0
        first_kept = max(first_kept, first_read - silence_count)
        options = (
            speed,
            first_read,
            silence_count,
            overlay and (overlay.region.key, overlay.start),
        )
        key = f"region/{self._network_fingerprint}/{region.key}/{options}"
        if (data := self._cache.get(key)) is None:
            end = min(latest, region.end + _MARGIN_FRAMES * frame_seconds)
            sound = self.read_sound(region, max(earliest, first_read * frame_seconds), end)
            samples = _add_silence(sound, silence_count * frame_seconds)
            if overlay:
                other = self.read_sound(overlay.region, overlay.region.start, overlay.region.end)
                offset_seconds = overlay.start - (first_read - silence_count) * frame_seconds
                target = samples[max(0, round(offset_seconds * sound.sample_rate)) :]
                added = other.resample(sound.sample_rate)[: len(target)]
                target[: len(added)] += added
            skipped_count = first_kept - first_read + silence_count
            frames = encode_sound(
                self._network.encoder, Sound(samples, sound.sample_rate), speed, skipped_count
            )
            self._cache.put({key: (data := frames.numpy().tobytes())})
        values = np.frombuffer(data, np.int8).reshape(-1, FRAME_SIZE)
        return FrameExcerpt(torch.tensor(values), first_kept, speed)

    def _is_isolated(self, region: Region) -> bool:
        """A clip holds its sound alone; a region of a recording does if its context is quiet."""
        if not self._recordings[region.recording_id].on_timeline:
            return True
        earliest, latest = self.get_readable_span(region)
        start = max(earliest, region.start - _ISOLATION_CONTEXT_SECONDS)
        context = self.read_sound(
            region, start, min(latest, region.end + _ISOLATION_CONTEXT_SECONDS)
        )
        return is_sound_isolated(context, (region.start - start, region.end - start))

    def read_sound(self, region: Region, start: float, end: float) -> Sound:
        recording = self._recordings[region.recording_id]
        sound = self._media.read_span(recording, start, end, region.channel)
        if len(sound.samples) == 0:
            raise AudioError("the region is beyond the end of the audio")
        return sound

    def get_readable_span(self, region: Region) -> tuple[float, float]:
        """Return the bounds of the audio around `region`; a missing recording has only excerpts."""
        recording = self._recordings[region.recording_id]
        if recording.excerpts and self._media.is_missing(recording):
            end = min(region.end, recording.duration_seconds)
            for item in recording.excerpts:
                if item.channel == region.channel and item.start <= region.start <= end <= item.end:
                    return item.start, item.end
        return 0.0, max(region.end, recording.duration_seconds)
