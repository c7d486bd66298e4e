import json
from functools import partial

import numpy as np
import onnxruntime
import pytest
import torch

import protolab
from protolab.backbones.network import SAMPLE_RATE
from protolab.common.jobs import run_job
from protolab.training.onnx_export import serialize_classifier
from protolab.training.onnx_process import export_onnx_in_subprocess
from tests.support import sounds
from tests.support.tunes import TUNES, synthesize_tune

MAKERS = {
    "clap": sounds.make_clap,
    "thump": sounds.make_thump,
    "whistle": sounds.make_whistle,
    "room": sounds.make_buzz,
}


def fit_classifier(backbone, rng, method="prototypical"):
    labels = list(MAKERS) * 4
    embeddings = backbone.embed([(MAKERS[label](rng), sounds.SAMPLE_RATE) for label in labels])
    return protolab.fit(embeddings, labels, method, background="room")


def make_queries(rng):
    clips = [make(rng) for make in (*MAKERS.values(), sounds.make_shaker)]
    clips += [sounds.make_clap(rng) + sounds.make_thump(rng)[:9600]]
    clips += [np.zeros(9000), sounds.make_clap(rng)[:90]]
    clips += [sounds.make_sequence(rng, [sounds.make_thump(rng)] * n, 0.6, 3)[0] for n in (1, 7)]
    return [sounds.make_sound(clip).resample(SAMPLE_RATE) for clip in clips]


@pytest.mark.parametrize(
    ("method", "dtype", "tolerance"),
    [
        ("prototypical", torch.float32, 2e-3),
        ("matching", torch.float32, 2e-3),
        ("relation", torch.float32, 2e-3),
        ("prototypical", torch.bfloat16, 1e-2),
    ],
)
def test_the_exported_model_reproduces_predictions(backbone, rng, method, dtype, tolerance):
    backbone = backbone.copy_with_precision(dtype)
    classifier, clips = fit_classifier(backbone, rng, method), make_queries(rng)
    session = onnxruntime.InferenceSession(serialize_classifier(backbone.network, classifier, 1.0))
    predictions = classifier.predict(backbone.embed([(clip, SAMPLE_RATE) for clip in clips]))
    assert {prediction.label for prediction in predictions} == {"clap", "thump", "whistle", None}
    for clip, expected in zip(clips, predictions, strict=True):
        probabilities, is_rejected, familiarity, index = session.run(None, {"waveform": clip})
        assert probabilities == pytest.approx(list(expected.probabilities.values()), abs=tolerance)
        assert (None if is_rejected else classifier.names[index]) == expected.label
        assert familiarity == pytest.approx(expected.familiarity, abs=tolerance)


def test_the_subprocess_writes_the_classes_and_the_speed_adjusted_rate(backbone, tmp_path, rng):
    path = tmp_path / "classifier.onnx"
    run_job(
        export_onnx_in_subprocess(
            partial(serialize_classifier, backbone.network, fit_classifier(backbone, rng), 0.125),
            path,
        )
    )
    metadata = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map
    assert (metadata["sample_rate"], json.loads(metadata["classes"])) == ("256000", list(MAKERS))


def test_the_exported_model_tells_tunes_apart(backbone, rng):
    labels = list(TUNES) * 2
    embeddings = backbone.embed([(synthesize_tune(label, rng), SAMPLE_RATE) for label in labels])
    model_bytes = serialize_classifier(backbone.network, protolab.fit(embeddings, labels), 1.0)
    session = onnxruntime.InferenceSession(model_bytes)
    indices = [
        session.run(["label"], {"waveform": synthesize_tune(name, rng)})[0] for name in TUNES
    ]
    assert indices == [0, 1, 2]
