import pytest
import torch

from protolab.common.errors import ModelError
from protolab.fewshot.zero_shot import interpolate_prototype, predict_attribute_prototypes

ATTRIBUTES = [
    {"material": "wood", "pitch": "1"},
    {"Material": "Wood ", "pitch": "9"},
    {"material": "metal", "pitch": "1,0"},
]
PROTOTYPES = torch.tensor([[0.0, 0], [0, 1], [1, 0]])


def test_a_prototype_approaches_the_class_mean_as_examples_are_added():
    values = [float(interpolate_prototype(torch.ones(1), n, torch.zeros(1))) for n in (0, 1, 5, 50)]
    assert values[0] == 0 and values == sorted(values) and values[-1] > 0.95


def test_attributes_predict_the_prototype_of_an_unseen_combination():
    unseen = [{"material": "metal", "pitch": "9"}]
    assert (predict_attribute_prototypes(ATTRIBUTES, PROTOTYPES, unseen) > 0.6).all()


def test_attribute_prediction_needs_three_seen_classes():
    with pytest.raises(ModelError, match="at least 3 classes"):
        predict_attribute_prototypes(ATTRIBUTES[:2], PROTOTYPES[:2], ATTRIBUTES[2:])
