import pytest

from protolab.common.jobs import run_job
from protolab.training.event_evaluation import (
    EvaluationProtocol,
    LabelledEvent,
    build_tasks,
    score_task,
)
from protolab.training.template_matching import detect_with_templates
from tests.support import sounds


@pytest.mark.parametrize(("shot_count", "speed"), [(5, None), (1, None), (5, 0.5)])
def test_templates_find_repetitions_and_ignore_other_sounds(tmp_path, rng, shot_count, speed):
    clips = [clip for _ in range(9) for clip in (sounds.make_buzz(rng), sounds.make_shaker(rng))]
    samples, starts = sounds.make_sequence(rng, clips, 0.2)
    path = sounds.write_wav(tmp_path / "recording.wav", samples)
    references = [LabelledEvent(path, start, start + 0.2, "shaker") for start in starts[1::2]]
    (task,) = build_tasks({path: references}, EvaluationProtocol(speed=speed), shot_count)
    (result,) = score_task(task, run_job(detect_with_templates(task)))
    assert result.metrics.f1 == 1
