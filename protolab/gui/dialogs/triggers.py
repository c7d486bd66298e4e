"""What happens when a class is heard. Changes apply at once."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any

from PySide6.QtCore import QSignalBlocker, QTimer
from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QLabel,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)
from shiboken6 import isValid

from protolab.domain.records import SoundClass
from protolab.gui.dialogs.base import Dialog
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import (
    ElidedLabel,
    create_button,
    create_combo_box,
    create_label,
    set_options,
)
from protolab.gui.widgets.layout import (
    STRETCH,
    LayoutItem,
    create_column,
    create_frame,
    create_grid,
    create_row,
    create_scroll_area,
)
from protolab.gui.widgets.text import format_tooltip
from protolab.gui.widgets.theme import SPACE_MEDIUM, SPACE_SMALL
from protolab.viewmodels.formatting import list_numbered_classes
from protolab.viewmodels.triggers import OUTPUT_TITLES, OutputKind

_INDICATOR_HOLD_SECONDS = 0.25
_CLASS_ROW_BATCH_SIZE = 8
_CLASS_HEADINGS = ("Class", "Threshold", "Hold-off", "OSC", "MIDI note", "Notify")
_STREAM_OPTIONS = [
    ("Events only", ""),
    ("Events and probabilities", "protolab"),
    ("Wekinator preset", "wekinator"),
]
_DEFAULT_STATUS = (
    "Triggers fire while ProtoLab is listening. Webhook and MQTT settings stay on this computer, "
    "outside the project."
)


@dataclass(frozen=True)
class OutputRow:
    check_box: QCheckBox
    indicator: QLabel
    test_button: QPushButton


@dataclass(frozen=True)
class ClassRow:
    threshold: QSpinBox
    hold_off: QDoubleSpinBox
    osc: QCheckBox
    midi_note: QSpinBox
    notify: QCheckBox


class TriggersDialog(Dialog):
    """`fields` holds the editors by the name of their setting."""

    def __init__(self, parent: QWidget, context: Context) -> None:
        super().__init__(parent, "Triggers")
        self._workspace, self._triggers = context.workspace, context.monitoring.triggers
        self._triggers.open_outputs()
        self.output_rows: dict[OutputKind, OutputRow] = {}
        self.class_rows: dict[int, ClassRow] = {}
        self.fields: dict[str, Any] = {}
        self._consent_label = create_label(wrap=True)
        self.allow_button = create_button("Allow", self._triggers.allow_outputs)
        consent_row = create_row(
            self._consent_label, self.allow_button, margin=SPACE_MEDIUM, stretch=self._consent_label
        )
        self._consent_frame = create_frame(consent_row, "notice")
        self._output_grid = create_grid(stretch_column=1, spacing=SPACE_SMALL + 2)
        self._add_music_outputs()
        self._add_network_outputs()
        self._add_local_outputs()
        headings = [create_label(title, "muted") for title in _CLASS_HEADINGS]
        self._class_grid = create_grid(0, SPACE_SMALL, headings)
        class_area = create_scroll_area(create_column(self._class_grid, STRETCH))
        class_area.setMinimumHeight(150)
        class_frame = create_frame(create_column(class_area), "panel")
        self.set_content(
            self._consent_frame,
            create_frame(self._output_grid, "panel"),
            class_frame,
            buttons=[create_button("Done", self.accept, role="primary")],
            stretch=class_frame,
            width=760,
        )
        classes = list_numbered_classes(self._workspace.snapshot)
        self._class_batches = batched(classes, _CLASS_ROW_BATCH_SIZE, strict=False)
        self._refresh_state()
        timer = QTimer(self, interval=50)
        timer.timeout.connect(self._refresh_state)
        timer.start()
        self._triggers.load_midi_ports(self._show_midi_ports)

    def _add_music_outputs(self) -> None:
        stream_box = self.fields["osc_stream"] = create_combo_box(
            "What to send", on_activated=self._set_osc_stream, min_characters=20
        )
        set_options(stream_box, _STREAM_OPTIONS, self._get_setting("osc_stream"))
        addresses_box = self.fields["osc_class_addresses"] = _create_check_box(
            "Also send /protolab/class/NAME with the confidence and the loudness",
            self._get_setting("osc_class_addresses"),
            partial(self._save_setting, "osc_class_addresses"),
        )
        addresses_box.setText(addresses_box.accessibleName())
        host = self._create_text_field("osc_host", "OSC host")
        port = self._create_port_field("osc_port", "OSC port")
        first_line = create_row(host, port, stream_box, spacing=SPACE_SMALL)
        self._add_output_row("osc", first_line)
        self._output_grid.addWidget(addresses_box, self._output_grid.rowCount(), 1)
        self.fields["midi_port"] = create_combo_box(
            "MIDI port", on_activated=partial(self._save_setting, "midi_port")
        )
        self._show_midi_ports([])
        self._add_output_row("midi", self.fields["midi_port"])

    def _add_network_outputs(self) -> None:
        url = self._create_text_field(
            "webhook_url", "URL, such as http://127.0.0.1:8123/api/webhook/door"
        )
        token = self._create_text_field("webhook_token", "Bearer token", is_secret=True)
        token.setMaximumWidth(130)
        self._add_output_row("webhook", create_row(url, token, spacing=SPACE_SMALL))
        mqtt_row = create_row(
            self._create_text_field("mqtt_host", "MQTT broker"),
            self._create_port_field("mqtt_port", "MQTT port; 8883 uses TLS"),
            self._create_text_field("mqtt_username", "User name"),
            self._create_text_field("mqtt_password", "Password", is_secret=True),
            spacing=SPACE_SMALL,
        )
        self._add_output_row("mqtt", mqtt_row)

    def _add_local_outputs(self) -> None:
        megabytes_box = self.fields["log_megabytes"] = QSpinBox(
            maximum=10_000_000, singleStep=50, prefix="Keep ", suffix=" MB of audio"
        )
        megabytes_box.setSpecialValueText("Keep no audio")
        save_megabytes = partial(self._save_setting, "log_megabytes")
        _configure_spin_box(
            megabytes_box, "Audio to keep", self._get_setting("log_megabytes"), save_megabytes
        )
        location = create_label("in the project's events folder", "muted")
        self._add_output_row("log", create_row(megabytes_box, location, STRETCH))
        self._add_output_row("notification", create_label("For the classes ticked below", "muted"))

    def _add_output_row(self, kind: OutputKind, details: LayoutItem) -> None:
        title, index = OUTPUT_TITLES[kind], self._output_grid.rowCount() if self.output_rows else 0
        row = self.output_rows[kind] = OutputRow(
            _create_check_box(title, False, partial(self._triggers.set_enabled, kind)),
            create_label(),
            create_button("Test", partial(self._triggers.dispatcher.send_test_event, kind)),
        )
        row.check_box.setText(title)
        row.test_button.setAccessibleName(f"Test {title}")
        self._output_grid.addWidget(row.check_box, index, 0)
        self._output_grid.addWidget(create_frame(create_row(details)), index, 1)
        self._output_grid.addLayout(
            create_row(row.indicator, row.test_button, spacing=SPACE_SMALL), index, 2
        )

    def _create_text_field(self, name: str, placeholder: str, is_secret: bool = False) -> QLineEdit:
        field = self.fields[name] = QLineEdit(self._get_setting(name), placeholderText=placeholder)
        field.setAccessibleName(placeholder)
        if is_secret:
            field.setEchoMode(QLineEdit.EchoMode.Password)

        def save_text() -> None:
            text = field.text() if is_secret else field.text().strip()
            if name.endswith("_host") and not text:
                field.setText(text := "127.0.0.1")
            self._save_setting(name, text)

        field.editingFinished.connect(save_text)
        return field

    def _create_port_field(self, name: str, description: str) -> QSpinBox:
        box = self.fields[name] = QSpinBox(minimum=1, maximum=65_535)
        _configure_spin_box(
            box, description, self._get_setting(name), partial(self._save_setting, name)
        )
        return box

    def _add_class_row(self, sound_class: SoundClass) -> None:
        def save_value(name: str, value: object) -> None:
            self._triggers.update_classes([sound_class], **{name: value})

        name = sound_class.name
        row = self.class_rows[sound_class.id] = ClassRow(
            QSpinBox(maximum=100, suffix=" %"),
            QDoubleSpinBox(maximum=3600, singleStep=0.1, suffix=" s"),
            _create_check_box(f"Send {name} by OSC", sound_class.osc, partial(save_value, "osc")),
            QSpinBox(maximum=127),
            _create_check_box(
                f"Notify of {name}", sound_class.notify, partial(save_value, "notify")
            ),
        )
        row.threshold.setSpecialValueText("Auto")
        _configure_spin_box(
            row.threshold,
            f"Threshold of {name}. Auto follows Sensitivity.",
            round(100 * sound_class.threshold),
            lambda percent: save_value("threshold", percent / 100),
        )
        description = f"Hold-off of {name}: the minimum time between two events"
        _configure_spin_box(
            row.hold_off, description, sound_class.hold_off, partial(save_value, "hold_off")
        )
        note = self._triggers.get_midi_note(sound_class)
        _configure_spin_box(
            row.midi_note, f"MIDI note of {name}", note, partial(save_value, "midi_note")
        )
        address = self._triggers.get_osc_addresses().get(sound_class.id, "")
        row.osc.setToolTip(format_tooltip(f"Its own address is {address}"))
        index = self._class_grid.rowCount()
        for column, widget in enumerate([ElidedLabel(text=name), *vars(row).values()]):
            self._class_grid.addWidget(widget, index, column)

    def _get_setting(self, name: str) -> Any:
        config = self._triggers.config
        return getattr(config.local if hasattr(config.local, name) else config.settings, name)

    def _save_setting(self, name: str, value: object) -> None:
        """Leaving a field unchanged is not consent to its value."""
        if value != self._get_setting(name):
            self._triggers.update_settings(**{name: value})

    def _set_osc_stream(self, stream_format: object) -> None:
        self._save_setting("osc_stream", stream_format)
        with QSignalBlocker(self.fields["osc_port"]):
            self.fields["osc_port"].setValue(self._get_setting("osc_port"))

    def _show_midi_ports(self, port_names: list[str]) -> None:
        if not isValid(self):  # The dialog closed while the ports were listed.
            return
        current_name = self._get_setting("midi_port")
        names = filter(None, dict.fromkeys([*port_names, current_name]))
        options = [("A new port called ProtoLab", ""), *((name, name) for name in names)]
        set_options(self.fields["midi_port"], options, current_name)

    def _refresh_state(self) -> None:
        # A few rows at a time, since creating fifty would block the window.
        for sound_class in next(self._class_batches, ()):
            self._add_class_row(sound_class)
        statuses, enabled_kinds = self._triggers.get_statuses(), self._triggers.config.enabled_kinds
        classes, colours = self._workspace.snapshot.classes, theme.colours
        for class_id, class_row in self.class_rows.items():
            class_row.osc.setEnabled("osc" in enabled_kinds)
            class_row.midi_note.setEnabled("midi" in enabled_kinds)
            class_row.notify.setChecked(class_id in classes and classes[class_id].notify)
        for kind, row in self.output_rows.items():
            status, colour = statuses.get(kind), colours.border
            if status and status.error:
                colour = colours.danger
            elif status and time.monotonic() - status.last_sent_at < _INDICATOR_HOLD_SECONDS:
                colour = colours.success
            row.indicator.setPixmap(theme.get_dot_icon(colour).pixmap(22, 22))
            tooltip = (status and status.error) or "Lights when something is sent"
            row.indicator.setToolTip(format_tooltip(tooltip))
            row.check_box.setChecked(kind in enabled_kinds)
            row.test_button.setEnabled(status is not None)
        self._consent_label.setText(self._triggers.consent_request)
        self._consent_frame.setVisible(bool(self._consent_label.text()))
        errors = self._triggers.list_errors()
        self.show_status(" ".join(errors) or _DEFAULT_STATUS, is_error=bool(errors))


def _configure_spin_box(
    box: QSpinBox | QDoubleSpinBox, name: str, value: Any, on_change: Callable[[Any], object]
) -> None:
    box.setAccessibleName(name)
    box.setToolTip(format_tooltip(name))
    box.setKeyboardTracking(False)
    box.setValue(value)
    box.valueChanged.connect(lambda number: on_change(number))


def _create_check_box(
    name: str, is_checked: bool, on_change: Callable[[bool], object]
) -> QCheckBox:
    box = QCheckBox()
    box.setChecked(is_checked)
    box.setAccessibleName(name)
    box.clicked.connect(lambda: on_change(box.isChecked()))
    return box
