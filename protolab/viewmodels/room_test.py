"""Test in my room, for the window."""

import threading
from collections.abc import Sequence
from pathlib import Path

from protolab.common.jobs import Job
from protolab.common.report import format_count
from protolab.services.monitoring import room_test
from protolab.services.monitoring.room_audio import read_room_file, record_room
from protolab.services.monitoring.room_results import FalseAlarm, RoomTestResult
from protolab.services.monitoring.room_test import MIN_ROOM_SECONDS, ROOM_STAGE
from protolab.viewmodels.monitoring import MonitoringViewModel
from protolab.viewmodels.workspace import Workspace

__all__ = ["MIN_ROOM_SECONDS", "ROOM_STAGE", "FalseAlarm", "RoomTestResult", "RoomTestViewModel"]


class RoomTestViewModel:
    """Its jobs are for `Workspace.model_worker`."""

    def __init__(self, workspace: Workspace, monitoring: MonitoringViewModel) -> None:
        self._workspace, self._monitoring = workspace, monitoring
        self._stop = threading.Event()

    def create_listening_job(self, duration_seconds: float) -> Job[RoomTestResult]:
        """Opens the microphone until `release_microphone`."""
        self._workspace.player.stop()
        self._stop = threading.Event()
        audio = record_room(self._monitoring.reserve_microphone(), duration_seconds, self._stop)
        return room_test.run_room_test(self._workspace.session, audio, duration_seconds)

    def create_file_job(self, path: Path) -> Job[RoomTestResult]:
        return room_test.run_room_test(self._workspace.session, read_room_file(path))

    def finish_listening(self) -> None:
        """Let the job continue with the audio that it has."""
        self._stop.set()

    def release_microphone(self) -> None:
        if not self._workspace.is_closed:
            self._monitoring.release_microphone()

    def play_false_alarm(self, false_alarm: FalseAlarm) -> None:
        excerpt = false_alarm.excerpt
        sound = excerpt.sound.slice_seconds(excerpt.start - 0.3, excerpt.end + 0.3)
        self._workspace.player.play(lambda: sound)

    def apply_thresholds(self, result: RoomTestResult) -> None:
        with self._workspace.edit("Thresholds") as transaction:
            room_test.apply_suggested_thresholds(transaction, result)

    def save_false_alarms(self, false_alarms: Sequence[FalseAlarm]) -> str:
        """Return a confirmation to show."""
        with self._workspace.edit("Add negatives") as transaction:
            room_test.add_false_alarms(transaction, self._workspace.media, false_alarms)
        negatives = format_count(len(false_alarms), "negative")
        return f"Saved {negatives}. Test again to measure the effect."
