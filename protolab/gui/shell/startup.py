"""Starting Qt and the window, or reporting why that is impossible."""

import ctypes
import importlib.util
import logging
import os
import signal
import sys
import threading
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
_PACKAGES_HINT = "The README lists the system packages that the window needs."
_COMMANDS_HINT = "The commands work without a window: see protolab --help."


def run_window(arguments: Namespace) -> int:
    """Return the exit status if the window cannot open. Otherwise exit the process at the end."""
    open_missing_streams()
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        return _report_failure("There is no display to open the window on.")
    tune_interpreter()
    try:
        from PySide6 import QtCore, QtWidgets
    except ImportError as error:
        return _report_failure(f"Qt could not be loaded ({error}). {_PACKAGES_HINT}")

    def handle_message(message_type: QtCore.QtMsgType, _: object, text: str) -> None:
        if message_type == QtCore.QtMsgType.QtFatalMsg:  # Qt would abort, and name the wrong cause.
            plugins = QtCore.QLibraryInfo.path(QtCore.QLibraryInfo.LibraryPath.PluginsPath)
            os._exit(_report_failure(_diagnose_display(Path(plugins))))

    QtCore.qInstallMessageHandler(handle_message)
    application = QtWidgets.QApplication(["protolab"])
    QtCore.qInstallMessageHandler(None)
    application.setApplicationName("ProtoLab")
    application.setDesktopFileName("protolab")
    logging.getLogger("protolab").addHandler(logging.NullHandler())

    from protolab.gui.shell.errors import install_crash_handler
    from protolab.gui.shell.file_open import FileOpenFilter
    from protolab.gui.shell.main_window import MainWindow
    from protolab.viewmodels.projects import LaunchOptions

    overrides = {
        name: value for name in ("backbone", "method") if (value := getattr(arguments, name))
    }
    window = MainWindow(
        LaunchOptions(arguments.device, overrides, arguments.input, arguments.channel)
    )
    install_crash_handler(window)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: QtCore.QTimer.singleShot(0, window.quit))
    window.start(arguments.project, arguments.demo, arguments.listen)
    if sys.platform == "darwin":  # Elsewhere the path is a command-line argument.
        FileOpenFilter(application, window.projects.open_project)
    threading.Thread(target=_preload_torch, name="preload", daemon=True).start()
    status = application.exec()
    window.close()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Every edit is saved. Interpreter shutdown would abort a worker that is inside torch.
    os._exit(status)


def open_missing_streams() -> None:
    """Without a console, the standard streams are None, and libraries that write to them fail."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115


def tune_interpreter() -> None:
    # The main thread waits up to this long for the GIL after each call into Qt. Windows rounds the
    # wait down to whole milliseconds, and would spin on less.
    sys.setswitchinterval(0.001 if sys.platform == "win32" else 0.0002)


def _preload_torch() -> None:
    """Load torch's largest library without the GIL, which `import torch` would hold meanwhile.

    If this fails, the import loads the library as usual.
    """
    spec = importlib.util.find_spec("torch")
    if sys.platform == "linux" and spec and spec.origin:
        directory = Path(spec.origin).with_name("lib")
        for name, scope in (("global_deps", os.RTLD_GLOBAL), ("cpu", os.RTLD_LOCAL)):
            ctypes.CDLL(None).dlopen(bytes(directory / f"libtorch_{name}.so"), os.RTLD_NOW | scope)


def _diagnose_display(plugin_directory: Path) -> str:
    if sys.platform == "linux":
        try:
            ctypes.CDLL(str(plugin_directory / "platforms" / "libqxcb.so"))
        except OSError as error:
            return f"A system library is missing ({error}). {_PACKAGES_HINT}"
    display = os.environ.get("WAYLAND_DISPLAY") or os.environ.get("DISPLAY")
    return f"The display ({display or 'none'}) could not be opened."


def _report_failure(cause: str) -> int:
    print(f"protolab: {cause} {_COMMANDS_HINT}", file=sys.stderr, flush=True)
    return 1
