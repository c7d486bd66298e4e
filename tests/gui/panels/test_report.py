import pytest
from PySide6.QtWidgets import QFileDialog

from protolab import Project
from protolab.gui.panels.report.view import ReportView
from tests.support.surveys import open_silent_survey, store_run


@pytest.fixture
def report_view(driver, tmp_path):
    with open_silent_survey(tmp_path / "survey") as session:
        store_run(session, [(0, 10, "Frog", 0.9), (1, 10, "Frog", 0.9), (1, 20, "Owl", 0.1)])
    driver.window.projects.open_project(tmp_path / "survey")
    driver.wait_until_idle()
    driver.window.registry.trigger("view.report")
    view = driver.window.findChild(ReportView)
    driver.wait_until(lambda: view.table.model().rowCount())
    return view


def read_rows(view):
    model = view.table.model()
    return [
        [model.data(model.index(row, column)) for column in range(model.columnCount())]
        for row in range(model.rowCount())
    ]


def test_table_has_effort_and_zero_counts_by_site(report_view):
    assert read_rows(report_view) == [["north", "2:00:00", "3", "1"], ["pond", "1:00:00", "0", "0"]]


def test_site_filter_restricts_the_table(driver, report_view):
    driver.choose_option(report_view.site_filter, "pond")
    driver.wait_until(lambda: len(read_rows(report_view)) == 1)
    assert read_rows(report_view) == [["pond", "1:00:00", "0", "0"]]


def test_export_equals_that_of_the_api(driver, report_view, tmp_path, monkeypatch):
    window_path, api_path = tmp_path / "window.csv", tmp_path / "api.csv"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(window_path), ""))
    driver.trigger_menu_item(report_view.export_button.menu(), "Counts as CSV…")
    driver.wait_until(window_path.exists)
    with Project.open(tmp_path / "survey") as project:
        project.report(by=["site"], out=api_path)
    assert window_path.read_bytes() == api_path.read_bytes()
