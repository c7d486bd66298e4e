"""`Project`: the documented Python interface, which the command line also uses."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from protolab.common.errors import UsageError, translate_os_errors
from protolab.common.jobs import Job, ProgressCallback, run_job
from protolab.common.report import Report, logger
from protolab.domain.classes import check_class_name
from protolab.domain.records import Annotation, Detection, Recording
from protolab.domain.snapshot import Snapshot
from protolab.fewshot.classifier import FewShotClassifier
from protolab.formats.attributes import read_attributes
from protolab.formats.registry import resolve_format
from protolab.services import settings as settings_service
from protolab.services.annotation.precision import PrecisionEstimate
from protolab.services.annotation.scripted_validation import validate_class
from protolab.services.audio_files import list_audio_files
from protolab.services.classification import descriptions
from protolab.services.classification.classifier import FittedClassifier
from protolab.services.classification.classify_files import FilePrediction, classify_files
from protolab.services.import_export import (
    audio_import,
    clip_export,
    deployments,
    label_export,
    label_import,
    model_export,
    relinking,
)
from protolab.services.import_export.scan_export import export_scan
from protolab.services.models import datasets, selection
from protolab.services.monitoring import listening, output_settings, room_test
from protolab.services.monitoring.events import LiveEvent
from protolab.services.monitoring.room_results import RoomTestResult
from protolab.services.opening import open_session, save_overrides
from protolab.services.reporting.counts import count_survey_events
from protolab.services.reporting.export import export_detection_history, export_report
from protolab.services.reporting.inventory import list_recordings
from protolab.services.reporting.tables import ReportRow, build_report_rows
from protolab.services.scanning import project_scan
from protolab.services.scanning.project_scan import FileEvent
from protolab.services.session import Session
from protolab.storage import archive
from protolab.storage.document import has_user_files
from protolab.storage.paths import check_output_path
from protolab.training.evaluation import Evaluation, create_episode_classifier, evaluate_dataset

type PathLike = str | os.PathLike[str]
type Paths = PathLike | Iterable[PathLike]


def _to_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(p) for p in paths]


class Project:
    """Create one with `Project.open`. It holds the project's lock only while it writes."""

    def __init__(self, path: PathLike, device: str | None, overrides: dict[str, Any]) -> None:
        self.path = Path(path)
        self.progress: ProgressCallback | None = None  # Called during long operations
        self._device, self._overrides = device, overrides
        self._session: Session | None = None

    @classmethod
    @translate_os_errors()
    def open(
        cls,
        path: PathLike,
        *,
        backbone: PathLike | None = None,
        method: str | None = None,
        device: str | None = None,
        sensitivity: float | None = None,
        speed: float | None = None,
        time_scale: str | None = None,
    ) -> Project:
        """Open a project, or name one for a method that adds to it to create.

        The options override the project's settings. Those methods also save them.
        """
        overrides = settings_service.parse_overrides(
            backbone=None if backbone is None else os.fspath(backbone),
            method=method,
            sensitivity=sensitivity,
            speed=speed,
            time_scale=time_scale,
        )
        project = cls(path, device, overrides)
        if project.path.is_file() or (project.path.is_dir() and has_user_files(project.path)):
            project.snapshot()
        return project

    @classmethod
    def unpack(cls, file: PathLike, folder: PathLike) -> Project:
        """Create a project directory from an archive that `export` wrote."""
        run_job(archive.extract_archive(Path(file), Path(folder)))
        return cls.open(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session = None

    @property
    def session(self) -> Session:
        """The handle that the functions in `protolab.services` take, at the latest revision."""
        return self._get_session()

    @property
    def classes(self) -> dict[str, int]:
        """The number of examples by class name."""
        snapshot = self.snapshot()
        return {each.name: len(snapshot.examples[each.id]) for each in snapshot.classes.values()}

    @property
    def model(self) -> FewShotClassifier:
        """The fitted classifier, for embeddings from the same backbone."""
        return self._fit_classifier().require_model()

    def snapshot(self) -> Snapshot:
        return self.session.snapshot

    def configure(self, label: str | None = None, **settings: Any) -> None:
        """Save settings of the project or, with `label`, of one class.

        Setting up an output is consent to it. Webhook and MQTT settings are saved for this user.
        """
        output_settings.save_settings(self.session.document, label, settings)

    def add(
        self, paths: Paths, label: str | None = None, background: bool = False, cut: bool = False
    ) -> Report[Annotation]:
        """Add examples. Without `label`, subdirectories name the classes."""
        report: Report[Annotation] = Report()
        with self._create_and_lock() as session:
            if background:
                label = audio_import.resolve_background_label(session.snapshot, label)
            if label is None:
                requests = audio_import.list_directory_requests(_to_paths(paths), report)
            else:
                check_class_name(label, ())
                requests = audio_import.list_class_requests(
                    _to_paths(paths), label, background, report
                )

            def add_batch(files: list[audio_import.ImportedFile]) -> None:
                with session.document.edit("Add") as transaction:
                    report.extend(audio_import.add_imported_files(transaction, files, cut))

            session.embedding_service.get_backbone(session.snapshot)
            self._run_job(
                audio_import.import_audio_files(
                    session, session.snapshot, requests, report, add_batch, cut
                )
            )
        return report

    def classify(
        self, paths: Paths, on_result: Callable[[FilePrediction], None] = lambda _: None
    ) -> Report[FilePrediction]:
        report: Report[FilePrediction] = Report()
        classifier = self._fit_classifier(report)
        files = list_audio_files(_to_paths(paths), report)
        self._run_job(classify_files(classifier, files, report, on_result))
        return report

    def add_recordings(self, paths: Paths, site: str | None = None) -> Report[Recording]:
        """Link recordings. Without `site`, their metadata or their directory names the site."""
        report: Report[Recording] = Report()
        with self._create_and_lock() as session:

            def add_batch(batch: list[Recording]) -> None:
                with session.document.edit("Add recordings") as transaction:
                    deployments.add_linked_recordings(transaction, batch, report, site is not None)

            self._run_job(
                deployments.link_deployment(
                    session.media, session.snapshot, _to_paths(paths), site, report, add_batch
                )
            )
        return report

    def recordings(self) -> list[ReportRow]:
        """Return each recording's path, site, start time, duration, scan state and counts."""
        return list_recordings(self.session, self.snapshot())

    def configure_recordings(
        self,
        paths: Paths,
        site: str | None = None,
        start_time: datetime | None = None,
        shift_seconds: float = 0,
        utc_offset_hours: float | None = None,
    ) -> int:
        """Correct the linked recordings at or under `paths`, and return their number."""
        edit = deployments.RecordingEdit(site, start_time, shift_seconds, utc_offset_hours)
        document = self.session.document
        with document.hold_write_lock(), document.edit("Edit recordings") as transaction:
            recordings = deployments.find_recordings_under(transaction.snapshot, _to_paths(paths))
            deployments.edit_recordings(transaction, recordings, edit)
        return len(recordings)

    @translate_os_errors()
    def scan(
        self,
        paths: Paths | None = None,
        scheduler: str | None = None,
        *,
        on_result: Callable[[FileEvent], None] = lambda _: None,
        out: PathLike | None = None,
        format: str | None = None,
    ) -> Report[FileEvent]:
        """Find events in files or, without `paths`, in the project's recordings, as a stored run.

        `scheduler` is the address of a Dask cluster. `out` also writes the events as labels.
        """
        report: Report[FileEvent] = Report()
        session = self.session
        if paths is None:
            files = list(map(session.media.get_path, session.snapshot.timeline_recordings))
            job = project_scan.scan_project(session, report, on_result, scheduler)
        else:
            files = list_audio_files(_to_paths(paths), report)
            job = project_scan.scan_files(session, files, report, on_result, scheduler)
        if out is not None:
            check_output_path(Path(out), session.snapshot, files)
            resolve_format(Path(out), format)
        self._run_job(job)
        if out is not None:
            export_scan(report, files, Path(out), format, session.snapshot)
        return report

    def validate(
        self,
        label: str,
        is_correct: Callable[[FileEvent], bool] | None = None,
        *,
        answers: int = 100,
        precision: float | None = None,
    ) -> list[PrecisionEstimate]:
        """Return a class's precision at each threshold, from verdicts on a random sample.

        `is_correct` is asked about up to `answers` more detections. With `precision`, the lowest
        threshold that is shown to reach it is saved.
        """
        return validate_class(self.session, label, is_correct, answers, precision)

    @translate_os_errors()
    def report(
        self,
        by: str | Sequence[str] = ("site",),
        *,
        out: PathLike | None = None,
        history: PathLike | None = None,
        occasion_days: int = 1,
        time_zone: str | None = None,
    ) -> Report[ReportRow]:
        """Count the stored scan's events by any of site, date, hour and recording.

        `out` also writes the rows as CSV, and `history` a site-by-occasion detection history.
        """
        if (
            out is not None
            and history is not None
            and Path(out).resolve() == Path(history).resolve()
        ):
            raise UsageError(f"out and history must be different files, got {out} for both.")
        snapshot, by = self.snapshot(), [by] if isinstance(by, str) else list(dict.fromkeys(by))
        survey = count_survey_events(self.session, snapshot, time_zone)
        report: Report[ReportRow] = Report()
        report.extend(build_report_rows(survey, by))
        for note in survey.notes:
            report.add_note(note)
        if out is not None:
            export_report(survey, snapshot, by, Path(out))
        if history is not None:
            export_detection_history(survey, snapshot, occasion_days, Path(history))
        return report

    def listen(
        self,
        seconds: float | None = None,
        input: str = "",
        channel: int = 0,
        osc: str | None = None,
        midi: str | None = None,
        *,
        osc_stream: str | None = None,
        osc_class_addresses: bool | None = None,
        webhook: str | None = None,
        mqtt: str | None = None,
        allow_outputs: bool = False,
        on_status: Callable[[str], None] = logger.info,
        stop: threading.Event | None = None,
    ) -> Generator[LiveEvent]:
        """Yield each event as it ends, and fire the project's triggers as it begins.

        Outputs that someone else saved in the project stay off until `allow_outputs` is given once.
        """
        overrides = output_settings.OutputOverrides(
            osc=osc,
            osc_stream=osc_stream,
            osc_class_addresses=osc_class_addresses,
            midi=midi,
            webhook=webhook,
            mqtt=mqtt,
        )
        model = self._run_job(listening.prepare_listening(self.session, overrides, allow_outputs))
        yield from listening.iter_live_events(
            self.session,
            model,
            overrides,
            device_name=input,
            channel=channel,
            max_seconds=seconds,
            on_status=on_status,
            stop=stop,
        )

    def test_room(
        self, file: PathLike | None = None, seconds: float = 60, input: str = "", channel: int = 0
    ) -> RoomTestResult:
        """Measure misses and false alarms in `file`, or in `seconds` from the microphone."""
        path = None if file is None else Path(file)
        return self._run_job(room_test.measure_room(self.session, path, seconds, input, channel))

    def apply_room_test(
        self, result: RoomTestResult, *, thresholds: bool = False, false_alarms: bool = False
    ) -> None:
        """Save the suggested thresholds, or the false alarms' audio as negatives, or both."""
        room_test.save_room_result(self.session.document, result, thresholds, false_alarms)

    def describe(
        self,
        name: str,
        text: str = "",
        image: PathLike | None = None,
        attributes: Mapping[str, object] | None = None,
    ) -> None:
        """Give a class a description, a picture or attributes, adding the class if it is new."""
        if not (text.strip() or image or attributes):
            raise UsageError("One of text, image and attributes is required.")
        with self._create_and_lock() as session:
            values = {}
            if text.strip() or image:
                picture = Path(image) if image else None
                values = self._run_job(descriptions.build_description(session.media, text, picture))
            with session.document.edit("Describe") as transaction:
                sound_class = transaction.get_or_add_class(name)
                added = {str(key): str(value) for key, value in (attributes or {}).items()}
                transaction.update(sound_class, attributes=sound_class.attributes | added, **values)
        self._fit_classifier()  # Logs a note if the description cannot be used yet.

    def import_attributes(self, file: PathLike) -> None:
        table = read_attributes(Path(file))
        with self._create_and_lock() as session, session.document.edit("Attributes") as transaction:
            descriptions.set_attributes(transaction, table)
        self._fit_classifier()

    def import_labels(
        self, file: PathLike, audio: PathLike | None = None, column: str = ""
    ) -> Report[Annotation | Detection]:
        with self._create_and_lock() as session:
            audio_path = Path(audio) if audio else None
            return self._run_job(
                label_import.import_labels(session, Path(file), audio_path, column)
            )

    def export_labels(
        self,
        out: PathLike,
        format: str | None = None,
        predictions: bool = False,
        measure: bool = False,
    ) -> list[Path]:
        """With `predictions`, the project's recordings are scanned and the events go in too."""
        session = self.session
        return self._run_job(
            label_export.export_labels(
                session,
                session.snapshot,
                Path(out),
                format,
                include_predictions=predictions,
                measure=measure,
            )
        )

    def export_clips(self, folder: PathLike, predictions: bool = False) -> Report[Path]:
        """With `predictions`, unlabelled clips go in directories of their predicted classes."""
        session = self.session
        return self._run_job(
            clip_export.export_clips(
                session, session.snapshot, Path(folder), include_predictions=predictions
            )
        )

    def export(self, out: PathLike, recordings: bool = True, *, detector: bool = False) -> None:
        """Write the classifier if `out` ends in .onnx, and otherwise an archive of the project.

        With `recordings=False`, the archive omits the bulk audio of linked recordings. With
        `detector`, the ONNX file is the event detector.
        """
        session, path = self.session, Path(out)
        if path.suffix.lower() == ".onnx":
            self._run_job(
                model_export.export_onnx(session, session.snapshot, path, detector=detector)
            )
        elif detector:
            raise UsageError(f"The detector needs an output that ends in .onnx, got {path}.")
        else:
            self._run_job(
                archive.write_archive(session.document, session.snapshot, path, recordings)
            )

    def relink(self, folder: PathLike, accept_changed: bool = False) -> int:
        """Find moved recordings in a directory, and return how many are still missing.

        With `accept_changed`, recordings there that were modified in place are used as they are.
        """
        document = self.session.document
        with document.hold_write_lock(), document.edit("Relink") as transaction:
            result = self._run_job(
                relinking.find_recordings(
                    document.media, transaction.snapshot, Path(folder), accept_changed
                )
            )
            transaction.relink_recordings(result.linked_files)
        return result.unresolved_count

    def evaluate(
        self, ways: int | None = None, shots: int | None = None, episodes: int = 200, seed: int = 0
    ) -> Evaluation:
        classifier = self._fit_classifier()
        data = datasets.get_project_dataset(self.session.document.name, classifier)
        method = classifier.require_model().method
        classify = create_episode_classifier(classifier.backbone.space, method)
        return self._run_job(evaluate_dataset(data, classify, ways, shots, episodes, seed))

    def compare_models(self) -> list[selection.BackboneComparison]:
        session = self.session
        return self._run_job(
            selection.compare_backbones(session.embedding_service, session.snapshot)
        )

    def adapt(self) -> selection.AdaptationResult:
        """Fine-tune the backbone on the examples, and keep the result if it is better."""
        session = self.session
        with session.document.hold_write_lock():
            result = self._run_job(
                selection.adapt_backbone(session.embedding_service, session.snapshot)
            )
            with session.document.edit("Adapt") as transaction:
                transaction.update_settings(**result.settings)
            if result.settings:
                session.overrides.pop("backbone", None)
        return result

    def _get_session(self, create: bool = False) -> Session:
        if self._session is None:
            job = open_session(self.path, self._device, self._overrides, create)
            self._session = self._run_job(job)
        self._session.document.refresh()
        return self._session

    @contextmanager
    def _create_and_lock(self) -> Iterator[Session]:
        """Create the project if needed, lock it, and save the overrides."""
        session = self._get_session(create=True)
        with translate_os_errors(), session.document.hold_write_lock():
            self._run_job(save_overrides(session))
            yield session

    def _fit_classifier(self, report: Report[Any] | None = None) -> FittedClassifier:
        report = Report() if report is None else report
        return self._run_job(self.session.fit_classifier(report=report))

    def _run_job[T](self, job: Job[T]) -> T:
        with translate_os_errors():
            return run_job(job, self.progress)
