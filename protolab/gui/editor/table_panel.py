"""The recordings table, and the toolbar that stays when the table is collapsed."""

from functools import partial
from itertools import groupby

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QModelIndex, QSignalBlocker, Qt
from PySide6.QtWidgets import QHeaderView, QMenu, QStackedWidget, QTableView, QWidget

from protolab.common.report import format_count
from protolab.domain.records import Recording
from protolab.gui.editor.edit_dialog import RecordingEditDialog
from protolab.gui.editor.table_model import HEADINGS, RecordingTableModel
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import (
    EmptyState,
    TextField,
    add_menu_item,
    configure_list_table,
    create_button,
    create_combo_box,
    create_lazy_menu,
    create_menu_button,
    set_options,
)
from protolab.gui.widgets.layout import create_frame, create_row
from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_SMALL
from protolab.viewmodels.editor.editor import EditorViewModel
from protolab.viewmodels.editor.table import STATE_NAMES, RecordingTableViewModel

_STATE_OPTIONS = [
    ("Any state", ""),
    *((name, state) for state, name in STATE_NAMES.items()),
    ("No start time", "undated"),
]
_MIN_NAME_WIDTH, _MAX_TEXT_WIDTH = 170, 130
_SelectionFlag = QItemSelectionModel.SelectionFlag


class TablePanel(QStackedWidget):
    """The current row is the recording in the editor. The owner places `toolbar`."""

    def __init__(
        self, context: Context, table: RecordingTableViewModel, editor: EditorViewModel
    ) -> None:
        super().__init__()
        self._context, self._table, self._editor = context, table, editor
        self._is_synchronizing = False
        self._current_id: int | None = None
        self.model = RecordingTableModel(self, table)
        self.view = view = configure_list_table(QTableView(), "Recordings")
        view.setModel(self.model)
        view.setCornerWidget(QWidget())  # The style would draw a frame there.
        view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        view.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + SPACE_LARGE // 2)
        header = view.horizontalHeader()
        header.setSortIndicatorShown(True)
        header.setSectionsClickable(True)
        header.setTextElideMode(Qt.TextElideMode.ElideRight)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        header.sortIndicatorChanged.connect(self._sort_rows)
        view.selectionModel().currentRowChanged.connect(self._open_row)
        view.doubleClicked.connect(lambda _: self.edit_selected())
        view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.menu = create_lazy_menu(self, self._populate_menu)
        view.customContextMenuRequested.connect(
            lambda position: self.menu.popup(view.viewport().mapToGlobal(position))
        )
        clear_button = create_button("Clear the filters", self._clear_filters)
        self.addWidget(view)
        self.addWidget(EmptyState("No recording matches", "", clear_button))
        self.setMinimumHeight(self.get_height_for_rows(1))
        self.toolbar = self._create_toolbar()
        context.actions.take_over(
            {"selection.delete": self.remove_selected, "selection.accept": self.edit_selected},
            self,
            view.hasFocus,
        )
        context.subscribe(table.updated, self._refresh)
        context.subscribe(editor.updated, self._follow_editor)
        context.subscribe(context.ticked, self._update_scan_button)

    def get_height_for_rows(self, row_count: int) -> int:
        row_height = self.view.verticalHeader().defaultSectionSize()
        return self.view.horizontalHeader().sizeHint().height() + row_count * row_height + 12

    def list_selected(self) -> list[Recording]:
        """Return the selected rows or, without any, the recording in the editor."""
        selection = self.view.selectionModel().selection()
        ranges = map(selection.at, range(selection.count()))
        rows = [row for each in ranges for row in self.model.rows[each.top() : each.bottom() + 1]]
        return list(dict.fromkeys(rows)) or list(filter(None, [self._editor.recording]))

    def edit_selected(self) -> None:
        if recordings := self.list_selected():
            RecordingEditDialog(self.window(), self._table, recordings).open()

    def remove_selected(self) -> None:
        self._table.remove_recordings(self.list_selected())

    def open_adjacent(self, offset: int) -> None:
        row = self.view.currentIndex().row() + offset
        if 0 <= row < len(self.model.rows):
            self._editor.open_recording(self.model.rows[row].id)

    def toggle_collapsed(self) -> None:
        self._table.is_collapsed = not self._table.is_collapsed
        self._refresh()

    def resizeEvent(self, event: object) -> None:
        self._resize_columns()

    def _create_toolbar(self) -> QWidget:
        table = self._table
        self.collapse = create_button(
            "", self.toggle_collapsed, role="flat", tooltip="Show or hide the table (R)"
        )
        self.search = TextField(table.text_filter)
        self.search.setPlaceholderText("Filter by name or date")
        self.search.setAccessibleName("Filter the recordings")
        self.search.setClearButtonEnabled(True)
        self.search.textEdited.connect(lambda _: self._apply_filters())
        self.sites = create_combo_box("Site", on_activated=lambda _: self._apply_filters())
        self.states = create_combo_box("Scan state", on_activated=lambda _: self._apply_filters())
        add_directory = self._context.actions.create_callback("import.recording_directory")
        self.scan = create_button(
            "Scan", self._toggle_scan, role="primary", tooltip="Find the classes in all recordings"
        )
        self._filters = create_row(
            self.search, self.sites, self.states, spacing=SPACE_SMALL, stretch=self.search
        )
        filter_frame = create_frame(self._filters)
        items = (
            self.collapse,
            filter_frame,
            create_button("Add folder…", add_directory),
            self.scan,
            create_menu_button("more", "More", self.menu),
        )
        return create_frame(create_row(*items, spacing=SPACE_SMALL, stretch=filter_frame))

    def _refresh(self) -> None:
        table, model = self._table, self.model
        selected_ids = {recording.id for recording in self.list_selected()}
        scroll_position = self.view.verticalScrollBar().value()
        previous_columns, previous_count = model.columns, len(model.rows)
        self._is_synchronizing = True
        if model.synchronize():
            self._select_rows(selected_ids)
            self.view.verticalScrollBar().setValue(scroll_position)
        self._is_synchronizing = False
        if (previous_columns, previous_count) != (model.columns, len(model.rows)):
            self._resize_columns()
        order = Qt.SortOrder.DescendingOrder if table.is_descending else Qt.SortOrder.AscendingOrder
        with QSignalBlocker(header := self.view.horizontalHeader()):
            header.setSortIndicator(model.columns.index(table.sort_column), order)
        sites = [(site or "No site", site) for site in table.sites]
        set_options(self.sites, [("All sites", None), *sites], table.site_filter)
        set_options(self.states, _STATE_OPTIONS, table.state_filter)
        text = format_count(table.total_count, "recording")
        is_filtered = len(table.rows) < table.total_count
        self.collapse.setText(f"{len(table.rows):,} of {text}" if is_filtered else text)
        self.collapse.setIcon(theme.get_icon("chevron" if table.is_collapsed else "chevron-up"))
        for widget in (self.search, self.sites, self.states):
            widget.setVisible(not table.is_collapsed)
        self.setCurrentIndex(0 if table.rows else 1)
        self.setVisible(not table.is_collapsed)

    def _resize_columns(self) -> None:
        """Give the name what the other columns leave."""
        table, metrics = self._table, self.view.fontMetrics()
        texts = [max(table.sites, key=len, default=""), "0000-00-00 00:00:00", "", "Partly scanned"]
        widths = [
            max(metrics.horizontalAdvance(text) + 14, metrics.horizontalAdvance(heading) + 28)
            for text, heading in zip(texts, [*HEADINGS.values()][1:], strict=True)
        ]
        widths[0] = min(widths[0], _MAX_TEXT_WIDTH)
        widths[-1] += SPACE_LARGE  # For the warning icon
        for item in table.classes:
            widths.append(min(metrics.horizontalAdvance(item.name) + 48, _MAX_TEXT_WIDTH))
        name_width = max(_MIN_NAME_WIDTH, self.width() - sum(widths) - SPACE_LARGE)
        for column, width in enumerate([name_width, *widths]):
            self.view.setColumnWidth(column, width)

    def _select_rows(self, recording_ids: set[int]) -> None:
        model, selection, row = self.model, QItemSelection(), 0
        for is_selected, group in groupby(each.id in recording_ids for each in model.rows):
            count = len(list(group))
            if is_selected:
                last_index = model.index(row + count - 1, len(model.columns) - 1)
                selection.select(model.index(row, 0), last_index)
            row += count
        row = next((i for i, each in enumerate(model.rows) if each.id == self._current_id), -1)
        self.view.selectionModel().setCurrentIndex(model.index(row, 0), _SelectionFlag.NoUpdate)
        self.view.selectionModel().select(selection, _SelectionFlag.ClearAndSelect)

    def _follow_editor(self) -> None:
        recording = self._editor.recording
        if recording and recording.id != self._current_id:
            self._current_id, self._is_synchronizing = recording.id, True
            self._select_rows({recording.id})
            self.view.scrollTo(self.view.currentIndex())
            self._is_synchronizing = False

    def _open_row(self, current: QModelIndex, previous: QModelIndex) -> None:
        if current.isValid() and not self._is_synchronizing:
            self._current_id = self.model.rows[current.row()].id
            self._editor.open_recording(self._current_id)

    def _sort_rows(self, section: int, order: Qt.SortOrder) -> None:
        is_descending = order == Qt.SortOrder.DescendingOrder
        self._table.set_sort_order(self.model.columns[section], is_descending)
        self.view.scrollToTop()

    def _apply_filters(self) -> None:
        self._table.set_filters(
            self.search.text(), self.sites.currentData(), self.states.currentData()
        )

    def _clear_filters(self) -> None:
        self.search.clear()
        self._table.set_filters("", None, "")

    def _toggle_scan(self) -> None:
        scanning = self._context.scanning
        if scanning.is_scanning:
            scanning.stop_scan()
        else:
            scanning.start_scan()
        self._update_scan_button()

    def _update_scan_button(self) -> None:
        self.scan.setText("Stop" if self._context.scanning.is_scanning else "Scan")

    def _populate_menu(self, menu: QMenu) -> None:
        get_action = self._context.actions.get_action
        count = format_count(len(self.list_selected()), "recording")
        add_menu_item(menu, f"Edit the site and start time of {count}…", self.edit_selected)
        add_menu_item(menu, f"Remove {count} from the project", self.remove_selected)
        add_menu_item(menu, "Select all", self.view.selectAll)
        menu.addSeparator()
        for name in ("recordings", "labels", "relink", "accept_changed"):
            menu.addAction(get_action(f"import.{name}"))
        export_labels = partial(self._context.actions.trigger, "export.labels")
        add_menu_item(menu, "Export labels…", export_labels)
