"""Driving the real window from a script, with a private profile."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication, QComboBox, QDialog

from protolab.gui.shell.main_window import MainWindow
from protolab.gui.shell.startup import tune_interpreter
from protolab.viewmodels.signal import Signal


def open_window(profile_directory: Path, project: Path | None = None) -> MainWindow:
    os.environ |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DOCUMENTS_DIR"), str(profile_directory))
    if QApplication.instance() is None:
        QApplication(["protolab"])
    tune_interpreter()
    window = MainWindow()
    window.start(project)
    sys.excepthook = sys.__excepthook__  # The window would show a script's error as a banner.
    return window


def run_event_loop(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def wait_until(condition: Callable[[], object], timeout_seconds: float = 3600) -> None:
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition was still false after {timeout_seconds} s.")
        run_event_loop(0.005)


@contextmanager
def wait_for_signal(signal: Signal[[]]) -> Iterator[None]:
    """After the block, run the event loop until `signal` is emitted."""
    loop = QEventLoop()
    signal.connect(stop_loop := loop.quit)
    yield
    loop.exec()
    signal.disconnect(stop_loop)


def wait_until_idle(window: MainWindow, extra_seconds: float = 0) -> None:
    wait_until(lambda: not window.projects.worker.tasks)
    assert window.context is not None
    workspace = window.context.workspace
    wait_until(
        lambda: workspace.current_analysis and not (workspace.tasks or workspace.view_worker.tasks)
    )
    run_event_loop(extra_seconds)


def get_open_dialog(window: MainWindow) -> QDialog:
    return next(dialog for dialog in window.findChildren(QDialog) if dialog.isVisible())


def choose_option(combo_box: QComboBox, text: str) -> None:
    combo_box.setCurrentText(text)
    combo_box.activated.emit(combo_box.currentIndex())


def listen_hidden(project: str) -> None:
    """Listen in a hidden window for ten minutes. A line on stderr says when listening starts."""
    window = open_window(Path(project).parent, Path(project))
    wait_until_idle(window)
    window.registry.trigger("listen.toggle")
    wait_until(lambda: window.context and window.context.monitoring.is_detecting)
    window.hide()
    print("Listening", file=sys.stderr, flush=True)
    run_event_loop(600)
