"""Energy-based segmentation of a stream into sounds."""

from dataclasses import dataclass

import numpy as np

from protolab.audio.dsp.levels import BandLevelTracker
from protolab.audio.dsp.time_scales import TimeScale
from protolab.audio.sound import Samples, Sound

_ONSET_THRESHOLD_DB = 9.0
_OFFSET_THRESHOLD_DB = 6.0
_MAX_DECAY_DB = 42.0
_ATTACK_THRESHOLD_DB = 7.0
_MAX_ATTACK_DROP_DB = 18.0  # An attack further below the peak belongs to the same sound.
_INTERRUPTION_RISE_DB = 12.0
_DIP_DEPTH_DB = 11.0
_DIP_RECOVERY_DB = 8.0
_MIN_SEGMENT_SECONDS = 0.012
_MIN_ATTACK_INTERVAL_SECONDS = 0.085
_MIN_DIP_INTERVAL_SECONDS = 0.03
_MIN_INTERRUPTION_AGE_SECONDS = 0.3


@dataclass(frozen=True)
class Segment:
    start: int  # Sample index
    end: int
    peak_db: float  # Above the noise floor
    is_interrupted: bool = False  # The next segment starts at its end.


class Segmenter:
    """Results are independent of the input block size."""

    def __init__(self, sample_rate: int, time_scale: TimeScale) -> None:
        self.level_tracker = BandLevelTracker(
            sample_rate, time_scale.frame_seconds, time_scale.max_duration_seconds + 0.5
        )
        self._time_scale = time_scale
        self._frame_rate = sample_rate / self.level_tracker.hop_length
        self._frame_count = 0
        self._start_frame: int | None = None
        self._last_active_frame = 0
        self._peak_db = self._trough_db = 0.0
        self._trough_frame = 0
        self._is_refractory = False  # A segment has been emitted, but its sound continues.

    @property
    def open_segment_start(self) -> int | None:
        """The sample index at which the open segment starts, if there is one."""
        return None if self._start_frame is None else self._get_sample_index(self._start_frame)

    @property
    def is_segment_confirmed(self) -> bool:
        """Whether the open segment is already long and loud enough to be emitted."""
        if self._start_frame is None:
            return False
        frame_count = self._last_active_frame - self._start_frame + 1
        is_long_enough = frame_count >= _MIN_SEGMENT_SECONDS * self._frame_rate
        return is_long_enough and self._peak_db >= self._time_scale.min_peak_db

    def process_block(self, samples: Samples) -> list[Segment]:
        """Return the segments that end within `samples`."""
        levels_db, attacks_db = self.level_tracker.process_block(samples)
        first_frame, self._frame_count = self._frame_count, self._frame_count + len(levels_db)
        segments: list[Segment] = []
        min_gap_frames = round(self._time_scale.min_gap_seconds * self._frame_rate)
        max_frames = self._time_scale.max_duration_seconds * self._frame_rate
        offset_peak_ratio = self._time_scale.offset_peak_ratio
        frame_levels = zip(levels_db.tolist(), attacks_db.tolist(), strict=True)
        for frame, (level_db, attack_db) in enumerate(frame_levels, first_frame):
            if self._start_frame is None:
                if level_db < _OFFSET_THRESHOLD_DB or attack_db > _ATTACK_THRESHOLD_DB:
                    self._is_refractory = False
                if level_db > _ONSET_THRESHOLD_DB and not self._is_refractory:
                    self._open_segment(frame, frame, level_db)
                continue
            split_frame = self._find_split_frame(frame, level_db, attack_db)
            if split_frame is not None:
                self._last_active_frame = min(self._last_active_frame, split_frame - 2)
                segments += self.flush(is_interrupted=True)
                self._open_segment(split_frame, frame, level_db)
            elif level_db > max(
                _OFFSET_THRESHOLD_DB,
                self._peak_db - _MAX_DECAY_DB,
                self._peak_db * offset_peak_ratio,
            ):
                self._last_active_frame = frame
                if level_db > self._peak_db:
                    self._peak_db = self._trough_db = level_db
            if level_db < self._trough_db:
                self._trough_db, self._trough_frame = level_db, frame
            has_ended = frame - self._last_active_frame >= min_gap_frames
            if has_ended or frame - self._start_frame >= max_frames:
                segments += self.flush()
                self._is_refractory = True
        return segments

    def flush(self, is_interrupted: bool = False) -> list[Segment]:
        """Close the open segment, and return it if it is confirmed."""
        is_confirmed, start = self.is_segment_confirmed, self.open_segment_start
        self._start_frame = None
        if start is None or not is_confirmed:
            return []
        end = self._get_sample_index(self._last_active_frame + 1)
        return [Segment(start, end, self._peak_db, is_interrupted)]

    def _open_segment(self, start_frame: int, current_frame: int, level_db: float) -> None:
        self._start_frame, self._last_active_frame = start_frame, current_frame
        self._peak_db = self._trough_db = level_db

    def _find_split_frame(self, frame: int, level_db: float, attack_db: float) -> int | None:
        """Return the frame at which a new sound interrupts the open segment, if one does."""
        assert self._start_frame is not None
        if (
            self._time_scale.split_at_dips
            and self._trough_db < self._peak_db - _DIP_DEPTH_DB
            and level_db > max(_ONSET_THRESHOLD_DB, self._trough_db + _DIP_RECOVERY_DB)
            and self._trough_frame - self._start_frame
            > _MIN_DIP_INTERVAL_SECONDS * self._frame_rate
        ):
            return max(self._trough_frame + 1, frame - 3)
        if attack_db < _ATTACK_THRESHOLD_DB:
            return None
        age_seconds, rise_db = (
            (frame - self._start_frame) / self._frame_rate,
            level_db - self._peak_db,
        )
        is_new_attack = (
            age_seconds > _MIN_ATTACK_INTERVAL_SECONDS and rise_db > -_MAX_ATTACK_DROP_DB
        )
        is_louder = age_seconds > _MIN_INTERRUPTION_AGE_SECONDS and rise_db > _INTERRUPTION_RISE_DB
        return frame if is_louder or (self._time_scale.split_at_attacks and is_new_attack) else None

    def _get_sample_index(self, frame: int) -> int:
        return frame * self.level_tracker.hop_length + self.level_tracker.frame_length // 2


def segment_sound(
    sound: Sound, time_scale: TimeScale, estimate_noise_floor: bool = True
) -> list[Segment]:
    """Segment a whole clip, against its own noise floor or else against digital silence."""
    segmenter, samples = Segmenter(sound.sample_rate, time_scale), sound.samples
    # Zeros that a device adds at either end are not representative of the noise floor.
    trimmed = np.trim_zeros(samples)
    reference = trimmed if 2 * len(trimmed) > len(samples) else samples
    segmenter.level_tracker.initialize_noise_floor(
        reference if estimate_noise_floor else reference[:0], is_fixed=True
    )
    block_length = 10 * sound.sample_rate
    segments = []
    for start in range(0, len(samples), block_length):
        segments += segmenter.process_block(samples[start : start + block_length])
    return segments + segmenter.flush()
