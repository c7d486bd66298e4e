from contextlib import closing
from dataclasses import replace

import pytest

from protolab.domain.selection import Span
from protolab.viewmodels.review import PAGE_SIZE, ReviewViewModel
from protolab.viewmodels.scanning import ScanViewModel
from tests.support.surveys import open_silent_survey, store_run
from tests.support.workspace import WorkspaceHarness

ROWS = [(index % 3, 2 * index, "Frog", round(0.51 + index / 100, 2)) for index in range(30)]


def open_review(harness):
    harness.workspace.play_selection = lambda: None
    harness.scanning = ScanViewModel(harness.workspace)
    review = ReviewViewModel(harness.workspace, harness.scanning)
    harness.wait_until_idle()
    review.show_grid()
    harness.wait_until_idle()
    return review


@pytest.fixture
def survey(tmp_path):
    with open_silent_survey(tmp_path / "survey") as session:
        store_run(session, ROWS)
    with closing(WorkspaceHarness(tmp_path / "survey")) as harness:
        yield harness


@pytest.fixture
def review(survey):
    return open_review(survey)


def list_scores(review):
    return [item.score for item in review.items]


def list_new_annotations(survey):
    return list(survey.workspace.snapshot.annotations.values())[2:]


def rescore(survey, rows):
    store_run(survey.workspace.session, rows, "second")
    survey.scanning.reload_results()
    survey.wait_until_idle()


def test_detections_are_ordered_by_certainty(survey, review):
    scores = [row[3] for row in ROWS]
    assert list_scores(review) == scores[:PAGE_SIZE] and review.current_index == 0
    review.set_order("confident")
    survey.wait_until_idle()
    assert list_scores(review) == scores[::-1][:PAGE_SIZE]


def test_the_next_page_skips_nothing_after_answers(survey, review):
    review.answer(None)
    review.accept()
    survey.wait_until_idle()
    review.turn_page(is_forward=True)
    survey.wait_until_idle()
    assert list_scores(review) == [row[3] for row in ROWS[PAGE_SIZE:]]


def test_answering_a_whole_page_loads_the_next(survey, review):
    review.select_items(0, range(PAGE_SIZE))
    review.answer(None)
    survey.wait_until_idle()
    assert len(review.items) == review.total_count == 6 and review.current_index == 0


def test_the_title_counts_the_unanswered_tiles(survey, review):
    review.set_filter(site="pond")
    survey.wait_until_idle()
    review.accept()
    assert review.title == "Review (9)"
    survey.wait_until_idle()
    assert (review.title, review.page_count, len(review.items)) == ("Review (9)", 9, 10)


@pytest.mark.parametrize("answer_count", [1, PAGE_SIZE])
def test_enter_after_undo_accepts_the_restored_detection(survey, review, answer_count):
    last = review.items[answer_count - 1]
    for _ in range(answer_count):
        review.answer(None)
    survey.wait_until_idle()
    survey.workspace.undo()
    while survey.workspace.is_saving:
        survey.run_callbacks()
    review.accept()
    assert [*map(Span.from_annotation, list_new_annotations(survey))] == [last.span]


def test_a_dragged_detection_is_accepted_with_its_new_bounds(survey, review):
    span = replace(review.items[0].span, end=1.7)
    survey.workspace.select(span=span)
    review.selection.accept()
    survey.wait_until_idle()
    assert [*map(Span.from_annotation, list_new_annotations(survey))] == [span]
    assert review.total_count == len(ROWS) - 1


def test_bulk_acceptance_keeps_dragged_bounds_across_rescoring(survey, review):
    span = replace(review.items[0].span, start=0.3, end=1.4, low_hz=500, high_hz=900)
    review.selection.move_detection(span)
    review.select_items(5)
    rescore(survey, ROWS)
    review.accept_all()
    survey.wait_until_idle()
    spans = [*map(Span.from_annotation, list_new_annotations(survey))]
    assert len(spans) == len(ROWS) and span in spans and review.items == []


def test_drawing_another_span_does_not_move_the_detection(survey, review):
    survey.workspace.select(span=replace(review.items[0].span, start=0.2, end=0.8))
    assert review.selection.detection is None


def test_rescoring_leaves_the_selected_tile_in_place(survey, review):
    review.select_items(3)
    selected = review.items[3]
    rescore(survey, ROWS[10:15])
    assert review.selection.item == selected == review.items[review.current_index]
    assert review.total_count == len(review.items) == 6


def test_validating_saves_a_threshold_without_adding_examples(survey, review):
    review.set_source("sample")
    survey.wait_until_idle()
    while review.items:
        review.accept() if review.selection.item.score >= 0.65 else review.answer(None)
        survey.wait_until_idle()
    review.validation.save_threshold()
    assert survey.get_class("Frog").threshold == 0.65
    assert len(survey.workspace.snapshot.examples[survey.get_class("Frog").id]) == 1


def test_clips_are_listed_from_the_least_certain(harness):
    review = open_review(harness)
    scores = harness.workspace.analysis.scores
    rows = [harness.workspace.analysis.rows[item.annotation_id] for item in review.items]
    certainties = (scores.confidence * scores.familiarity**0.25)[rows].tolist()
    assert review.total_count == len(harness.workspace.snapshot.queries)
    assert len(certainties) > 5 and certainties == sorted(certainties)


def test_several_selected_clips_become_the_list(harness):
    review, ids = open_review(harness), list(harness.workspace.snapshot.annotations)[3:8]
    review.hide_grid()
    harness.workspace.select(ids)
    review.show_grid()
    harness.wait_until_idle()
    assert [item.annotation_id for item in review.items] == ids


def test_a_detection_can_be_corrected_to_a_new_class(survey, review):
    review.selection.label_as_new_class()
    survey.wait_until_idle()
    assert len(survey.workspace.snapshot.examples[survey.get_class("Class 1").id]) == 1
    assert review.total_count == len(ROWS) - 1
