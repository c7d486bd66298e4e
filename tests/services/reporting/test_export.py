import json

import pytest

from protolab.services.reporting.counts import count_survey_events
from protolab.services.reporting.export import export_detection_history, export_report


@pytest.fixture
def counts(survey):
    return count_survey_events(survey, survey.snapshot)


def read_lines(path):
    return path.read_text(encoding="utf-8-sig").splitlines()


def test_long_table_has_counts_effort_and_presence(survey, counts, tmp_path):
    table, _ = export_report(counts, survey.snapshot, ["site"], tmp_path / "a.csv")
    assert read_lines(table) == [
        "site,label,count,recorded_seconds,present",
        "north,Frog,4,7200.0,1",
        "north,Owl,2,7200.0,1",
        "pond,Frog,0,3600.0,0",
        "pond,Owl,0,3600.0,0",
    ]


def test_detection_history_marks_occasions_without_effort(survey, counts, tmp_path):
    table, _ = export_detection_history(counts, survey.snapshot, 1, tmp_path / "a.csv")
    assert read_lines(table)[:3] == [
        "label,site,2026-04-12,2026-04-13,2026-04-14",
        "Frog,north,1,NA,0",
        "Frog,pond,0,NA,NA",
    ]


def test_settings_file_states_the_thresholds_and_replaces_nothing(survey, counts, tmp_path):
    (tmp_path / "a.settings.json").write_text("mine")
    _, settings = export_report(counts, survey.snapshot, ["site"], tmp_path / "a.csv")
    assert (tmp_path / "a.settings.json").read_text() == "mine"
    assert json.loads(settings.read_text())["classes"]["Frog"]["threshold"] == 0.5


def test_site_that_looks_like_a_formula_stays_text(survey, tmp_path):
    with survey.document.edit("Site") as transaction:
        transaction.update(survey.snapshot.timeline_recordings[2], site="=1+1")
    counts = count_survey_events(survey, survey.snapshot)
    table, _ = export_report(counts, survey.snapshot, ["site"], tmp_path / "a.csv")
    assert read_lines(table)[1].startswith("'=1+1,")
