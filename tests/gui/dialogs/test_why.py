import pytest
from PySide6.QtWidgets import QLabel


@pytest.mark.parametrize(
    ("method", "heading"),
    [
        ("prototypical", "Distance"),
        ("matching", "Attention weight"),
        ("relation", "Relation score"),
    ],
)
def test_the_table_follows_the_method(demo_driver, method, heading):
    demo_driver.workspace.update_settings("Method", method=method)
    demo_driver.select_clip("bd_klub")
    demo_driver.press_keys("W")
    texts = {label.text() for label in demo_driver.dialog.findChildren(QLabel)}
    assert texts & {"Distance", "Attention weight", "Relation score"} == {heading}


def test_a_corrected_query_can_become_an_example(demo_driver):
    demo_driver.select_clip("elec_snare")
    demo_driver.press_keys("2")
    demo_driver.select_clip("elec_snare")
    demo_driver.press_keys("W")
    text = demo_driver.dialog.details.text()
    assert "most like “Snare”" in text and "You labelled it “Kick drum”" in text
    demo_driver.dialog.use_button.click()
    demo_driver.wait_until_idle()
    assert demo_driver.example_counts["Kick drum"] == 6
