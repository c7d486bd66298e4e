"""The commands that import and export files: `labels`, `export` and `relink`."""

from argparse import Namespace

from protolab.api.project import Project
from protolab.cli.console import Console
from protolab.services.import_export.label_import import format_import_summary


def run_labels_import(project: Project, arguments: Namespace, console: Console) -> bool:
    added = project.import_labels(arguments.file, arguments.audio, arguments.column)
    console.print_message(format_import_summary(added))
    return bool(added.failures)


def run_labels_export(project: Project, arguments: Namespace, console: Console) -> bool:
    paths = project.export_labels(
        arguments.out, arguments.format, arguments.predictions, arguments.measure
    )
    console.print_message(
        f"Wrote {paths[0] if len(paths) == 1 else f'{len(paths)} files in {arguments.out}'}"
    )
    return False


def run_export(project: Project, arguments: Namespace, console: Console) -> bool:
    has_failures = False
    if arguments.clips:
        has_failures = bool(project.export_clips(arguments.out).failures)
    else:
        project.export(arguments.out, not arguments.no_recordings, detector=arguments.detector)
    console.print_message(f"Wrote {arguments.out}")
    return has_failures


def run_relink(project: Project, arguments: Namespace, console: Console) -> bool:
    if missing_count := project.relink(arguments.folder, arguments.accept_changed):
        console.print_message(f"{missing_count} recording(s) are still missing or changed.")
    else:
        console.print_message("Every recording is linked.")
    return missing_count > 0
