import pytest

from protolab.common.errors import ProjectError
from protolab.services.annotation import answers, validation
from protolab.services.annotation.interval_metrics import IntervalMetrics, compute_interval_metrics
from protolab.services.annotation.scripted_validation import validate_class
from protolab.services.scanning.results import DetectionReader
from tests.support.surveys import open_silent_survey, store_run

# The detections at 0.85 are right, and those at 0.55 are wrong.
ROWS = [(index % 3, 2 * index, "Frog", 0.85 if index < 60 else 0.55) for index in range(100)]


@pytest.fixture
def session(tmp_path):
    with open_silent_survey(tmp_path / "survey") as session:
        store_run(session, [*ROWS, (0, 3590, "Frog", 0.999)])
        yield session


def get_frog(session):
    return session.snapshot.classes_by_name["Frog"]


def load_sample(session, **options):
    return validation.load_sample(DetectionReader(session), get_frog(session).id, **options)


def answer_sample(session, count):
    items = validation.list_sampled_items(DetectionReader(session), load_sample(session), count)
    with session.document.edit("Answer") as transaction:
        for item in items:
            answers.answer_item(transaction, item, get_frog(session) if item.score > 0.8 else None)


def save_threshold(session):
    with session.document.edit("Save") as transaction:
        return validation.save_threshold(transaction, load_sample(session), 0.9)


def get_saved(session):
    status = DetectionReader(session).get_status()
    return validation.get_validated_threshold(get_frog(session), status)


def test_the_examples_own_detections_are_not_sampled(session):
    assert load_sample(session).detection_count == len(ROWS)


def test_no_precision_is_estimated_from_teaching_answers(session):
    item = validation.list_sampled_items(DetectionReader(session), load_sample(session), 1)[0]
    with session.document.edit("Teach") as transaction:
        answers.accept_item(transaction, type(item).from_detection(item.detection))
    assert load_sample(session).curve == []


def test_a_threshold_needs_enough_answers(session):
    answer_sample(session, 10)
    with pytest.raises(ProjectError, match="10 answers so far"):
        save_threshold(session)
    answer_sample(session, 50)
    assert save_threshold(session).threshold == get_frog(session).threshold == 0.8
    assert get_saved(session).target_precision == 0.9


def test_a_sampled_run_stays_frozen_when_the_detector_changes(session):
    answer_sample(session, 60)
    save_threshold(session)
    before = load_sample(session)
    store_run(session, ROWS[:5], "second")
    after = load_sample(session)
    assert after.curve == before.curve and not after.is_current and get_saved(session) is None
    assert load_sample(session, use_latest_run=True).detection_count == 5
    with pytest.raises(ProjectError, match="detector has changed"):
        save_threshold(session)


def test_a_threshold_that_is_moved_is_no_longer_validated(session):
    answer_sample(session, 60)
    save_threshold(session)
    with session.document.edit("Threshold") as transaction:
        transaction.update(get_frog(session), threshold=0.5)
    assert get_saved(session) is None


def test_interval_metrics_count_only_reviewed_audio_and_no_examples(session):
    recording, class_id = session.snapshot.timeline_recordings[0], get_frog(session).id
    assert compute_interval_metrics(DetectionReader(session), class_id) is None
    with session.document.edit("Mark") as transaction:
        for start, end in ((0, 20), (3580, 3600)):
            transaction.add_reviewed_interval(recording, start, end, class_id=class_id)
        for start in (0, 6.2, 9):  # The detections are at 0, 6, 12 and 18.
            transaction.add_annotation(recording, start, start + 1, class_id=class_id)
    metrics = compute_interval_metrics(DetectionReader(session), class_id)
    assert metrics == IntervalMetrics(2, annotation_count=3, detection_count=4, match_count=2)
    assert (metrics.precision, metrics.recall) == (0.5, 2 / 3)


def test_a_program_can_give_the_verdicts(session):
    curve = validate_class(session, "Frog", lambda event: event.confidence > 0.8, 100, 0.9)
    assert [(item.threshold, item.precision) for item in curve] == [(0.5, 0.6), (0.8, 1)]
    assert get_frog(session).threshold == 0.8 and validate_class(session, "Frog") == curve
