"""Drop targets, which show what a drop will do while the drag is over them."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from PySide6.QtCore import QEvent, QMimeData, QObject, Qt, QTimer
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QLabel, QWidget

from protolab.gui.widgets.controls import create_label, set_style_property
from protolab.gui.widgets.theme import SPACE_LARGE
from protolab.viewmodels.files import is_label_file

SELECTION_MIME_TYPE = "application/x-protolab-clips"  # Refers to the workspace's selection
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff")
_MAX_INSPECTED_ENTRIES = 500


@dataclass(frozen=True)
class DropProposal:
    text: str
    callback: Callable[[], object]


def get_dropped_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


def get_dropped_audio_paths(data: QMimeData) -> list[Path]:
    """Return no paths if one is a label file, so that the window handles the drop."""
    paths = get_dropped_paths(data)
    return [] if any(map(is_label_file, paths)) else paths


def format_paths(paths: list[Path]) -> str:
    if len(paths) == 1:
        return f"“{paths[0].name[:40]}”"
    return f"{len(paths):,} {'folders' if all(map(os.path.isdir, paths[:20])) else 'files'}"


def has_subdirectories(path: Path) -> bool:
    try:
        with os.scandir(path) as entries:
            return any(
                e.is_dir() and not e.name.startswith(".")
                for e in islice(entries, _MAX_INSPECTED_ENTRIES)
            )
    except OSError:
        return False


class DropTarget(QObject):
    """`propose` returns None to pass a drag on to the parent widget."""

    def __init__(
        self, widget: QWidget, propose: Callable[[QMimeData], DropProposal | None]
    ) -> None:
        super().__init__(widget)
        self._propose = propose
        self._label: QLabel | None = None
        widget.setAcceptDrops(True)
        widget.installEventFilter(self)

    def eventFilter(self, widget: QObject, event: QEvent) -> bool:
        event_type = event.type()
        if event_type == QEvent.Type.DragLeave and isinstance(widget, QWidget):
            self._show_proposal(widget, None)
        elif isinstance(event, QDropEvent) and isinstance(widget, QWidget):
            if event_type != QEvent.Type.DragMove:
                proposal = self._propose(event.mimeData())
                self._show_proposal(
                    widget, proposal if event_type == QEvent.Type.DragEnter else None
                )
                if proposal is None:
                    return False
                if event_type == QEvent.Type.Drop:
                    # Deferred, since the source application blocks until the drop returns.
                    QTimer.singleShot(0, widget, proposal.callback)
            # Never a move, after which a file manager would delete the original.
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            return True
        return False

    def _show_proposal(self, widget: QWidget, proposal: DropProposal | None) -> None:
        set_style_property(widget, "active", proposal is not None)
        if self._label:
            self._label.hide()
            self._label.deleteLater()
        self._label = create_label(proposal.text, "drop") if proposal else None
        if self._label:
            window = widget.window()
            self._label.setParent(window)
            self._label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            self._label.adjustSize()
            position = widget.mapTo(window, widget.rect().center()) - self._label.rect().center()
            self._label.move(max(SPACE_LARGE, position.x()), position.y())
            self._label.show()
