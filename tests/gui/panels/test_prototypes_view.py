import pytest

from tests.support.window import find_button


@pytest.fixture
def mislabelled(project_driver):
    """A clap is in the class whistle."""
    annotation = project_driver.select_clip("clap0")
    project_driver.press_keys("3", "Esc", "Ctrl+2")
    return annotation


def test_a_confusion_cell_selects_its_examples(project_driver, mislabelled):
    matrix = project_driver.prototypes.confusion
    project_driver.click(matrix.viewport(), matrix.visualRect(matrix.model().index(2, 0)).center())
    assert project_driver.workspace.selection.annotation_ids == (mislabelled.id,)


def test_move_corrects_a_suspected_label_error(project_driver, mislabelled):
    find_button(project_driver.prototypes, "Move").click()
    project_driver.wait_until_idle()
    assert project_driver.example_counts == {"clap": 5, "thump": 5, "whistle": 5}


def test_the_summary_claims_only_leave_one_out_accuracy(project_driver):
    project_driver.press_keys("Ctrl+2")
    text = project_driver.prototypes.summary.text()
    assert text.startswith("Leave-one-out accuracy: 15 of 15") and "enough" not in text


def test_a_method_button_shows_its_accuracy_and_sets_the_method(project_driver):
    project_driver.press_keys("Ctrl+2")
    buttons = project_driver.prototypes.method_buttons
    assert all(button.text().endswith("%") for button in buttons.values())
    buttons["relation"].click()
    project_driver.wait_until_idle()
    assert project_driver.workspace.analysis.classifier.model.method == "relation"
    assert [name for name, button in buttons.items() if button.isChecked()] == ["relation"]
