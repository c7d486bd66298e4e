import re

import numpy as np
import pytest

from protolab.common.errors import InvalidValueError, ProjectError
from protolab.domain.records import Recording
from protolab.domain.snapshot import Snapshot
from protolab.domain.transaction import Transaction

RECORDING = Recording(1, "digest", "/a.wav", "", 60.0, 48_000, on_timeline=True)


@pytest.fixture
def transaction():
    return Transaction(Snapshot.from_records([RECORDING]))


def commit(transaction):
    return transaction.snapshot.apply_changes(transaction.build_change_set())


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"sensitivity": 1.5}, "sensitivity must be between 0 and 1, got 1.5."),
        ({"sensitivity": float("nan")}, "sensitivity must be between 0 and 1, got nan."),
        ({"osc_port": 1.5}, "osc_port must be an integer between 1 and 65535, got 1.5."),
        ({"osc": "yes"}, "osc must be True or False, got 'yes'."),
        ({"osc_stream": "bogus"}, "osc_stream must be one of '', 'protolab', 'wekinator', got"),
        ({"time_scale": "bogus"}, "time_scale must be one of"),
    ],
)
def test_invalid_setting_is_named_with_its_value(transaction, values, message):
    with pytest.raises(InvalidValueError, match=re.escape(message)):
        transaction.update_settings(**values)


def test_numpy_scalars_are_stored_as_floats(transaction):
    annotation = transaction.add_annotation(RECORDING, np.float32(1), np.float64(2))
    assert (type(annotation.start), type(annotation.end)) == (float, float)


def test_reversed_interval_is_refused(transaction):
    with pytest.raises(InvalidValueError, match="start must not exceed end"):
        transaction.add_annotation(RECORDING, 2, 1)


def test_deleted_class_cannot_be_assigned(transaction):
    sound_class = transaction.add_class("a")
    transaction.delete_class(sound_class)
    with pytest.raises(ProjectError, match="deleted"):
        transaction.add_annotation(RECORDING, 1, 2, class_id=sound_class.id)


def test_merging_drops_the_negatives_of_both_classes(transaction):
    classes = [transaction.add_class(name) for name in "ab"]
    for sound_class in classes:
        transaction.add_annotation(RECORDING, 1, 2, class_id=sound_class.id)
        transaction.add_validation(RECORDING, 3, 4, class_id=sound_class.id, is_correct=False)
        transaction.add_reviewed_interval(RECORDING, 0, 9, class_id=sound_class.id)
    transaction.merge_class(*classes)
    snapshot = commit(transaction)
    assert [snapshot.get_label(region) for region in snapshot.iter_regions()] == ["b", "b"]


def test_deleting_a_recording_deletes_its_regions(transaction):
    class_id = transaction.add_class("a").id
    transaction.add_annotation(RECORDING, 1, 2, class_id=class_id)
    transaction.add_validation(RECORDING, 3, 4, class_id=class_id, is_correct=True)
    transaction.add_reviewed_interval(RECORDING, 0, 9, class_id=class_id)
    deletion = Transaction(commit(transaction))
    deletion.delete_recording(RECORDING)
    assert list(commit(deletion).iter_regions()) == []


def test_clip_of_a_live_negative_is_deleted_with_its_class(transaction):
    clip = transaction.add_recording(Recording(2, "other", "heard", f"{'0' * 32}.wav", 1.0, 48_000))
    claimed, other = transaction.add_class("a"), transaction.add_class("b")
    transaction.add_validation(clip, 0, 1, class_id=claimed.id, is_correct=False)
    deletion = Transaction(commit(transaction))
    deletion.delete_class(other)
    assert clip.id in commit(deletion).recordings
    deletion.delete_class(claimed)
    assert clip.id not in commit(deletion).recordings


def test_unchanged_collections_are_shared_between_snapshots(transaction):
    transaction.add_class("a")
    assert commit(transaction).recordings is transaction.snapshot.recordings
