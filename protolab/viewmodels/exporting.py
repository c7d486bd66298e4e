"""The window's exports, which run in the background."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from protolab.common.jobs import Job
from protolab.common.report import Report, format_count
from protolab.common.worker import Priority, as_job
from protolab.domain.snapshot import Snapshot
from protolab.services.import_export import clip_export, label_export, model_export
from protolab.services.import_export.query_table_export import export_query_table
from protolab.services.monitoring.midi_file import MidiFileRecorder
from protolab.storage import archive, library
from protolab.viewmodels.messages import build_report_message
from protolab.viewmodels.monitoring import MonitoringViewModel
from protolab.viewmodels.workspace import Workspace

if TYPE_CHECKING:
    from protolab.services.visualization.analysis import Analysis


class ExportViewModel:
    """Each export waits for the pending edits, and then writes one snapshot."""

    def __init__(self, workspace: Workspace, monitoring: MonitoringViewModel) -> None:
        self._workspace, self._monitoring = workspace, monitoring

    def export_query_table(self, path: Path, annotation_ids: list[int]) -> None:
        def start_export(analysis: Analysis) -> None:
            media = self._workspace.media
            job = as_job(
                lambda: export_query_table(analysis, media, annotation_ids, path), "Exporting"
            )
            self._submit_export(job, path)

        self._workspace.call_when_analysed(start_export)

    def export_labels(
        self, path: Path, format_name: str, include_predictions: bool, measure: bool = False
    ) -> None:
        """With `measure`, a CSV or Raven table also has peak frequencies and bandwidths."""
        workspace = self._workspace

        def show_summary(report: Report[Path]) -> None:
            text = " ".join([f"Wrote {path}.", *report.notes[:1]])
            workspace.message_posted.emit(build_report_message(text, report, None))

        def start_export(snapshot: Snapshot) -> None:
            job = label_export.export_labels(
                workspace.session,
                snapshot,
                path,
                format_name,
                include_predictions=include_predictions,
                measure=measure,
            )
            self._submit_job(job, show_summary, uses_model=include_predictions)

        workspace.call_when_saved(start_export)

    def export_clips(self, output_directory: Path, include_predictions: bool) -> None:
        workspace = self._workspace

        def show_summary(report: Report[Path]) -> None:
            text = f"Wrote {format_count(len(report), 'clip')} in {output_directory}."
            workspace.message_posted.emit(build_report_message(text, report, None))

        def start_export(snapshot: Snapshot) -> None:
            job = clip_export.export_clips(
                workspace.session,
                snapshot,
                output_directory,
                include_predictions=include_predictions,
            )
            self._submit_job(job, show_summary, uses_model=include_predictions)

        workspace.call_when_saved(start_export)

    def export_archive(self, path: Path, include_recordings: bool = True) -> None:
        def start_export(snapshot: Snapshot) -> None:
            document = self._workspace.document
            job = archive.write_archive(document, snapshot, path, include_recordings)
            self._submit_export(job, path)

        self._workspace.call_when_saved(start_export)

    def copy_project(self, directory: Path) -> None:
        def start_copy(snapshot: Snapshot) -> None:
            job = library.copy_project(self._workspace.document, snapshot, directory)
            self._submit_export(job, directory)

        self._workspace.call_when_saved(start_copy)

    def export_onnx(self, path: Path, detector: bool = False) -> None:
        def start_export(snapshot: Snapshot) -> None:
            session = self._workspace.session
            job = model_export.export_onnx(session, snapshot, path, detector=detector)
            self._submit_export(job, path, uses_model=True)

        self._workspace.call_when_saved(start_export)

    def export_midi(self, path: Path) -> None:
        """Write the events that the microphone has detected as MIDI notes."""
        snapshot = self._workspace.snapshot
        if not (events := self._monitoring.log.events):
            self._workspace.show_error("No events have been detected yet. Press Listen first.")
            return
        recorder, first_time = MidiFileRecorder(path, snapshot), min(each.time for each in events)
        for event in events:
            recorder.add_event(event, snapshot, (event.time - first_time).total_seconds())
        self._submit_export(as_job(recorder.save_file), path)

    def _submit_export(self, job: Job[Any], path: Path, uses_model: bool = False) -> None:
        self._submit_job(job, lambda _: self._workspace.show_message(f"Wrote {path}."), uses_model)

    def _submit_job[T](self, job: Job[T], on_done: Callable[[T], object], uses_model: bool) -> None:
        if uses_model:
            self._workspace.model_worker.submit(job, on_done, Priority.FOLLOW_UP)
        else:
            self._workspace.io_worker.submit(job, on_done)
