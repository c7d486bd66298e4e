from unittest import mock

from PySide6.QtWidgets import QFileDialog

from protolab.gui.widgets.file_choosers import choose_directory, choose_save_path

SUFFIXES = {"Raven table": ".selections.txt", "Audacity labels": ".txt", "CSV": ".csv"}


def type_save_name(path):
    with mock.patch.object(QFileDialog, "getSaveFileName", return_value=(str(path), "CSV (*.csv)")):
        return choose_save_path(None, "Export", "Project", SUFFIXES)


def test_a_typed_suffix_overrides_the_filter(tmp_path):
    assert type_save_name(path := tmp_path / "a.selections.txt") == (path, "Raven table")


def test_an_appended_suffix_does_not_overwrite_a_file(tmp_path):
    (tmp_path / "a.csv").touch()
    path, file_type = type_save_name(tmp_path / "a")
    assert (path.suffix, file_type) == (".csv", "CSV") and not path.exists()


def test_a_chooser_starts_beside_the_last_choice(tmp_path):
    with mock.patch.object(
        QFileDialog, "getExistingDirectory", return_value=f"{tmp_path}/a"
    ) as ask:
        choose_directory(None, "First")
        choose_directory(None, "Second")
    assert ask.call_args.args[2] == str(tmp_path)
