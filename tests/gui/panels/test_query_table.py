import csv

import pytest
from PySide6.QtCore import Qt

from tests.support import sounds


def read_rows(user):
    model = user.queries.model
    return [[model.index(r, c).data() for c in range(4)] for r in range(model.rowCount())]


def sort_rows(user, column):
    user.queries.table.sortByColumn(column, Qt.SortOrder.AscendingOrder)
    user.wait_until_idle()


def test_the_demo_s_clips_are_labelled_or_rejected(demo_driver):
    labels = {row[0]: row[1] for row in read_rows(demo_driver)}
    assert labels["bd_klub"] == "Kick drum" and labels["misc_crow"] == "None of these"


def test_rejected_clips_sort_first_by_confidence(demo_driver):
    sort_rows(demo_driver, 2)
    assert read_rows(demo_driver)[0][1] == "None of these"


def test_each_key_answers_one_row_and_advances(demo_driver, tmp_path):
    demo_driver.select_clip("bd_klub")
    demo_driver.press_keys("Ctrl+4", "Return", "3", "E")
    first, second, *_ = read_rows(demo_driver)
    assert first[1:3] == ["Kick drum", "Confirmed"] and second[1:3] == ["Snare", "Confirmed"]
    assert demo_driver.example_counts["Kick drum"] == 6
    with demo_driver.save_as("export.table", tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        statuses = [row["status"] for row in csv.DictReader(file)]
    assert statuses == ["confirmed"] * 2 + ["predicted"] * 6


def test_a_long_name_keeps_its_end_and_is_whole_in_the_tooltip(project_driver, tmp_path, rng):
    name = "2026-04-12 north meadow recorder 0017.wav"
    project_driver.drop_paths(
        project_driver.queries, sounds.write_wav(tmp_path / name, sounds.make_clap(rng))
    )
    index = project_driver.queries.model.index(0, 0)
    assert len(index.data()) <= 20 and index.data().endswith("0017")
    assert name in index.data(Qt.ItemDataRole.ToolTipRole)


def test_a_dropped_clip_scores_as_in_the_api(project_driver, project, tmp_path, rng):
    samples = sounds.make_clap(rng) + sounds.make_thump(rng)[:9600]
    project_driver.drop_paths(
        project_driver.map, path := sounds.write_wav(tmp_path / "q.wav", samples)
    )
    expected = list(project.classify(path)[0].probabilities.values())
    assert project_driver.workspace.analysis.scores.probabilities[0] == pytest.approx(
        expected, abs=1e-4
    )
