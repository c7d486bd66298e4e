"""Batched edits, with the order in which results reach the main thread chosen by the test."""

from contextlib import closing

import numpy as np
import pytest

from protolab.common.errors import ProjectError
from protolab.domain.selection import Span
from protolab.domain.transaction import Transaction
from tests.support.workspace import WorkspaceHarness

pytestmark = pytest.mark.usefixtures("tiny_batches")


def edit_queries(workspace, apply):
    def apply_batch(transaction, queries):
        apply(
            transaction,
            list(filter(None, (transaction.snapshot.annotations.get(q.id) for q in queries))),
        )

    workspace.edit_in_batches("Edit", workspace.snapshot.queries, apply_batch)


def label_queries(workspace, name):
    sound_class = workspace.snapshot.classes_by_name[name]
    edit_queries(
        workspace, lambda transaction, queries: transaction.assign_class(queries, sound_class)
    )


def test_stale_analysis_may_arrive_in_any_time_slice_of_an_edit(harness):
    workspace, delivered = harness.workspace, []
    names = list(workspace.snapshot.classes_by_name)
    for slice_count in range(len(workspace.snapshot.queries)):
        workspace.update_settings("Sensitivity", sensitivity=0.1 + slice_count / 100)
        harness.wait_for_workers()
        stale_callbacks, harness.callbacks[:] = harness.callbacks[:], []
        label_queries(workspace, names[slice_count % 2])
        assert workspace.is_saving
        workspace.call_when_analysed(delivered.append)
        for _ in range(slice_count):
            harness.run_callbacks(int(workspace.is_saving))
        harness.callbacks[:0] = stale_callbacks
        harness.wait_until_idle()
        assert workspace.current_analysis and delivered == [workspace.current_analysis]
        delivered.clear()


@pytest.mark.parametrize("seed", range(3))
def test_views_reach_the_latest_snapshot_in_any_callback_order(harness, seed):
    workspace, rng = harness.workspace, np.random.default_rng(seed)
    initial_records = list(workspace.snapshot.iter_records())
    published, requests, deliveries = [], [], []
    workspace.changed.connect(lambda: published.append(workspace.snapshot))

    def request_analysis():
        requests.append(True)
        workspace.call_when_analysed(
            lambda each: deliveries.append(each is workspace.current_analysis)
        )

    actions = [
        lambda: edit_queries(workspace, Transaction.delete_annotations),
        lambda: label_queries(workspace, "Cymbal"),
        lambda: label_queries(workspace, "Snare"),
        lambda: workspace.update_settings("Sensitivity", sensitivity=rng.random()),
        lambda: workspace.set_focus(workspace.snapshot.classes),
        request_analysis,
        workspace.undo,
        workspace.undo,
        workspace.redo,
    ]
    for _ in range(20):
        for _ in range(3):
            actions[rng.integers(len(actions))]()
            harness.wait_for_workers()
            harness.run_callbacks(rng.integers(6))
        harness.wait_until_idle()
        assert workspace.current_analysis and (not published or published[-1] is workspace.snapshot)
        assert deliveries == requests
    for _ in workspace.document.undo_steps[:]:
        workspace.undo()
    harness.wait_until_idle()
    assert list(workspace.snapshot.iter_records()) == initial_records


def test_undo_is_queued_behind_a_batched_edit(harness):
    workspace, before = harness.workspace, harness.workspace.snapshot
    label_queries(workspace, "Cymbal")
    workspace.undo()
    workspace.redo()
    workspace.undo()
    assert workspace.snapshot.revision == before.revision + 1 and len(harness.callbacks) == 1
    harness.wait_until_idle()
    assert workspace.snapshot.annotations == before.annotations
    assert len(workspace.document.redo_steps) == 1


def test_undo_restores_the_selected_span(harness):
    workspace = harness.workspace
    span = Span(next(iter(workspace.snapshot.recordings)), 0, 0.1)
    workspace.select(span=span)
    workspace.update_settings("Sensitivity", sensitivity=0.9)
    workspace.select()
    workspace.undo()
    harness.wait_until_idle()
    assert workspace.selection.span == span


def test_refused_edit_raises(harness):
    with pytest.raises(ProjectError, match="already"), harness.workspace.edit("Add") as transaction:
        transaction.add_class("Cymbal")


def test_callback_is_dropped_when_the_model_fails(harness):
    workspace, delivered = harness.workspace, []
    workspace.update_settings("Model", backbone="models/absent.safetensors")
    workspace.call_when_analysed(delivered.append)
    harness.wait_until_idle()
    assert harness.messages[-1].is_error
    workspace.undo()
    harness.wait_until_idle()
    assert workspace.current_analysis and not delivered


def test_launch_override_is_reset_by_choosing_the_stored_value(project):
    with closing(WorkspaceHarness(project.path, overrides={"method": "matching"})) as harness:
        assert harness.workspace.analysis.classifier.model.method == "matching"
        harness.workspace.update_settings("Method", method="prototypical")
        harness.wait_until_idle()
        assert harness.workspace.analysis.classifier.model.method == "prototypical"
