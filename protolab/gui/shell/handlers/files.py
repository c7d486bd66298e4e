"""Import and export actions: each asks for paths and passes them to a view model."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from protolab.audio.io.files import AUDIO_SUFFIXES
from protolab.domain.records import SoundClass
from protolab.gui.dialogs.base import QuestionDialog
from protolab.gui.widgets.context import Context
from protolab.gui.widgets.file_choosers import choose_directory, choose_files, choose_save_path
from protolab.viewmodels.files import ARCHIVE_SUFFIX, FORMAT_SUFFIXES, LABEL_SUFFIXES

_LABEL_FORMATS = {  # The format's name, and whether to measure peak frequency and bandwidth
    "Raven table": ("raven", False),
    "Raven table with measurements": ("raven", True),
    "Audacity labels": ("audacity", False),
    "CSV": ("csv", False),
    "CSV with measurements": ("csv", True),
    "Label Studio JSON": ("label-studio", False),
}


def bind_import_actions(context: Context, view: QWidget) -> None:
    importing = context.importing

    def import_files(title: str, add_paths: Callable[[list[Path]], object]) -> None:
        if paths := choose_files(view, title, "Sound and video", AUDIO_SUFFIXES):
            add_paths(paths)

    def import_directory(title: str, add_paths: Callable[[list[Path]], object]) -> None:
        if directory := choose_directory(view, title):
            add_paths([directory])

    def import_examples(sound_class: SoundClass) -> None:
        title = f"Add examples of “{sound_class.name}”"
        import_files(title, lambda paths: importing.add_examples(paths, sound_class))

    def import_labels(paths: list[Path] | None = None) -> None:
        if paths := paths or choose_files(view, "Import labels", "Label files", LABEL_SUFFIXES):
            importing.import_labels(paths, None, choose_labelled_audio)

    def choose_labelled_audio(label_path: Path) -> None:
        import_files(
            f"Choose the sound that {label_path.name} labels",
            lambda paths: importing.import_labels(
                [label_path], paths[0] if len(paths) == 1 else paths[0].parent
            ),
        )

    def relink_recordings(accept_changed: bool = False) -> None:
        if directory := choose_directory(view, "Choose the folder that holds the recordings"):
            importing.relink_recordings(directory, accept_changed)

    def accept_changed_recordings() -> None:
        text = (
            "A recording that was edited after it was added is not used, because its labels may "
            "no longer match the sound. If you accept the edited files, every label keeps its "
            "time, so accept only edits that moved nothing, such as a change of gain."
        )
        answers = {"Choose their folder…": partial(relink_recordings, accept_changed=True)}
        QuestionDialog(view, "Accept changed recordings", text, answers).open()

    handlers: dict[str, Callable[..., object]] = {
        "examples": import_examples,
        "classes": partial(
            import_directory,
            "Choose a folder with one folder for each class",
            importing.add_classes,
        ),
        "queries": partial(import_files, "Choose clips to label", importing.add_queries),
        "query_directory": partial(
            import_directory, "Choose a folder of clips or recordings", importing.add_queries
        ),
        "recordings": partial(import_files, "Choose recordings", importing.add_recordings),
        "recording_directory": partial(
            import_directory, "Choose a folder of recordings", importing.add_recordings
        ),
        "labels": import_labels,
        "relink": relink_recordings,
        "accept_changed": accept_changed_recordings,
    }
    for name, handler in handlers.items():
        context.actions.bind(f"import.{name}", handler, view)


def bind_export_actions(context: Context, view: QWidget) -> None:
    exporting, stem = context.exporting, context.workspace.document.name

    def export_file(
        title: str, file_type: str, suffix: str, write: Callable[[Path], object]
    ) -> None:
        if target := choose_save_path(view, title, stem, {file_type: suffix}):
            write(target[0])

    def export_labels() -> None:
        suffixes = {title: FORMAT_SUFFIXES[name] for title, (name, _) in _LABEL_FORMATS.items()}
        if target := choose_save_path(view, "Export labels", stem, suffixes):
            format_name, measure = _LABEL_FORMATS[target[1]]
            export = partial(exporting.export_labels, target[0], format_name, measure=measure)
            ask_about_predictions("They are marked as predicted.", export)

    def export_clips() -> None:
        if directory := choose_directory(view, "Choose a folder for the class folders"):
            export = partial(exporting.export_clips, directory)
            ask_about_predictions("They go in folders of their own.", export)

    def export_project(include_recordings: bool) -> None:
        export_file(
            "Export the project",
            "ProtoLab project",
            ARCHIVE_SUFFIX,
            lambda path: exporting.export_archive(path, include_recordings),
        )

    def ask_about_predictions(note: str, export: Callable[[bool], object]) -> None:
        if not context.reviewing.has_predictions:
            export(False)
            return
        text = f"Include the predicted labels that you have not confirmed? {note}"
        answers = {"Only confirmed": partial(export, False), "Include them": partial(export, True)}
        QuestionDialog(view, "Export", text, answers).open()

    handlers: dict[str, Callable[[], object]] = {
        "labels": export_labels,
        "clips": export_clips,
        "project": partial(export_project, include_recordings=True),
        "project_without_recordings": partial(export_project, include_recordings=False),
        "onnx": partial(
            export_file, "Export the classifier", "ONNX model", ".onnx", exporting.export_onnx
        ),
        "midi": partial(
            export_file, "Export the events heard", "MIDI file", ".mid", exporting.export_midi
        ),
    }
    for name, handler in handlers.items():
        context.actions.bind(f"export.{name}", handler, view)
