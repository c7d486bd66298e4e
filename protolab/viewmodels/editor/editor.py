"""The recording in the editor: its viewport, its boxes, and their edits."""

from collections.abc import Iterable
from copy import replace

from protolab.audio.dsp.frequency_band import SpectralMeasurement, measure_spectrum
from protolab.common.errors import AudioError, ProjectError
from protolab.common.worker import as_job
from protolab.domain.records import Annotation, Detection, Recording, ReviewedInterval
from protolab.domain.selection import Span
from protolab.services.annotation.reviewed_intervals import add_reviewed_interval
from protolab.viewmodels.editor.boxes import Box, BoxIndex
from protolab.viewmodels.editor.spectrogram import SpectrogramViewModel
from protolab.viewmodels.editor.viewport import Viewport
from protolab.viewmodels.review_selection import ReviewSelection
from protolab.viewmodels.scanning import ScanViewModel
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace

_INITIAL_VIEW_SAMPLE_COUNT = 1_440_000  # 30 s at 48 kHz
_MAX_MEASURED_SAMPLE_COUNT = 6_000_000
_MAX_PLAYED_SECONDS = 120
_BAND_HEADROOM = 1.1
_MAX_VIEW_TO_BOX_RATIO = 80  # In a wider view, a box that is selected elsewhere is zoomed to.


class EditorViewModel:
    """While it is not active, it neither follows the selection nor reads audio.

    `channel` None is the mix, on which the boxes of every channel are shown. `class_id` restricts
    the detections and score curves. `playback_speed` None is automatic.
    """

    def __init__(
        self, workspace: Workspace, scanning: ScanViewModel, selection: ReviewSelection
    ) -> None:
        self.workspace, self.scanning = workspace, scanning
        self.spectrogram = SpectrogramViewModel(workspace)
        self.viewport: Viewport | None = None
        self.channel: int | None = None
        self.class_id: int | None = None
        self.cursor_seconds = 0.0  # Playback starts here when nothing is selected.
        self.playback_speed: float | None = None
        self.plays_band_only = True
        self.boxes = BoxIndex((), {}, selection.get_detection_span)
        self.intervals: list[ReviewedInterval] = []
        self.selected_box: Box | None = None
        self.measurement: SpectralMeasurement | None = None
        self.updated: Signal[[]] = Signal()
        self.viewport_changed: Signal[[]] = Signal()
        self._selection = selection
        self._is_active = self._is_selecting = False
        self._initial_viewport: Viewport | None = None
        self._is_band_chosen = False  # By the user
        self.spectrogram.band_measured.connect(self._fit_band)
        workspace.changed.connect(self._refresh)
        scanning.updated.connect(self._refresh)
        workspace.selection_changed.connect(self._follow_selection)
        selection.changed.connect(self._follow_selection)

    @property
    def recording(self) -> Recording | None:
        return self.viewport.recording if self.viewport else None

    def set_active(self, is_active: bool) -> None:
        self._is_active = is_active
        if is_active and self.spectrogram.error:
            self.spectrogram.set_source(self.recording, self.channel)
        self._follow_selection()
        self._refresh()

    def open_recording(self, recording_id: int) -> None:
        """A selection in another recording is cleared, so that no key edits what is out of view."""
        span = self.workspace.get_selected_span()
        if span and span.recording_id != recording_id:
            self.workspace.select()
        recording = self.workspace.snapshot.recordings.get(recording_id)
        if recording and recording.on_timeline:
            self._set_recording(recording)
            self._refresh()

    def set_viewport(self, viewport: Viewport) -> None:
        if self.viewport and viewport != self.viewport:
            self._is_band_chosen |= abs(viewport.bandwidth - self.viewport.bandwidth) > 1e-3
            self.viewport = viewport
            self.viewport_changed.emit()

    def show_interval(self, start: float, end: float) -> None:
        if self.viewport:
            self.set_viewport(self.viewport.with_interval(start, end))

    def show_whole_recording(self) -> None:
        if self.recording:
            self.set_viewport(Viewport.from_recording(self.recording))
            self._is_band_chosen = False

    def set_channel(self, channel: int | None) -> None:
        self.channel = channel
        if self.selected_box and not self._is_on_channel(self.selected_box.span):
            self.workspace.select()
        self.spectrogram.set_source(self.recording, channel)
        self._refresh()

    def set_class_filter(self, class_id: int | None) -> None:
        self.class_id = class_id
        self._refresh()

    def select_box(self, box: Box | None) -> None:
        """Select without moving the viewport."""
        self._is_selecting = True
        try:
            if box is None or box.record is None:
                self.workspace.select()
                self.workspace.select(span=box.span if box else None)
            elif isinstance(box.record, Detection):
                self._selection.select_detection(box.record)
            else:
                self.workspace.select([box.record.id])
        finally:
            self._is_selecting = False

    def select_adjacent_box(self, is_forward: bool) -> None:
        if viewport := self.viewport:
            current = self.selected_box
            seconds = viewport.start if is_forward else viewport.end
            seconds = current.span.start if current else seconds
            if box := self.boxes.find_adjacent(current, seconds, is_forward):
                self.select_box(box)
                self._scroll_to(box.span, may_zoom=False)

    def set_bounds(self, box: Box, span: Span) -> None:
        """Save an annotation's bounds. A detection's take effect when it is accepted."""
        if box.record is None:
            self.select_box(Box(span))
            return
        self.select_box(box)
        if isinstance(box.record, Detection):
            self._selection.move_detection(span)
        else:
            bounds = {name: getattr(span, name) for name in ("start", "end", "low_hz", "high_hz")}
            self._update_annotation("Edit box", box.record.id, **bounds)

    def set_notes(self, annotation_id: int, notes: str) -> None:
        self._update_annotation("Edit notes", annotation_id, notes=notes)

    def get_interval_to_review(self) -> tuple[float, float]:
        """Return the times of the unlabelled box if there is one, and otherwise of the viewport."""
        assert self.viewport is not None
        box = self.selected_box
        bounds = box.span if box and box.record is None else self.viewport
        return bounds.start, min(bounds.end, self.viewport.recording.duration_seconds)

    def mark_reviewed(self, class_ids: Iterable[int]) -> None:
        """State that every event of the classes in `get_interval_to_review` is labelled."""
        if recording := self.recording:
            start, end = self.get_interval_to_review()
            with self.workspace.edit("Mark as fully labelled") as transaction:
                for class_id in class_ids:
                    add_reviewed_interval(
                        transaction, recording, start, end, class_id, self.channel
                    )
            self.select_box(None)

    def delete_intervals(self, intervals: Iterable[ReviewedInterval]) -> None:
        with self.workspace.edit("Remove reviewed interval") as transaction:
            for interval in intervals:
                transaction.delete_record(interval)

    def toggle_playback(self) -> None:
        """Play the selected box, or else the visible band from the cursor."""
        player, viewport = self.workspace.player, self.viewport
        if player.is_playing:
            player.stop()
        elif viewport and (box := self.selected_box):
            span = replace(box.span, channel=box.span.channel or self.channel)
            player.play_span(span, self.playback_speed, self.plays_band_only)
        elif viewport:
            is_in_view = viewport.start <= self.cursor_seconds < viewport.end
            start = self.cursor_seconds if is_in_view else viewport.start
            span = Span(viewport.recording.id, start, start, channel=self.channel)
            if viewport.bandwidth < viewport.nyquist_hz:
                span = replace(span, low_hz=viewport.low_hz, high_hz=viewport.high_hz)
            speed = self.playback_speed or player.get_default_speed(span)
            end = min(viewport.recording.duration_seconds, start + _MAX_PLAYED_SECONDS * speed)
            player.play_span(replace(span, end=end), speed, self.plays_band_only)

    def _update_annotation(self, title: str, annotation_id: int, **values: object) -> None:
        with self.workspace.edit(title) as transaction:
            if (annotation := transaction.snapshot.annotations.get(annotation_id)) is None:
                raise ProjectError("That box has been deleted.")
            transaction.update(annotation, **values)

    def _is_on_channel(self, region: Span | Annotation | Detection | ReviewedInterval) -> bool:
        return self.channel is None or region.channel in (None, self.channel)

    def _set_recording(self, recording: Recording | None) -> None:
        """Keep the viewport for the same audio, and a chosen band for the same sample rate."""
        old, old_viewport = self.recording, self.viewport
        if recording == old:
            return
        if recording is None:
            self.viewport = None
        elif old and old_viewport and (old.id, old.digest) == (recording.id, recording.digest):
            self.viewport = replace(old_viewport, recording=recording)
            if (old.path, old.stored_name) == (recording.path, recording.stored_name):
                return
        else:
            initial_seconds = _INITIAL_VIEW_SAMPLE_COUNT / recording.sample_rate
            self.viewport = Viewport.from_recording(recording).with_interval(0, initial_seconds)
            self._is_band_chosen &= bool(old and old.sample_rate == recording.sample_rate)
            if old_viewport and self._is_band_chosen:
                self.viewport = self.viewport.with_band(old_viewport.low_hz, old_viewport.high_hz)
            self._initial_viewport = self.viewport
            self.cursor_seconds = 0.0
            if recording.channel_count < max(2, self.channel or 0):
                self.channel = None
        self.spectrogram.set_source(recording, self.channel)
        self.scanning.set_viewed_recording(recording.id if recording else None)
        self.viewport_changed.emit()

    def _fit_band(self, occupied_fraction: float) -> None:
        """Hide the empty top of a low-passed recording, unless the user has started on it."""
        viewport = self.viewport
        is_untouched = viewport is self._initial_viewport and not self.selected_box
        if viewport and is_untouched and not self._is_band_chosen:
            high_hz = _BAND_HEADROOM * occupied_fraction * viewport.nyquist_hz
            self.viewport = viewport.with_band(0, high_hz)
            self.viewport_changed.emit()

    def _refresh(self) -> None:
        if not self._is_active:
            return
        snapshot = self.workspace.snapshot
        recording = snapshot.recordings.get(self.recording.id) if self.recording else None
        recording = recording or next(iter(snapshot.timeline_recordings), None)
        self._set_recording(recording)
        if self.class_id not in snapshot.classes:
            self.class_id = None
        recording_id = recording.id if recording else 0
        records: list[Annotation | Detection] = [*snapshot.get_annotations(recording_id)]
        detections = self.scanning.viewed.detections
        records += [item for item in detections if self.class_id in (None, item.class_id)]
        self.boxes = BoxIndex(
            records if self.channel is None else [*filter(self._is_on_channel, records)],
            snapshot.classes,
            self._selection.get_detection_span,
        )
        self.intervals = [
            interval
            for interval in snapshot.reviewed_intervals.values()
            if interval.recording_id == recording_id and self._is_on_channel(interval)
        ]
        self._update_selected_box()

    def _follow_selection(self) -> None:
        if not self._is_active:
            return
        span = self.workspace.get_selected_span()
        recording = self.workspace.snapshot.recordings.get(span.recording_id) if span else None
        is_new = not self.selected_box or self.selected_box.span != span
        if span and recording and recording.on_timeline and is_new and not self._is_selecting:
            previous = self.selected_box
            if recording != self.recording:
                self._set_recording(recording)
                self._refresh()
            if not self._is_on_channel(span):
                self.set_channel(span.channel)
            is_edit = previous and previous.record and previous.record == self._selection.detection
            self._scroll_to(span, may_zoom=not is_edit)
        self._update_selected_box()

    def _scroll_to(self, span: Span, may_zoom: bool) -> None:
        if (viewport := self.viewport) is None:
            return
        length, duration = max(span.end - span.start, 1e-3), viewport.duration
        if may_zoom and duration > _MAX_VIEW_TO_BOX_RATIO * length:
            duration = _MAX_VIEW_TO_BOX_RATIO * length / 2
        if duration != viewport.duration or span.end < viewport.start or span.start > viewport.end:
            duration = max(duration, 1.5 * length)
            start = span.start + (length - duration) / 2
            viewport = viewport.with_interval(start, start + duration)
        low_hz, high_hz = viewport.get_band(span)
        if high_hz < viewport.low_hz or low_hz > viewport.high_hz:
            viewport = viewport.with_band(0, viewport.nyquist_hz)
        self.set_viewport(viewport)

    def _update_selected_box(self) -> None:
        span, recording, previous = (
            self.workspace.get_selected_span(),
            self.recording,
            self.selected_box,
        )
        if span is None or recording is None or span.recording_id != recording.id:
            self.selected_box = self.measurement = None
        else:
            records = self.workspace.get_selected_annotations(1)
            record = records[0] if records else self._selection.detection
            self.selected_box = self.boxes.create_box(record) if record else Box(span)
            if previous is None or previous.span != self.selected_box.span:
                self._measure_span(recording, self.selected_box.span)
        self.updated.emit()

    def _measure_span(self, recording: Recording, span: Span) -> None:
        def measure_audio() -> SpectralMeasurement | None:
            if (span.end - span.start) * recording.sample_rate > _MAX_MEASURED_SAMPLE_COUNT:
                return None
            try:
                sound = self.workspace.media.read_span(
                    recording, span.start, span.end, span.channel
                )
                return measure_spectrum(sound, span.low_hz, span.high_hz)
            except AudioError:  # The spectrogram reports it.
                return None

        def set_measurement(measurement: SpectralMeasurement | None) -> None:
            self.measurement = measurement
            self.updated.emit()

        self.measurement = None
        self.workspace.view_worker.submit(as_job(measure_audio), set_measurement, key="measurement")
