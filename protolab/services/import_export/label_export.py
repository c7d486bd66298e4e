"""Export of a project's labels, or a scan's events, as label files."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from protolab.audio.dsp.frequency_band import measure_spectrum
from protolab.audio.io.decode import probe_audio
from protolab.common.atomic import write_atomically
from protolab.common.errors import AudioError, LabelError, UsageError, translate_os_errors
from protolab.common.jobs import Job, Progress
from protolab.common.report import Report
from protolab.detection.interface import Event
from protolab.domain.records import Detection, Recording
from protolab.domain.snapshot import Snapshot
from protolab.formats.label import AudioProperties, Label
from protolab.formats.registry import encode_text, render_label_files, resolve_format
from protolab.services.import_export.label_conversion import convert_event, convert_records
from protolab.services.scanning.results import DetectionFilter, DetectionReader
from protolab.services.session import Session
from protolab.storage.export_paths import build_display_paths, build_export_paths
from protolab.storage.media import MediaStore
from protolab.storage.paths import check_output_path

_PENDING_IMPORTS = DetectionFilter(source="imported")
_TIMELINE_FORMATS = ("audacity", "raven")
_MEASURABLE_FORMATS = ("csv", "raven")


def export_labels(
    session: Session,
    snapshot: Snapshot,
    output_path: Path,
    format_name: str | None = None,
    *,
    include_predictions: bool = False,
    measure: bool = False,
) -> Job[Report[Path]]:
    """Write the annotations, rejections and imported detections. Return the files written.

    Audacity and Raven files describe recordings, so they include clips only if there are none.

    Args:
        format_name: A key of `FORMAT_SUFFIXES`. By default the suffix of `output_path` decides.
        include_predictions: Add the unanswered events and the predictions for unlabelled clips.
            This runs the models, and scans the recordings that have no current results.
        measure: Read each label's audio, and add its peak frequency and bandwidth.
    """
    format_name = resolve_format(output_path, format_name)
    if measure and format_name not in _MEASURABLE_FORMATS:
        raise UsageError(f"measure needs the format csv or raven, got {format_name}.")
    with translate_os_errors():
        check_output_path(output_path, snapshot)
    predictions: dict[int, list[Event]] = {}
    if include_predictions:
        from protolab.services.scanning.project_scan import collect_predictions  # Imports torch.

        predictions = yield from collect_predictions(session, snapshot)
    detections: dict[int, list[Detection]] = {}
    for detection in DetectionReader(session, snapshot).list_detections(_PENDING_IMPORTS):
        detections.setdefault(detection.recording_id, []).append(detection)
    recordings = list(snapshot.recordings.values())
    if format_name in _TIMELINE_FORMATS:
        recordings = snapshot.timeline_recordings or recordings
    paths = build_export_paths(snapshot, session.media)
    report: Report[Path] = Report()
    labels: list[Label] = []
    files: dict[str, AudioProperties] = {}
    for index, recording in enumerate(recordings):
        yield Progress("Exporting", index, len(recordings))
        path, events = paths[recording.id], predictions.get(recording.id, ())
        recording_labels = convert_records(
            snapshot, recording, detections.get(recording.id, ()), path
        )
        recording_labels += [convert_event(event, path) for event in events]
        if recording_labels and not recording.stored_name:
            try:
                session.media.get_content_hash(recording)
            except AudioError as error:
                report.add_note(f"{path}: {error}.")
        if measure:
            for label in recording_labels:
                labels.append(_measure_label(session.media, recording, label))
                yield Progress("Exporting", index, len(recordings))
        else:
            labels += recording_labels
        if recording_labels or recording.on_timeline:
            files[path] = AudioProperties(
                recording.duration_seconds, recording.sample_rate, recording.channel_count
            )
    if not labels:
        raise LabelError("The project has no labels to export yet.")
    texts = render_label_files(labels, files, output_path, format_name)
    report.extend(_write_label_files(texts, output_path, snapshot, inputs=()))
    return report


def export_events(
    events_by_file: Mapping[Path, Iterable[Event]],
    output_path: Path,
    format_name: str | None,
    snapshot: Snapshot,
    failed_paths: Collection[Path] = (),
) -> list[Path]:
    """Write the result of scanning files. Return the files written.

    Args:
        events_by_file: An entry for every input, also without events, so that the layout of the
            output depends only on the inputs.
        failed_paths: The inputs that could not be scanned. They get no Audacity track.
    """
    labels: list[Label] = []
    files: dict[str, AudioProperties] = {}
    # The stored results of a recording outlast its file.
    recordings = {
        Path(path): snapshot.recordings[key] for key, path in build_display_paths(snapshot).items()
    }
    for path, events in events_by_file.items():
        missing = None if os.path.isfile(path) else recordings.get(path)
        audio_path = str(path) if missing else os.path.abspath(path)
        file_labels = [convert_event(event, audio_path) for event in events]
        if file_labels or path not in failed_paths:
            info = missing or probe_audio(path)
            files[audio_path] = AudioProperties(
                info.duration_seconds, info.sample_rate, info.channel_count
            )
            labels += file_labels
    format_name = resolve_format(output_path, format_name)
    has_several_inputs = len(events_by_file) > 1
    texts = render_label_files(
        labels, files, output_path, format_name, is_directory=has_several_inputs
    )
    return _write_label_files(texts, output_path, snapshot, inputs=events_by_file)


def _measure_label(media: MediaStore, recording: Recording, label: Label) -> Label:
    if label.end is None or label.end <= label.start:
        return label
    try:
        sound = media.read_span(recording, label.start, label.end, label.channel)
    except AudioError as error:
        raise AudioError(f"{recording.path} cannot be measured: {error}") from error
    if spectrum := measure_spectrum(sound, label.low_hz, label.high_hz):
        return replace(label, peak_hz=spectrum.peak_hz, bandwidth_hz=spectrum.bandwidth_hz)
    return label


@translate_os_errors()
def _write_label_files(
    texts: Mapping[Path, str], output_path: Path, snapshot: Snapshot, inputs: Collection[Path]
) -> list[Path]:
    """Write nothing unless every path is `output_path`, is new, or already has its content."""
    contents = {path: encode_text(path, text) for path, text in texts.items()}
    for path, data in list(contents.items()):
        if path == output_path or not os.path.lexists(path):
            check_output_path(path, snapshot, inputs)
        elif path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
            del contents[path]
        else:
            raise UsageError(
                f"{path} exists and would be overwritten. Export to a new or empty directory."
            )
    for path, data in contents.items():
        if path != output_path:
            path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
    return list(texts)
