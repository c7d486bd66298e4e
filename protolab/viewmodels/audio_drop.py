"""One drop of audio files on the window, from listing them to the summary message."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from protolab.audio.dsp.takes import TimeSpan
from protolab.audio.io.decode import probe_audio
from protolab.common.errors import AudioError
from protolab.common.jobs import Job, Progress
from protolab.common.report import Report, format_count
from protolab.common.worker import Priority
from protolab.domain.records import Annotation, Recording, SoundClass
from protolab.domain.transaction import check_capacity
from protolab.services.import_export import audio_import, deployments
from protolab.services.import_export.audio_import import ImportedFile, ImportRequest
from protolab.storage.media import get_display_name
from protolab.viewmodels.messages import MessageAction, build_report_message
from protolab.viewmodels.workspace import Workspace


class AudioDrop:
    """Call one `add_` method once. The whole drop is one undo step.

    `on_recording` gets the ID of the first linked recording, and `on_query` is called when the
    first clip to classify has been added.
    """

    def __init__(
        self,
        workspace: Workspace,
        on_recording: Callable[[int], object],
        on_query: Callable[[], object],
    ) -> None:
        self._workspace, self._snapshot = workspace, workspace.snapshot
        self._on_recording, self._on_query = on_recording, on_query
        self._target_class: SoundClass | None = None
        self._noun = "clip"
        self._annotations: Report[Annotation] = Report()
        self._recordings: Report[Recording] = Report()
        self._recordings.failures = self._annotations.failures
        self._recordings.notes = self._annotations.notes
        self._files: list[ImportedFile] = []
        self._linked_count = 0

    def add_examples(self, paths: Sequence[Path], sound_class: SoundClass | None) -> None:
        """Without `sound_class`, subdirectories name the classes."""
        self._target_class, self._noun = sound_class, "example"

        def list_requests() -> Job[list[ImportRequest]]:
            yield Progress("Looking for sounds")
            if sound_class is None:
                return audio_import.list_directory_requests(paths, self._annotations)
            label = sound_class.name
            return audio_import.list_class_requests(paths, label, False, self._annotations)

        self._start_import(list_requests())

    def add_queries(self, paths: Sequence[Path], max_clip_seconds: float) -> None:
        """Files longer than `max_clip_seconds` are linked as recordings instead."""

        def list_requests() -> Job[list[ImportRequest]]:
            yield Progress("Looking for sounds")
            requests = audio_import.list_class_requests(paths, "", False, self._annotations)
            check_capacity(self._snapshot, len(requests), ())
            clips, long_files = [], []
            for index, request in enumerate(requests):
                try:
                    if probe_audio(request.path).duration_seconds > max_clip_seconds:
                        long_files.append(request.path)
                    else:
                        clips.append(request)
                except AudioError as error:
                    self._annotations.add_failure(request.path, error)
                yield Progress("Opening", index + 1, len(requests))
            yield from self._link_files(long_files, site_roots=paths)
            return clips

        self._start_import(list_requests())

    def add_recordings(self, paths: Sequence[Path]) -> None:
        if self._workspace.check_writable():
            self._workspace.io_worker.submit(self._link_files(paths), self._show_summary)

    def _start_import(self, list_requests: Job[list[ImportRequest]]) -> None:
        workspace = self._workspace

        def import_files(requests: list[ImportRequest]) -> None:
            if not requests:
                self._show_summary(None)
                return
            job = audio_import.import_audio_files(
                workspace.session,
                self._snapshot,
                requests,
                self._annotations,
                lambda files: workspace.dispatch(partial(self._commit_files, files)),
            )
            workspace.model_worker.submit(job, self._show_summary, Priority.FOLLOW_UP)

        if workspace.check_writable():
            workspace.io_worker.submit(list_requests, import_files)

    def _link_files(
        self, paths: Sequence[Path], site_roots: Sequence[Path] | None = None
    ) -> Job[None]:
        workspace = self._workspace
        return deployments.link_deployment(
            workspace.media,
            self._snapshot,
            paths,
            site=None,
            report=self._recordings,
            on_batch=lambda batch: workspace.dispatch(partial(self._commit_recordings, batch)),
            site_roots=site_roots,
        )

    def _commit_recordings(self, recordings: list[Recording]) -> None:
        is_first_batch = not self._recordings
        with self._workspace.edit("Add recordings", undo_group=self) as transaction:
            deployments.add_linked_recordings(transaction, recordings, self._recordings)
        self._linked_count += len(recordings)
        if is_first_batch and self._recordings:
            self._on_recording(self._recordings[0].id)

    def _commit_files(self, files: list[ImportedFile]) -> None:
        are_queries = self._noun == "clip"
        with self._workspace.edit(f"Add {self._noun}s", undo_group=self) as transaction:
            if files and not are_queries and self._target_class is None:
                transaction.remove_placeholder_classes()
            added = audio_import.add_imported_files(
                transaction, files, target_class=self._target_class
            )
        self._annotations.extend(added)
        if files and are_queries and not self._files:
            self._on_query()
        self._files += files

    def _show_summary(self, _: None) -> None:
        snapshot = self._workspace.snapshot
        added = [each for each in self._annotations if each.id in snapshot.annotations]
        counts = {self._noun: len(added), "recording": len(self._recordings)}
        amounts = [format_count(count, noun) for noun, count in counts.items() if count]
        sentences = [f"Added {' and '.join(amounts)}."] if amounts else []
        read_count = len(self._files) + self._linked_count
        if (known_count := read_count - len(self._annotations) - len(self._recordings)) > 0:
            sentences.append(f"{format_count(known_count, 'file')} had been added before.")
        if undated_count := sum(not each.start_time for each in self._recordings):
            sentences.append(f"No start time was found for {undated_count:,}.")
        if backgrounds := {file.request.label for file in self._files if file.request.background}:
            sentences.append(f"“{min(backgrounds)}” is the background; change that in its menu.")
        advice, action = self._get_advice(added)
        text = " ".join([*sentences, advice]).strip()
        self._workspace.message_posted.emit(build_report_message(text, self._annotations, action))

    def _get_advice(self, added: list[Annotation]) -> tuple[str, MessageAction | None]:
        if speed := min(filter(None, (file.suggested_speed for file in self._files)), default=None):
            action = self._workspace.create_speed_action(speed)
            return "Some of this is too high for the clip classifier.", action
        recordings = self._workspace.snapshot.recordings
        by_digest = {file.recording.digest: file.segments for file in self._files if file.segments}
        segmented = [each for each in added if recordings[each.recording_id].digest in by_digest]
        if not segmented:
            return "", None
        segments = {each.id: by_digest[recordings[each.recording_id].digest] for each in segmented}
        segment_count = sum(map(len, segments.values()))
        action = f"Cut into {segment_count} examples", partial(self._cut_examples, segments)
        if len(segmented) > 1:
            return f"{len(segmented)} of them contain several sounds.", action
        name = get_display_name(recordings[segmented[0].recording_id])
        return f"{name} contains several sounds.", action

    def _cut_examples(self, segments: dict[int, list[TimeSpan]]) -> None:
        with self._workspace.edit("Cut") as transaction:
            for annotation_id, spans in segments.items():
                if annotation := transaction.snapshot.annotations.get(annotation_id):
                    transaction.replace_segments([annotation], spans)
