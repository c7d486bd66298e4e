"""A project with recordings of noise, for tests of label files that need no model."""

import csv
import wave
from contextlib import contextmanager

import numpy as np

from protolab import Project

SAMPLE_RATE = 8000


class LabelProject:
    def __init__(self, directory, project):
        self.directory, self.project = directory, project
        self._rng = np.random.default_rng(0)

    def write_recording(self, name="a.wav", duration_seconds=10, tones_hz=(1000,)):
        """Write one channel for each of `tones_hz`."""
        times = np.arange(round(duration_seconds * SAMPLE_RATE)) / SAMPLE_RATE
        samples = 0.3 * np.sin(2 * np.pi * np.outer(times, tones_hz))
        samples += self._rng.normal(0, 0.001, samples.shape)
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with wave.open(str(path), "wb") as file:
            file.setparams((len(tones_hz), 2, SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes((samples * 32767).astype("<i2").tobytes())
        return path

    def import_text(self, text, name="a.csv", audio=None):
        (self.directory / name).write_text(text, encoding="utf-8")
        return self.project.import_labels(self.directory / name, audio)

    def export_fields(self, *headers, **options):
        """Return the cells under `headers` of a CSV export, with paths made relative."""
        (path,) = self.project.export_labels(self.directory / "exported.csv", **options)
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        for row in rows:
            row["path"] = (
                row["path"].replace("\\", "/").removeprefix(f"{self.directory.as_posix()}/")
            )
        return [tuple(row[header] for header in headers) for row in rows]


@contextmanager
def open_label_project(directory, name="project"):
    with Project.open(directory / name) as project:
        yield LabelProject(directory, project)
