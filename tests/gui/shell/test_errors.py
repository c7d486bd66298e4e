import sys
import threading

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QMessageBox

from protolab.gui.shell.errors import install_crash_handler


def test_a_refused_edit_from_a_button_becomes_a_banner(demo_driver, monkeypatch):
    monkeypatch.setattr("protolab.domain.transaction.MAX_CLASSES", 3)
    demo_driver.click(demo_driver.classes.add, demo_driver.classes.add.rect().center())
    assert "classes" in demo_driver.message and demo_driver.window.banner.message.is_error
    assert len(demo_driver.snapshot.classes) == 3


def test_a_refused_edit_from_a_shortcut_becomes_a_banner(demo_driver, monkeypatch):
    monkeypatch.setattr("protolab.domain.transaction.MAX_CLASSES", 3)
    demo_driver.press_keys("Ctrl+K")
    assert "classes" in demo_driver.message and len(demo_driver.snapshot.classes) == 3


def test_an_os_error_from_a_timer_becomes_a_banner(driver, tmp_path):
    QTimer.singleShot(0, (tmp_path / "absent").read_bytes)
    driver.wait_until(lambda: "absent" in driver.message)


def test_an_unexpected_error_reaches_the_previous_hook(driver, qtbot):
    with qtbot.captureExceptions() as errors:
        QTimer.singleShot(0, lambda: 1 / 0)
        driver.wait_until(lambda: errors)
    assert not driver.message


def test_an_unexpected_error_shows_a_dialog_and_is_logged(driver, isolated_profile, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    install_crash_handler(driver.window)
    threading.Thread(target=lambda: 1 / 0).start()
    driver.wait_until(driver.window.findChild(QMessageBox).isVisible)
    assert "edits are saved" in driver.dialog.text()
    assert "ZeroDivisionError" in (isolated_profile / "log/errors.log").read_text()
