"""The installed program in a subprocess, driven through a private X server."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock

import pytest

from protolab.gui.shell.startup import tune_interpreter
from tests.support import sounds
from tests.support.commands import ROOT, run_python, start_python, wait_until
from tests.support.needs import require_dependency
from tests.support.osc import OscReceiver

FILE_MANAGER = """
import sys
from PySide6 import QtCore, QtGui, QtWidgets

class Source(QtWidgets.QWidget):
    def mousePressEvent(self, event):
        data, drag = QtCore.QMimeData(), QtGui.QDrag(self)
        data.setUrls([QtCore.QUrl.fromLocalFile(sys.argv[1])])
        drag.setMimeData(data)
        drag.exec(QtCore.Qt.DropAction.CopyAction | QtCore.Qt.DropAction.MoveAction)

application, source = QtWidgets.QApplication([]), Source(windowTitle="Files")
source.setGeometry(1500, 0, 90, 90)
source.show()
application.exec()
"""


@pytest.fixture
def x_server(monkeypatch):
    require_dependency(shutil.which("Xvfb") and shutil.which("xdotool"), "Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1600x900x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
        yield
        server.terminate()


def run_xdotool(*arguments):
    command = ["xdotool", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout


@contextmanager
def start_and_find_window(title, *arguments):
    with start_python(*arguments) as process:
        try:
            yield (
                process,
                run_xdotool("search", "--sync", "--onlyvisible", "--name", title).split()[0],
            )
        finally:
            process.kill()


def test_a_drop_and_shortcuts_work_through_the_x_server(x_server, project, tmp_path, rng):
    path = sounds.write_wav(tmp_path / "new clap.wav", sounds.make_clap(rng))
    with (
        start_and_find_window("ProtoLab", ROOT / "main.py", project.path) as (process, window),
        start_and_find_window("Files", "-c", FILE_MANAGER, path),
    ):
        run_xdotool("windowmove", "--sync", window, 0, 0)
        run_xdotool("mousemove", 1540, 40, "sleep", 1, "mousedown", 1)
        for x in (1520, 1400, 900, 400, 160, 150, 145):
            run_xdotool("mousemove", x, 90, "sleep", 0.3)
        run_xdotool("mouseup", 1)
        wait_until(lambda: project.classes["clap"] == 6, 60)
        run_xdotool("windowfocus", "--sync", window, "sleep", 0.3, "key", "ctrl+z")
        wait_until(lambda: project.classes["clap"] == 5)
        run_xdotool("key", "ctrl+q")
        assert process.wait(30) == 0 and "Traceback" not in process.stderr.read()
    assert path.exists()


CONFIGURE_OSC = """
import sys, protolab
with protolab.Project.open(sys.argv[1]) as project:
    project.configure(osc=True, osc_port=int(sys.argv[2]), osc_stream="protolab")
"""


def test_launching_to_listen_sends_one_message_for_one_hit(x_server, audio_server, project, rng):
    with OscReceiver() as osc:
        # In a subprocess, so that consent is saved in the profile that the window reads.
        assert run_python("-c", CONFIGURE_OSC, project.path, osc.port).exit_status == 0
        with start_and_find_window("ProtoLab", "-m", "protolab", project.path, "--listen") as (
            process,
            _,
        ):
            wait_until(lambda: osc.get_messages("/protolab/probabilities"), 60)
            audio_server.play(sounds.make_sequence(rng, [sounds.make_clap(rng)])[0]).wait()
            wait_until(osc.get_messages)
            time.sleep(0.5)
            assert [label for label, _ in osc.get_messages()] == ["clap"]
            process.terminate()
            assert process.wait(30) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize("display", [None, os.path.join(os.sep, "no-such-display:0")])
def test_a_missing_display_is_reported(display):
    no_display = {"DISPLAY": display, "WAYLAND_DISPLAY": None, "QT_QPA_PLATFORM": None}
    outcome = run_python("-m", "protolab", env=no_display | {"XDG_SESSION_TYPE": None})
    assert outcome.exit_status == 1 and outcome.stderr.startswith("protolab: ")
    assert "without a window" in outcome.stderr


def test_missing_qt_libraries_are_reported(tmp_path):
    (tmp_path / "PySide6.py").write_text("raise ImportError('libEGL.so.1: cannot open')")
    outcome = run_python("-m", "protolab", cwd=tmp_path)
    assert (
        outcome.exit_status == 1
        and "libEGL" in outcome.stderr
        and "Traceback" not in outcome.stderr
    )


BROKEN_PAINTING = """
from PySide6.QtCore import QTimer
from protolab.gui.panels.classes.strip import ExampleStrip
from protolab.__main__ import main

def raise_in_paint(strip, event):
    QTimer.singleShot(300, strip.window().quit)
    return [][0]

ExampleStrip.paintEvent = raise_in_paint
main()
"""


def test_an_error_while_painting_is_logged_and_not_fatal(project, isolated_profile):
    assert run_python("-c", BROKEN_PAINTING, project.path).exit_status == 0
    assert "IndexError" in next(isolated_profile.rglob("errors.log")).read_text()


WITHOUT_CONSOLE = """
import sys
from PySide6.QtCore import QTimer
from protolab.gui.shell.main_window import MainWindow
from protolab.__main__ import main

def write_and_quit(window, event):
    sys.stderr.write("as a progress bar would")
    QTimer.singleShot(0, window.quit)

MainWindow.showEvent = write_and_quit
sys.stdout = sys.stderr = None
main()
"""


def test_the_window_starts_and_quits_without_a_console(isolated_profile):
    assert run_python("-c", WITHOUT_CONSOLE).exit_status == 0
    assert not list(isolated_profile.rglob("errors.log"))


def test_the_switch_interval_on_windows_is_a_whole_millisecond():
    with (
        mock.patch("sys.platform", "win32"),
        mock.patch("sys.setswitchinterval") as set_interval,
    ):
        tune_interpreter()
    set_interval.assert_called_once_with(0.001)
