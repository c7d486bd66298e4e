"""The editor's pop-up of display and playback settings."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QMenu, QWidget, QWidgetAction

from protolab.gui.widgets.controls import create_combo_box, create_label, create_slider, set_options
from protolab.gui.widgets.layout import create_frame, create_row
from protolab.gui.widgets.theme import SPACE_MEDIUM, SPACE_SMALL
from protolab.viewmodels.editor.editor import EditorViewModel
from protolab.viewmodels.editor.spectrogram import FFT_SIZES
from protolab.viewmodels.formatting import SPEEDS, format_speed

_AUTOMATIC = "Automatic"


class OptionsMenu(QMenu):
    def __init__(self, parent: QWidget, editor: EditorViewModel) -> None:
        super().__init__(parent)
        self._editor, spectrogram = editor, editor.spectrogram
        self.fft_size = create_combo_box("FFT size")
        sizes = [(_AUTOMATIC, 0), *((f"{size} samples", size) for size in FFT_SIZES)]
        set_options(self.fft_size, sizes, spectrogram.fft_size)
        self.contrast = create_slider("Contrast", -100, 100, round(100 * spectrogram.contrast))
        self.greyscale = QCheckBox("Greyscale")
        self.greyscale.setChecked(spectrogram.is_greyscale)
        self.speed = create_combo_box("Playback speed")
        speeds = [(format_speed(speed).capitalize(), speed) for speed in SPEEDS]
        set_options(self.speed, [(_AUTOMATIC, None), *speeds], editor.playback_speed)
        self.band_only = QCheckBox("Play only the box's frequencies")
        self.band_only.setChecked(editor.plays_band_only)
        self.low_khz, self.high_khz = QDoubleSpinBox(), QDoubleSpinBox()
        for field, name in ((self.low_khz, "Lowest"), (self.high_khz, "Highest")):
            field.setAccessibleName(f"{name} frequency")
            field.setSuffix(" kHz")
            field.setKeyboardTracking(False)
            field.valueChanged.connect(lambda _: self._apply_band())
        for signal in (
            self.fft_size.currentIndexChanged,
            self.contrast.valueChanged,
            self.greyscale.toggled,
            self.speed.currentIndexChanged,
            self.band_only.toggled,
        ):
            signal.connect(lambda _: self._apply_settings())
        form = QFormLayout()
        form.setSpacing(SPACE_MEDIUM)
        band_row = create_row(self.low_khz, create_label("to"), self.high_khz, spacing=SPACE_SMALL)
        form.addRow("Frequencies", band_row)
        form.addRow("FFT size", self.fft_size)
        form.addRow("Contrast", self.contrast)
        form.addRow("", self.greyscale)
        form.addRow("Playback speed", self.speed)
        form.addRow("", self.band_only)
        action = QWidgetAction(self)
        action.setDefaultWidget(create_frame(form))
        self.addAction(action)
        self.aboutToShow.connect(self._show_band)

    def _apply_settings(self) -> None:
        editor = self._editor
        editor.playback_speed = self.speed.currentData()
        editor.plays_band_only = self.band_only.isChecked()
        editor.spectrogram.set_style(
            self.fft_size.currentData(), self.contrast.value() / 100, self.greyscale.isChecked()
        )

    def _apply_band(self) -> None:
        if viewport := self._editor.viewport:
            scale = 1000 / viewport.recording.time_expansion
            band = (scale * field.value() for field in (self.low_khz, self.high_khz))
            self._editor.set_viewport(viewport.with_band(*band))
            self._show_band()

    def _show_band(self) -> None:
        if viewport := self._editor.viewport:
            scale = viewport.recording.time_expansion / 1000
            for field, hz in ((self.low_khz, viewport.low_hz), (self.high_khz, viewport.high_hz)):
                with QSignalBlocker(field):
                    field.setRange(0, scale * viewport.nyquist_hz)
                    field.setValue(scale * hz)
