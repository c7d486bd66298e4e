import re

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import QLabel

from protolab.gui.dialogs.guide import get_guide_path


@pytest.fixture
def guide(driver):
    driver.window.registry.trigger("help.guide")
    return driver.dialog


def test_every_image_of_the_guide_loads_and_fits(guide):
    names = re.findall(r"!\[.*?\]\((.+?)\)", get_guide_path().read_text(encoding="utf-8"))
    image_type = QTextDocument.ResourceType.ImageResource.value
    widths = [guide.browser.loadResource(image_type, QUrl(name)).width() for name in names]
    assert min(widths) > 0 and max(widths) <= guide.browser.viewport().width()


def test_the_contents_scroll_to_a_heading(guide):
    guide.contents.setCurrentRow(guide.contents.count() - 1)
    assert guide.browser.verticalScrollBar().value() > 0


def test_a_link_opens_another_page_at_its_heading(guide):
    page = get_guide_path().with_name("reference.md").read_text(encoding="utf-8")
    heading = re.findall(r"^## ([A-Za-z ]+)$", page, re.MULTILINE)[-1]
    guide.open_link(QUrl(f"reference.md#{heading.lower().replace(' ', '-')}"))
    assert guide.browser.source().fileName() == "reference.md"
    assert guide.browser.verticalScrollBar().value() > 0


def test_a_link_to_an_absent_page_is_reported(guide):
    guide.open_link(QUrl("absent.md"))
    assert "absent.md" in guide.status.text() and guide.browser.source().fileName() == "guide.md"


def test_the_key_reference_includes_workspaces_that_were_not_shown(demo_driver):
    demo_driver.actions.trigger("help.keys")
    texts = {label.text() for label in demo_driver.dialog.findChildren(QLabel)}
    assert {"Space", "1 to 9", "Select with a lasso", "Recordings"} <= texts
