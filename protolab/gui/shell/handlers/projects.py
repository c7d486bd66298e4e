"""Actions that choose, rename, move, reset or close a project."""

from PySide6.QtWidgets import QInputDialog, QWidget

from protolab.gui.actions.registry import ActionRegistry
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.file_choosers import choose_directory, choose_files
from protolab.viewmodels.files import ARCHIVE_SUFFIX, find_unused_path
from protolab.viewmodels.projects import ProjectsViewModel


def bind_opening_actions(
    actions: ActionRegistry, window: QWidget, projects: ProjectsViewModel
) -> None:
    def open_directory() -> None:
        title = "Choose a project's folder"
        if directory := choose_directory(window, title, projects.get_default_parent()):
            projects.open_project(directory)

    def open_archive() -> None:
        title = "Open an exported project"
        if paths := choose_files(window, title, "ProtoLab projects", [ARCHIVE_SUFFIX]):
            projects.open_project(paths[0])

    actions.bind("project.open", open_directory, window)
    actions.bind("project.open_archive", open_archive, window)
    actions.bind("project.open_demo", projects.open_demo, window)


def bind_project_actions(context: Context, view: QWidget, projects: ProjectsViewModel) -> None:
    directory, window = context.workspace.document.directory, view.window()

    def rename_project() -> None:
        name, is_accepted = QInputDialog.getText(
            window, "Rename project", "Name:", text=directory.name
        )
        if is_accepted:
            projects.rename_project(name)

    def move_project() -> None:
        if parent := choose_directory(window, "Move the project into", directory.parent):
            projects.move_project(parent / directory.name)

    def copy_project() -> None:
        if parent := choose_directory(window, "Copy the project into", directory.parent):
            context.exporting.copy_project(find_unused_path(parent, directory.name))

    def reset_overrides() -> None:
        workspace = context.workspace
        names, saved = workspace.session.overrides, workspace.snapshot.settings
        workspace.update_settings("Settings", **{name: getattr(saved, name) for name in names})

    context.actions.bind("model.reset_overrides", reset_overrides, view)
    context.actions.bind("project.rename", rename_project, view)
    context.actions.bind("project.move", move_project, view)
    context.actions.bind("project.copy", copy_project, view)
    context.actions.bind("project.close", projects.close_project, view)
