"""Errors that escape a slot or an event handler. Qt passes them to `sys.excepthook`."""

import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from types import TracebackType

import platformdirs
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QMessageBox, QWidget

from protolab import __version__
from protolab.viewmodels.messages import EXPECTED_ERRORS

_MAX_LOG_BYTES = 1_000_000


class ExpectedErrorHook:
    """Passes expected errors to `on_error`, and all others to the previous `sys.excepthook`."""

    def __init__(self, on_error: Callable[[Exception], object]) -> None:
        self._on_error, self._is_installed = on_error, True
        self._previous_hook, sys.excepthook = sys.excepthook, self

    def __call__(
        self, error_type: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        if self._is_installed and isinstance(error, EXPECTED_ERRORS):
            self._on_error(error)
        else:
            self._previous_hook(error_type, error, trace)

    def uninstall(self) -> None:
        self._is_installed = False
        if sys.excepthook is self:
            sys.excepthook = self._previous_hook


def install_crash_handler(window: QWidget) -> None:
    """Log each unexpected error of any thread, and report it in a dialog."""
    message_box = QMessageBox(QMessageBox.Icon.Warning, "ProtoLab", "", parent=window)
    message_box.setTextFormat(Qt.TextFormat.PlainText)

    def report_error(
        error_type: type[BaseException], error: BaseException | None, trace: TracebackType | None
    ) -> None:
        report = "".join(traceback.format_exception(error_type, error, trace))
        log_path = _append_to_log(report)

        def show_dialog() -> None:
            message_box.setText(
                "An unexpected error occurred. Your finished edits are saved, and you can "
                f"continue.\n\nThe details are in {log_path}."
            )
            message_box.setDetailedText(report)
            message_box.show()

        QTimer.singleShot(0, window, show_dialog)

    sys.excepthook = report_error
    threading.excepthook = lambda arguments: report_error(*arguments[:3])


def _append_to_log(report: str) -> Path:
    path = platformdirs.user_log_path("ProtoLab", appauthor=False) / "errors.log"
    with suppress(OSError):
        print(report, file=sys.stderr)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = "w" if path.exists() and path.stat().st_size > _MAX_LOG_BYTES else "a"
        with path.open(mode, encoding="utf-8", errors="replace") as file:
            file.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} ProtoLab {__version__}\n{report}\n")
    return path
