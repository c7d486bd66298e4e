import shutil
from contextlib import closing
from unittest import mock

import numpy as np
import onnx
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QFileDialog,
    QLabel,
    QLineEdit,
    QSlider,
)

from protolab.domain.selection import Span
from protolab.gui.shell.file_open import FileOpenFilter
from protolab.gui.shell.main_window import MainWindow
from protolab.gui.shell.welcome import WelcomeView
from protolab.storage.document import Document
from protolab.viewmodels.projects import LaunchOptions
from tests.support import sounds
from tests.support.window import WindowDriver, find_button


def start_window(qtbot, path=None, options=None):
    window = MainWindow(options)
    qtbot.addWidget(window)
    window.start(path)
    return WindowDriver(window, qtbot)


def link_recording(user, path, rng, repeat_count=2):
    samples = np.tile(sounds.make_sequence(rng, [sounds.make_clap(rng)])[0], repeat_count)
    user.importing.add_recordings([sounds.write_wav(path, samples)])
    user.wait_until_idle()
    return user.snapshot.timeline_recordings[0]


def test_the_last_project_reopens_read_only_in_a_second_window(project_driver, qtbot):
    second = start_window(qtbot)
    second.wait_until(lambda: second.window.context)
    assert second.snapshot.annotations == project_driver.snapshot.annotations
    second.window.banner.hide()
    second.classes.add.click()
    assert "another ProtoLab" in second.message and second.window.banner.isVisible()
    assert len(second.classes.cards) == 3


def test_a_project_that_cannot_be_opened_leaves_the_open_one(project_driver, tmp_path):
    project_driver.window.projects.open_project(tmp_path / "absent")
    project_driver.wait_until_idle()
    assert "does not exist" in project_driver.message and len(project_driver.example_counts) == 3


def test_a_cancelled_start_shows_the_welcome_view_and_releases_the_lock(qtbot, project):
    window = start_window(qtbot, project.path).window
    window.projects.worker.tasks[0].cancel()
    qtbot.waitUntil(lambda: isinstance(window.centralWidget(), WelcomeView))
    window.close()
    with closing(Document(project.path)) as document, document.hold_write_lock():
        assert document.is_locked


def test_a_renamed_project_reopens(project_driver, tmp_path):
    project_driver.window.projects.rename_project("renamed")
    project_driver.wait_until_idle()
    assert project_driver.workspace.document.directory == tmp_path / "renamed"


def test_a_refused_rename_reopens_the_whole_project_and_names_the_cause(project_driver, project):
    annotations = project_driver.snapshot.annotations
    error = PermissionError(13, "Access is denied", str(project.path))
    with mock.patch("os.rename", side_effect=error):
        project_driver.window.projects.rename_project("renamed")
        project_driver.wait_until(lambda: "was not moved" in project_driver.message)
    assert (
        "Close any program" in project_driver.message
        and project_driver.snapshot.annotations == annotations
    )
    assert project_driver.workspace.document.is_locked


def test_a_dropped_archive_opens(project_driver, project, tmp_path):
    annotations = project_driver.snapshot.annotations
    archive = project_driver.save_as("export.project", tmp_path / "a.protolab")
    project_driver.actions.trigger("project.close")
    project_driver.drop_paths(project_driver.window, archive)
    assert project_driver.snapshot.annotations == annotations
    assert project_driver.workspace.document.directory != project.path


def test_an_archive_without_recordings_is_smaller(project_driver, tmp_path, rng):
    link_recording(project_driver, tmp_path / "a.wav", rng, 10)
    full = project_driver.save_as("export.project", tmp_path / "a.protolab")
    partial = project_driver.save_as("export.project_without_recordings", tmp_path / "b.protolab")
    assert partial.stat().st_size < full.stat().st_size - 100_000


def test_a_changed_recording_is_relinked_only_when_accepted(project_driver, tmp_path, rng):
    (directory := tmp_path / "audio").mkdir()
    recording = link_recording(project_driver, directory / "a.wav", rng)
    shutil.copy(
        sounds.write_wav(tmp_path / "b.wav", sounds.make_room_noise(rng, 5)), recording.path
    )
    with mock.patch.object(QFileDialog, "getExistingDirectory", return_value=str(directory)):
        project_driver.actions.trigger("import.relink")
        project_driver.wait_until(lambda: "Found 0 of 1" in project_driver.message)
        project_driver.actions.trigger("import.accept_changed")
        find_button(project_driver.dialog, "Choose their folder…").click()
        project_driver.wait_until(lambda: "Found 1 of 1" in project_driver.message)
    assert project_driver.snapshot.recordings[recording.id].digest != recording.digest


def test_a_file_open_event_opens_only_projects(driver, project, tmp_path):
    application = QApplication.instance()
    event_filter = FileOpenFilter(application, driver.window.projects.open_project)
    for path in (project.path, tmp_path / "main.py"):
        QApplication.sendEvent(application, QFileOpenEvent(str(path)))
    application.removeEventFilter(event_filter)
    driver.wait_until_idle()
    assert driver.workspace.document.directory == project.path and not driver.message


@pytest.mark.parametrize("titles", [("Method", "Prototypical"), ("Use the project's saved",)])
def test_a_launch_override_is_shown_and_reset(qtbot, project, titles):
    user = start_window(qtbot, project.path, LaunchOptions(overrides={"method": "relation"}))
    user.wait_until_idle()
    model_menu = user.get_menu_bar_menu("Model")
    method_menu = next(each.menu() for each in model_menu.actions() if each.text() == "Method")
    method_menu.aboutToShow.emit()
    assert [each.text() for each in method_menu.actions() if each.isChecked()] == ["Relation"]
    assert "Method: Relation (set at launch)" in user.window.status.summary.text()
    user.trigger_menu_item(model_menu, *titles)
    assert user.workspace.analysis.classifier.model.method == "prototypical"
    assert "launch" not in user.window.status.summary.text()


def test_the_onnx_export_uses_the_snapshot_at_the_request(project_driver, tmp_path):
    with mock.patch.object(QFileDialog, "getSaveFileName", return_value=(f"{tmp_path}/a.onnx", "")):
        project_driver.actions.trigger("export.onnx")
    with project_driver.workspace.edit("Delete class") as transaction:
        transaction.delete_class(project_driver.snapshot.classes_by_name["clap"])
    project_driver.wait_until((tmp_path / "a.onnx").exists, 120)
    metadata = onnx.load(tmp_path / "a.onnx").metadata_props
    assert '["clap", "thump", "whistle"]' in [entry.value for entry in metadata]


def test_a_dropped_label_file_is_one_undo_step(project_driver, tmp_path, rng):
    sounds.write_wav(tmp_path / "a.wav", sounds.make_sequence(rng, [sounds.make_buzz(rng)] * 2)[0])
    (tmp_path / "a.txt").write_text("1\t1.5\tbuzz\n2.1\t2.6\tbuzz\n")
    project_driver.drop_paths(project_driver.window, tmp_path / "a.txt")
    assert project_driver.example_counts["buzz"] == 2
    project_driver.press_keys("Ctrl+Z")
    assert (
        "buzz" not in project_driver.example_counts
        and not project_driver.snapshot.timeline_recordings
    )


def test_labels_dropped_on_the_welcome_view_replace_the_placeholder_classes(driver, tmp_path, rng):
    sounds.write_wav(tmp_path / "a.wav", sounds.make_sequence(rng, [sounds.make_buzz(rng)])[0])
    (tmp_path / "a.txt").write_text("1\t1.5\tbuzz\n")
    driver.drop_paths(driver.window, tmp_path / "a.txt")
    assert driver.example_counts == {"buzz": 1}


def test_a_change_of_theme_keeps_the_view_and_its_keys(demo_driver):
    def get_lightness():
        return demo_driver.window.grab().toImage().pixelColor(3, 300).lightness()

    demo_driver.press_keys("Ctrl+2")
    demo_driver.window.set_theme("dark")
    dark_lightness = get_lightness()
    demo_driver.window.set_theme("light")
    assert dark_lightness < 80 and get_lightness() > 200 and demo_driver.prototypes.isVisible()
    demo_driver.press_keys("Ctrl+K")
    assert len(demo_driver.snapshot.classes) == 4


def test_names_stay_plain_text_and_do_not_widen_the_window(project_driver):
    name = "<h1>R&D</h1> 鳥 " + "very long " * 15 + "name"
    with project_driver.workspace.edit("Rename") as transaction:
        transaction.rename_class(transaction.get_or_add_class("clap"), name)
    project_driver.select_clip("clap0")
    project_driver.press_keys("Ctrl+2", "Ctrl+7")
    labels = [
        label for label in project_driver.window.findChildren(QLabel) if "<h1>" in label.text()
    ]
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
    assert "&lt;h1&gt;" in project_driver.get_card(name).name.toolTip()
    assert (project_driver.window.width(), project_driver.window.height()) == (1100, 700)


def test_every_visible_control_has_an_accessible_name(demo_driver):
    demo_driver.select_clip("bd_klub")
    for number in range(1, 8):
        demo_driver.press_keys(f"Ctrl+{number}")
        for control_type in (QAbstractButton, QComboBox, QSlider, QLineEdit):
            for control in demo_driver.window.findChildren(control_type):
                if control.isVisible() and control.isEnabled():
                    assert control.accessibleName() or control.text()


def import_sounds(user, directory):
    rng = np.random.default_rng(0)
    classes = sounds.write_class_directories(directory / "in", rng, 60, buzz=sounds.make_buzz)
    user.importing.add_classes([classes])


def import_labels(user, directory):
    lines = (f"{index / 100}\t{index / 100 + 1}\tx\n" for index in range(2000))
    (directory / "a.txt").write_text("".join(lines))
    user.importing.import_labels([directory / "a.txt"])


def start_dialog_job(user, action_id, button_text):
    user.actions.trigger(action_id)
    user.wait_until(lambda: not user.dialog.is_busy)
    find_button(user.dialog, button_text).click()


def start_layout(user, _):
    user.press_keys("Ctrl+1")
    user.map.layout_choice.activated.emit(1)


JOBS = {
    "import sounds": import_sounds,
    "import labels": import_labels,
    "search": lambda user, _: user.reviewing.search.find_similar(
        Span(user.snapshot.timeline_recordings[0].id, 0, 1)
    ),
    "layout": start_layout,
    "adapt": lambda user, _: start_dialog_job(user, "model.adapt", "Start"),
    "export archive": lambda user, path: user.exporting.export_archive(path / "a.protolab"),
    "export clips": lambda user, path: user.exporting.export_clips(path / "clips", False),
    "copy": lambda user, path: user.exporting.copy_project(path / "copy"),
}


@pytest.mark.parametrize("job", JOBS)
def test_closing_during_a_job_loses_nothing(project_driver, tmp_path, rng, job):
    link_recording(project_driver, tmp_path / "a.wav", rng, 20)
    directory, snapshot = project_driver.workspace.document.directory, project_driver.snapshot
    JOBS[job](project_driver, tmp_path)
    assert project_driver.workspace.tasks
    project_driver.window.close()
    with closing(Document(directory)) as document, document.hold_write_lock():
        assert snapshot.annotations.items() <= document.snapshot.annotations.items()
        assert not any(map(document.media.is_missing, document.snapshot.recordings.values()))
    assert not list(tmp_path.rglob(".*.partial"))
