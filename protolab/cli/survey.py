"""The commands on recordings: `recordings`, `scan` and `report`."""

from argparse import Namespace

from protolab.api.project import Project
from protolab.cli.console import Console
from protolab.common.report import format_count


def run_recordings_add(project: Project, arguments: Namespace, console: Console) -> bool:
    added = project.add_recordings(arguments.paths, arguments.site)
    console.end_progress()
    site_count = format_count(len({recording.site for recording in added}), "site")
    console.print_message(f"Linked {format_count(len(added), 'new recording')} from {site_count}.")
    return bool(added.failures)


def run_recordings_list(project: Project, arguments: Namespace, console: Console) -> bool:
    for row in project.recordings():
        if arguments.json:
            console.print_json(**row)
        else:
            duration = f"{row.duration_seconds:.1f}"
            console.print_row(row.path, row.site, row.start_time or "-", duration, row.scan_state)
    return False


def run_recordings_set(project: Project, arguments: Namespace, console: Console) -> bool:
    count = project.configure_recordings(
        arguments.paths,
        site=arguments.site,
        start_time=arguments.start,
        shift_seconds=arguments.shift,
        utc_offset_hours=arguments.utc_offset,
    )
    console.print_message(f"Updated {format_count(count, 'recording')}.")
    return False


def run_scan(project: Project, arguments: Namespace, console: Console) -> bool:
    events = project.scan(
        arguments.paths or None,
        arguments.scheduler,
        on_result=lambda event: console.print_event(event, arguments.json, path=event.path),
        out=arguments.out,
        format=arguments.format,
    )
    return bool(events.failures)


def run_report(project: Project, arguments: Namespace, console: Console) -> bool:
    rows = project.report(
        arguments.by,
        out=arguments.out,
        history=arguments.history,
        occasion_days=arguments.occasion_days,
        time_zone=arguments.time_zone,
    )
    if rows and not arguments.json:
        console.print_row(*rows[0])
    for row in rows:
        if arguments.json:
            console.print_json(**row)
        else:
            console.print_row(*("-" if value is None else value for value in row.values()))
    return False
