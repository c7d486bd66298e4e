"""Splitting one recorded take into examples."""

from statistics import median

from protolab.audio.dsp.envelope import compute_envelope_features, is_percussive
from protolab.audio.dsp.segmenter import Segment, segment_sound
from protolab.audio.dsp.time_scales import HITS, PHRASES, WORDS, TimeScale
from protolab.audio.sound import Sound

TimeSpan = tuple[float, float]  # Start and end, in seconds

_PRE_ROLL_SECONDS = 0.04
_POST_ROLL_SECONDS = 0.06
_MIN_PEAK_DB = 16.0  # Above the noise floor
_MAX_DB_BELOW_TYPICAL_PEAK = 20.0
_MAX_DB_BELOW_LOUDEST_PEAK = 35.0
_MAX_CLICK_SECONDS = 0.15
_START_GUARD_SECONDS = 0.2
_STOP_GUARD_SECONDS = 0.4
_MIN_WINDOW_SECONDS = 1.5
_MAX_WINDOW_SECONDS = 3.0
_MAX_WINDOW_COUNT = 20


def segment_take(
    sound: Sound, has_button_clicks: bool = False, is_stationary: bool = False
) -> list[TimeSpan]:
    """Return one span per event, regular windows for a stationary sound, or none for silence.

    `has_button_clicks` means that the clicks that started and stopped the take may be audible.
    """
    if sound.is_silent:
        return []
    if not is_stationary and (spans := find_event_spans(sound, has_button_clicks)):
        return spans
    start, end = 0.0, sound.duration_seconds
    if has_button_clicks and end > 2 * (_START_GUARD_SECONDS + _STOP_GUARD_SECONDS):
        start, end = _START_GUARD_SECONDS, end - _STOP_GUARD_SECONDS
    window_count = min(_MAX_WINDOW_COUNT, max(1, int((end - start) / _MIN_WINDOW_SECONDS)))
    hop_seconds = (end - start) / window_count
    starts = [start + index * hop_seconds for index in range(window_count)]
    windows = [(start, start + min(hop_seconds, _MAX_WINDOW_SECONDS)) for start in starts]
    return [window for window in windows if not sound.slice_seconds(*window).is_silent]


def find_event_spans(sound: Sound, has_button_clicks: bool = False) -> list[TimeSpan]:
    """Return the spans of the distinct events in `sound`; none if it is stationary."""

    def find_spans(time_scale: TimeScale) -> list[TimeSpan]:
        segments = segment_sound(sound, time_scale)
        if has_button_clicks:
            segments = [segment for segment in segments if not _is_button_click(segment, sound)]
        return _add_margins(_drop_weak_segments(segments), sound)

    spans = find_spans(WORDS)
    if len(spans) < 3 or _reaches_max_duration(spans, WORDS):
        # Rapid hits merge at the time scale of words.
        hit_spans = find_spans(HITS)
        if len(hit_spans) > len(spans) + 1 and is_percussive(
            [compute_envelope_features(sound.slice_seconds(*span)) for span in hit_spans[:20]]
        ):
            return hit_spans
    if _reaches_max_duration(spans, WORDS):
        spans = find_spans(PHRASES)
    return [] if _reaches_max_duration(spans, PHRASES) else spans


def _reaches_max_duration(spans: list[TimeSpan], time_scale: TimeScale) -> bool:
    return any(end - start >= time_scale.max_duration_seconds for start, end in spans)


def _is_button_click(segment: Segment, sound: Sound) -> bool:
    start, end = segment.start / sound.sample_rate, segment.end / sound.sample_rate
    is_start_click = start < _START_GUARD_SECONDS and end - start < _MAX_CLICK_SECONDS
    return is_start_click or start > sound.duration_seconds - _STOP_GUARD_SECONDS


def _drop_weak_segments(segments: list[Segment]) -> list[Segment]:
    """Remove breaths and handling noise between the intended events."""
    if not segments:
        return []
    top_peaks_db = sorted(segment.peak_db for segment in segments)[-3:]
    threshold_db = max(
        _MIN_PEAK_DB,
        median(top_peaks_db) - _MAX_DB_BELOW_TYPICAL_PEAK,
        top_peaks_db[-1] - _MAX_DB_BELOW_LOUDEST_PEAK,
    )
    return [segment for segment in segments if segment.peak_db >= threshold_db]


def _add_margins(segments: list[Segment], sound: Sound) -> list[TimeSpan]:
    starts = [max(0.0, s.start / sound.sample_rate - _PRE_ROLL_SECONDS) for s in segments]
    max_ends = [start + _PRE_ROLL_SECONDS / 2 for start in starts[1:]] + [sound.duration_seconds]
    return [
        (start, min(segment.end / sound.sample_rate + _POST_ROLL_SECONDS, max_end))
        for start, segment, max_end in zip(starts, segments, max_ends, strict=False)
    ]
