import numpy as np
import pytest

import protolab
from protolab.common.errors import ModelError
from tests.support import sounds
from tests.support.embeddings import fit_classifier, make_clusters


def embed_samples(backbone, clips):
    return backbone.embed([(clip, sounds.SAMPLE_RATE) for clip in clips])


def test_prototypes_are_class_means_in_the_transformed_space():
    embeddings, classes = make_clusters(spread=2)
    classifier = protolab.fit(embeddings.numpy(), classes.tolist())
    expected = classifier.transform(embeddings.numpy()).reshape(3, 5, -1).mean(1)
    assert classifier.prototypes == pytest.approx(expected, abs=1e-5)


def test_probabilities_are_the_softmax_of_negative_squared_distances():
    embeddings, classes = make_clusters(spread=2)
    classifier = protolab.fit(embeddings.numpy(), classes.tolist())
    queries = make_clusters(seed=1)[0].numpy()
    offsets = classifier.transform(queries)[:, None] - classifier.prototypes
    weights = np.exp(-np.square(offsets).sum(2))
    actual = np.array([list(each.probabilities.values()) for each in classifier.predict(queries)])
    assert actual == pytest.approx(weights / weights.sum(1, keepdims=True), abs=1e-4)


@pytest.mark.parametrize("method", ["prototypical", "matching"])
def test_scores_are_independent_of_the_other_queries(method):
    classifier, queries = fit_classifier(*make_clusters(), method), make_clusters(seed=1)[0]
    expected = classifier.score_embeddings(queries).probabilities[:1]
    assert classifier.score_embeddings(queries[:1]).probabilities == pytest.approx(
        expected, abs=1e-5
    )


def test_predicting_no_clips_returns_no_predictions():
    assert fit_classifier(*make_clusters()).predict([]) == []


@pytest.mark.parametrize("method", ["prototypical", "matching", "relation"])
def test_five_examples_classify_recorded_drums_and_reject_a_crow(backbone, method):
    paths = sorted((sounds.DEMO_DIRECTORY / "examples").glob("*/*"))
    classifier = protolab.fit(backbone.embed(paths), [path.parent.name for path in paths], method)
    expected = {"bd_klub": "Kick drum", "drum_snare_soft": "Snare", "misc_crow": None}
    queries = backbone.embed([next(sounds.DEMO_DIRECTORY.rglob(f"{name}.*")) for name in expected])
    assert [each.label for each in classifier.predict(queries)] == list(expected.values())


def test_a_single_class_rejects_other_sounds_and_silence(backbone, rng):
    examples = embed_samples(backbone, [sounds.make_whistle(rng) for _ in range(5)])
    classifier = protolab.fit(examples, ["whistle"] * 5)
    others = [sounds.make_clap(rng), sounds.make_rain(rng), sounds.make_room_noise(rng, 1)]
    queries = embed_samples(backbone, [sounds.make_whistle(rng), *others, np.zeros(1000)])
    assert [each.label for each in classifier.predict(queries)] == ["whistle", *[None] * 4]


def test_a_query_of_a_background_class_is_rejected(backbone, rng):
    clips = [make(rng) for make in (sounds.make_clap, sounds.make_rain) * 4]
    embeddings = embed_samples(backbone, clips)
    classifier = protolab.fit(embeddings[:6], ["clap", "room"] * 3, background="room")
    assert [each.label for each in classifier.predict(embeddings[6:])] == ["clap", None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1.0]], []), "equal lengths, got 1 and 0"),
        (([], []), "at least one example"),
        (([[1.0]], ["a"], "forest"), "got “forest”"),
        (([[1.0]], ["a"], "relation"), "no relation module"),
        (([[1.0], [1.0, 2.0]], ["a", "b"]), "equal-length"),
        (([[float("nan")]], ["a"]), "finite"),
    ],
)
def test_invalid_arguments_raise_a_model_error(arguments, message):
    with pytest.raises(ModelError, match=message):
        protolab.fit(*arguments)


def test_a_silent_example_raises_a_model_error(backbone):
    with pytest.raises(ModelError, match="silent"):
        protolab.fit(embed_samples(backbone, [np.zeros(100)]), ["a"])
