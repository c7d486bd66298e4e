"""Menus of the classes, and of the actions on the selection."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QWidget

from protolab.domain.records import SoundClass
from protolab.domain.snapshot import Snapshot
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import add_menu_item
from protolab.gui.widgets.text import NONE_OF_THESE
from protolab.viewmodels.formatting import list_numbered_classes


def add_class_items(
    menu: QMenu, snapshot: Snapshot, on_chosen: Callable[[SoundClass | None], object]
) -> None:
    """Add an item for each class, and one for "none of these", which passes None."""
    for number, sound_class in enumerate(list_numbered_classes(snapshot), 1):
        icon = theme.get_dot_icon(sound_class.colour)
        action = add_menu_item(menu, sound_class.name, partial(on_chosen, sound_class), icon)
        if number < 10:
            action.setText(f"{action.text()}\t{number}")
    add_menu_item(menu, f"{NONE_OF_THESE}\t0", lambda: on_chosen(None))


def populate_label_menu(context: Context, menu: QMenu) -> None:
    actions = context.actions
    add_class_items(menu, context.workspace.snapshot, actions.create_callback("selection.label"))
    menu.addAction(actions.get_action("selection.label_as_new_class"))


def populate_selection_menu(context: Context, menu: QMenu) -> None:
    annotations = context.workspace.get_selected_annotations()
    menu.addAction(context.actions.get_action("selection.play"))
    is_example = bool(annotations) and annotations[0].is_example
    populate_label_menu(context, menu.addMenu("Move to" if is_example else "Label as"))
    names = ["use_as_example"] if any(not each.is_example for each in annotations) else []
    names += ["find_similar", "explain", "trim", "delete"] if annotations else ["find_similar"]
    menu.addActions([context.actions.get_action(f"selection.{name}") for name in names])


def show_selection_menu(context: Context, parent: QWidget, global_position: QPoint) -> None:
    if context.workspace.get_selected_span():
        menu = QMenu(parent)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        populate_selection_menu(context, menu)
        menu.popup(global_position)
