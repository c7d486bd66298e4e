"""The menu bar: the registry's actions, and submenus that depend on the project."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QMenuBar

from protolab.domain.records import METHODS
from protolab.gui.actions.registry import ActionRegistry
from protolab.gui.widgets import theme
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.controls import add_menu_item, create_lazy_menu
from protolab.gui.widgets.selection_menus import populate_label_menu
from protolab.gui.widgets.text import escape_mnemonics
from protolab.viewmodels.formatting import SPEEDS, TIME_SCALE_OPTIONS, format_speed
from protolab.viewmodels.preferences import get_theme_name
from protolab.viewmodels.projects import ProjectsViewModel

type _Item = str | QMenu | None  # An action's ID, a submenu, or a separator
_THEMES = {"system": "As the system", "light": "Light", "dark": "Dark"}


class MenuBar(QMenuBar):
    def __init__(
        self,
        registry: ActionRegistry,
        projects: ProjectsViewModel,
        set_theme: Callable[[str], object],
    ) -> None:
        super().__init__()
        self._registry, self._projects, self._set_theme = registry, projects, set_theme
        self._context: Context | None = None
        self._project_menus: list[QMenu] = []
        registry.get_action("application.quit").setMenuRole(QAction.MenuRole.QuitRole)
        for title, items in self._list_menus().items():
            self.addMenu(self._create_menu(title, items))

    def refresh(self, context: Context | None) -> None:
        self._context = context
        for menu in self._project_menus:
            menu.menuAction().setEnabled(context is not None)
        has_overrides = bool(context and context.workspace.session.overrides)
        self._registry.get_action("model.reset_overrides").setVisible(has_overrides)
        document = context.workspace.document if context else None
        for verb, steps in (
            ("Undo", document.undo_steps if document else ()),
            ("Redo", document.redo_steps if document else ()),
        ):
            action = self._registry.get_action(f"edit.{verb.lower()}")
            action.setEnabled(bool(steps))
            action.setText(escape_mnemonics(f"{verb} {steps[-1].title.lower()}") if steps else verb)

    def _list_menus(self) -> dict[str, list[_Item]]:
        exports = ("labels", "table", "clips", "map", "midi", "onnx", "project")
        export_menu = self._create_menu(
            "Export", [*(f"export.{each}" for each in exports), "export.project_without_recordings"]
        )
        self._project_menus.append(export_menu)
        methods = [(name.capitalize(), name) for name in METHODS]
        speeds = [(format_speed(speed), speed) for speed in SPEEDS]
        # fmt: off
        return {
            "&File": [
                "project.new", "project.open", "project.open_archive",
                create_lazy_menu(self, self._populate_recent, "Open recent"), "project.open_demo",
                None,
                self._create_project_menu("Add examples to", _populate_classes),
                "import.classes", "import.queries", "import.query_directory", "import.recordings",
                "import.recording_directory", "import.labels",
                None, "import.relink", "import.accept_changed",
                None, export_menu,
                None, "project.rename", "project.move", "project.copy", "project.close",
                "application.quit",
            ],
            "&Edit": [
                "edit.undo", "edit.redo", None, "class.add", None, "selection.play",
                self._create_project_menu("Label as", populate_label_menu),
                "selection.accept", "selection.use_as_example", "selection.trim",
                "selection.find_similar", "selection.explain", "selection.delete",
            ],
            "&View": [
                "view.map", "view.prototypes", "view.episodes", "view.queries",
                None, "view.recordings", "view.review", "view.report",
                None, "view.toggle_class_list", "view.toggle_listen_panel",
                create_lazy_menu(self, self._populate_themes, "Appearance"),
            ],
            "&Model": [
                "model.choose", "model.adapt", "model.attributes", None,
                self._create_setting_menu("Method", "method", methods),
                self._create_setting_menu("Time scale", "time_scale", TIME_SCALE_OPTIONS),
                self._create_setting_menu("Speed", "speed", speeds),
                "model.reset_overrides",
            ],
            "&Listen": [
                "listen.toggle", "listen.triggers", "listen.room_test", "listen.large_display",
            ],
            "&Help": ["help.guide", "help.keys", "help.about"],
        }
        # fmt: on

    def _create_menu(self, title: str, items: Sequence[_Item]) -> QMenu:
        menu = QMenu(title, self)
        for item in items:
            if item is None:
                menu.addSeparator()
            elif isinstance(item, QMenu):
                menu.addMenu(item)
            else:
                menu.addAction(self._registry.get_action(item))
        return menu

    def _create_project_menu(
        self, title: str, populate: Callable[[Context, QMenu], object]
    ) -> QMenu:
        menu = create_lazy_menu(
            self, lambda menu: self._context and populate(self._context, menu), title
        )
        self._project_menus.append(menu)
        return menu

    def _create_setting_menu(
        self, title: str, setting: str, options: Sequence[tuple[str, object]]
    ) -> QMenu:
        def populate_options(context: Context, menu: QMenu) -> None:
            current_value = getattr(context.workspace.settings, setting)
            for text, value in options:
                set_value = partial(context.workspace.update_settings, title, **{setting: value})
                add_menu_item(menu, text, set_value, checked=value == current_value)

        return self._create_project_menu(title, populate_options)

    def _populate_recent(self, menu: QMenu) -> None:
        for path in self._projects.list_recent_projects():
            add_menu_item(menu, path.name, partial(self._projects.open_project, path))

    def _populate_themes(self, menu: QMenu) -> None:
        current_name = get_theme_name()
        for name, text in _THEMES.items():
            add_menu_item(menu, text, partial(self._set_theme, name), checked=name == current_name)


def _populate_classes(context: Context, menu: QMenu) -> None:
    for sound_class in context.workspace.snapshot.classes.values():
        add_menu_item(
            menu,
            f"{sound_class.name}…",
            context.actions.create_callback("import.examples", sound_class),
            theme.get_dot_icon(sound_class.colour),
        )
