import numpy as np
import pytest

from protolab.domain.records import METHODS


def edit_project(harness, apply):
    previous = harness.workspace.analysis
    with harness.workspace.edit("Edit") as transaction:
        apply(transaction)
    harness.wait_until_idle()
    return previous, harness.workspace.analysis


def set_method(harness, method):
    harness.workspace.update_settings("Method", method=method)
    harness.wait_until_idle()
    return harness.workspace.analysis


def test_a_colour_change_recomputes_nothing(harness):
    snare = harness.get_class("Snare")
    old, new = edit_project(harness, lambda each: each.update(snare, colour="#123456"))
    assert new.scores is old.scores and new.diagnosis is old.diagnosis
    assert new.projection is old.projection and new.classifier.classes[2].colour == "#123456"


def test_confirming_a_query_only_recolours_its_point(harness):
    query, cymbal = harness.workspace.snapshot.queries[0], harness.get_class("Cymbal")
    old, new = edit_project(harness, lambda each: each.assign_class([query], cymbal, False))
    changed_ids = new.projection.ids[new.class_indices != old.class_indices]
    assert new.projection is old.projection and changed_ids.tolist() == [query.id]


def test_deleting_a_query_keeps_the_diagnostics_and_the_other_scores(harness):
    query = harness.workspace.snapshot.queries[0]
    old, new = edit_project(harness, lambda each: each.delete_annotations([query]))
    assert new.diagnosis is old.diagnosis
    assert new.scores.probabilities == pytest.approx(old.scores.probabilities[1:], abs=1e-5)


def test_a_new_example_changes_the_scores(harness):
    query, cymbal = harness.workspace.snapshot.queries[-1], harness.get_class("Cymbal")
    old, new = edit_project(harness, lambda each: each.assign_class([query], cymbal, True))
    assert not np.allclose(new.scores.probabilities, old.scores.probabilities[:-1])


@pytest.mark.parametrize("method", METHODS)
def test_a_flagged_example_is_drawn_nearest_the_class_that_it_resembles(harness, method):
    set_method(harness, method)
    for source, target in (("Snare", "Kick drum"), ("Kick drum", "Cymbal"), ("Cymbal", "Snare")):
        example = harness.workspace.snapshot.examples[harness.get_class(source).id][0]
        with harness.workspace.edit("Move") as transaction:
            transaction.assign_class([example], harness.get_class(target))
        harness.wait_until_idle()
        analysis = harness.workspace.analysis
        assert analysis.suspected_label_errors
        for example_id, expected in analysis.suspected_label_errors.items():
            point = analysis.projection.coordinates[analysis.projection.ids == example_id]
            nearest = np.linalg.norm(analysis.projection.prototypes - point, axis=1).argmin()
            assert analysis.classifier.classes[nearest] == expected
        harness.workspace.undo()
        harness.wait_until_idle()


@pytest.mark.parametrize("method", METHODS)
def test_an_explanation_agrees_with_the_prediction(harness, method):
    analysis = set_method(harness, method)
    for query in harness.workspace.snapshot.queries:
        explanation, expected = (
            analysis.explain_prediction(query.id),
            analysis.get_prediction(query.id),
        )
        best = explanation.class_scores[0]
        assert (best.sound_class, explanation.is_known) == (expected.best_class, expected.is_known)
        assert best.probability == pytest.approx(expected.confidence, abs=1e-4)


@pytest.mark.parametrize(
    ("method", "to_logits"),
    [("prototypical", lambda x: -(x**2)), ("matching", np.log), ("relation", lambda x: x)],
)
def test_the_shown_scores_give_the_probabilities(harness, method, to_logits):
    analysis = set_method(harness, method)
    class_scores = analysis.explain_prediction(
        harness.workspace.snapshot.queries[-2].id
    ).class_scores
    weights = np.exp(to_logits(np.array([each.score for each in class_scores])))
    expected = [each.probability for each in class_scores]
    assert weights / weights.sum() == pytest.approx(expected, abs=1e-3)


def test_attention_sums_to_each_probability_and_excludes_the_example_itself(harness, monkeypatch):
    monkeypatch.setattr("protolab.services.visualization.explanation._MAX_ATTENDED_EXAMPLES", 99)
    analysis = set_method(harness, "matching")
    example = analysis.classifier.examples.annotations[0]
    explanation = analysis.explain_prediction(example.id)
    weights = explanation.attention_weights
    assert len(weights) == 14 and example not in [each.example for each in weights]
    for score in explanation.class_scores:
        total = sum(each.weight for each in weights if each.sound_class == score.sound_class)
        assert total == pytest.approx(score.probability)
