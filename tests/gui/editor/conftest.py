import wave
from contextlib import closing
from copy import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint

from protolab.services.session import Session
from protolab.storage.document import Document
from protolab.viewmodels.workspace import Workspace
from tests.support.surveys import store_run
from tests.support.window import WindowDriver

SAMPLE_RATE = 16_000


class EditorDriver(WindowDriver):
    @property
    def editor(self):
        return self.recordings.editor

    @property
    def panel(self):
        return self.recordings.editor_panel

    @property
    def table(self):
        return self.recordings.table_panel

    @property
    def selected_span(self):
        return self.workspace.get_selected_span()

    def wait_until_idle(self):
        for _ in range(2):
            self._qtbot.wait(2)
            self.wait_until(lambda: not self.window.projects.worker.tasks)
            self.wait_until(lambda: not self.workspace.tasks + self.workspace.view_worker.tasks)

    def get_point(self, seconds, hz):
        geometry = self.panel.canvas.get_geometry()
        return QPoint(round(geometry.to_x(seconds)), round(geometry.to_y(hz)))

    def drag_between(self, origin, target, **options):
        self.drag(self.panel.canvas, [self.get_point(*origin), self.get_point(*target)], **options)
        self.wait_until_idle()

    def click_at(self, seconds, hz):
        self.click(self.panel.canvas, self.get_point(seconds, hz))
        self.wait_until_idle()

    def store_detections(self, *rows):
        store_run(self.workspace.session, rows)
        self.scanning.reload_results()
        self.wait_until_idle()


def write_stereo_tones(path, seed):
    """Write 10 s of noise. From 2 to 3 s, channel 1 has 3 kHz and channel 2 has 5 kHz."""
    times = np.arange(10 * SAMPLE_RATE)[:, None] / SAMPLE_RATE
    samples = 0.3 * np.sin(2 * np.pi * times * [3000, 5000]) * ((times > 2) & (times < 3))
    samples += np.random.default_rng(seed).normal(0, 0.002, samples.shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples * 32_767).astype("<i2").tobytes())
    return path


@pytest.fixture
def survey(driver, qtbot, tmp_path, monkeypatch):
    """The Recordings workspace with north/a.wav open, and north/b.wav and pond/a.wav.

    Frog and Owl have an example each, after 9 s. No model is loaded, so nothing is rescored.
    """
    monkeypatch.setattr(Workspace, "schedule_analysis", lambda *_, **__: None)
    files = {"north/a.wav": "2026-04-12T05:00:00", "north/b.wav": "2026-04-13T05:00:00"}
    with closing(Document(tmp_path / "survey", create=True)) as document:
        document.lock()
        with document.edit("Set up") as transaction:
            recordings = []
            for seed, (name, start_time) in enumerate((files | {"pond/a.wav": ""}).items()):
                path = write_stereo_tones(tmp_path / "audio" / name, seed)
                linked = Session(document).media.link_recording(path)
                linked = replace(linked, site=path.parent.name, start_time=start_time)
                recordings.append(transaction.add_recording(linked))
            for name, start in (("Frog", 9.1), ("Owl", 9.5)):
                class_id = transaction.add_class(name).id
                transaction.add_annotation(
                    recordings[0], start, start + 0.2, class_id=class_id, is_example=True
                )
    driver = EditorDriver(driver.window, qtbot)
    driver.window.projects.open_project(tmp_path / "survey")
    driver.wait_until_idle()
    driver.press_keys("Ctrl+3")
    return driver
