import pytest
import torch

from protolab.fewshot.calibration import compute_calibration_error
from tests.support.embeddings import fit_classifier, make_clusters


def test_calibration_error_weights_each_bin_by_its_size():
    confidences = torch.tensor([0.9, 0.9, 0.9, 0.9, 0.5, 0.5])
    is_correct = torch.tensor([True, True, False, False, True, False])
    assert compute_calibration_error(confidences, is_correct) == pytest.approx(0.4 * 4 / 6)


def test_confidence_tracks_accuracy_on_overlapping_classes():
    embeddings, classes = make_clusters(class_count=5, class_size=205, spread=2.5)
    is_support = torch.arange(len(classes)) % 205 < 5
    classifier = fit_classifier(embeddings[is_support], classes[is_support])
    scores = classifier.score_embeddings(embeddings[~is_support])
    accuracy = (scores.best_class == classes[~is_support].numpy()).mean()
    assert accuracy < 0.8
    assert scores.confidence.mean() == pytest.approx(accuracy, abs=0.12)
