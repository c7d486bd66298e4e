import csv
import errno
from copy import replace
from datetime import timedelta
from pathlib import Path

import pytest

from protolab.common.errors import OutputError
from protolab.outputs.event_log import EventLog


@pytest.fixture
def locked_names(monkeypatch):
    """Names of files that behave as on Windows while another program has them open."""
    names = set()

    def add_lock_check(method):
        def check_lock(path, *arguments, **options):
            if path.name in names:
                raise PermissionError(errno.EACCES, "Permission denied")
            return method(path, *arguments, **options)

        return check_lock

    for name in ("open", "unlink"):
        monkeypatch.setattr(Path, name, add_lock_check(getattr(Path, name)))
    return names


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def log_events(log, trigger, seconds):
    for second in seconds:
        log.send_event_end(replace(trigger, time=trigger.time + timedelta(seconds=second)))


def test_only_the_newest_audio_is_kept(tmp_path, trigger):
    log_events(EventLog(tmp_path, 0.1), trigger, range(6))
    audio_names = [row["audio"] for row in read_rows(tmp_path / "events/events.csv")]
    assert len(audio_names) == 6
    assert sorted(path.name for path in tmp_path.glob("events/*.wav")) == audio_names[-2:]


def test_label_is_not_a_spreadsheet_formula(tmp_path, trigger):
    EventLog(tmp_path, 0).send_event_end(trigger)
    assert read_rows(tmp_path / "events/events.csv")[0]["label"] == f"'{trigger.sound_class.name}"


def test_simultaneous_events_have_separate_audio(tmp_path, trigger):
    log_events(EventLog(tmp_path, 1), trigger, [0, 0])
    assert len(list(tmp_path.glob("events/*.wav"))) == 2


@pytest.fixture
def locked_log(tmp_path, trigger, locked_names):
    """A log with two rows that could not be written."""
    log = EventLog(tmp_path, 1)
    locked_names.add("events.csv")
    for second in range(2):
        with pytest.raises(OutputError, match="Close any program"):
            log_events(log, trigger, [second])
    return log


def test_rows_are_written_once_the_lock_is_released(tmp_path, locked_log, locked_names):
    locked_names.clear()
    assert locked_log.poll_status()
    assert len(read_rows(tmp_path / "events/events.csv")) == 2


def test_rows_go_to_a_separate_file_if_still_locked_at_close(tmp_path, locked_log):
    locked_log.close()
    (path,) = tmp_path.glob("events/events-*.csv")
    assert len(read_rows(path)) == 2


def test_locked_audio_is_skipped_by_eviction(tmp_path, trigger, locked_names):
    log = EventLog(tmp_path, 0.1)
    log_events(log, trigger, [0])
    locked_names.update(path.name for path in tmp_path.glob("events/*.wav"))
    log_events(log, trigger, [1, 2, 3])
    audio_names = [row["audio"] for row in read_rows(tmp_path / "events/events.csv")]
    assert sorted(path.name for path in tmp_path.glob("events/*.wav")) == audio_names[::3]
