import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from tests.support import sounds
from tests.support.window import find_button, get_menu


def rename_class(user, old_name, new_name):
    card = user.get_card(old_name)
    card.start_naming()
    QTest.keyClicks(card.name, new_name)
    QTest.keyClick(card.name, Qt.Key.Key_Return)
    return card


def test_class_directories_dropped_on_the_welcome_view_become_classes(driver, class_directory):
    driver.drop_paths(driver.window, class_directory)
    assert driver.example_counts == {"clap": 5, "thump": 5, "whistle": 5}
    driver.press_keys("Ctrl+Z")
    assert driver.example_counts == {"Class 1": 0, "Class 2": 0}


def test_files_dropped_on_a_card_become_examples_or_are_reported(project_driver, tmp_path, rng):
    samples = sounds.make_sequence(rng, [sounds.make_clap(rng)] * 3)[0]
    (tmp_path / "bad.wav").touch()
    take = sounds.write_wav(tmp_path / "take.wav", samples)
    project_driver.drop_paths(project_driver.get_card("clap"), take, tmp_path / "bad.wav")
    assert (
        project_driver.example_counts["clap"] == 6
        and "bad.wav: the file is empty" in project_driver.message
    )
    project_driver.window.banner.action.click()
    project_driver.wait_until_idle()
    assert project_driver.example_counts["clap"] == 8


def test_card_edits_are_undone_in_order(project_driver):
    records = list(project_driver.snapshot.iter_records())
    card = rename_class(project_driver, "clap", "hands 1")
    project_driver.trigger_menu_item(get_menu(card, "Colour"), "Teal")
    project_driver.trigger_menu_item(
        get_menu(project_driver.get_card("thump")), "Merge into", "hands 1"
    )
    project_driver.trigger_menu_item(get_menu(project_driver.get_card("whistle")), "Delete class")
    assert project_driver.example_counts == {"hands 1": 10} and card.sound_class.colour == "#44aa99"
    project_driver.press_keys(*["Ctrl+Z"] * 4)
    assert (
        list(project_driver.snapshot.iter_records()) == records
        and len(project_driver.classes.cards) == 3
    )


def test_a_duplicate_name_is_refused_and_reverted(project_driver):
    card = rename_class(project_driver, "clap", "thump")
    assert card.name.text() == "clap" and "thump" in project_driver.message


def test_a_clicked_example_is_selected_everywhere(project_driver):
    strip = project_driver.get_card("clap").strip
    project_driver.click(strip, strip.get_tile_rect(1).center().toPoint())
    assert project_driver.selection.title.text().startswith("clap1 ·")
    assert len(project_driver.map.canvas.overlay.selected) == 1


def test_an_example_is_trimmed(project_driver):
    project_driver.select_clip("clap1")
    project_driver.press_keys("T")
    project_driver.dialog.regions[0].setRegion((0, 0.1))
    find_button(project_driver.dialog, "Done").click()
    assert project_driver.workspace.get_selected_span().end == pytest.approx(0.1)


def test_adding_a_class_reveals_the_hidden_list(project_driver):
    project_driver.press_keys("Ctrl+B")
    assert not project_driver.classes.isVisible()
    project_driver.press_keys("Ctrl+K")
    assert project_driver.get_card("Class 1").name.hasFocus()
