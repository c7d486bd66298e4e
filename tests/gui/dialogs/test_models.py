from protolab.backbones.catalog import BACKBONES
from protolab.training import adaptation
from tests.support.needs import require_model


def use_model(user, name):
    user.actions.trigger("model.choose")
    dialog = user.dialog
    user.wait_until(lambda: not dialog.is_busy)
    dialog.table.selectRow([row.name for row in dialog.rows].index(name))
    dialog.use_button.click()


def test_changing_the_model_can_be_undone(project_driver):
    require_model(BACKBONES["whisper-tiny"])
    use_model(project_driver, "whisper-tiny")
    project_driver.wait_until(
        lambda: "Whisper-tiny" in project_driver.window.status.summary.text(), 120
    )
    project_driver.press_keys("Ctrl+Z")
    assert "Built-in" in project_driver.window.status.summary.text()


def test_choosing_the_saved_model_ends_a_launch_override(project_driver, tmp_path):
    project_driver.workspace.session.overrides["backbone"] = str(tmp_path / "absent")
    project_driver.workspace.schedule_analysis()
    project_driver.wait_until(lambda: project_driver.workspace.model_error)
    use_model(project_driver, "built-in")
    project_driver.wait_until_idle()
    assert (
        project_driver.workspace.settings.backbone == "built-in"
        and not project_driver.workspace.model_error
    )


def test_adapting_plots_its_loss_and_reports_accuracy(project_driver, monkeypatch):
    monkeypatch.setattr(adaptation, "STEP_COUNT", 2)
    project_driver.actions.trigger("model.adapt")
    project_driver.dialog.start_button.click()
    project_driver.wait_until(project_driver.dialog.result_text.text, 120)
    assert (
        project_driver.dialog.losses and "100.0% before" in project_driver.dialog.result_text.text()
    )
