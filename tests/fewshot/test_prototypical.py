import torch

from protolab.fewshot.prototypical import compute_class_means, compute_prototype_logits


def test_class_means_average_each_class_and_are_zero_for_an_empty_one():
    support = torch.tensor([[0.0, 0], [2, 0], [0, 2], [0, 4]])
    means = compute_class_means(support, torch.tensor([0, 0, 1, 1]), 3)
    assert means.tolist() == [[1, 0], [0, 3], [0, 0]]


def test_logits_are_negative_squared_distances():
    logits = compute_prototype_logits(torch.tensor([[1.0, 1]]), torch.tensor([[1.0, 0], [0, 3]]))
    assert torch.allclose(logits, torch.tensor([[-1.0, -5]]))
