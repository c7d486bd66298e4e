"""Writing the events of a scan as a label file."""

from collections.abc import Sequence
from pathlib import Path

from protolab.common.report import Report
from protolab.detection.interface import Event
from protolab.domain.snapshot import Snapshot
from protolab.services.import_export.label_export import export_events
from protolab.services.scanning.project_scan import FileEvent


def export_scan(
    events: Report[FileEvent],
    files: Sequence[Path],
    path: Path,
    format_name: str | None,
    snapshot: Snapshot,
) -> list[Path]:
    """`files` are all the inputs, so that the layout does not depend on what was found."""
    events_by_file: dict[Path, list[Event]] = {file: [] for file in files}
    for event in events:
        events_by_file.setdefault(Path(event.path), []).append(event)
    failed_paths = {Path(failure.path) for failure in events.failures}
    return export_events(events_by_file, path, format_name, snapshot, failed_paths)
