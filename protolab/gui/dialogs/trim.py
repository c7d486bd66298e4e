"""Trimming a clip, and correcting the segmentation of the take that it came from."""

from functools import partial

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from protolab.audio.dsp.spectrogram import compute_spectrogram, pool_log_frequency_rows
from protolab.audio.dsp.takes import TimeSpan, segment_take
from protolab.audio.sound import Sound
from protolab.common.worker import Priority, as_job
from protolab.domain.records import Annotation
from protolab.domain.selection import Span
from protolab.gui.dialogs.base import Dialog
from protolab.gui.widgets import theme
from protolab.gui.widgets.controls import create_button, create_combo_box, create_label, set_options
from protolab.gui.widgets.layout import STRETCH, create_row
from protolab.viewmodels.formatting import get_display_name
from protolab.viewmodels.workspace import Workspace

_MIN_SEGMENT_SECONDS = 0.01


class TrimDialog(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace, annotation: Annotation) -> None:
        self._recording = recording = workspace.snapshot.recordings[annotation.recording_id]
        super().__init__(parent, f"Trim {get_display_name(recording)}")
        self._workspace = workspace
        self._sound: Sound | None = None
        siblings = workspace.snapshot.get_annotations(recording.id)
        self._annotations = [
            c
            for c in siblings
            if (c.class_id, c.is_example) == (annotation.class_id, annotation.is_example)
        ]
        self.regions: list[pg.LinearRegionItem] = []
        self._plot = pg.PlotWidget(background=theme.colours.window, enableMenu=False)
        self._plot.setMinimumHeight(220)
        self.resize(820, 420)
        self._plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._plot.hideButtons()
        self._plot.hideAxis("left")
        self._plot.getAxis("bottom").setTextPen(theme.colours.muted)
        self._plot.setMouseEnabled(True, False)
        self._plot.setLimits(xMin=0, xMax=recording.duration_seconds)
        self._plot.setRange(QRectF(0, 0, recording.duration_seconds, 1), padding=0)
        self._image = pg.ImageItem()
        self._plot.addItem(self._image)
        self._segment_choice = create_combo_box(
            "Clip", on_activated=lambda _: self._highlight_current_segment(), min_characters=6
        )
        self._bound_fields = [
            QDoubleSpinBox(
                decimals=3, suffix=" s", singleStep=0.01, maximum=recording.duration_seconds
            )
            for _ in range(2)
        ]
        for field, name in zip(self._bound_fields, ("Start", "End"), strict=True):
            field.setAccessibleName(name)
            field.setKeyboardTracking(False)
            field.valueChanged.connect(self._apply_typed_bounds)
        self._remove_button = create_button("Remove", self._remove_segment)
        controls = create_row(
            self._segment_choice,
            *self._bound_fields,
            create_button("Play", self._play_segment, "play"),
            STRETCH,
            create_button("Add a clip", self._add_segment),
            self._remove_button,
            create_button("Find the sounds", self._detect_segments),
        )
        hint = create_label(
            "Each white frame is one clip. Drag its edges or move it; scroll to zoom.", "muted"
        )
        self.set_content(
            hint,
            self._plot,
            controls,
            buttons=[
                create_button("Cancel", self.reject),
                create_button("Done", self._save_segments, role="primary"),
            ],
            stretch=self._plot,
            width=780,
        )
        self._set_segments(
            [(c.start, c.end) for c in self._annotations], self._annotations.index(annotation)
        )
        self.run_job(
            workspace.view_worker, as_job(self._load_audio), self._show_sound, Priority.ACTION
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self._play_segment()
        else:
            super().keyPressEvent(event)

    def _load_audio(self) -> tuple[Sound, object]:
        sound = self._workspace.media.read_span(
            self._recording, 0, self._recording.duration_seconds
        )
        return sound, pool_log_frequency_rows(
            compute_spectrogram(sound, 2400, 1024), sound.sample_rate, 128
        )

    def _show_sound(self, loaded: tuple[Sound, object]) -> None:
        self._sound = loaded[0]
        self._image.setImage(loaded[1], lut=theme.SPECTROGRAM_COLOUR_MAP)
        peak_db = self._image.image.max()
        self._image.setLevels((peak_db - 70, peak_db))
        self._image.setRect(QRectF(0, 0, self._recording.duration_seconds, 1))

    def _get_segments(self) -> list[TimeSpan]:
        return [region.getRegion() for region in self.regions]

    def _set_segments(self, segments: list[TimeSpan], current: int = 0) -> None:
        for region in self.regions:
            self._plot.removeItem(region)
        self.regions = [
            pg.LinearRegionItem(
                segment, pen=pg.mkPen("w", width=2), bounds=(0, self._recording.duration_seconds)
            )
            for segment in segments
        ]
        for index, region in enumerate(self.regions):
            region.setHoverBrush((255, 255, 255, 60))
            for line in region.lines:
                line.setHoverPen(pg.mkPen(theme.DARK.accent, width=3))
            region.sigRegionChangeFinished.connect(partial(self._select_dragged_segment, index))
            self._plot.addItem(region)
        set_options(
            self._segment_choice,
            [(f"Clip {index + 1}", index) for index in range(len(segments))],
            current,
        )
        self._remove_button.setEnabled(len(segments) > 1)
        self._highlight_current_segment()

    def _select_dragged_segment(self, index: int, _: object) -> None:
        self._segment_choice.setCurrentIndex(index)
        self._highlight_current_segment()

    def _highlight_current_segment(self) -> None:
        current = self._segment_choice.currentIndex()
        for index, region in enumerate(self.regions):
            region.setBrush((255, 255, 255, 50 if index == current else 12))
            region.update()
        for field, value in zip(self._bound_fields, self._get_segments()[current], strict=True):
            field.blockSignals(True)
            field.setValue(value)
            field.blockSignals(False)

    def _apply_typed_bounds(self) -> None:
        self.regions[self._segment_choice.currentIndex()].setRegion(
            [field.value() for field in self._bound_fields]
        )

    def _play_segment(self) -> None:
        self._workspace.player.play_span(
            Span(self._recording.id, *self._get_segments()[self._segment_choice.currentIndex()])
        )

    def _add_segment(self) -> None:
        """Add a segment in the widest gap."""
        bounds = [
            0.0,
            *(time for segment in sorted(self._get_segments()) for time in segment),
            self._recording.duration_seconds,
        ]
        start, end = max(
            zip(bounds[::2], bounds[1::2], strict=True), key=lambda gap: gap[1] - gap[0]
        )
        start, end = (
            (start, end)
            if end - start > 4 * _MIN_SEGMENT_SECONDS
            else (0, self._recording.duration_seconds)
        )
        self._set_segments(
            [*self._get_segments(), (start + (end - start) / 4, end - (end - start) / 4)],
            len(self.regions),
        )

    def _remove_segment(self) -> None:
        self._set_segments(
            [
                segment
                for index, segment in enumerate(self._get_segments())
                if index != self._segment_choice.currentIndex()
            ]
        )

    def _detect_segments(self) -> None:
        if sound := self._sound:
            self.run_job(
                self._workspace.view_worker,
                as_job(lambda: segment_take(sound)),
                lambda segments: self._set_segments(segments or self._get_segments()),
            )

    def _save_segments(self) -> None:
        for start, end in self._get_segments():
            if end - start < _MIN_SEGMENT_SECONDS or (
                self._sound and self._sound.slice_seconds(start, end).is_silent
            ):
                self.show_status(
                    f"The clip at {start:.2f} s holds no sound. Widen or remove it.", is_error=True
                )
                return
        with self.report_errors():
            self._replace_segments()
            self.accept()

    def _replace_segments(self) -> None:
        with self._workspace.edit("Trim") as transaction:
            if annotations := [
                transaction.snapshot.annotations[c.id]
                for c in self._annotations
                if c.id in transaction.snapshot.annotations
            ]:
                transaction.replace_segments(annotations, self._get_segments())
