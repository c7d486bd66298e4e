from dataclasses import replace

import pytest

from protolab.common.errors import ProjectError
from protolab.domain.selection import Span
from protolab.services.annotation import answers
from protolab.services.annotation.answers import Answer
from protolab.services.annotation.labelling import confirm_annotations
from protolab.services.annotation.review_items import ReviewItem
from protolab.services.scanning.results import DetectionFilter, DetectionReader
from tests.services.import_export.label_project import open_label_project
from tests.support.surveys import import_detections, open_silent_survey, store_run


@pytest.fixture
def session(tmp_path):
    with open_silent_survey(tmp_path / "survey") as session:
        store_run(session, [(1, 10, "Frog", 0.9), (1, 10, "Owl", 0.8)])
        yield session


def list_items(session):
    detections = DetectionReader(session).list_page(DetectionFilter(), "confident", 0, None)
    return [*map(ReviewItem.from_detection, detections)]


def apply(session, function, *arguments):
    with session.document.edit("Answer") as transaction:
        return function(transaction, *arguments)


def get_class(session, name):
    return session.snapshot.classes_by_name[name]


def list_new_annotations(session):
    return list(session.snapshot.annotations.values())[2:]


def test_accepting_adds_an_example_and_leaves_other_classes_pending(session):
    frog, owl = list_items(session)
    annotation = apply(session, answers.accept_item, frog)
    assert (annotation.is_example, annotation.origin) == (True, "reviewed")
    assert annotation.detection_score == 0.9 and list_items(session) == [owl]


def test_rejecting_adds_a_verdict_and_no_background_class(session):
    frog, owl = list_items(session)
    apply(session, answers.answer_item, frog, None)
    (verdict,) = session.snapshot.validations.values()
    assert (verdict.is_correct, verdict.sampling) == (False, "ranked")
    assert not list_new_annotations(session) and len(session.snapshot.classes) == 2
    assert list_items(session) == [owl]
    assert answers.get_answer(session.snapshot, frog) == Answer(None)


def test_correcting_rejects_the_claim_and_labels_the_span(session):
    frog, _ = list_items(session)
    annotation = apply(session, answers.answer_item, frog, get_class(session, "Owl"))
    (verdict,) = session.snapshot.validations.values()
    assert (verdict.class_id, verdict.is_correct) == (frog.class_id, False)
    assert annotation.detection_score is None and list_items(session) == []
    assert answers.get_answer(session.snapshot, frog) == Answer(annotation.class_id)


def test_a_second_answer_replaces_the_first(session):
    frog, _ = list_items(session)
    apply(session, answers.accept_item, frog)
    apply(session, answers.answer_item, frog, None)
    assert [item.is_correct for item in session.snapshot.validations.values()] == [False]
    assert not list_new_annotations(session)


def test_a_sampled_answer_adds_no_example(session):
    frog = replace(list_items(session)[0], is_sampled=True)
    assert not apply(session, answers.accept_item, frog).is_example
    assert [item.sampling for item in session.snapshot.validations.values()] == ["stratified"]


def test_rejecting_a_detection_withdraws_its_bulk_acceptance(session):
    frog = list_items(session)[0]
    apply(session, answers.accept_in_bulk, [frog])
    apply(session, answers.answer_item, replace(frog, is_sampled=True), None)
    assert not list_new_annotations(session)


def test_accepting_follows_a_renamed_class(session):
    frog, _ = list_items(session)
    with session.document.edit("Rename") as transaction:
        transaction.rename_class(get_class(session, "Frog"), "Toad")
    assert session.snapshot.get_label(apply(session, answers.accept_item, frog)) == "Toad"
    assert "Frog" not in session.snapshot.classes_by_name


def test_accepting_does_not_recreate_a_deleted_class(session):
    items = list_items(session)
    with session.document.edit("Delete") as transaction:
        transaction.delete_class(get_class(session, "Frog"))
    with pytest.raises(ProjectError, match="deleted"):
        apply(session, answers.accept_item, items[0])
    apply(session, answers.accept_in_bulk, items)
    assert list(session.snapshot.classes_by_name) == ["Owl"]


def test_bulk_acceptance_uses_edited_bounds_and_adds_no_examples(session):
    frog, owl = list_items(session)
    moved = replace(frog, span=replace(frog.span, start=10.9, end=12, low_hz=100, high_hz=900))
    apply(session, answers.accept_in_bulk, [moved, owl])
    first, second = list_new_annotations(session)
    assert Span.from_annotation(first) == moved.span and list_items(session) == []
    assert (second.origin, second.is_example, second.detection_score) == ("bulk", False, 0.8)


def test_bulk_acceptance_takes_an_event_of_two_runs_once(session):
    store_run(session, [(0, 10, "Frog", 0.9)], "second")
    import_detections(session, [(10.1, "Frog", 0.7), (50, "Robin", 0.9)])
    assert [item.score for item in answers.select_for_bulk(list_items(session))] == [0.9]


def test_a_search_similarity_is_not_stored_as_a_score(session):
    span = Span(session.snapshot.timeline_recordings[0].id, 1, 2)
    item = ReviewItem(span, similarity=0.65)
    annotation = apply(session, answers.answer_item, item, get_class(session, "Owl"))
    assert annotation.detection_score is None and not session.snapshot.validations


def test_an_imported_label_stays_with_the_class_that_accepting_it_created(session):
    import_detections(session, [(100, "Robin", 0.99), (110, "Robin", 0.98)])
    annotation = apply(session, answers.accept_item, list_items(session)[0])
    with session.document.edit("Rename") as transaction:
        transaction.rename_class(get_class(session, "Robin"), "Erithacus")
    second = list_items(session)[0]
    assert (second.score, second.class_id) == (0.98, annotation.class_id)


def test_rejecting_an_imported_label_creates_no_class(session):
    import_detections(session, [(100, "Robin", 0.99)])
    apply(session, answers.answer_item, list_items(session)[0], None)
    assert len(list_items(session)) == len(session.snapshot.classes) == 2


def test_changing_an_answer_keeps_the_label_of_another_class_on_the_same_span(session):
    frog, owl = list_items(session)
    apply(session, answers.accept_item, frog)
    apply(session, answers.accept_item, owl)
    apply(session, answers.answer_item, frog, None)
    assert [*map(session.snapshot.get_label, list_new_annotations(session))] == ["Owl"]
    assert answers.get_answer(session.snapshot, frog) == Answer(None)


def test_answers_to_an_imported_prediction_of_a_clip_label_that_clip(tmp_path):
    with open_label_project(tmp_path) as labels:
        labels.write_recording(duration_seconds=1)
        labels.import_text("path,label,score\na.wav,wren,0.9")
        session = labels.project.session
        session.document.lock()
        (item,) = list_items(session)
        apply(session, answers.accept_item, item)
        assert (labels.project.classes, session.snapshot.queries) == ({"wren": 1}, [])
        apply(session, answers.answer_item, item, None)
        assert (labels.project.classes, len(session.snapshot.queries)) == ({"wren": 0}, 1)


def test_confirming_a_bulk_label_makes_it_reviewed(session):
    apply(session, answers.accept_in_bulk, list_items(session)[:1])
    apply(session, confirm_annotations, list_new_annotations(session), lambda _: None)
    assert [each.origin for each in list_new_annotations(session)] == ["reviewed"]
