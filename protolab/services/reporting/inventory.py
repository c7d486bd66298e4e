"""The table of a project's recordings."""

from protolab.domain.snapshot import Snapshot
from protolab.services.reporting.tables import ReportRow
from protolab.services.scanning.results import DetectionReader
from protolab.services.session import Session


def list_recordings(session: Session, snapshot: Snapshot) -> list[ReportRow]:
    """Return each timeline recording's metadata, scan state and event counts by class name."""
    reader = DetectionReader(session, snapshot)
    status, counts = reader.get_status(), reader.count_events()
    return [
        ReportRow(
            path=recording.path,
            site=recording.site,
            start_time=recording.start_time or None,
            duration_seconds=recording.duration_seconds / recording.time_expansion,
            scan_state=status.get_state(recording.id),
            counts={snapshot.classes[key].name: each[recording.id] for key, each in counts.items()},
        )
        for recording in snapshot.timeline_recordings
    ]
