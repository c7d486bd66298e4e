"""The window: the welcome view, or one open project."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QGuiApplication, QResizeEvent
from PySide6.QtWidgets import QApplication, QDialog, QMainWindow, QMessageBox, QScrollArea, QWidget

from protolab import __version__
from protolab.gui.actions.catalog import ACTIONS
from protolab.gui.actions.registry import ActionRegistry
from protolab.gui.dialogs.guide import GuideDialog
from protolab.gui.dialogs.keys import KeysDialog
from protolab.gui.shell.banner import Banner
from protolab.gui.shell.errors import ExpectedErrorHook
from protolab.gui.shell.handlers.projects import bind_opening_actions, bind_project_actions
from protolab.gui.shell.menus import MenuBar
from protolab.gui.shell.project_view import ProjectView
from protolab.gui.shell.status_bar import StatusBar
from protolab.gui.shell.welcome import WelcomeView
from protolab.gui.shell.workspaces import create_context
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import SpaceKeyFilter, accepts_tab_focus
from protolab.gui.widgets.dispatcher import MainThreadDispatcher
from protolab.gui.widgets.drops import (
    DropProposal,
    DropTarget,
    format_paths,
    get_dropped_paths,
    has_subdirectories,
)
from protolab.viewmodels.files import is_label_file, is_project_or_archive
from protolab.viewmodels.preferences import get_theme_name, set_theme_name
from protolab.viewmodels.projects import LaunchOptions, ProjectsViewModel

_TICK_INTERVAL_MS = 33
_FRAME_SIZE = QSize(16, 48)  # For the title bar, whose size is unknown until the window shows
_ABOUT = (
    f"ProtoLab {__version__} learns sounds from a few examples.\n"
    "MIT licence. Your audio stays on this computer."
)


class MainWindow(QMainWindow):
    def __init__(self, options: LaunchOptions | None = None) -> None:
        super().__init__()
        theme.apply_theme(get_theme_name())
        self.context: Context | None = None
        self.view: ProjectView | None = None
        self._dispatcher = MainThreadDispatcher()
        self._error_hook: ExpectedErrorHook | None = None
        self.projects = ProjectsViewModel(
            self._dispatcher.post_callback, options or LaunchOptions()
        )
        self.registry = ActionRegistry(self, ACTIONS)
        self.setWindowIcon(theme.get_icon("app"))
        self.resize(QSize(1280, 800).boundedTo(self.screen().availableSize() - _FRAME_SIZE))
        self._menu_bar = MenuBar(self.registry, self.projects, self.set_theme)
        self.status, self.banner = StatusBar(), Banner(self)
        self.setMenuBar(self._menu_bar)
        self.setStatusBar(self.status)
        self._bind_actions()
        self.projects.closing.connect(self._close_context)
        self.projects.changed.connect(self._show_project)
        self.projects.message_posted.connect(self.banner.show_message)
        DropTarget(self, self._propose_drop)
        SpaceKeyFilter(self)
        self._timer = QTimer(self, interval=_TICK_INTERVAL_MS)
        self._timer.timeout.connect(self._tick)
        self._timer.start()
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)

    def start(self, path: Path | None = None, demo: bool = False, listen: bool = False) -> None:
        """Show the window at once, and the project in it as soon as that has loaded."""
        self._error_hook = ExpectedErrorHook(self.projects.show_exception)
        on_opened = self.registry.create_callback("listen.toggle") if listen else None
        self.setCentralWidget(QWidget())
        if demo:
            self.projects.open_demo(path, on_opened)
        elif path and not path.exists() and not listen:
            self._create_project(path)
        elif path := path or self.projects.get_last_project():
            self.projects.open_project(path, on_opened)
        else:
            self._build_view()
        self._refresh()
        self.show()

    def quit(self) -> None:
        QApplication.closeAllWindows()
        QApplication.exit(0)

    def set_theme(self, name: str) -> None:
        set_theme_name(name)
        self._apply_theme()

    def focusNextPrevChild(self, forward: bool) -> bool:
        """Follow reading order. Qt follows creation order, which lazy views make arbitrary."""
        roots = [*self.view.list_focus_roots(), self.banner] if self.view else []
        widgets = [each for root in roots for each in (root, *root.findChildren(QWidget))]
        widgets = widgets if forward else widgets[::-1]
        start = widgets.index(self.focusWidget()) + 1 if self.focusWidget() in widgets else 0
        target = next(filter(accepts_tab_focus, widgets[start:] + widgets[:start]), None)
        if target is None:
            return super().focusNextPrevChild(forward)
        reasons = Qt.FocusReason
        target.setFocus(reasons.TabFocusReason if forward else reasons.BacktabFocusReason)
        for scroll_area in self.findChildren(QScrollArea):
            scroll_area.ensureWidgetVisible(target)
        return True

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.banner.update_position()

    def closeEvent(self, event: QCloseEvent) -> None:
        self._timer.stop()
        self.projects.close()
        if self._error_hook:
            self._error_hook.uninstall()

    def _bind_actions(self) -> None:
        bind_opening_actions(self.registry, self, self.projects)
        handlers: dict[str, Callable[[], object]] = {
            "project.new": self._create_project,
            "application.quit": self.close,
            "help.guide": lambda: (self.findChild(GuideDialog) or GuideDialog(self)).show(),
            "help.keys": self._show_key_reference,
            "help.about": partial(QMessageBox.about, self, "About ProtoLab", _ABOUT),
        }
        for action_id, handler in handlers.items():
            self.registry.bind(action_id, handler, self)

    def _create_project(self, directory: Path | None = None) -> None:
        def name_first_class() -> None:
            if self.view:
                self.view.classes.start_naming(min(self.view.context.workspace.snapshot.classes))

        self.projects.create_project(directory, name_first_class)

    def _show_key_reference(self) -> None:
        if self.view:  # A workspace documents its keys when it is built.
            for name in self.view.workspaces.names:
                self.view.workspaces.get_page(name)
        KeysDialog(self, self.registry).open()

    def _show_project(self) -> None:
        self.banner.hide()
        if workspace := self.projects.workspace:
            self.context = create_context(workspace, self.registry, self.projects.options)
            for signal in (
                workspace.changed,
                workspace.analysed,
                self.context.monitoring.state_changed,
            ):
                signal.connect(self._refresh)
        self._build_view()
        if workspace:  # After the first paint, since importing torch slows every thread.
            QTimer.singleShot(0, self, partial(workspace.dispatch, workspace.schedule_analysis))

    def _close_context(self) -> None:
        self._release_view()
        if self.context:
            self.context.monitoring.close()
        self.context = None

    def _release_view(self) -> None:
        if self.view and self.context:
            if focused := self.view.focusWidget():
                focused.clearFocus()  # Commits a name that is being typed
            for dialog in self.view.findChildren(QDialog):
                dialog.reject()
            self.context.unsubscribe_all()
            self.context.workspace.cancel_view_tasks()
            self.registry.release_view_bindings()
            self.view.setEnabled(False)
        self.view = None

    def _build_view(self) -> None:
        self._release_view()
        if self.context:
            self.view = ProjectView(self, self.context)
            bind_project_actions(self.context, self.view, self.projects)
        page: QWidget = self.view or WelcomeView(self.registry, self.projects)
        self.setCentralWidget(page)
        page.show()
        page.setFocus()
        self.banner.raise_()
        self._refresh()

    def _apply_theme(self) -> None:
        if not theme.apply_theme(get_theme_name()):
            return
        previous = self.view
        self._build_view()
        if previous and self.view:
            self.view.classify.plots.show_page(previous.classify.plots.current_name)
            self.view.show_workspace(previous.workspaces.current_name)
            self.view.setCurrentIndex(previous.currentIndex())

    def _refresh(self) -> None:
        self._menu_bar.refresh(self.context)
        self.status.refresh(self.context)
        workspace = self.projects.workspace
        self.setWindowTitle(f"{workspace.document.name} – ProtoLab" if workspace else "ProtoLab")

    def _tick(self) -> None:
        context, opening_tasks = self.context, self.projects.worker.tasks
        self.status.show_tasks([*opening_tasks, *(context.workspace.tasks if context else ())])
        if type(self.centralWidget()) is QWidget and not opening_tasks:
            self._build_view()  # The first project failed to open, or was cancelled.
        if context:
            is_visible = self.isVisible() and not self.isMinimized()
            if context.workspace.is_saving:
                self._refresh()
            context.monitoring.update_state()
            context.monitoring.set_visible(is_visible)
            if is_visible:
                context.ticked.emit()

    def _propose_drop(self, data: QMimeData) -> DropProposal | None:
        paths = get_dropped_paths(data)
        if not paths:
            return None
        name = format_paths(paths)
        if len(paths) == 1 and is_project_or_archive(paths[0]):
            open_project = partial(self.projects.open_project, paths[0])
            return DropProposal(f"Open the project {name}", open_project)
        if label_paths := list(filter(is_label_file, paths)):
            return self._propose_import(
                f"Import labels from {format_paths(label_paths)}",
                lambda context: context.actions.trigger("import.labels", label_paths),
            )
        if len(paths) == 1 and has_subdirectories(paths[0]):
            return self._propose_import(
                f"Make classes from {name}", lambda context: context.importing.add_classes(paths)
            )
        return self._propose_import(
            f"Label {name}", lambda context: context.importing.add_queries(paths)
        )

    def _propose_import(self, text: str, run_import: Callable[[Context], object]) -> DropProposal:
        """With no project open, the drop creates one."""

        def import_paths() -> None:
            if self.context:
                run_import(self.context)
            else:
                self.projects.create_project(on_opened=import_paths)

        return DropProposal(text, import_paths)
