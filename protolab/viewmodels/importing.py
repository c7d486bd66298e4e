"""The window's imports: dropped or opened audio, label files, and relinking."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from protolab.common.errors import LabelError
from protolab.common.jobs import Job
from protolab.common.report import format_count
from protolab.domain.records import SoundClass
from protolab.domain.transaction import Transaction
from protolab.formats.label import LabelStatus
from protolab.services.import_export.label_audio import AudioNotFoundError
from protolab.services.import_export.label_import import LabelImporter, format_import_summary
from protolab.services.import_export.label_reading import MIN_TIMELINE_SECONDS, ResolvedLabel
from protolab.services.import_export.relinking import RelinkResult, find_recordings
from protolab.viewmodels.audio_drop import AudioDrop
from protolab.viewmodels.messages import build_report_message
from protolab.viewmodels.signal import Signal
from protolab.viewmodels.workspace import Workspace


class ImportViewModel:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.recording_linked: Signal[[int]] = Signal()  # The recording's ID
        self.queries_added: Signal[[]] = Signal()

    def add_examples(self, paths: Sequence[Path], sound_class: SoundClass) -> None:
        self._create_drop().add_examples(paths, sound_class)

    def add_classes(self, paths: Sequence[Path]) -> None:
        self._create_drop().add_examples(paths, None)

    def add_queries(self, paths: Sequence[Path]) -> None:
        """Add short files as clips to classify, and link long ones as recordings."""
        self._create_drop().add_queries(paths, MIN_TIMELINE_SECONDS)

    def add_recordings(self, paths: Sequence[Path]) -> None:
        self._create_drop().add_recordings(paths)

    def import_labels(
        self,
        paths: Sequence[Path],
        audio_path: Path | None = None,
        choose_audio: Callable[[Path], object] | None = None,
    ) -> None:
        """Import label files as one undo step.

        Args:
            choose_audio: The message's action, for a label file whose audio was not found.
        """
        workspace, importer = self.workspace, LabelImporter(self.workspace.session)
        errors: dict[Path, LabelError] = {}

        def read_files() -> Job[list[ResolvedLabel]]:
            labels = []
            for path in paths:
                try:
                    labels += yield from importer.read_file(path, audio_path)
                except LabelError as error:
                    errors[path] = error
            return labels

        def add_batch(transaction: Transaction, batch: Sequence[ResolvedLabel]) -> None:
            if any(
                each.label.text and each.label.status is LabelStatus.CONFIRMED for each in batch
            ):
                transaction.remove_placeholder_classes()
            importer.add_labels(transaction, batch)

        def show_summary() -> None:
            report, action = importer.build_report(), None
            for path, error in errors.items():
                report.add_failure(path, str(error).removeprefix(f"{path.name}: "))
                if choose_audio and not action and isinstance(error, AudioNotFoundError):
                    action = ("Find the audio…", partial(choose_audio, path))
            text = format_import_summary(report)
            if report.notes:
                text += f" {report.notes[0]}" if len(report.notes) == 1 else " See the details."
            workspace.message_posted.emit(build_report_message(text, report, action))
            recordings = workspace.snapshot.recordings
            recording = recordings.get(report[0].recording_id) if report else None
            if recording and recording.on_timeline:
                self.recording_linked.emit(recording.id)

        if workspace.check_writable():
            workspace.io_worker.submit(
                read_files(),
                lambda labels: workspace.edit_in_batches(
                    "Import labels", labels, add_batch, show_summary
                ),
            )

    def relink_recordings(self, directory: Path, accept_changed: bool = False) -> None:
        workspace = self.workspace

        def save_links(result: RelinkResult) -> None:
            with workspace.edit("Relink") as transaction:
                transaction.relink_recordings(result.linked_files)
            found_count = len(result.linked_files)
            total = format_count(found_count + result.unresolved_count, "missing recording")
            workspace.show_message(f"Found {found_count} of {total}.")

        job = find_recordings(workspace.media, workspace.snapshot, directory, accept_changed)
        workspace.io_worker.submit(job, save_links)

    def _create_drop(self) -> AudioDrop:
        return AudioDrop(self.workspace, self.recording_linked.emit, self.queries_added.emit)
