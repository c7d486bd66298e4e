"""The Report workspace."""

from functools import partial
from zoneinfo import available_timezones

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QStackedWidget, QTableView, QWidget

from protolab.common.report import format_count
from protolab.gui.panels.report.plots import DailyActivityPlot, HeatMap
from protolab.gui.panels.report.table import ReportTableModel
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import (
    EmptyState,
    add_menu_item,
    configure_list_table,
    create_button,
    create_caption,
    create_combo_box,
    create_label,
    set_options,
)
from protolab.gui.widgets.file_choosers import choose_save_path
from protolab.gui.widgets.layout import STRETCH, create_column, create_frame, create_row
from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_SMALL
from protolab.viewmodels.formatting import format_time
from protolab.viewmodels.reporting import ReportContent, ReportViewModel

_GROUPINGS = {
    "By site": "site",
    "By site and date": "site date",
    "By site and hour": "site hour",
    "By site, date and hour": "site date hour",
    "By date": "date",
    "By hour": "hour",
    "By recording": "site recording",
}
_RECORDER_CLOCK = ("Recorder's clock", "")


class ReportView(QStackedWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._workspace = context.workspace
        self._model = model = context.get_view_model(ReportViewModel, context.workspace)
        self.class_filter = create_combo_box("Class", (), lambda v: model.set_query(class_id=v), 12)
        self.site_filter = create_combo_box("Site", (), lambda v: model.set_query(site=v), 12)
        self.time_zone = create_combo_box(
            "Time zone", (), lambda v: model.set_time_zone(str(v)), 16
        )
        self.grouping = create_combo_box(
            "Grouping", _GROUPINGS.items(), lambda v: model.set_query(by=tuple(str(v).split())), 18
        )
        self.time_zone.installEventFilter(self)
        self._zone_names: list[str] = []
        self.heat_map, self.daily_plot = HeatMap(), DailyActivityPlot()
        self._table_model = ReportTableModel()
        self.table = configure_list_table(QTableView(), "Counts")
        self.table.setModel(self._table_model)
        self.table.horizontalHeader().setResizeContentsPrecision(50)
        self.table.horizontalHeader().setMinimumSectionSize(96)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.summary, self.notes = create_caption(), create_label("", "muted", wrap=True)
        self._plots = self._create_plots()
        self.export_button = create_button("Export")
        self.export_button.setMenu(self._create_export_menu())

        filters = (self.class_filter, self.site_filter, self.time_zone)
        layout = create_column(
            create_row(*filters, STRETCH, self.export_button),
            self._plots,
            create_row(self.grouping, self.summary, stretch=self.summary),
            self.table,
            self.notes,
            margin=SPACE_LARGE,
        )
        layout.setStretchFactor(self._plots, 1)
        layout.setStretchFactor(self.table, 1)
        open_recordings = context.actions.create_callback("view.recordings")
        self.addWidget(
            EmptyState(
                "Nothing to report yet",
                "Add a folder of recordings and scan it. Counts by site and time then appear here.",
                create_button("Go to Recordings", open_recordings, role="primary"),
            )
        )
        self.addWidget(create_frame(layout))
        context.subscribe(model.updated, self._show_content)
        context.subscribe(context.workspace.changed, self._refresh_if_visible)
        context.subscribe(context.scanning.updated, self._refresh_if_visible)

    def showEvent(self, event: QShowEvent) -> None:
        self._show_content()
        self._model.refresh()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """List the time zones when they are first needed, since that reads hundreds of files."""
        if event.type() in (QEvent.Type.Enter, QEvent.Type.FocusIn) and not self._zone_names:
            self._zone_names = sorted(available_timezones())
            self._show_time_zones()
        return False

    def _create_plots(self) -> QWidget:
        titled_plots = {
            "Events per recorded hour, by day": self.heat_map,
            "Daily activity, in events per recorded hour": self.daily_plot,
        }
        layout = create_row(spacing=SPACE_LARGE)
        for title, plot in titled_plots.items():
            column = create_column(
                create_label(title, "muted"), plot, spacing=SPACE_SMALL, stretch=plot
            )
            layout.addLayout(column, 1)
        return create_frame(layout)

    def _create_export_menu(self) -> QMenu:
        menu = QMenu(self)
        add_menu_item(menu, "Counts as CSV…", partial(self._export, 0))
        menu.addSeparator()
        for text, days in (("day", 1), ("3 days", 3), ("week", 7)):
            add_menu_item(menu, f"Detection history by {text}…", partial(self._export, days))
        return menu

    def _export(self, occasion_days: int) -> None:
        """`occasion_days` is 0 for the counts."""
        name = "detection history" if occasion_days else "counts"
        stem = f"{self._workspace.document.name} {name}"
        if choice := choose_save_path(self, f"Export the {name}", stem, {"CSV": ".csv"}):
            if occasion_days:
                self._model.export_detection_history(choice[0], occasion_days)
            else:
                self._model.export_counts(choice[0])

    def _refresh_if_visible(self) -> None:
        if self.isVisible():
            self._model.refresh()

    def _show_content(self) -> None:
        content = self._model.content
        self.setCurrentIndex(int(content is not None))
        if content is None:
            return
        self._show_filters(content)
        self._plots.setVisible(content.activity is not None)
        if content.activity:
            self.heat_map.show_activity(content.activity)
            self.daily_plot.show_activity(content.activity, content.survey.classes)
        self._table_model.set_content(content)
        self.table.resizeColumnsToContents()
        events = format_count(int(content.groups.counts.sum()), "event")
        effort = format_time(float(content.groups.recorded_seconds.sum()))
        self.summary.setText(f"{events} in {effort}: labels, and detections above the threshold")
        notes = content.survey.notes
        self.notes.setText(" ".join(notes[-3:]) + (" …" if len(notes) > 3 else ""))
        self.notes.setVisible(bool(notes))

    def _show_filters(self, content: ReportContent) -> None:
        snapshot, query = self._workspace.snapshot, content.query
        classes = [
            (each.name, each.id) for each in snapshot.classes.values() if not each.background
        ]
        sites = sorted({recording.site for recording in snapshot.timeline_recordings})
        set_options(self.class_filter, [("All classes", None), *classes], query.class_id)
        site_options = [(site or "Unknown site", site) for site in sites]
        set_options(self.site_filter, [("All sites", None), *site_options], query.site)
        set_options(self.grouping, _GROUPINGS.items(), " ".join(query.by))
        self._show_time_zones()

    def _show_time_zones(self) -> None:
        current = self._workspace.settings.time_zone
        names = self._zone_names or filter(None, [current])
        set_options(self.time_zone, [_RECORDER_CLOCK, *((name, name) for name in names)], current)
