"""The Models dialog: choosing, importing and comparing backbones."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QInputDialog,
    QMenu,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from protolab.audio.sound import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from protolab.common.errors import UnknownSampleRateError
from protolab.gui.dialogs.base import Dialog
from protolab.gui.widgets import theme
from protolab.gui.widgets.controls import add_menu_item, configure_list_table, create_button
from protolab.gui.widgets.file_choosers import choose_directory, choose_files
from protolab.gui.widgets.layout import STRETCH
from protolab.gui.widgets.text import format_tooltip
from protolab.viewmodels.models import ModelRow, ModelsViewModel
from protolab.viewmodels.workspace import Workspace

if TYPE_CHECKING:
    from protolab.viewmodels.analysis import BackboneComparison

_COMPARISON_COLUMNS = (4, 5)


class ModelsDialog(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        super().__init__(parent, "Models")
        self._workspace, self._models = workspace, ModelsViewModel(workspace)
        self.rows: list[ModelRow] = []
        self._imported_name = ""
        self.table = configure_list_table(QTableWidget(0, len(self._models.HEADINGS)), "Models")
        self.table.setHorizontalHeaderLabels(list(self._models.HEADINGS))
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.setMinimumHeight(240)
        self.table.itemSelectionChanged.connect(self.refresh)
        self.compare_button = create_button(
            "Find the best model for my sounds", self._compare_models
        )
        import_button, menu = create_button("Your own"), QMenu(self)
        add_menu_item(menu, "A folder from protolab train…", self._choose_directory)
        add_menu_item(menu, "An ONNX file…", self._choose_file)
        import_button.setMenu(menu)
        self._close_button = create_button(
            "Close", lambda: self.cancel_job() if self.is_busy else self.reject()
        )
        self.use_button = create_button(
            "Use", lambda: self._use_model(self.rows[self.table.currentRow()].name), role="primary"
        )
        buttons = [self.compare_button, import_button, STRETCH, self._close_button, self.use_button]
        self.set_content(self.table, buttons=buttons, stretch=self.table, width=900)
        self._populate_table()
        self.run_job(
            workspace.view_worker, self._models.find_installed_models(), self._set_installed
        )

    def refresh(self) -> None:
        row = self.rows[self.table.currentRow()]
        is_loaded = row.is_in_use and self._workspace.analysis is not None
        self.use_button.setText("Download and use" if row.needs_download else "Use")
        self.use_button.setEnabled(not (self.is_busy or is_loaded))
        self.compare_button.setEnabled(not self.is_busy)
        self._close_button.setText("Cancel" if self.is_busy else "Close")

    def show_error(self, error: Exception) -> None:
        if not isinstance(error, UnknownSampleRateError):
            super().show_error(error)
            return
        prompt = "The sample rate that this model expects, in Hz:"
        sample_rate, is_accepted = QInputDialog.getInt(
            self, "Sample rate", prompt, 16_000, MIN_SAMPLE_RATE, MAX_SAMPLE_RATE
        )
        if is_accepted:
            self._use_model(f"{self._imported_name}@{sample_rate}")

    def _set_installed(self, names: set[str]) -> None:
        self._models.installed_names = names
        self._populate_table()

    def _populate_table(self) -> None:
        self.rows, has_comparisons = self._models.list_rows(), bool(self._models.comparisons)
        self.table.setRowCount(len(self.rows))
        for index, row in enumerate(self.rows):
            items = [QTableWidgetItem(text) for text in row.cells]
            colour = theme.colours.success if row.is_in_use else "transparent"
            items[0].setIcon(theme.get_icon("check", colour))
            for column, item in enumerate(items):
                item.setToolTip(format_tooltip(item.text()))
                self.table.setItem(index, column, item)
        for column in _COMPARISON_COLUMNS:
            self.table.setColumnHidden(column, not has_comparisons)
        self.table.selectRow(0 if has_comparisons else [r.is_in_use for r in self.rows].index(True))
        self.refresh()

    def _choose_directory(self) -> None:
        if directory := choose_directory(self, "Choose a trained model"):
            self._use_model(directory)

    def _choose_file(self) -> None:
        if paths := choose_files(self, "Choose a model", "ONNX", [".onnx"]):
            self._use_model(paths[0])

    def _use_model(self, name: str | Path) -> None:
        def save_setting(setting: str) -> None:
            self._models.use_model(setting)
            self.accept()

        self._imported_name = str(name)
        self.run_job(self._workspace.io_worker, self._models.import_model(str(name)), save_setting)

    def _compare_models(self) -> None:
        def show_comparisons(comparisons: list[BackboneComparison]) -> None:
            self._models.comparisons = comparisons
            self._populate_table()
            hint = (
                "Download another model to compare it."
                if len(comparisons) == 1
                else "The best is first."
            )
            self.show_status(f"Leave-one-out accuracy on your examples. {hint}")

        self.run_job(self._workspace.model_worker, self._models.compare_models(), show_comparisons)
