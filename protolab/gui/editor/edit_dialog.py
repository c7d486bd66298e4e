"""The dialog that edits the site and start time of one or many recordings."""

from collections.abc import Sequence

from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QLineEdit, QWidget

from protolab.common.report import format_count
from protolab.domain.records import Recording
from protolab.gui.dialogs.base import Dialog
from protolab.gui.widgets.controls import create_button, create_combo_box, create_label
from protolab.gui.widgets.layout import create_row
from protolab.gui.widgets.theme import SPACE_MEDIUM
from protolab.viewmodels.editor.table import RecordingEdit, RecordingTableViewModel, parse_date_time

_SHIFT_UNITS = (("hours", 3600), ("minutes", 60), ("seconds", 1), ("days", 86_400))
_FRACTIONAL_UTC_OFFSETS = (
    -9.5,
    -3.5,
    -2.5,
    3.5,
    4.5,
    5.5,
    5.75,
    6.5,
    8.75,
    9.5,
    10.5,
    12.75,
    13.75,
)


class RecordingEditDialog(Dialog):
    """A field that is left as it was changes nothing."""

    def __init__(
        self, parent: QWidget, table: RecordingTableViewModel, recordings: Sequence[Recording]
    ) -> None:
        super().__init__(parent, f"Edit {format_count(len(recordings), 'recording')}")
        self._table, self._recordings = table, recordings
        sites = {recording.site for recording in recordings}
        self._initial_site = min(sites) if len(sites) == 1 else ""
        self.site = QLineEdit(self._initial_site)
        self.site.setPlaceholderText("Unchanged" if len(sites) > 1 else "")
        is_single = len(recordings) == 1
        self.start_time = QLineEdit(recordings[0].start_time.replace("T", " ") if is_single else "")
        self.start_time.setPlaceholderText("YYYY-MM-DD hh:mm:ss" if is_single else "Unchanged")
        self.shift = QDoubleSpinBox()
        self.shift.setRange(-1e6, 1e6)
        self.shift.setAccessibleName("Clock correction")
        self.shift_unit = create_combo_box("Unit of the clock correction", _SHIFT_UNITS)
        offsets = [
            (
                f"UTC{'−' if hours < 0 else '+'}{int(abs(hours)):02}:{abs(hours) % 1 * 60:02.0f}",
                hours,
            )
            for hours in sorted([*range(-12, 15), *_FRACTIONAL_UTC_OFFSETS])
        ]
        self.utc_offset = create_combo_box("Time zone", [("Unchanged", None), *offsets])
        form = QFormLayout()
        form.setSpacing(SPACE_MEDIUM)
        form.addRow("Site", self.site)
        form.addRow("Start time", self.start_time)
        form.addRow("Shift the clock by", create_row(self.shift, self.shift_unit))
        form.addRow("The clock's time zone", self.utc_offset)
        text = "A shift corrects a recorder's clock. Setting the time zone keeps the time of day."
        self.apply = create_button("Apply", self._apply_edit, role="primary")
        buttons = [create_button("Cancel", self.reject), self.apply]
        self.set_content(form, create_label(text, "muted", wrap=True), buttons=[*buttons])

    def _apply_edit(self) -> None:
        with self.report_errors():
            edit = RecordingEdit(
                site=None if self.site.text() == self._initial_site else self.site.text(),
                start_time=parse_date_time(self.start_time.text()),
                shift_seconds=self.shift.value() * self.shift_unit.currentData(),
                utc_offset_hours=self.utc_offset.currentData(),
            )
            self._table.edit_recordings(self._recordings, edit)
            self.accept()
