import pytest
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

from protolab.gui.actions import registry as registry_module
from protolab.gui.actions.catalog import ACTIONS
from protolab.gui.actions.registry import ActionRegistry, ActionSpec, format_keys


@pytest.fixture
def window(qtbot):
    widget = QWidget()
    qtbot.addWidget(widget)
    widget.panel = QWidget(widget)
    widget.show()
    widget.activateWindow()
    qtbot.waitUntil(widget.isActiveWindow)
    return widget


@pytest.fixture
def registry(window):
    return ActionRegistry(window, ACTIONS)


def test_no_two_actions_share_a_shortcut(registry):
    keys = [key.toString() for spec in ACTIONS for key in registry.get_action(spec.id).shortcuts()]
    assert len(keys) == len(set(keys))


def test_a_panel_takes_over_an_action_only_while_visible(registry, window):
    calls = []
    registry.take_over({"selection.accept": lambda: calls.append("panel")}, window.panel)
    registry.bind("selection.accept", lambda: calls.append("default"), window)
    QTest.keySequence(window, QKeySequence("Return"))
    window.panel.hide()
    QTest.keySequence(window, QKeySequence("Return"))
    assert calls == ["panel", "default"]


def test_a_registered_shortcut_works_only_while_its_panel_is_visible(registry, window):
    calls = []
    registry.register(
        ActionSpec("panel.next", "Next", ("N",)), lambda: calls.append(1), window.panel
    )
    QTest.keySequence(window, QKeySequence("N"))
    window.panel.hide()
    QTest.keySequence(window, QKeySequence("N"))
    assert calls == [1]


def test_releasing_the_views_disables_only_their_actions(registry, window):
    registry.bind("edit.undo", print, window.panel)
    registry.bind("project.new", print, window)
    registry.release_view_bindings()
    assert not registry.get_action("edit.undo").isEnabled()
    assert registry.get_action("project.new").isEnabled()


def test_an_unknown_id_fails_when_its_callback_is_created(registry):
    with pytest.raises(KeyError):
        registry.create_callback("selection.absent")


def test_the_key_reference_uses_native_text(window, monkeypatch):
    def format_as_macos(sequence):
        return sequence.toString().replace("Ctrl+", "⌘").replace("Shift+", "⇧")

    monkeypatch.setattr(registry_module, "_format_sequence", format_as_macos)
    assert ActionRegistry(window, ACTIONS).get_key_reference()["Views"]["⌘1"] == "Map"
    assert format_keys("Ctrl+Shift+drag") == "⌘⇧drag"
