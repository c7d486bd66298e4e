import json
import shutil
import signal
from contextlib import contextmanager

import mido
import pytest

from tests.support import sounds
from tests.support.commands import run_cli, start_python, wait_until
from tests.support.detection import make_labelled_sequence
from tests.support.mqtt import MqttBroker
from tests.support.osc import OscReceiver
from tests.support.webhook import WebhookReceiver


@contextmanager
def start_listening(project_path, *options, **keywords):
    arguments = ("-m", "protolab", "listen", project_path, "--json", *options)
    with start_python(*arguments, **keywords) as process:
        try:
            while (line := process.stderr.readline()) != "Listening\n":
                assert line, "the command exited"
            yield process
        finally:
            process.kill()


def test_each_sound_is_printed_and_sent_once_on_every_output(project, audio_server, rng, tmp_path):
    labels = ["clap", "whistle", "thump"]
    with OscReceiver() as osc, WebhookReceiver() as webhook, MqttBroker(tmp_path) as broker:
        mqtt_messages = broker.subscribe("protolab/+/event")
        options = (
            *("--osc", f"127.0.0.1:{osc.port}", "--osc-stream", "wekinator"),
            *("--osc-class-addresses", "--midi-file", tmp_path / "a.mid"),
            *("--webhook", webhook.url, "--mqtt", f"127.0.0.1:{broker.port}"),
        )
        environment = {"PROTOLAB_WEBHOOK_TOKEN": "token"}
        with start_listening(project.path, *options, env=environment) as process:
            player = audio_server.play(make_labelled_sequence(rng, labels)[0])
            wait_until(lambda: osc.get_messages() and player.poll() is not None)
            process.send_signal(signal.SIGINT)
            events = [json.loads(line) for line in process.communicate()[0].splitlines()]
            assert process.returncode == 0
        assert [label for label, _ in osc.get_messages()] == labels
        assert len(osc.get_messages("/protolab/class/clap")) == 1
        assert {len(values) for values in osc.get_messages("/wek/outputs")} == {3}
        assert [request.body["label"] for request in webhook.requests] == labels
        assert webhook.requests[0].headers["Authorization"] == "Bearer token"
        assert [json.loads(payload)["label"] for _, payload in mqtt_messages] == labels
    assert [event["label"] for event in events] == labels
    assert list(events[0]) == ["start", "end", "label", "confidence", "low_hz", "high_hz"]
    assert events[1]["start"] - events[0]["start"] == pytest.approx(0.8, abs=0.08)
    notes = [each.note for each in mido.MidiFile(tmp_path / "a.mid") if each.type == "note_on"]
    assert notes == [36, 38, 37]


def test_listening_resumes_with_the_sound_server(project, audio_server, rng):
    with start_listening(project.path) as process:
        audio_server.kill()
        assert "microphone" in process.stderr.readline()
        audio_server.start()
        while process.stderr.readline() not in ("Listening\n", ""):
            pass
        audio_server.play(make_labelled_sequence(rng, ["whistle"])[0])
        assert json.loads(process.stdout.readline())["label"] == "whistle"


def test_an_open_event_is_printed_at_the_end(project, audio_server, rng, tmp_path):
    project.add(sounds.write_class_directories(tmp_path / "in", rng, rain=sounds.make_rain))
    audio_server.play(sounds.make_rain(rng, 60))
    (event,) = run_cli("listen", project.path, "--seconds", 4, "--json").rows
    assert event["label"] == "rain" and 3 < event["end"] < 4.3


def test_a_copied_project_logs_nothing_until_allowed(project, audio_server, rng, tmp_path):
    project.configure(log=True, log_megabytes=5)
    copy = shutil.copytree(project.path, tmp_path / "copy")
    audio_server.play(make_labelled_sequence(rng, ["whistle"] * 40, gap_seconds=0.5)[0])
    outcome = run_cli("listen", copy, "--seconds", 2.5)
    assert outcome.stdout and "--allow-outputs" in outcome.stderr and not (copy / "events").exists()
    run_cli("listen", copy, "--seconds", 2.5, "--allow-outputs")
    assert list(copy.glob("events/*.wav"))


def test_a_missing_microphone_is_a_failure(project):
    outcome = run_cli("listen", project.path, "--seconds", 1, "--input", "no such device")
    assert (
        outcome.exit_status == 1
        and "microphone" in outcome.stderr
        and "Listening" not in outcome.stderr
    )


@pytest.mark.parametrize("name", ["take.wav", "missing/notes.mid", "project/project.sqlite"])
def test_an_unusable_midi_file_is_refused_before_listening(project, rng, tmp_path, name):
    audio_path = sounds.write_wav(tmp_path / "take.wav", sounds.make_clap(rng))
    content = audio_path.read_bytes()
    outcome = run_cli("listen", project.path, "--midi-file", tmp_path / name)
    assert outcome.exit_status == 2 and audio_path.read_bytes() == content


def test_room_test_prints_a_row_for_each_class(project, rng, tmp_path):
    path = sounds.write_wav(tmp_path / "room.wav", sounds.make_room_noise(rng, 12))
    rows = run_cli("test-room", project.path, path, "--json").rows
    assert [row["label"] for row in rows] == ["clap", "thump", "whistle"]
    assert {(row["trial_count"], row["false_alarm_count"]) for row in rows} == {(15, 0)}
    assert rows[0]["max_false_alarms_per_hour"] == pytest.approx(899, abs=1)
