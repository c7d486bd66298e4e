"""The key reference."""

from PySide6.QtWidgets import QWidget

from protolab.gui.actions.registry import ActionRegistry
from protolab.gui.dialogs.base import Dialog
from protolab.gui.widgets.controls import create_button, create_label
from protolab.gui.widgets.layout import create_column, create_frame, create_grid, create_scroll_area
from protolab.gui.widgets.theme import SPACE_SMALL


class KeysDialog(Dialog):
    def __init__(self, parent: QWidget, actions: ActionRegistry) -> None:
        super().__init__(parent, "Keyboard shortcuts")
        sections = create_column()
        for title, descriptions in actions.get_key_reference().items():
            grid = create_grid(stretch_column=1, spacing=SPACE_SMALL)
            grid.setColumnMinimumWidth(0, 130)
            grid.addWidget(create_label(title, "muted"), 0, 0, 1, 2)
            for row, (keys, description) in enumerate(descriptions.items(), 1):
                grid.addWidget(create_label(keys, "heading"), row, 0)
                grid.addWidget(create_label(description, wrap=True), row, 1)
            sections.addWidget(create_frame(grid, "panel"))
        scroll_area = create_scroll_area(sections)
        close_button = create_button("Close", self.reject, role="primary")
        self.set_content(scroll_area, buttons=[close_button], stretch=scroll_area)
        self.resize(540, 600)
