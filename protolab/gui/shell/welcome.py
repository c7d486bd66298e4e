"""The view when no project is open."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from protolab.gui.actions.registry import ActionRegistry
from protolab.gui.widgets import theme
from protolab.gui.widgets.controls import create_button, create_label
from protolab.gui.widgets.layout import STRETCH, create_column, create_frame, create_row
from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_SMALL
from protolab.viewmodels.projects import ProjectsViewModel

_MAX_RECENT_PROJECTS = 6
_TAGLINE = (
    "Teach it a sound with five examples. It labels your files and your microphone at once, on "
    "this computer."
)


class WelcomeView(QWidget):
    def __init__(self, actions: ActionRegistry, projects: ProjectsViewModel) -> None:
        super().__init__()
        logo, title = create_label(), create_label("ProtoLab")
        logo.setPixmap(theme.get_icon("app").pixmap(72, 72))
        title.setFont(theme.scale_font(self.font(), 2.4, bold=True))
        tagline = create_label(_TAGLINE, "muted", wrap=True)
        for label in (logo, title, tagline):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        create_callback = actions.create_callback
        self.new = create_button("New project", create_callback("project.new"), "plus", "primary")
        self.demo = create_button("Try the demo", create_callback("project.open_demo"), "sound")
        open_button = create_button("Open…", create_callback("project.open"), "folder")
        layout = create_column(
            create_column(logo, title, tagline),
            create_row(self.new, self.demo, open_button),
            spacing=2 * SPACE_LARGE,
        )
        self.recent = [
            create_button(
                path.name, partial(projects.open_project, path), "folder", "flat", str(path)
            )
            for path in projects.list_recent_projects()[:_MAX_RECENT_PROJECTS]
        ]
        if self.recent:
            heading = create_label("Recent", "muted")
            recent = create_column(heading, *self.recent, spacing=SPACE_SMALL, margin=SPACE_LARGE)
            layout.addWidget(create_frame(recent, "panel"))
        card = create_frame(layout)
        card.setFixedWidth(430)
        self.setLayout(create_column(STRETCH, create_row(STRETCH, card, STRETCH), STRETCH, STRETCH))
