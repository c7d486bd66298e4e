from contextlib import closing

import pytest

from protolab.common.errors import ProjectError
from protolab.domain.selection import Span
from protolab.viewmodels import labelling
from tests.support.surveys import open_silent_survey
from tests.support.workspace import WorkspaceHarness


@pytest.fixture
def survey(tmp_path):
    with open_silent_survey(tmp_path / "survey"):
        pass
    with closing(WorkspaceHarness(tmp_path / "survey")) as harness:
        recording = harness.workspace.snapshot.timeline_recordings[1]
        harness.workspace.select(span=Span(recording.id, 1, 2, 300, 900, channel=2))
        yield harness


def test_labelling_a_span_keeps_its_band_and_channel(survey):
    span = survey.workspace.selection.span
    labelling.label_selection(survey.workspace, survey.get_class("Owl"))
    (annotation,) = survey.workspace.get_selected_annotations()
    assert Span.from_annotation(annotation) == span and annotation.is_example


def test_labelling_does_not_recreate_a_deleted_class(survey):
    owl = survey.get_class("Owl")
    with survey.workspace.edit("Delete") as transaction:
        transaction.delete_class(owl)
    with pytest.raises(ProjectError, match="deleted"):
        labelling.label_selection(survey.workspace, owl)


def test_clips_become_examples_only_of_a_class_that_has_none(harness, tiny_batches):
    workspace, clips = harness.workspace, harness.workspace.snapshot.queries[:5]
    workspace.select(clip.id for clip in clips)
    labelling.label_selection(workspace, harness.get_class("Cymbal"))
    harness.wait_until_idle()
    assert not any(clip.is_example for clip in workspace.get_selected_annotations())
    with workspace.edit("Add") as transaction:
        new_class = transaction.add_class()
    labelling.label_selection(workspace, new_class)
    harness.wait_until_idle()
    assert len(workspace.snapshot.examples[new_class.id]) == len(clips)
