"""Simulated user input for the window."""

from pathlib import Path
from unittest import mock

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QFileDialog, QToolButton

from protolab.gui.dialogs.base import QuestionDialog

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def find_button(parent, text):
    return next(each for each in parent.findChildren(QAbstractButton) if each.text() == text)


def get_menu(card, name="More"):
    return next(b for b in card.findChildren(QToolButton) if b.accessibleName() == name).menu()


class WindowDriver:
    def __init__(self, window, qtbot):
        self.window, self._qtbot = window, qtbot

    def __getattr__(self, name):
        """Look up a workspace, a plot, an attribute of the context, or a panel."""
        view = self.window.view
        for tabs in (view.workspaces, view.classify.plots):
            if name in tabs.names:
                return tabs.get_page(name)
        owners = (self.window.context, view.classify, view)
        return getattr(next((each for each in owners if hasattr(each, name)), view), name)

    @property
    def snapshot(self):
        return self.workspace.snapshot

    @property
    def example_counts(self):
        return {c.name: len(self.snapshot.examples[c.id]) for c in self.snapshot.classes.values()}

    @property
    def message(self):
        return self.window.banner.message.text

    @property
    def dialog(self):
        return next(d for d in self.window.findChildren(QDialog) if d.isVisible())

    def wait_until(self, condition, seconds=30):
        self._qtbot.waitUntil(lambda: bool(condition()), timeout=1000 * seconds)

    def wait_until_idle(self):
        for _ in range(2):
            self._qtbot.wait(5)
            self.wait_until(lambda: not self.window.projects.worker.tasks)
            self.wait_until(lambda: self.workspace.current_analysis and not self.workspace.tasks)
            self.wait_until(lambda: not self.workspace.view_worker.tasks)

    def choose_option(self, combo_box, text):
        combo_box.setCurrentText(text)
        combo_box.activated.emit(combo_box.currentIndex())
        self.wait_until_idle()

    def get_menu_bar_menu(self, title):
        actions = self.window.menuBar().actions()
        return next(action.menu() for action in actions if action.text() == f"&{title}")

    def select_clip(self, file_stem):
        """Select and return the clip that was imported from a file of that name."""
        annotation = next(
            each
            for each in self.snapshot.annotations.values()
            if Path(self.snapshot.recordings[each.recording_id].path).stem == file_stem
        )
        self.workspace.select([annotation.id])
        self.wait_until_idle()
        return annotation

    def get_card(self, name):
        return self.classes.cards[self.snapshot.classes_by_name[name].id]

    def press_keys(self, *keys):
        for key in keys:
            self.window.activateWindow()
            self.wait_until(self.window.isActiveWindow)
            QTest.keySequence(self.window.focusWidget() or self.window, QKeySequence(key))
            self.wait_until_idle()

    def click(self, widget, point):
        QTest.mouseClick(widget, LEFT, PLAIN, point)

    def drag(self, widget, points, modifier=PLAIN):
        QTest.mousePress(widget, LEFT, modifier, points[0])
        for point in points[1:]:
            self._qtbot.wait(15)  # pyqtgraph rate-limits mouse moves.
            QTest.mouseMove(widget, point)
        QTest.mouseRelease(widget, LEFT, modifier, points[-1])

    def drop_paths(self, widget, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        centre, arguments = widget.rect().center(), (Qt.DropAction.CopyAction, data, LEFT, PLAIN)
        QApplication.sendEvent(widget, QDragEnterEvent(QPointF(centre), *arguments))
        QApplication.sendEvent(widget, QDropEvent(QPointF(centre), *arguments))
        self.wait_until(lambda: self.window.context)
        self.wait_until_idle()

    def trigger_menu_item(self, menu, *titles):
        for title in titles:
            menu.aboutToShow.emit()
            action = next(a for a in menu.actions() if a.text().startswith(title))
            menu = action.menu()
        action.trigger()
        self.wait_until_idle()

    def save_as(self, action_id, path, predictions=False):
        with mock.patch.object(QFileDialog, "getSaveFileName", return_value=(str(path), "")):
            self.window.registry.get_action(action_id).trigger()
        if question := self.window.findChild(QuestionDialog):
            question.answers["Include them" if predictions else "Only confirmed"].click()
        self.wait_until(path.exists)
        return path
