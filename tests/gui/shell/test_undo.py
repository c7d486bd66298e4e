from contextlib import closing

import numpy as np
import pytest

from protolab.domain.selection import Span
from protolab.storage.document import Document
from tests.support.window import get_menu


def test_random_input_undoes_to_the_initial_project(demo_driver, class_directory, monkeypatch):
    monkeypatch.setattr("protolab.viewmodels.workspace._EDIT_BATCH_SIZE", 2)
    rng, initial_records = np.random.default_rng(0), list(demo_driver.snapshot.iter_records())
    paths = sorted(class_directory.glob("*/*"))

    def choose_item(items):
        return list(items)[rng.integers(len(items))]

    def press_any_key(*keys):
        demo_driver.press_keys(choose_item(keys))

    def trigger_card_item(*titles):
        if len(demo_driver.classes.cards) > 1:
            demo_driver.trigger_menu_item(
                get_menu(choose_item(demo_driver.classes.cards.values())), *titles
            )

    def label_span():
        if recordings := demo_driver.snapshot.timeline_recordings:
            demo_driver.workspace.select(
                span=Span(choose_item(recordings).id, 0, 0.01 + rng.random() / 6)
            )
            press_any_key(*"120")

    def drop_file():
        target = choose_item(
            [demo_driver.queries, demo_driver.recordings, *demo_driver.classes.cards.values()]
        )
        demo_driver.drop_paths(target, choose_item(paths))

    inputs = [
        lambda: press_any_key("1", "2", "3", "0", "Return", "E", "Del", "F", "Esc"),
        lambda: press_any_key("1", "2", "3", "0", "Return", "E", "Del"),
        lambda: press_any_key("Ctrl+Z", "Ctrl+Shift+Z", *(f"Ctrl+{n}" for n in range(1, 8))),
        lambda: press_any_key(*(f"Ctrl+{n}" for n in range(1, 8))),
        drop_file,
        lambda: demo_driver.classes.add.click() or demo_driver.window.view.setFocus(),
        lambda: trigger_card_item(*choose_item([["Merge into", ""], ["Counts as"], ["Delete"]])),
        lambda: demo_driver.queries.table.selectAll() or press_any_key("1", "Return", "Del"),
        label_span,
        lambda: choose_item(demo_driver.prototypes.method_buttons.values()).click(),
    ]
    for _ in range(60):
        demo_driver.workspace.select([choose_item(demo_driver.snapshot.annotations or [0])])
        choose_item(inputs)()
    assert len(demo_driver.workspace.document.undo_steps) > 10
    while demo_driver.workspace.document.undo_steps:
        demo_driver.actions.trigger("edit.undo")
        demo_driver.wait_until(lambda: not demo_driver.workspace.is_saving)
    demo_driver.wait_until_idle()
    with closing(Document(demo_driver.workspace.document.directory)) as saved:
        assert list(saved.snapshot.iter_records()) == initial_records
    assert not any(
        map(demo_driver.workspace.media.is_missing, demo_driver.snapshot.recordings.values())
    )


@pytest.fixture
def batched(demo_driver, tiny_batches):
    """Every query is selected, and an edit of them takes several time slices."""
    demo_driver.queries.table.selectAll()
    return demo_driver


def get_query_labels(snapshot):
    return {snapshot.get_label(query) for query in snapshot.queries}


def test_a_batched_edit_is_one_undo_step(batched):
    annotations = batched.snapshot.annotations
    batched.actions.trigger("number.1")
    assert batched.workspace.is_saving and get_query_labels(batched.snapshot) == {"Cymbal", ""}
    batched.wait_until_idle()
    assert get_query_labels(batched.snapshot) == {"Cymbal"}
    batched.press_keys("Ctrl+Z")
    assert batched.snapshot.annotations == annotations and not batched.workspace.document.undo_steps


def test_the_window_paints_during_a_batched_deletion_and_undoes_it(batched):
    annotations = batched.snapshot.annotations
    batched.actions.trigger("selection.delete")
    assert batched.workspace.is_saving and not batched.window.grab().isNull()
    batched.actions.trigger("edit.undo")
    batched.wait_until_idle()
    assert batched.snapshot.annotations == annotations


def test_closing_completes_a_batched_edit(batched):
    directory = batched.workspace.document.directory
    batched.actions.trigger("number.1")
    batched.window.close()
    with closing(Document(directory)) as saved:
        assert get_query_labels(saved.snapshot) == {"Cymbal"}
