import numpy as np
import pytest
import torch

from protolab.fewshot.diagnosis import (
    compute_diagnostics,
    compute_leave_one_out_accuracy,
    find_nearest_examples,
)
from tests.support.embeddings import fit_classifier, make_clusters


@pytest.fixture
def classifier():
    """Classes of 8, 8 and 2 examples, with example 0 mislabelled as class 1."""
    embeddings, classes = make_clusters(class_size=8)
    classes[0] = 1
    return fit_classifier(embeddings[:-6], classes[:-6])


def test_a_mislabelled_example_is_a_suspected_label_error(classifier):
    diagnostics = compute_diagnostics(classifier)
    assert diagnostics.example_indices[diagnostics.suspected_label_errors].tolist() == [0]


def test_confusion_rows_are_true_classes(classifier):
    assert compute_diagnostics(classifier).confusion.tolist() == [[7, 0, 0], [1, 8, 0], [0, 0, 2]]


def test_the_smallest_class_is_the_weakest(classifier):
    assert compute_diagnostics(classifier).weakest_class == 2


@pytest.mark.parametrize("method", ["prototypical", "matching"])
def test_leave_one_out_accuracy_counts_the_mislabelled_example(classifier, method):
    assert compute_leave_one_out_accuracy(classifier, method) == pytest.approx(17 / 18)


def test_leave_one_out_accuracy_is_none_with_one_example_per_class():
    classifier = fit_classifier(*make_clusters(class_size=1))
    assert compute_leave_one_out_accuracy(classifier, "prototypical") is None


def test_the_nearest_example_is_sought_within_the_given_class(classifier):
    queries = classifier.support_set.examples[torch.tensor([3, 3])]
    indices, distances = find_nearest_examples(classifier, queries, np.array([0, 2]))
    assert indices[0] == 3 and indices[1] in (16, 17)
    assert distances[0] == pytest.approx(0, abs=0.01)
