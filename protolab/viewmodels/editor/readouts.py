"""The editor's text. Times and frequencies are real ones, also for a time-expanded recording."""

from protolab.common.report import format_count
from protolab.domain.records import Recording
from protolab.domain.selection import Span
from protolab.services.import_export.deployments import parse_start_time
from protolab.viewmodels.editor.editor import EditorViewModel
from protolab.viewmodels.formatting import format_time, get_display_name
from protolab.viewmodels.scanning import IntervalMetrics


def format_frequency(recording: Recording, file_hz: float) -> str:
    hz = file_hz * recording.time_expansion
    return f"{hz:.0f} Hz" if hz < 1000 else f"{hz / 1000:.{2 if hz < 10_000 else 1}f} kHz"


def format_position(recording: Recording, file_seconds: float, file_hz: float | None) -> str:
    text = format_time(file_seconds / recording.time_expansion, 3)
    return text if file_hz is None else f"{text} · {format_frequency(recording, file_hz)}"


def format_interval(recording: Recording, start: float, end: float) -> str:
    return " to ".join(format_time(each / recording.time_expansion, 1) for each in (start, end))


def format_start_time(recording: Recording) -> str:
    """Return the time on the recorder's clock, or an empty string if it is unknown."""
    start_time = parse_start_time(recording)
    return f"{start_time:%Y-%m-%d %H:%M:%S}" if start_time else ""


def format_title(recording: Recording) -> str:
    parts = [get_display_name(recording), recording.site]
    if recording.time_expansion != 1:
        parts.append(f"time-expanded {recording.time_expansion:g}×")
    return " · ".join(filter(None, parts))


def format_selection(editor: EditorViewModel, dragged_span: Span | None = None) -> str:
    """Describe the selected box, or the bounds of a drag in progress."""
    box, viewport = editor.selected_box, editor.viewport
    span = dragged_span or (box.span if box else None)
    if span is None or viewport is None:
        return ""
    recording = viewport.recording
    milliseconds = 1000 * (span.end - span.start) / recording.time_expansion
    parts = [f"{milliseconds:,.{1 if milliseconds < 100 else 0}f} ms"]
    if (span.low_hz, span.high_hz) != (None, None):
        parts.append(" to ".join(format_frequency(recording, hz) for hz in viewport.get_band(span)))
    if box and not dragged_span:
        parts.insert(0, f"{box.label} {box.score_text}".strip())
        if measurement := editor.measurement:
            parts.append(f"peak {format_frequency(recording, measurement.peak_hz)}")
            parts.append(f"90% bandwidth {format_frequency(recording, measurement.bandwidth_hz)}")
        if span.channel:
            parts.append(f"channel {span.channel}")
    return " · ".join(filter(None, parts))


def format_hint(editor: EditorViewModel) -> str:
    """Say what to do next."""
    box, results, recording = editor.selected_box, editor.scanning.viewed, editor.recording
    if editor.spectrogram.error:
        return ""
    if box and box.is_detection:
        return "Enter accepts this detection, a number corrects its class, and 0 rejects it."
    if box:
        return "Press a class's number to label this box. Space plays it."
    if recording is None or results.coverage is None:
        if editor.scanning.thresholds:
            return "Draw about five boxes for each class, then press Scan. Scroll to zoom."
        return "Drag a box around a sound and press its class's number. Scroll to zoom."
    text = f"{format_count(len(results.detections), 'detection')} to review"
    if not results.coverage.is_complete:
        seconds = results.coverage.scanned_seconds / recording.time_expansion
        text += f" in the first {format_time(seconds)}"
    if results.detections:
        return f"{text}. Click a dashed box to answer it."
    return f"{text}. Drag a box around any sound that was missed."


def list_metrics(editor: EditorViewModel) -> list[str]:
    """Return a line for each class that has a reviewed interval in the recording."""
    class_ids = {interval.class_id for interval in editor.intervals}
    return [
        f"{item.name}, {_format_metrics(editor.scanning.viewed.metrics.get(item.id))}"
        for item in editor.workspace.snapshot.classes.values()
        if item.id in class_ids and editor.class_id in (None, item.id)
    ]


def _format_metrics(metrics: IntervalMetrics | None) -> str:
    if metrics is None:
        return "scan this recording to measure precision and recall"
    precision, recall = "no detections", "no labels other than examples"
    if metrics.precision is not None:
        counts = f"{metrics.match_count:,} of {metrics.detection_count:,}"
        precision = f"precision {metrics.precision:.0%} ({counts})"
    if metrics.recall is not None:
        counts = f"{metrics.match_count:,} of {metrics.annotation_count:,}"
        recall = f"recall {metrics.recall:.0%} ({counts})"
    return f"{precision}, {recall}"
