import numpy as np
import pytest

from protolab.common.errors import ProtoLabError
from protolab.services.reporting.activity import compute_activity
from protolab.services.reporting.counts import count_survey_events
from protolab.services.reporting.tables import build_report_rows
from tests.support.surveys import open_silent_survey, store_run


def get_rows(session, *by, label="Frog", time_zone=None):
    rows = build_report_rows(count_survey_events(session, session.snapshot, time_zone), by)
    return [
        (*(row[key] for key in by), row.count, row.recorded_seconds)
        for row in rows
        if row.label == label
    ]


def update_recording(session, index, **values):
    with session.document.edit("Edit") as transaction:
        transaction.update(session.snapshot.timeline_recordings[index], **values)


def test_counts_and_effort_are_split_at_the_hour_and_zeros_are_kept(survey):
    assert get_rows(survey, "site", "hour") == [
        ("north", 5, 2, 1800),
        ("north", 6, 2, 1800),
        ("north", 23, 0, 3600),
        ("pond", 5, 0, 3600),
    ]


def test_time_zone_converts_only_times_with_an_offset(survey):
    assert get_rows(survey, "site", "date", "hour", label="Owl", time_zone="Europe/Oslo") == [
        ("north", "2026-04-12", 7, 0, 1800),
        ("north", "2026-04-12", 8, 1, 1800),
        ("north", "2026-04-15", 1, 1, 3600),
        ("pond", "2026-04-12", 5, 0, 3600),
    ]


def test_skipped_daylight_saving_hour_gets_no_effort(survey):
    update_recording(survey, 0, start_time="2026-03-29T00:30:00+00:00", site="spring")
    rows = get_rows(survey, "site", "hour", time_zone="Europe/Oslo")
    assert rows[-2:] == [("spring", 1, 2, 1800), ("spring", 3, 2, 1800)]


def test_time_expansion_shortens_the_effort(survey):
    update_recording(survey, 0, time_expansion=10.0)
    assert get_rows(survey, "date", "hour")[0] == ("2026-04-12", 5, 4, 360 + 3600)


def test_undated_recording_has_no_hour(survey):
    update_recording(survey, 0, start_time="")
    assert get_rows(survey, "hour")[-1] == (None, 4, 3600)


def test_rejected_detection_is_not_counted(survey):
    snapshot = survey.snapshot
    with survey.document.edit("Reject") as transaction:
        class_id = snapshot.classes_by_name["Frog"].id
        recording = snapshot.timeline_recordings[0]
        transaction.add_validation(recording, 10, 11, class_id=class_id, is_correct=False)
    assert get_rows(survey, "site")[0] == ("north", 3, 7200)


def test_unscanned_recording_is_no_effort_and_is_noted(tmp_path):
    with open_silent_survey(tmp_path / "survey") as session:
        with pytest.raises(ProtoLabError, match="not been scanned"):
            count_survey_events(session, session.snapshot)
        store_run(session, [], recording_indexes=[1])
        assert get_rows(session, "site") == [("north", 0, 3600)]
        assert "2 recordings" in count_survey_events(session, session.snapshot).notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_every_grouping_has_the_same_totals(survey, seed):
    rng = np.random.default_rng(seed)
    for index in range(3):
        minute, second = rng.integers(60, size=2)
        update_recording(survey, index, start_time=f"2026-12-31T23:{minute:02}:{second:02}")
    for by in (["site"], ["date", "hour"], ["recording"], ["hour", "site", "date"]):
        rows = get_rows(survey, *by)
        assert (sum(row[-2] for row in rows), sum(row[-1] for row in rows)) == (4, 10_800)


def test_activity_tells_zero_counts_from_no_effort(survey):
    rates = compute_activity(count_survey_events(survey, survey.snapshot).select("north", None))
    daily = rates.get_daily_rates()
    assert daily.shape == (3, 24) and (daily[0, 5], daily[2, 23]) == (4, 1)
    assert np.isfinite(daily).sum() == 3 and rates.get_hourly_rates()[0, 23] == 0


def test_class_that_was_not_scanned_for_has_no_zero_counts(survey):
    store = survey.document.detections
    (run,) = store.list_scan_runs()
    run.settings["classes"] = [{"class_id": survey.snapshot.classes_by_name["Frog"].id}]
    store.save_scans(run, [])
    counts = count_survey_events(survey, survey.snapshot)
    assert [each.name for each in counts.classes] == ["Frog"]
    assert "left out: Owl" in counts.notes[-1]


def test_recordings_of_one_name_are_told_apart_by_site(survey):
    for index in (1, 2):
        update_recording(survey, index, path="a.wav")
    assert [row[0] for row in get_rows(survey, "recording")] == [
        "0.wav",
        "north/a.wav",
        "pond/a.wav",
    ]
