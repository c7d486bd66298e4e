from contextlib import closing

import pytest
import torch

from protolab.common.errors import ModelError
from protolab.common.jobs import run_job
from protolab.detection.network.model import load_detector_network
from protolab.training.detector.loop import DetectorTrainingConfig, train_detector

CPU = torch.device("cpu")
CONFIG = DetectorTrainingConfig(
    step_count=2, episode_count=1, synthetic_class_count=0, room_count=2, validation_batch_count=1
)


def test_stopped_training_resumes_and_writes_loadable_weights(class_directory, tmp_path):
    with closing(train_detector([class_directory], tmp_path, CONFIG, CPU)) as job:
        next(progress for progress in job if progress.loss is not None)
    stopped = load_detector_network(tmp_path / "detector.safetensors")
    reports = []
    result = run_job(train_detector([class_directory], tmp_path, CONFIG, CPU), reports.append)
    finished = load_detector_network(result.weights_path)
    assert result.step_count == 2
    assert sum(report.loss is not None for report in reports) == 1
    assert all(parameter.isfinite().all() for parameter in finished.parameters())
    assert not torch.equal(finished.encoder.output.weight, stopped.encoder.output.weight)


def test_missing_directory_is_refused(tmp_path):
    with pytest.raises(ModelError, match="is not a directory"):
        run_job(train_detector([tmp_path / "absent"], tmp_path, CONFIG, CPU))


def test_directory_without_audio_is_refused(tmp_path):
    with pytest.raises(ModelError, match="holds no usable audio"):
        run_job(train_detector([tmp_path], tmp_path, CONFIG, CPU))


def test_nonpositive_step_count_is_refused():
    with pytest.raises(ModelError, match="step_count must be positive, got 0"):
        DetectorTrainingConfig(step_count=0)
