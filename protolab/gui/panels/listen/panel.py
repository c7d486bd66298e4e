"""The Listen panel."""

from typing import Any

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QFrame, QSizePolicy, QStackedWidget

from protolab.domain.records import MAX_CHANNEL_COUNT
from protolab.gui.panels.listen.log import REJECT_TEXT, LiveLogView
from protolab.gui.panels.listen.traces import ROW_HEIGHT, ScoreTraces
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import (
    ElidedLabel,
    create_button,
    create_combo_box,
    create_label,
    create_slider,
    create_tool_button,
    set_options,
    set_style_property,
)
from protolab.gui.widgets.layout import create_column, create_row, create_scroll_area
from protolab.gui.widgets.meters import LevelMeter, ScrollingSpectrogram
from protolab.gui.widgets.text import NONE_OF_THESE, format_tooltip
from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_MEDIUM, SPACE_SMALL
from protolab.viewmodels.triggers import OUTPUT_TITLES

_MAX_VISIBLE_TRACES = 3.5  # A partial row shows that the list scrolls.
_MIN_LOG_HEIGHT = 56
_EMPTY_LOG_HINT = f"Sounds are listed here. Click one to replay it, or {REJECT_TEXT} to correct it."
_NO_EXAMPLES_HINT = "Give a class some examples, and sounds are labelled here as they happen."
_TRIGGERS_TOOLTIP = "What happens when a class is heard: OSC, MIDI, a webhook, MQTT, or a log"


class ListenPanel(QFrame):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._workspace, self._monitoring = context.workspace, context.monitoring
        self.setProperty("role", "panel")
        self.setMinimumWidth(250)
        create_callback = context.actions.create_callback
        self.listen_button = create_button(
            "Listen", create_callback("listen.toggle"), role="primary"
        )
        display_button = create_tool_button(
            "display", "Large display", create_callback("listen.large_display")
        )
        self.triggers_button = create_button(
            "Triggers…", create_callback("listen.triggers"), "trigger", "flat", _TRIGGERS_TOOLTIP
        )
        self.room_test_button = create_button(
            "Test in my room…",
            create_callback("listen.room_test"),
            role="flat",
            tooltip="Measure misses and false alarms where you will use it",
        )
        self._create_input_controls()
        self._create_score_controls()
        self._create_log_controls(context)
        layout = create_column(
            create_row(
                self.listen_button, display_button, spacing=SPACE_SMALL, stretch=self.listen_button
            ),
            create_row(
                self.device_box, self.channel_box, spacing=SPACE_SMALL, stretch=self.device_box
            ),
            self._spectrogram,
            self._meter,
            self.current_label,
            self._traces_area,
            create_row(create_label("Sensitivity", "muted"), self.sensitivity_slider),
            create_row(
                self.class_filter_box, self.unknown_check_box, stretch=self.class_filter_box
            ),
            self._log_pages,
            self.status_label,  # Below the rows, which must not move when it appears
            create_row(self.triggers_button, self.room_test_button, spacing=0),
            spacing=SPACE_MEDIUM - 2,
            margin=SPACE_LARGE,
            stretch=self._log_pages,
        )
        self.setLayout(layout)
        monitoring, workspace = self._monitoring, self._workspace
        for signal in (
            monitoring.state_changed,
            monitoring.triggers.changed,
            workspace.changed,
            workspace.analysed,
        ):
            context.subscribe(signal, self._refresh_controls)
        context.subscribe(monitoring.update_received, lambda _: self._refresh_live_state())
        context.subscribe(context.ticked, self._refresh_live_state)
        self._refresh_controls()

    def eventFilter(self, widget: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Enter, QEvent.Type.FocusIn):
            self._monitoring.refresh_input_devices()  # One may have been plugged in.
        return False

    def _create_input_controls(self) -> None:
        self.device_box = create_combo_box(
            "Microphone", on_activated=lambda name: self._monitoring.select_input(str(name), 0)
        )
        self.device_box.installEventFilter(self)
        self.channel_box = create_combo_box(
            "Channel", on_activated=self._select_channel, min_characters=3
        )
        self._meter, self._spectrogram = LevelMeter(), ScrollingSpectrogram()
        self.status_label = create_label(role="problem", wrap=True)
        self.status_label.hide()

    def _create_score_controls(self) -> None:
        self.current_label = ElidedLabel(role="muted", text="Not listening")
        self.current_label.setFont(theme.scale_font(self.font(), 1.5, bold=True))
        self.current_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.current_label.setAccessibleName("Current label")
        self.traces = ScoreTraces(self._monitoring.scores)
        self._traces_area = create_scroll_area(create_column(self.traces))
        self.sensitivity_slider = create_slider(
            "Sensitivity: to the right, more sounds are accepted", 5, 95, 50
        )
        self.sensitivity_slider.setTracking(False)
        self.sensitivity_slider.valueChanged.connect(
            lambda value: self._workspace.update_settings("Sensitivity", sensitivity=value / 100)
        )

    def _create_log_controls(self, context: Context) -> None:
        self.class_filter_box = create_combo_box(
            "Class to list", on_activated=lambda _: self._apply_log_filter(), min_characters=5
        )
        self.unknown_check_box = QCheckBox(NONE_OF_THESE)
        self.unknown_check_box.setToolTip(format_tooltip("Also list sounds that matched no class"))
        self.unknown_check_box.setChecked(self._monitoring.log.is_unknown_shown)
        self.unknown_check_box.clicked.connect(self._apply_log_filter)
        self.log_view, self._log_hint = LiveLogView(context), create_label(role="muted", wrap=True)
        self._log_hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._log_pages = QStackedWidget()
        self._log_pages.setMinimumHeight(_MIN_LOG_HEIGHT)
        self._log_pages.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._log_pages.addWidget(self._log_hint)
        self._log_pages.addWidget(self.log_view)

    def _refresh_controls(self) -> None:
        monitoring, button = self._monitoring, self.listen_button
        button.setText("Stop listening" if monitoring.is_listening else "Listen")
        microphone_icon = theme.get_icon("microphone", theme.colours.on_accent)
        button.setIcon(theme.get_icon("stop") if monitoring.is_listening else microphone_icon)
        set_style_property(button, "role", "" if monitoring.is_listening else "primary")
        self._refresh_input_options()
        with QSignalBlocker(self.sensitivity_slider):
            self.sensitivity_slider.setValue(round(100 * self._workspace.settings.sensitivity))
        self.traces.refresh_classes()
        classes = self.traces.classes
        self._traces_area.setFixedHeight(round(min(len(classes), _MAX_VISIBLE_TRACES) * ROW_HEIGHT))
        options = [("All classes", None), *((each.name, each.id) for each in classes)]
        set_options(self.class_filter_box, options, monitoring.log.class_filter)
        if self.class_filter_box.currentData() != monitoring.log.class_filter:
            self._apply_log_filter()  # The class has been deleted.
        self._log_hint.setText(_EMPTY_LOG_HINT if classes else _NO_EXAMPLES_HINT)
        self.room_test_button.setEnabled(bool(classes))
        titles = [OUTPUT_TITLES[kind] for kind in monitoring.triggers.config.enabled_kinds]
        self.triggers_button.setText(f"Triggers ({len(titles)})" if titles else "Triggers…")
        self.triggers_button.setToolTip(format_tooltip(", ".join(titles) or _TRIGGERS_TOOLTIP))
        self._refresh_live_state()

    def _refresh_input_options(self) -> None:
        device_name, channel = self._monitoring.device_name, self._monitoring.channel
        channel_counts = {each.name: each.channel_count for each in self._monitoring.input_devices}
        names = filter(None, dict.fromkeys([*channel_counts, device_name]))
        options = [("Default microphone", ""), *((name, name) for name in names)]
        set_options(self.device_box, options, device_name)
        channel_count = min(MAX_CHANNEL_COUNT, max(channel, channel_counts.get(device_name, 2)))
        channels = [(f"Ch {number}", number) for number in range(1, channel_count + 1)]
        set_options(self.channel_box, [("Mix", 0), *channels], channel)

    def _refresh_live_state(self) -> None:
        if not self.isVisible():
            return
        monitoring = self._monitoring
        self._meter.update_level(monitoring.microphone)
        self._spectrogram.update_columns(monitoring.microphone)
        self.status_label.setText(self._get_status_text())
        self.status_label.setVisible(bool(self.status_label.text()))
        labels = " + ".join(event.label for event in monitoring.get_active_events())
        self.current_label.setText(labels or monitoring.state_text)
        set_style_property(self.current_label, "role", "" if labels else "muted")
        self.traces.refresh_scores()
        self.log_view.refresh_rows()
        self._log_pages.setCurrentWidget(self.log_view if self.log_view.count() else self._log_hint)

    def _get_status_text(self) -> str:
        """Return the most serious current problem."""
        monitoring = self._monitoring
        messages = ["Too loud: the input is clipping."] if self._meter.is_clipping else []
        if monitoring.is_listening:
            messages = [
                monitoring.status_message,
                monitoring.warning_message,
                *monitoring.triggers.list_errors(),
                *messages,
            ]
            if monitoring.triggers.config.blocked_targets:
                messages.append("This project's triggers are off until you allow them in Triggers.")
        return next(filter(None, messages), "")

    def _select_channel(self, channel: Any) -> None:
        self._monitoring.select_input(self._monitoring.device_name, int(channel))

    def _apply_log_filter(self) -> None:
        class_id = self.class_filter_box.currentData()
        self._monitoring.log.set_filter(class_id, self.unknown_check_box.isChecked())
