import pytest

from protolab.gui.shell.main_window import MainWindow
from tests.support.window import WindowDriver


@pytest.fixture
def driver(qtbot):
    """A `WindowDriver` at the welcome view."""
    window = MainWindow()
    window.start()
    window.resize(1100, 700)
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    yield WindowDriver(window, qtbot)
    window.close()
    window.deleteLater()


@pytest.fixture
def project_driver(driver, project):
    """With a project of the classes clap, thump and whistle."""
    driver.window.projects.open_project(project.path)
    driver.wait_until_idle()
    return driver


@pytest.fixture
def demo_driver(driver):
    driver.window.centralWidget().demo.click()
    driver.wait_until_idle()
    return driver
