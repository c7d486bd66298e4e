"""An open project: the class list beside the workspaces."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget, QWidget

from protolab.gui.panels.classes.panel import ClassPanel
from protolab.gui.panels.classify import ClassifyView
from protolab.gui.panels.listen.display import LargeDisplay
from protolab.gui.shell.handlers.dialogs import bind_dialog_actions
from protolab.gui.shell.handlers.files import bind_export_actions, bind_import_actions
from protolab.gui.shell.handlers.selection import bind_selection_actions
from protolab.gui.shell.workspaces import add_workspaces
from protolab.gui.widgets.containers import (
    LazyTabs,
    create_splitter,
    focus_main_view,
    populate_splitter,
)
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.layout import create_column, create_frame
from protolab.gui.widgets.theme import SPACE_MEDIUM, SPACE_SMALL


class ProjectView(QStackedWidget):
    def __init__(self, parent: QWidget, context: Context) -> None:
        super().__init__(parent)
        self.context = context
        self.classes = ClassPanel(context)
        bind_selection_actions(context, self, self.classes.start_naming)
        for bind_actions in (bind_import_actions, bind_export_actions, bind_dialog_actions):
            bind_actions(context, self)
        self.workspaces = LazyTabs("Workspaces")
        self.workspaces.setObjectName("workspaces")
        self.display = LargeDisplay(context, partial(self.show_display, False))
        splitter = create_splitter(Qt.Orientation.Horizontal)
        layout = create_column(splitter)
        layout.setContentsMargins(SPACE_MEDIUM, SPACE_SMALL, SPACE_MEDIUM, 0)
        # From the outside in, since Qt restyles a whole subtree whenever it gains a parent.
        self.addWidget(create_frame(layout))
        self.addWidget(self.display)
        populate_splitter(splitter, {self.classes: 270, self.workspaces: 960}, stretch_index=1)
        add_workspaces(self.workspaces, context)
        classify = self.workspaces.get_page("classify")
        assert isinstance(classify, ClassifyView)
        self.classify = classify
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._bind_actions()
        context.subscribe(context.importing.queries_added, self._show_queries)
        context.subscribe(context.monitoring.take_saved, self._trim_new_examples)

    @property
    def is_display_shown(self) -> bool:
        return self.currentWidget() is self.display

    def show_workspace(self, name: str) -> QWidget:
        self.setCurrentIndex(0)
        return self.workspaces.show_page(name)

    def show_display(self, is_shown: bool) -> None:
        """Switch to the large display, which starts listening, or back."""
        self.setCurrentIndex(int(is_shown))
        if is_shown and not self.context.monitoring.is_listening:
            self.context.monitoring.set_listening(True)

    def list_focus_roots(self) -> list[QWidget]:
        """Return the panels in reading order."""
        tab_bar, page = self.workspaces.list_focus_roots()
        panels = self.classify.list_focus_roots() if page is self.classify else [page]
        return [*self.classes.list_focus_roots(), tab_bar, *panels, self.display]

    def _bind_actions(self) -> None:
        actions, monitoring = self.context.actions, self.context.monitoring
        for name in self.workspaces.names[1:]:
            actions.bind(f"view.{name}", partial(self._focus_workspace, name), self)
        for name in self.classify.plots.names:
            actions.bind(f"view.{name}", partial(self._focus_plot, name), self)
        actions.bind("view.queries", self._focus_queries, self)
        actions.bind(
            "view.toggle_class_list", lambda: self.classes.setVisible(self.classes.isHidden()), self
        )
        actions.bind(
            "listen.toggle", lambda: monitoring.set_listening(not monitoring.is_listening), self
        )
        actions.bind("listen.large_display", partial(self.show_display, True), self)
        actions.bind("selection.clear", monitoring.stop_recording, self, lambda: monitoring.take, 2)
        actions.take_over({"selection.clear": partial(self.show_display, False)}, self.display)

    def _focus_workspace(self, name: str) -> None:
        focus_main_view(self.show_workspace(name))

    def _focus_plot(self, name: str) -> None:
        self.show_workspace("classify")
        focus_main_view(self.classify.plots.show_page(name))

    def _show_queries(self) -> None:
        self.show_workspace("classify")
        self.classify.plots.show_page("map")

    def _focus_queries(self) -> None:
        self._show_queries()
        focus_main_view(self.classify.queries)

    def _trim_new_examples(self, annotation_ids: list[int]) -> None:
        workspace = self.context.workspace
        workspace.select([i for i in annotation_ids if i in workspace.snapshot.annotations][:1])
        self.context.actions.trigger("selection.trim")
