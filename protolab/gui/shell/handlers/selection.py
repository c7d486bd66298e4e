"""Actions on the selection. A panel can take over any of them while it is active."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from protolab.gui.actions.catalog import SELECTION
from protolab.gui.dialogs.trim import TrimDialog
from protolab.gui.dialogs.why import WhyDialog
from protolab.gui.widgets.context import Context
from protolab.viewmodels.formatting import list_numbered_classes

if TYPE_CHECKING:
    from protolab.viewmodels.analysis import Analysis


def bind_selection_actions(
    context: Context, view: QWidget, start_naming: Callable[[int], object]
) -> None:
    """`start_naming` is called with the ID of a class that was created for the selection."""
    workspace, actions, selection = context.workspace, context.actions, context.reviewing.selection

    def label_by_number(number: int) -> None:
        classes = list_numbered_classes(workspace.snapshot)
        if number <= len(classes):
            actions.trigger("selection.label", classes[number - 1] if number else None)
        elif workspace.get_selected_span():
            action = "Make it a new class", actions.create_callback("selection.label_as_new_class")
            workspace.show_message(f"There is no class {number} yet.", action)

    def label_as_new_class() -> None:
        old_class_ids = set(workspace.snapshot.classes)
        selection.label_as_new_class()
        workspace.call_when_saved(
            lambda snapshot: list(map(start_naming, snapshot.classes.keys() - old_class_ids))
        )

    def trim_selection() -> None:
        for annotation in workspace.get_selected_annotations(1):
            if workspace.snapshot.recordings[annotation.recording_id].on_timeline:
                actions.trigger("view.recordings")
            else:
                TrimDialog(view, workspace, annotation).open()

    def explain_selection(analysis: Analysis) -> None:
        annotations = workspace.get_selected_annotations(2)
        if len(annotations) == 1 and (
            explanation := analysis.explain_prediction(annotations[0].id)
        ):
            WhyDialog(view, context, explanation).open()
        else:
            workspace.show_message("Select one clip that has other examples to be compared with.")

    def find_similar() -> None:
        if span := workspace.get_selected_span():
            context.reviewing.search.find_similar(span)

    handlers: dict[str, Callable[..., object]] = {
        "play": workspace.toggle_playback,
        "label": selection.label,
        "label_as_new_class": label_as_new_class,
        "accept": selection.accept,
        "use_as_example": partial(selection.accept, as_examples=True),
        "delete": selection.delete,
        "trim": trim_selection,
        "explain": partial(workspace.call_when_analysed, explain_selection),
        "find_similar": find_similar,
        "clear": workspace.select,
    }
    for name, handler in handlers.items():
        actions.bind(f"selection.{name}", handler, view)
    for number in range(10):
        actions.bind(f"number.{number}", partial(label_by_number, number), view)
    actions.bind("edit.undo", workspace.undo, view)
    actions.bind("edit.redo", workspace.redo, view)
    actions.document_keys(
        SELECTION, {"1 to 9": "Label with that class", "0": "Label as “none of these”"}
    )
