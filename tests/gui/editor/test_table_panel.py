from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from tests.support import sounds


def get_column(survey, heading):
    model = survey.table.model
    headings = [model.headerData(i, Qt.Orientation.Horizontal) for i in range(model.columnCount())]
    column = headings.index(heading)
    return [model.index(row, column).data() for row in range(model.rowCount())]


def click_row(survey, row):
    view = survey.table.view
    survey.click(view.viewport(), view.visualRect(survey.table.model.index(row, 0)).center())
    survey.wait_until_idle()


def test_rows_show_site_start_and_state(survey):
    assert get_column(survey, "Name") == ["a.wav", "b.wav", "a.wav"]
    assert get_column(survey, "Site") == ["north", "north", "pond"]
    assert get_column(survey, "Start") == ["2026-04-12 05:00:00", "2026-04-13 05:00:00", "—"]
    assert get_column(survey, "Scan") == ["Not scanned"] * 3


def test_zero_is_counted_only_after_a_scan(survey):
    assert get_column(survey, "Frog") == ["1", "", ""]
    survey.store_detections((2, 1, "Frog", 0.99), (2, 4, "Frog", 0.99), (2, 6, "Frog", 0.01))
    assert get_column(survey, "Frog") == ["1", "0", "2"]


def test_sorting_by_count_keeps_the_selection(survey):
    survey.store_detections((2, 1, "Frog", 0.99), (2, 4, "Frog", 0.99))
    header = survey.table.view.horizontalHeader()
    for _ in range(2):
        survey.click(header.viewport(), QPoint(header.sectionViewportPosition(5) + 20, 8))
    assert get_column(survey, "Frog") == ["2", "1", "0"]
    assert survey.table.view.currentIndex().row() == 1
    assert survey.table.list_selected() == survey.snapshot.timeline_recordings[:1]


@pytest.mark.parametrize(
    ("text", "expected"), [("A.WAV", ["north", "pond"]), ("a.wav 04-12", ["north"]), ("zz", [])]
)
def test_text_filter(survey, text, expected):
    QTest.keyClicks(survey.table.search, text)
    assert get_column(survey, "Site") == expected


def test_clicking_a_row_opens_it_and_clears_the_selection(survey):
    survey.press_keys("Ctrl+Right")
    click_row(survey, 2)
    assert survey.panel.title.text() == "a.wav · pond"
    assert survey.selected_span is None


def test_page_down_opens_the_next_recording_while_the_table_is_collapsed(survey):
    height = survey.panel.canvas.height()
    survey.press_keys("R", "PgDown")
    assert survey.panel.canvas.height() > height + 50
    assert survey.panel.title.text() == "b.wav · north"


def test_bulk_edit_sets_the_site_and_shifts_known_start_times(survey):
    survey.table.view.selectAll()
    survey.trigger_menu_item(survey.table.menu, "Edit")
    survey.dialog.site.setText("ridge")
    survey.dialog.shift.setValue(-1.5)
    survey.dialog.apply.click()
    assert get_column(survey, "Start") == ["—", "2026-04-12 03:30:00", "2026-04-13 03:30:00"]
    assert get_column(survey, "Name") == ["pond/a.wav", "north/a.wav", "b.wav"]


@pytest.mark.parametrize("text", ["12/04/2026 05:00", "2026-04-12"])
def test_ambiguous_start_time_is_refused(survey, text):
    before = survey.snapshot
    survey.table.edit_selected()
    survey.dialog.start_time.setText(text)
    survey.dialog.apply.click()
    assert "must have the form" in survey.dialog.status.text()
    assert survey.snapshot is before


def test_delete_removes_the_row_and_undo_restores_it(survey):
    click_row(survey, 1)
    path = Path(survey.editor.recording.path)
    survey.press_keys("Del")
    assert get_column(survey, "Name") == ["a.wav", "a.wav"]
    assert path.exists()
    survey.press_keys("Ctrl+Z")
    assert len(get_column(survey, "Name")) == 3


def test_removing_every_recording_shows_the_empty_state(survey):
    survey.table.view.selectAll()
    survey.trigger_menu_item(survey.table.menu, "Remove")
    assert not survey.panel.isVisible()
    assert survey.editor.recording is None


def test_missing_file_offers_relinking(survey, tmp_path):
    (tmp_path / "audio").rename(tmp_path / "moved")
    survey.press_keys("Ctrl+1", "Ctrl+3")
    assert get_column(survey, "Scan") == ["File missing"] * 3
    assert survey.panel.relink.isVisible() and not survey.panel.accept_changed.isVisible()
    survey.importing.relink_recordings(tmp_path / "moved")
    survey.wait_until_idle()
    assert get_column(survey, "Scan") == ["Not scanned"] * 3
    assert not survey.panel.problem.isVisible()


def test_changed_file_is_not_drawn_and_offers_acceptance(survey, rng):
    sounds.write_wav(Path(survey.snapshot.timeline_recordings[1].path), sounds.make_rain(rng))
    survey.press_keys("Ctrl+1", "Ctrl+3", "PgDown")
    assert get_column(survey, "Scan")[1] == "File changed"
    assert survey.editor.spectrogram.build_layers(survey.editor.viewport, 100, 100) == []
    assert survey.panel.accept_changed.isVisible()
