from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest

from protolab.gui.actions.catalog import ACTIONS


def get_focused_name(user):
    widget = user.window.focusWidget()
    return widget.accessibleName() or getattr(widget, "text", str)()


def press_tab(user, key=Qt.Key.Key_Tab):
    QTest.keyClick(user.window.focusWidget(), key)
    return get_focused_name(user)


def test_naming_the_first_class_focuses_its_record_button(driver):
    driver.window.registry.trigger("project.new")
    driver.wait_until_idle()
    QTest.keyClicks(driver.window.focusWidget(), "Clap 1")
    driver.press_keys("Return")
    assert get_focused_name(driver) == "Record Clap 1"


def test_space_presses_a_focused_button_instead_of_playing(demo_driver):
    demo_driver.select_clip("bd_klub")
    demo_driver.classes.add.setFocus()
    demo_driver.press_keys("Space")
    assert len(demo_driver.snapshot.classes) == 4 and demo_driver.workspace.player.span is None


def test_tab_follows_reading_order_and_wraps(demo_driver):
    demo_driver.press_keys("Ctrl+K", "Return")
    demo_driver.get_card("Cymbal").name.setFocus()
    names = [press_tab(demo_driver) for _ in range(60)]
    expected = ["Record Cymbal", "Record Class 1", "Add class", "Workspaces", "Plots"]
    indices = [names.index(name) for name in (*expected, "Clips to label", "Listen")]
    assert indices == sorted(indices) and names.count("Record Cymbal") == 2
    assert press_tab(demo_driver, Qt.Key.Key_Backtab) == names[-2]


def test_each_view_has_its_shortcut(demo_driver):
    views = ["map", "prototypes", "recordings", "queries", "review", "report", "episodes"]
    for number, name in enumerate(views, 1):
        demo_driver.press_keys(f"Ctrl+{number}")
        assert getattr(demo_driver, name).isVisible(), name


def test_workspaces_are_built_on_first_use(demo_driver):
    tabs = demo_driver.workspaces
    assert [tabs.widget(i).layout().count() for i in range(tabs.count())] == [1, 0, 0, 0]


def test_every_action_has_a_handler(demo_driver):
    disabled = {
        spec.id for spec in ACTIONS if not demo_driver.actions.get_action(spec.id).isEnabled()
    }
    assert disabled <= {"edit.undo", "edit.redo", "model.reset_overrides"}


def test_project_keys_do_nothing_after_the_project_closes(demo_driver):
    demo_driver.actions.trigger("project.close")
    for key in ("1", "Return", "Space", "Ctrl+Z", "Ctrl+L", "Esc"):
        QTest.keySequence(demo_driver.window, QKeySequence(key))
    assert demo_driver.window.context is None and not demo_driver.window.banner.isVisible()


def test_a_number_without_a_class_offers_a_new_one(demo_driver):
    demo_driver.select_clip("misc_crow")
    demo_driver.press_keys("4")
    demo_driver.window.banner.action.click()
    assert (
        demo_driver.example_counts["Class 1"] == 1 and get_focused_name(demo_driver) == "Class name"
    )
