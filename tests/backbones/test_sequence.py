import numpy as np
import pytest
import torch

import protolab
from protolab.backbones.sequence import SEQUENCE_SIZE
from protolab.fewshot.sequence_gain import SEQUENCE_SCALE, fit_dimension_gains
from tests.support.tunes import TUNE_SAMPLE_RATE, TUNES, synthesize_tune


def embed_tunes(backbone, names, seed):
    rng = np.random.default_rng(seed)
    return backbone.embed([(synthesize_tune(name, rng), TUNE_SAMPLE_RATE) for name in names])


@pytest.fixture(scope="module")
def queries(backbone):
    return embed_tunes(backbone, list(TUNES) * 4, seed=1)


@pytest.mark.parametrize("method", ["prototypical", "matching", "relation"])
@pytest.mark.parametrize("shots", [1, 3])
def test_tunes_of_the_same_notes_are_told_apart(backbone, queries, method, shots):
    labels = list(TUNES) * shots
    classifier = protolab.fit(embed_tunes(backbone, labels, seed=0), labels, method)
    assert [each.label for each in classifier.predict(queries)] == list(TUNES) * 4


def test_descriptor_does_not_depend_on_level_or_surrounding_silence(backbone):
    tune = synthesize_tune("rising", np.random.default_rng(0))
    variants = [tune, 0.01 * tune, np.pad(tune, (50_000, 90_000))]
    original, *others = (backbone.sequence_encoder(each) for each in variants)
    assert min(float(original @ other) for other in others) > 0.9


def test_single_event_has_no_descriptor(backbone):
    click = np.random.default_rng(0).standard_normal(8000) * np.exp(-np.arange(8000) / 300)
    assert not backbone.sequence_encoder(click.astype(np.float32)).any()


@pytest.mark.parametrize(
    ("pooled_differs", "order_is_consistent", "expected"),
    [(False, True, True), (True, True, False), (False, False, False)],
)
def test_order_is_amplified_only_where_it_alone_separates_classes(
    pooled_differs, order_is_consistent, expected
):
    classes = torch.arange(2).repeat_interleave(5)
    pooled = torch.eye(2)[classes * pooled_differs]
    descriptors = torch.eye(SEQUENCE_SIZE)[classes if order_is_consistent else torch.arange(10)]
    examples = torch.cat([pooled, SEQUENCE_SCALE * descriptors], 1)
    means = examples.unflatten(0, (2, 5)).mean(1)
    assert (fit_dimension_gains(examples, classes, means, SEQUENCE_SIZE) is not None) == expected
