"""Actions that open a dialog."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from protolab.domain.records import SoundClass
from protolab.gui.dialogs.adapt import AdaptDialog
from protolab.gui.dialogs.attributes import AttributesDialog
from protolab.gui.dialogs.describe import DescribeDialog
from protolab.gui.dialogs.models import ModelsDialog
from protolab.gui.dialogs.room_test import RoomTestDialog
from protolab.gui.dialogs.triggers import TriggersDialog
from protolab.gui.widgets.context import Context


def bind_dialog_actions(context: Context, view: QWidget) -> None:
    workspace, actions = context.workspace, context.actions

    def describe_class(sound_class: SoundClass, image_path: Path | None = None) -> None:
        DescribeDialog(view, context, sound_class, image_path).open()

    def show_adapt_dialog() -> None:
        (view.findChild(AdaptDialog) or AdaptDialog(view, workspace)).show()

    actions.bind("class.describe", describe_class, view)
    actions.bind("model.adapt", show_adapt_dialog, view)
    actions.bind("model.attributes", lambda: AttributesDialog(view, workspace).open(), view)
    actions.bind("model.choose", lambda: ModelsDialog(view, workspace).open(), view)
    actions.bind("listen.room_test", lambda: RoomTestDialog(view, context).open(), view)
    actions.bind("listen.triggers", lambda: TriggersDialog(view, context).open(), view)
