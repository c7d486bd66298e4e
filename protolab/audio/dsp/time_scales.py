"""Segmentation presets, from the finest time resolution to the coarsest."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TimeScale:
    """Durations apply to the audio after any change of speed."""

    name: str
    description: str
    frame_seconds: float  # The analysis window
    min_gap_seconds: float  # A pause this long ends a segment.
    max_duration_seconds: float
    pre_roll_seconds: float
    post_roll_seconds: float
    split_at_attacks: bool = False
    split_at_dips: bool = False
    min_peak_db: float = 0.0  # Above the noise floor; rejects faint ambient transients
    offset_peak_ratio: float = 0.0  # A segment ends below this fraction of its peak in dB.


SYLLABLES = TimeScale(
    name="syllables",
    description="about 0.1 s, close together",
    frame_seconds=0.008,
    min_gap_seconds=0.008,
    max_duration_seconds=0.5,
    pre_roll_seconds=0.004,
    post_roll_seconds=0.002,
    split_at_dips=True,
    min_peak_db=14,
)
HITS = TimeScale(
    name="hits",
    description="claps, taps and drums",
    frame_seconds=0.016,
    min_gap_seconds=0.048,
    max_duration_seconds=1.0,
    pre_roll_seconds=0.015,
    post_roll_seconds=0,
    split_at_attacks=True,
    min_peak_db=17,
)
WORDS = TimeScale(
    name="words",
    description="up to about a second",
    frame_seconds=0.016,
    min_gap_seconds=0.16,
    max_duration_seconds=2.0,
    pre_roll_seconds=0.05,
    post_roll_seconds=0.05,
    offset_peak_ratio=0.3,
)
PHRASES = TimeScale(
    name="phrases",
    description="songs, rings and longer sounds",
    frame_seconds=0.016,
    min_gap_seconds=0.32,
    max_duration_seconds=5.0,
    pre_roll_seconds=0.05,
    post_roll_seconds=0.05,
)
TIME_SCALES = {time_scale.name: time_scale for time_scale in (SYLLABLES, HITS, WORDS, PHRASES)}
