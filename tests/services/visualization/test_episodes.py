import numpy as np
import pytest
import torch

from protolab.common.jobs import run_job
from protolab.domain.records import Annotation, SoundClass
from protolab.fewshot.space import EmbeddingSpace
from protolab.services.visualization import episodes


def create_clips(class_sizes, noise=3.0):
    generator = torch.Generator().manual_seed(0)
    classes = np.repeat(np.arange(len(class_sizes)), class_sizes)
    centres = torch.randn(len(class_sizes), 64, generator=generator)
    embeddings = centres[classes] + noise * torch.randn(len(classes), 64, generator=generator)
    return episodes.LabelledClips(
        classes=[SoundClass(i, f"class {i}", "#000000") for i in range(len(class_sizes))],
        class_rows=[np.flatnonzero(classes == index) for index in range(len(class_sizes))],
        annotations=[Annotation(row, 1, 0, 1, class_id=int(c)) for row, c in enumerate(classes)],
        embeddings=torch.nn.functional.normalize(embeddings),
        space=EmbeddingSpace(),
        method="prototypical",
    )


def test_the_largest_k_leaves_a_query_in_n_classes():
    clips = create_clips([2, 4, 30, 30])
    assert [clips.get_max_shots(ways) for ways in (2, 3, 4)] == [10, 3, 1]


@pytest.mark.parametrize("seed", range(5))
def test_support_and_queries_are_disjoint_and_keep_their_classes(seed):
    episode = episodes.run_episode(create_clips([2, 4, 9, 30]), ways=3, shots=3, seed=seed)
    assert len(set(episode.projection.ids)) == len(episode.annotations) == 9 + 1 + 5 + 5
    class_ids = [episode.classes[index].id for index in episode.true_classes]
    assert class_ids == [annotation.class_id for annotation in episode.annotations]


def test_each_query_is_drawn_in_the_region_of_its_prediction():
    episode = episodes.run_episode(create_clips([9, 9, 9], noise=6), ways=3, shots=2, seed=0)
    projection = episode.projection
    offsets = projection.coordinates[projection.example_count :, None] - projection.prototypes
    assert np.linalg.norm(offsets, axis=2).argmin(1).tolist() == episode.predicted_classes.tolist()
    assert not episode.is_correct.all()


def test_accuracy_rises_with_k_and_the_methods_agree_at_one_shot():
    curves = run_job(episodes.compute_accuracy_curves(create_clips([6] * 4), ways=3))
    assert curves["prototypical"][0] == pytest.approx(curves["matching"][0])
    assert curves["prototypical"][-1] > curves["prototypical"][0] + 0.1


def test_training_lowers_the_loss_and_classifies_held_out_clips():
    clips = create_clips([16] * 3, noise=1)
    original = clips.embeddings.clone()
    first, *_, last = run_job(episodes.train_projection(clips, ways=3, shots=2, seed=0)).steps
    assert first.loss > 0.7 and last.loss < 0.1 and last.held_out_correct_count == 12
    assert torch.equal(clips.embeddings, original)


def test_training_works_with_two_clips_a_class():
    run = run_job(episodes.train_projection(create_clips([2, 2]), ways=2, shots=1, seed=0))
    assert np.isfinite([step.loss for step in run.steps]).all()


def test_confirmed_queries_are_drawn_and_background_clips_are_not(harness):
    workspace = harness.workspace
    with workspace.edit("Edit") as transaction:
        transaction.assign_class(workspace.snapshot.queries[:1], harness.get_class("Snare"), False)
        transaction.update(harness.get_class("Cymbal"), background=True)
    harness.wait_until_idle()
    clips = episodes.collect_labelled_clips(workspace.analysis)
    assert [each.name for each in clips.classes] == ["Kick drum", "Snare"]
    assert list(map(len, clips.class_rows)) == [5, 6]
