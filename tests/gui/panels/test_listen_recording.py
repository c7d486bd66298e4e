from contextlib import closing

from protolab.storage.document import Document
from tests.support import sounds
from tests.support.listening import play_sounds


def start_recording(user, name):
    user.get_card(name).record.click()
    user.wait_until(lambda: user.monitoring.take.duration_seconds > 0)


def test_a_take_counts_its_sounds_and_leaves_listening_off(audio_server, project_driver, rng):
    start_recording(project_driver, "clap")
    play_sounds(project_driver, audio_server, rng, *(sounds.make_clap(rng) for _ in range(3)))
    project_driver.wait_until(
        lambda: "Heard 3 sounds" in project_driver.monitoring.take.format_progress()
    )
    project_driver.get_card("clap").record.click()
    assert project_driver.example_counts["clap"] == 8
    assert (
        not project_driver.monitoring.is_listening and project_driver.monitoring.microphone is None
    )


def test_a_muted_microphone_stores_nothing(audio_server, project_driver):
    start_recording(project_driver, "clap")
    project_driver.wait_until(lambda: project_driver.monitoring.status_message)
    project_driver.get_card("clap").record.click()
    assert project_driver.example_counts["clap"] == 5 and "only silence" in project_driver.message


def test_unplugging_keeps_the_take(audio_server, project_driver, rng):
    start_recording(project_driver, "clap")
    play_sounds(project_driver, audio_server, rng, sounds.make_clap(rng), sounds.make_clap(rng))
    audio_server.kill()
    project_driver.wait_until(lambda: project_driver.monitoring.take is None)
    assert project_driver.example_counts["clap"] == 7 and "is kept" in project_driver.message


def test_closing_keeps_the_take_even_with_a_frozen_server(
    audio_server, project_driver, rng, project
):
    start_recording(project_driver, "clap")
    play_sounds(project_driver, audio_server, rng, sounds.make_clap(rng))
    audio_server.freeze()
    project_driver.window.close()
    with closing(Document(project.path)) as document:
        assert len(document.snapshot.annotations) == 16
