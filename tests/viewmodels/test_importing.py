import pytest

from protolab.viewmodels.importing import ImportViewModel
from tests.services.import_export.label_project import LabelProject


@pytest.fixture
def import_text(harness, tmp_path):
    LabelProject(tmp_path, None).write_recording()

    def write_and_import(text, name="a.csv", **options):
        (tmp_path / name).write_text(text)
        ImportViewModel(harness.workspace).import_labels([tmp_path / name], **options)
        harness.wait_until_idle()
        return harness.messages[-1]

    return write_and_import


def test_batched_import_is_one_run_and_one_undo_step(harness, import_text, tiny_batches):
    rows = "".join(f"{start},{start + 1},wren,0.5\n" for start in range(6))
    assert import_text(f"start,end,label,score\n{rows}").text.endswith("6 suggestions.")
    assert len(harness.workspace.snapshot.imported_runs) == 1
    harness.workspace.undo()
    harness.wait_until_idle()
    assert not harness.workspace.snapshot.imported_runs


def test_message_shows_note(import_text):
    assert "clamped" in import_text("start,end,label\n9,12,wren").text


def test_missing_audio_offers_search(import_text, tmp_path):
    requested_paths = []
    _, run_action = import_text("1\t2\twren", "b.txt", choose_audio=requested_paths.append).action
    run_action()
    assert requested_paths == [tmp_path / "b.txt"]


def test_only_a_dropped_directory_names_a_site(harness, tmp_path):
    write_recording = LabelProject(tmp_path, None).write_recording
    write_recording("north/Data/a.wav", 31)
    paths = [tmp_path / "north", write_recording("private/b.wav", 31)]
    ImportViewModel(harness.workspace).add_queries(paths)
    harness.wait_until_idle()
    assert [each.site for each in harness.workspace.snapshot.timeline_recordings] == ["north", ""]
