import pytest

from protolab.services.scanning.results import DetectionFilter, DetectionReader
from tests.support.surveys import import_detections, open_silent_survey, store_run

ROWS = [(0, 10, "Frog", 0.9), (0, 20, "Frog", 0.3), (1, 10, "Owl", 0.6), (2, 30, "Frog", 0.5)]


@pytest.fixture
def session(tmp_path):
    with open_silent_survey(tmp_path / "survey") as session:
        store_run(session, ROWS)
        yield session


def get_class(session, name):
    return session.snapshot.classes_by_name[name]


def list_scores(session, order="confident", **criteria):
    reader, criteria = DetectionReader(session), DetectionFilter(**criteria)
    detections = reader.list_page(criteria, order, 0, 100)
    assert reader.count_detections(criteria).total() == len(detections)
    return [item.score for item in detections]


def annotate(session, start, end, name, **values):
    with session.document.edit("Label") as transaction:
        recording, class_id = session.snapshot.timeline_recordings[0], get_class(session, name).id
        transaction.add_annotation(recording, start, end, class_id=class_id, **values)


def test_detections_count_from_their_class_threshold(session):
    assert list_scores(session) == [0.9, 0.6, 0.5]
    with session.document.edit("Threshold") as transaction:
        transaction.update(get_class(session, "Frog"), threshold=0.25)
        transaction.update_settings(sensitivity=0.3)
    assert list_scores(session) == [0.9, 0.5, 0.3]


def test_filters_select_by_class_site_and_score(session):
    assert list_scores(session, class_id=get_class(session, "Owl").id) == [0.6]
    assert list_scores(session, site="pond") == [0.5]
    assert list_scores(session, min_score=0.3, max_score=0.5) == [0.5, 0.3]


def test_uncertain_order_starts_at_the_threshold_on_both_sides(session):
    assert list_scores(session, "uncertain", min_score=0) == [0.5, 0.6, 0.3, 0.9]


@pytest.mark.parametrize("order", ["uncertain", "confident"])
@pytest.mark.parametrize("recording_count", [3, 250])
def test_pages_partition_the_detections_despite_ties(tmp_path, rng, order, recording_count):
    with open_silent_survey(tmp_path / "large", [""] * recording_count) as session:
        rows = [
            (rng.integers(recording_count), 2 * index, name, rng.integers(1, 10) / 10)
            for index, name in enumerate(["Frog", "Owl"] * 50)
        ]
        store_run(session, rows)
        reader, criteria = DetectionReader(session), DetectionFilter(min_score=0)
        pages = [reader.list_page(criteria, order, offset, 24) for offset in range(0, 100, 24)]
        assert [item for page in pages for item in page] == reader.list_page(
            criteria, order, 0, 100
        )
        assert len({item.id for page in pages for item in page}) == 100


def test_a_label_hides_only_detections_of_its_class(session):
    annotate(session, 0, 60, "Owl")
    assert 0.9 in list_scores(session)
    annotate(session, 0, 60, "Frog")
    assert list_scores(session) == [0.6, 0.5]
    assert 0.9 in list_scores(session, include_answered=True)


def test_a_label_that_barely_overlaps_does_not_hide_a_detection(session):
    annotate(session, 10.8, 12, "Frog")
    assert 0.9 in list_scores(session)


def test_events_are_counted_once_and_rejections_not_at_all(session):
    first, second, third = session.snapshot.recordings.values()
    frog, owl = get_class(session, "Frog").id, get_class(session, "Owl").id
    annotate(session, 10, 11, "Frog")
    with session.document.edit("Reject") as transaction:
        transaction.add_validation(second, 10, 11, class_id=owl, is_correct=False)
    counts = DetectionReader(session).count_events()
    assert counts == {frog: {first.id: 2, third.id: 1}, owl: {first.id: 1}}
    recording_ids, starts = DetectionReader(session).list_event_starts([third.id])[frog]
    assert (recording_ids.tolist(), starts.tolist()) == ([third.id], [30])


def test_each_recording_has_the_results_of_its_latest_run(session):
    store_run(session, [(0, 10, "Frog", 0.8)], "second", recording_indexes=[0])
    assert list_scores(session) == [0.8, 0.6, 0.5]
    status = DetectionReader(session).get_status()
    states = [*map(status.get_state, session.snapshot.recordings)]
    assert states == ["scanned", "outdated", "outdated"]


def test_a_superseded_run_is_deleted(session):
    run = store_run(session, ROWS[:1], "second")
    store = session.document.detections
    assert store.list_scan_runs() == [run]
    with store.read_connection() as connection:
        assert connection.execute("SELECT count(*) FROM detections").fetchone() == (1,)


def test_deleting_a_class_hides_its_detections_until_undone(session):
    with session.document.edit("Delete") as transaction:
        transaction.delete_class(get_class(session, "Frog"))
    assert list_scores(session) == [0.6]
    list(session.document.undo())
    assert list_scores(session) == [0.9, 0.6, 0.5]


def test_imported_detections_are_listed_whatever_their_label_and_score(session):
    import_detections(session, [(100, "Owl", 0.2), (110, "Robin", 7.5), (120, "Robin", None)])
    assert list_scores(session, source="imported") == [7.5, 0.2, None]
    assert list_scores(session, source="imported", min_score=1) == [7.5]
    assert DetectionReader(session).count_events()[get_class(session, "Owl").id].total() == 2


def test_an_imported_label_finds_a_class_that_is_added_later(session):
    import_detections(session, [(110, "Robin", 0.7), (120, "Wren", 0.8)])
    with session.document.edit("Add") as transaction:
        robin = transaction.add_class("Robin")
    assert list_scores(session, class_id=robin.id) == [0.7]
    annotate(session, 110, 111, "Robin")
    assert list_scores(session, source="imported") == [0.8]


def test_counts_equal_the_listed_detections_whatever_is_answered(tmp_path, rng):
    with open_silent_survey(tmp_path / "large", ["north"] * 8 + ["pond"] * 2) as session:
        rows = [(rng.integers(10), index, "Frog", rng.integers(1, 10) / 10) for index in range(90)]
        store_run(session, rows)
        store_run(session, [(3, 5, "Owl", 0.7)], "second", recording_indexes=[3])
        annotate(session, 0, 40, "Frog")
        with session.document.edit("Remove") as transaction:
            transaction.delete_recording(session.snapshot.timeline_recordings[1])
        expected = [
            score
            for index, start, _, score in rows
            if score >= 0.5 and index not in (1, 3, 8, 9) and not (index == 0 and start < 40)
        ]
        assert list_scores(session, site="north") == sorted([*expected, 0.7], reverse=True)


def test_imported_detections_follow_a_merge_of_their_class(session):
    import_detections(session, [(100, "Frog", 0.7), (200, "Toad", 0.6)])
    for name, target in (("Toad", "Frog"), ("Frog", "Owl")):
        with session.document.edit("Merge") as transaction:
            transaction.merge_class(transaction.get_or_add_class(name), get_class(session, target))
    assert list_scores(session, source="imported", class_id=get_class(session, "Owl").id) == [
        0.7,
        0.6,
    ]


def test_query_count_does_not_grow_with_the_imported_runs(session):
    statement_counts = []
    for _ in range(3):
        import_detections(session, [(100, "Frog", 0.7)])
        statements = []
        with session.document.detections.read_connection() as connection:
            connection.set_trace_callback(statements.append)
            assert len(list_scores(session, source="imported")) == len(statement_counts) + 1
        statement_counts.append(len(statements))
    assert len(set(statement_counts)) == 1
