import json

import numpy as np
import onnxruntime
import pytest

from protolab import Project
from protolab.common.jobs import run_job
from protolab.services.import_export.model_export import export_onnx
from protolab.services.scanning.detector_factory import build_detector
from protolab.services.scanning.recording_scan import scan_recording
from tests.support import sounds
from tests.support.detection import make_labelled_sequence


def export_detector(project, path):
    run_job(export_onnx(project.session, project.session.snapshot, path, detector=True))


@pytest.fixture(scope="module")
def exported(tmp_path_factory, class_directory):
    """A project with a sustained class and a hold-off, and a session of its exported detector."""
    directory = tmp_path_factory.mktemp("export")
    with Project.open(directory / "project") as project:
        project.add(class_directory)
        rng = np.random.default_rng(1)
        project.add(sounds.write_class_directories(directory / "in", rng, rain=sounds.make_rain))
        project.configure("clap", hold_off=1.0)
        export_detector(project, directory / "detector.onnx")
        yield project, onnxruntime.InferenceSession(directory / "detector.onnx")


def test_exported_detector_gives_the_events_of_the_frame_network(exported, tmp_path, rng):
    project, session = exported
    metadata = session.get_modelmeta().custom_metadata_map
    sample_rate, labels = int(metadata["sample_rate"]), json.loads(metadata["classes"])
    sequence, _ = make_labelled_sequence(rng, ["clap", "clap", "whistle", "shaker", "thump"])
    samples = sounds.make_sound(np.r_[sequence, sounds.make_rain(rng, 6)]).resample(sample_rate)
    classifier = run_job(project.session.fit_classifier())
    detector = run_job(build_detector(project.session, classifier, frames_only=True))
    path = sounds.write_wav(tmp_path / "a.wav", samples, sample_rate)
    events = run_job(scan_recording(project.session, detector, path)).events
    assert [event.label for event in events] == ["clap", "whistle", "thump", "rain"]
    expected = [
        (e.start, e.end, labels.index(e.label), e.confidence, e.low_hz, e.high_hz) for e in events
    ]
    actual = np.stack(session.run(None, {"waveform": samples}), 1)
    np.testing.assert_allclose(actual, expected, atol=2e-3)


@pytest.mark.parametrize("sample_count", [1, 32_000])
def test_exported_detector_finds_nothing_in_silence(exported, sample_count):
    outputs = exported[1].run(None, {"waveform": np.zeros(sample_count, np.float32)})
    assert [len(output) for output in outputs] == [0] * 6
