"""Files that the system asks the running application to open, as macOS does on a double click."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QEvent, QObject
from PySide6.QtGui import QFileOpenEvent

from protolab.viewmodels.files import is_project_or_archive


class FileOpenFilter(QObject):
    def __init__(
        self, application: QCoreApplication, open_project: Callable[[Path], object]
    ) -> None:
        super().__init__(application)
        self._open_project = open_project
        application.installEventFilter(self)

    def eventFilter(self, target: QObject, event: QEvent) -> bool:
        # macOS also reports command-line arguments, such as the script that Python runs.
        if isinstance(event, QFileOpenEvent) and is_project_or_archive(path := Path(event.file())):
            self._open_project(path)
            return True
        return False
