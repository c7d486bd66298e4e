from PySide6.QtWidgets import QTableWidgetItem

from protolab.backbones.catalog import SENTENCE_ENCODER
from tests.support.needs import require_model


def test_a_described_class_gets_a_prototype_and_offers_a_search(demo_driver):
    require_model(SENTENCE_ENCODER)
    demo_driver.classes.add.click()
    demo_driver.actions.trigger("class.describe", demo_driver.snapshot.classes_by_name["Class 1"])
    demo_driver.wait_until(demo_driver.dialog.save_button.isEnabled)
    demo_driver.dialog.text.setText("a crow cawing")
    demo_driver.dialog.save_button.click()
    demo_driver.wait_until(lambda: "is described" in demo_driver.message, 120)
    demo_driver.wait_until_idle()
    assert demo_driver.map.canvas.target_scene.zero_shot_classes == {3}
    demo_driver.window.banner.action.click()
    demo_driver.wait_until_idle()
    assert (
        "crow"
        in demo_driver.snapshot.recordings[demo_driver.reviewing.items[0].span.recording_id].path
    )


def test_typed_attributes_are_saved(project_driver):
    project_driver.actions.trigger("model.attributes")
    project_driver.dialog.table.setItem(0, 0, QTableWidgetItem("skin"))
    project_driver.dialog.save_button.click()
    assert project_driver.snapshot.classes_by_name["clap"].attributes == {"material": "skin"}


def test_a_refused_edit_keeps_the_dialog_and_its_input(project_driver, monkeypatch):
    project_driver.actions.trigger("model.attributes")
    with project_driver.workspace.edit("Delete class") as transaction:
        transaction.delete_class(project_driver.snapshot.classes_by_name["clap"])
    monkeypatch.setattr("protolab.domain.transaction.MAX_CLASSES", 2)
    project_driver.dialog.save_button.click()
    assert "classes" in project_driver.dialog.status.text()
