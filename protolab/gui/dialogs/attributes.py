"""The table of class attributes."""

from PySide6.QtWidgets import QLineEdit, QTableWidget, QTableWidgetItem, QWidget

from protolab.gui.dialogs.base import Dialog
from protolab.gui.widgets.controls import create_button, create_label
from protolab.gui.widgets.file_choosers import choose_files
from protolab.gui.widgets.layout import STRETCH, create_row
from protolab.viewmodels.class_metadata import read_attributes, save_attributes
from protolab.viewmodels.formatting import list_numbered_classes
from protolab.viewmodels.workspace import Workspace

_DEFAULT_ATTRIBUTES = ("material", "pitch")
_DESCRIPTION = (
    "Fill in words or numbers for each class. From three or more classes that also have examples, "
    "ProtoLab predicts the prototypes of those that have none."
)


class AttributesDialog(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        super().__init__(parent, "Attributes")
        self._workspace = workspace
        self._class_names: list[str] = []
        self._attribute_names: list[str] = []
        self.table = QTableWidget()
        self.table.setAccessibleName("Attributes of each class")
        self.table.setMinimumHeight(220)
        self._new_name = QLineEdit(
            placeholderText="A new attribute, such as material", maxLength=60
        )
        self._new_name.setAccessibleName("New attribute")
        add_button = create_button("Add", self._add_column)
        self.save_button = create_button("Done", self._save_attributes, role="primary")
        self.set_content(
            create_label(_DESCRIPTION, "muted", wrap=True),
            self.table,
            create_row(self._new_name, add_button),
            buttons=[
                create_button("Import CSV…", self._import_table),
                STRETCH,
                create_button("Cancel", self.reject),
                self.save_button,
            ],
            stretch=self.table,
            width=620,
        )
        self._new_name.textChanged.connect(lambda text: add_button.setDefault(bool(text)))
        classes = list_numbered_classes(workspace.snapshot)
        self._merge_attributes({each.name: each.attributes for each in classes})
        if not self._attribute_names:
            self._merge_attributes({}, *_DEFAULT_ATTRIBUTES)

    def _merge_attributes(self, attributes: dict[str, dict[str, str]], *new_names: str) -> None:
        """`attributes` maps class names to their values. `new_names` become empty columns."""
        used_names = (name for values in attributes.values() for name in values)
        self._class_names = list(dict.fromkeys([*self._class_names, *attributes]))
        self._attribute_names = list(
            dict.fromkeys([*self._attribute_names, *new_names, *used_names])
        )
        self.table.setRowCount(len(self._class_names))
        self.table.setColumnCount(len(self._attribute_names))
        self.table.setVerticalHeaderLabels([name[:30] for name in self._class_names])
        self.table.setHorizontalHeaderLabels(self._attribute_names)
        for class_name, values in attributes.items():
            row = self._class_names.index(class_name)
            for name, value in values.items():
                self.table.setItem(row, self._attribute_names.index(name), QTableWidgetItem(value))

    def _add_column(self) -> None:
        if name := self._new_name.text().strip():
            self._merge_attributes({}, name)
            self._new_name.clear()

    def _import_table(self) -> None:
        if paths := choose_files(self, "Import attributes", "Tables", (".csv", ".tsv", ".txt")):
            with self.report_errors():
                self._merge_attributes(read_attributes(paths[0]))

    def _save_attributes(self) -> None:
        self.table.setCurrentCell(-1, -1)  # Commits an open cell editor
        attributes = {
            class_name: {
                name: value
                for column, name in enumerate(self._attribute_names)
                if (item := self.table.item(row, column)) and (value := item.text().strip())
            }
            for row, class_name in enumerate(self._class_names)
        }
        with self.report_errors():
            save_attributes(self._workspace, attributes)
            self.accept()
