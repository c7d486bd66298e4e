import pytest
from PySide6.QtGui import QTextDocumentFragment

from protolab.gui.widgets.controls import Role
from tests.support.sounds import make_clap, make_whistle
from tests.support.surveys import (
    import_detections,
    link_recordings,
    open_silent_survey,
    store_run,
    write_recording,
)


@pytest.fixture
def survey(driver, tmp_path):
    """In Review, with 30 detections of Frog and an imported one."""
    with open_silent_survey(tmp_path / "survey") as session:
        store_run(session, [(i % 3, 2 * i, "Frog", 0.6 + i / 100) for i in range(30)])
        import_detections(session, [(500, "<b>Robin</b>", 0.01)])
    driver.window.projects.open_project(tmp_path / "survey")
    driver.wait_until_idle()
    driver.press_keys("Ctrl+5")
    return driver


def get_tab_title(user):
    tabs = user.window.view.workspaces
    return tabs.tabText(tabs.names.index("review"))


def list_verdicts(user):
    return [tile.verdict for tile in user.review.grid.tile_model.tiles]


def choose_option(user, combo_box, text):
    combo_box.activated.emit(combo_box.findText(text))
    user.wait_until_idle()


def test_a_page_of_24_tiles_fits_the_window(survey):
    grid = survey.review.grid
    rectangles = [grid.visualRect(grid.model().index(row)) for row in range(24)]
    assert all(grid.viewport().rect().contains(each) and each.height() > 80 for each in rectangles)
    assert survey.review.status.text() == "1 to 24 of 31 to review"


def test_an_imported_detection_shows_its_label_as_text_and_its_score(survey):
    model = survey.review.grid.tile_model
    tooltip = QTextDocumentFragment.fromHtml(model.data(model.index(0), Role.ToolTipRole))
    assert "<b>Robin</b>" in tooltip.toPlainText() and model.tiles[0].score == "0.01"


def test_keys_answer_the_tile_under_the_cursor(survey):
    survey.press_keys("Right", "Return", "2", "0", "Ctrl+Z", "Return", "Shift+Right", "0")
    expected = ["", "Confirmed", "Corrected", "Confirmed", "Rejected", "Rejected", ""]
    assert list_verdicts(survey)[:7] == expected
    assert get_tab_title(survey) == "Review (26)"


def test_page_keys_turn_the_page(survey):
    survey.press_keys("PgDown")
    assert survey.review.status.text() == "25 to 31 of 31 to review"


def test_filters_narrow_the_grid_and_the_bulk_button(survey):
    choose_option(survey, survey.review.filters.site, "pond")
    choose_option(survey, survey.review.filters.score, "0.8 or more")
    assert len(list_verdicts(survey)) == 4 and get_tab_title(survey) == "Review (4)"
    survey.review.bulk_button.click()
    survey.wait_until_idle()
    assert survey.message == "Accepted 4 detections." and survey.review.empty_state.isVisible()
    survey.press_keys("Ctrl+Z")
    assert get_tab_title(survey) == "Review (4)"


def test_validation_hides_scores_and_saves_a_threshold(survey):
    survey.review.filters.validate_button.click()
    survey.wait_until_idle()
    panel = survey.review.validation
    assert not any(tile.score for tile in survey.review.grid.tile_model.tiles)
    assert not panel.save_button.isEnabled()
    survey.press_keys("Ctrl+A", "Return", "Ctrl+A", "Return")
    panel.save_button.click()
    survey.wait_until_idle()
    assert survey.snapshot.classes_by_name["Frog"].threshold == 0.5
    assert "is saved" in panel.result.text() and survey.example_counts["Frog"] == 1


def test_a_scan_reports_the_count_that_review_lists(driver, project, tmp_path, rng):
    path, _ = write_recording(tmp_path / "a.wav", rng, make_clap, make_whistle, make_clap)
    link_recordings(project.session, path)
    driver.window.projects.open_project(project.path)
    driver.wait_until_idle()
    driver.press_keys("Ctrl+5")
    driver.review.scan_button.click()
    driver.wait_until_idle()
    assert "3 detections" in driver.message and get_tab_title(driver) == "Review (3)"
    driver.press_keys("Return")
    assert sum(driver.example_counts.values()) == 16 and list_verdicts(driver).count("") == 2
