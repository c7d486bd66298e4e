"""Calls from worker threads to the main thread."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, Signal


class MainThreadDispatcher(QObject):
    _posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._posted.connect(self._run_callback, Qt.ConnectionType.QueuedConnection)

    def post_callback(self, callback: Callable[[], object]) -> None:
        """From any thread, queue `callback` on the main thread."""
        self._posted.emit(callback)

    def _run_callback(self, callback: Callable[[], object]) -> None:
        callback()
