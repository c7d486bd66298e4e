"""Take the guide's screenshots of the real window, with a virtual microphone.

xvfb-run -s "-screen 0 2600x1700x24" python -m benchmarks.screenshots docs/images
"""

import argparse
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QWidget

from benchmarks import common
from benchmarks.window import (
    get_open_dialog,
    open_window,
    run_event_loop,
    wait_until,
    wait_until_idle,
)
from protolab.audio.io.decode import decode_file
from protolab.gui.shell.main_window import MainWindow
from protolab.gui.widgets.context import Context
from tests.support import sounds
from tests.support.sound_server import SoundServer

GUIDE_IMAGES = (
    *("recording", "listening", "triggers"),
    *("prototypes", "why", "attention", "episode", "training"),
    *("timeline", "review", "report"),
)
_TAKES = {
    "Snare": ["drum_snare_hard", "sn_dolf", "sn_generic", "sn_zome", "drum_snare_soft"],
    "Kick drum": ["bd_haus", "bd_fat", "bd_tek", "bd_sone", "drum_heavy_kick"],
}
_LIVE_SOUNDS = ["bd_klub", "drum_cymbal_hard", "misc_crow", "bd_sone", "elec_snare"]


@dataclass(frozen=True)
class ScreenshotWriter:
    window: MainWindow
    output_directory: Path
    suffix: str
    names: Collection[str] | None  # Those to save; None for all

    def save_widget(self, name: str, widget: QWidget | None = None, delay: float = 0.6) -> None:
        run_event_loop(delay)
        if self.names is None or name in self.names:
            path = self.output_directory / f"{name}{self.suffix}.png"
            (widget or self.window).grab().save(str(path))

    def save_dialog(self, name: str, action_id: str = "", *args: object) -> None:
        """Trigger the action, if any, and save and close the dialog."""
        if action_id:
            self.window.registry.trigger(action_id, *args)
        dialog = get_open_dialog(self.window)
        self.save_widget(name, dialog, 1.0)
        dialog.reject()


def concatenate_demo_sounds(names: list[str], gap_seconds: float) -> np.ndarray:
    paths = [next(sounds.DEMO_DIRECTORY.rglob(f"{name}.flac")) for name in names]
    clips = [decode_file(path).slice_seconds(0, 1.2).resample(sounds.SAMPLE_RATE) for path in paths]
    faded = [0.6 * clip * np.minimum(1, np.linspace(4, 0, len(clip))) for clip in clips]
    return sounds.make_sequence(np.random.default_rng(0), faded, gap_seconds)[0]


def capture_recording(window: MainWindow, writer: ScreenshotWriter, server: SoundServer) -> None:
    window.registry.trigger("project.new")
    wait_until_idle(window)
    writer.save_widget("empty")
    cards = list(window.view.classes.cards.values())
    for card, (name, sound_names) in zip(cards, _TAKES.items(), strict=True):
        card.name.setText(name)
        card.name.editingFinished.emit()
        window.banner.hide()
        card.record.click()
        player = server.play(concatenate_demo_sounds(sound_names, 0.5))
        writer.save_widget("recording", delay=3.3)
        wait_until(lambda player=player: player.poll() is not None)
        card.record.click()
        wait_until_idle(window)
    writer.save_widget("recorded")
    window.banner.action.click()
    writer.save_dialog("trim")


def capture_listening(window: MainWindow, writer: ScreenshotWriter, server: SoundServer) -> None:
    context = _open_demo(window)
    context.workspace.select([context.workspace.snapshot.queries[-2].id])
    context.actions.trigger("listen.toggle")
    # Digital silence counts as a dead microphone.
    noise_player = server.play(sounds.make_room_noise(np.random.default_rng(0), 60))
    wait_until(lambda: context.monitoring.is_detecting, timeout_seconds=60)
    player = server.play(concatenate_demo_sounds(_LIVE_SOUNDS, 0.4))
    wait_until(lambda: player.poll() is not None)
    writer.save_widget("listening", delay=0)
    context.actions.trigger("listen.large_display")
    server.play(concatenate_demo_sounds(_LIVE_SOUNDS[:1], 0.4))
    writer.save_widget("display", delay=2.2)
    context.actions.trigger("selection.clear")
    context.actions.trigger("listen.toggle")
    noise_player.kill()
    context.workspace.update_settings("Triggers", osc=True)
    writer.save_dialog("triggers", "listen.triggers")


def capture_plots(window: MainWindow, writer: ScreenshotWriter) -> None:
    context = _open_demo(window)
    workspace, actions = context.workspace, context.actions
    writer.save_widget("demo")
    workspace.select([next(iter(workspace.snapshot.examples.values()))[0].id])
    actions.trigger("number.2")
    wait_until_idle(window)
    writer.save_widget("mislabelled")
    actions.trigger("view.prototypes")
    writer.save_widget("prototypes")
    writer.save_dialog("why", "selection.explain")
    actions.trigger("edit.undo")
    actions.trigger("view.map")
    for name, method in (("attention", "matching"), ("relation", "relation")):
        workspace.update_settings("Method", method=method)
        workspace.select([workspace.snapshot.queries[-3].id])
        wait_until_idle(window)
        writer.save_widget(name)
        writer.save_dialog(f"why-{name}", "selection.explain")
        actions.trigger("edit.undo")
    actions.trigger("selection.clear")
    actions.trigger("view.episodes")
    wait_until_idle(window, 0.2)
    episodes = window.view.classify.plots.get_page("episodes")
    for name, button in zip(
        ("episode", "accuracy", "training"), episodes.page_buttons.values(), strict=True
    ):
        button.click()
        wait_until_idle(window)
        if name == "training":
            episodes.training.is_playing = False
            episodes.training.step.setValue(episodes.training.step.maximum() // 2)
        writer.save_widget(name)


def capture_survey(window: MainWindow, writer: ScreenshotWriter, directory: Path) -> None:
    context, rng = _open_demo(window), np.random.default_rng(1)
    names = [path.stem for path in sorted(sounds.DEMO_DIRECTORY.rglob("*.flac"))]
    for site, day, hour in (("Studio", 12, 18), ("Studio", 13, 19), ("Hall", 12, 20)):
        path = directory / "sessions" / site / f"202604{day}_{hour}0000.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        common.write_wav(
            concatenate_demo_sounds(rng.permutation(names).tolist(), 0.25), path, sounds.SAMPLE_RATE
        )
    context.importing.add_recordings([directory / "sessions"])
    wait_until(lambda: context.workspace.snapshot.timeline_recordings)
    wait_until_idle(window)
    context.scanning.start_scan()
    for name, view in (("timeline", "recordings"), ("review", "review"), ("report", "report")):
        wait_until_idle(window, 0.2)
        context.actions.trigger(f"view.{view}")
        wait_until_idle(window)
        window.banner.hide()
        writer.save_widget(name, delay=1.5)


def capture_dialogs(window: MainWindow, writer: ScreenshotWriter) -> None:
    sound_class = next(iter(_open_demo(window).workspace.snapshot.classes.values()))
    writer.save_dialog("describe", "class.describe", sound_class)
    for action_id in ("model.choose", "model.adapt", "model.attributes", "help.keys", "help.guide"):
        writer.save_dialog(action_id.replace(".", "-"), action_id)


def _open_demo(window: MainWindow) -> Context:
    window.projects.open_demo()
    wait_until_idle(window)
    return window.context


def main() -> None:
    parts = ("recording", "listening", "plots", "survey", "dialogs")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--theme", choices=["light", "dark"], default="light")
    parser.add_argument("--size", nargs=2, type=int, default=[1200, 760])
    parser.add_argument("--all", action="store_true", help="save every state, not only the guide's")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="run only these")
    arguments = parser.parse_args()
    with common.create_temporary_directory() as directory, common.start_sound_server() as server:
        window = open_window(directory)
        window.set_theme(arguments.theme)
        window.resize(*arguments.size)
        suffix = "-dark" if arguments.theme == "dark" else ""
        names = None if arguments.all else GUIDE_IMAGES
        writer = ScreenshotWriter(window, arguments.output_directory, suffix, names)
        writer.save_widget("welcome")
        captures = {
            "recording": lambda: capture_recording(window, writer, server),
            "listening": lambda: capture_listening(window, writer, server),
            "plots": lambda: capture_plots(window, writer),
            "survey": lambda: capture_survey(window, writer, directory),
            "dialogs": lambda: capture_dialogs(window, writer),
        }
        for part in arguments.only:
            captures[part]()
        window.close()


if __name__ == "__main__":
    main()
