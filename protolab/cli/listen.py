"""The `listen` and `test-room` commands."""

import signal
import threading
from argparse import Namespace
from contextlib import closing

from protolab.api.project import Project
from protolab.audio.devices.microphone import SILENT_INPUT_MESSAGE
from protolab.cli.console import Console
from protolab.common.report import format_count
from protolab.services.monitoring.listening import LISTENING_STATUS
from protolab.services.monitoring.midi_file import MidiFileRecorder

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_listen(project: Project, arguments: Namespace, console: Console) -> bool:
    """Return whether listening ended while the microphone or the detector was failing."""
    stop, last_status = threading.Event(), ""
    recorder = arguments.midi_file and MidiFileRecorder(arguments.midi_file, project.snapshot())

    def show_status(status: str) -> None:
        nonlocal last_status
        last_status = status
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: stop.set())
        console.end_progress()
        console.print_message(status)

    events = project.listen(
        arguments.seconds,
        input=arguments.input or "",
        channel=arguments.channel or 0,
        osc=arguments.osc,
        midi=arguments.midi,
        osc_stream=arguments.osc_stream,
        osc_class_addresses=arguments.osc_class_addresses,
        webhook=arguments.webhook,
        mqtt=arguments.mqtt,
        allow_outputs=arguments.allow_outputs,
        on_status=show_status,
        stop=stop,
    )
    try:
        with closing(events):
            for event in events:
                if recorder:
                    recorder.add_event(event, project.snapshot(), event.start)
                console.print_event(event, arguments.json)
    finally:
        if recorder and last_status:
            recorder.save_file()
    return last_status not in (LISTENING_STATUS, SILENT_INPUT_MESSAGE)


def run_room_test(project: Project, arguments: Namespace, console: Console) -> bool:
    if arguments.file is None:
        console.print_message(
            f"Listening for {arguments.seconds:g} s. Make none of the classes' sounds."
        )
    result = project.test_room(
        arguments.file,
        seconds=arguments.seconds,
        input=arguments.input or "",
        channel=arguments.channel or 0,
    )
    console.end_progress()
    if not arguments.json:
        console.print_row("Class", "Missed", "False alarms", "An hour", "Threshold", "Suggested")
    for each in result.classes:
        if arguments.json:
            console.print_json(**each.to_dict())
        else:
            suggestion = (
                "" if each.suggested_threshold is None else f"{each.suggested_threshold:.2f}"
            )
            counts = each.format_misses(), each.false_alarm_count, each.format_hourly_rate()
            console.print_row(each.label, *counts, f"{each.threshold:.2f}", suggestion)
    console.print_message(result.describe_method())
    project.apply_room_test(
        result, thresholds=arguments.apply_thresholds, false_alarms=arguments.keep_false_alarms
    )
    if arguments.keep_false_alarms:
        console.print_message(f"Saved {format_count(len(result.false_alarms), 'negative')}.")
    return False
