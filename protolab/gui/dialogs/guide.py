"""The user guide, rendered from the Markdown files that are installed with the program."""

import re
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import (
    QDesktopServices,
    QImage,
    QTextBlock,
    QTextCursor,
    QTextDocument,
    QTextFrameFormat,
    QTextTable,
)
from PySide6.QtWidgets import QListWidget, QTextBrowser, QWidget

from protolab.common.resources import get_resource_path
from protolab.gui.dialogs.base import Dialog
from protolab.gui.widgets import theme
from protolab.gui.widgets.controls import create_button
from protolab.gui.widgets.layout import STRETCH, create_frame, create_row
from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_MEDIUM, SPACE_SMALL

_MAX_IMAGE_WIDTH = 660


def get_guide_path() -> Path:
    """The pages are among the resources in an installation, and beside them in a checkout."""
    installed = get_resource_path("docs")
    return (installed if installed.is_dir() else get_resource_path().with_name("docs")) / "guide.md"


class _MarkdownBrowser(QTextBrowser):
    def loadResource(self, resource_type: int, url: QUrl | str) -> object:
        """Scale images to the column. Qt would draw them at full size, or without smoothing."""
        if resource_type != QTextDocument.ResourceType.ImageResource.value:
            return super().loadResource(resource_type, url)
        image = QImage(self.source().resolved(QUrl(url)).toLocalFile())
        max_width = round(_MAX_IMAGE_WIDTH * self.devicePixelRatioF())
        if image.width() > max_width:
            image = image.scaledToWidth(max_width, Qt.TransformationMode.SmoothTransformation)
        image.setDevicePixelRatio(self.devicePixelRatioF())
        return image


class GuideDialog(Dialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "ProtoLab guide")
        self.browser, self.contents = _MarkdownBrowser(openLinks=False), QListWidget()
        self._headings: list[QTextBlock] = []
        self.browser.setAccessibleName("Guide")
        self.browser.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.browser.anchorClicked.connect(self.open_link)
        self.contents.setAccessibleName("Contents")
        self.contents.setFixedWidth(200)
        self.contents.setSpacing(SPACE_SMALL // 2)
        self.contents.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.contents.currentRowChanged.connect(self._scroll_to_heading)
        guide_url = QUrl.fromLocalFile(get_guide_path())
        self._home_button = create_button("Back to the guide", lambda: self.open_link(guide_url))
        body = create_frame(create_row(self.contents, self.browser, margin=SPACE_MEDIUM), "panel")
        close_button = create_button("Close", self.reject, role="primary")
        self.set_content(body, buttons=[self._home_button, STRETCH, close_button], stretch=body)
        self.setMinimumWidth(_MAX_IMAGE_WIDTH + 310)
        self.resize(self.minimumWidth(), 640)
        self.open_link(guide_url)

    def open_link(self, link: QUrl) -> None:
        """Show a local page or section. A web link opens in the system's browser."""
        url = self.browser.source().resolved(link)
        if url.scheme() in ("http", "https"):
            QDesktopServices.openUrl(url)
            return
        path = Path(url.toLocalFile())
        if path.suffix != ".md" or not path.is_file():
            self.show_status(f"{path.name} is not part of the installed guide.", is_error=True)
            return
        self.status.hide()
        if path != Path(self.browser.source().toLocalFile()):
            self.browser.setSource(QUrl.fromLocalFile(path))
            self._format_page()
        self._home_button.setVisible(path != get_guide_path())
        anchors = [_create_anchor(heading.text()) for heading in self._headings]
        if url.fragment() in anchors:
            self._scroll_to_heading(anchors.index(url.fragment()))

    def _format_page(self) -> None:
        document = self.browser.document()
        document.setDocumentMargin(SPACE_LARGE)
        cursor = QTextCursor(document)
        cursor.beginEditBlock()
        self._headings = []
        for block in map(document.findBlockByNumber, range(document.blockCount())):
            if (block_format := block.blockFormat()).headingLevel():
                self._headings.append(block)
                block_format.setTopMargin(2 * SPACE_LARGE)
                block_format.setBottomMargin(SPACE_MEDIUM)
                QTextCursor(block).setBlockFormat(block_format)
        for table in document.rootFrame().childFrames():
            if isinstance(table, QTextTable):
                table_format = table.format()
                table_format.setCellPadding(SPACE_SMALL)
                table_format.setBorderBrush(theme.apply_opacity(theme.colours.border, 1))
                table_format.setBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
                table.setFormat(table_format)
        cursor.endEditBlock()
        self.contents.clear()
        self.contents.addItems([heading.text() for heading in self._headings])

    def _scroll_to_heading(self, index: int) -> None:
        if 0 <= index < len(self._headings):
            layout = self.browser.document().documentLayout()
            top = layout.blockBoundingRect(self._headings[index]).top()
            self.browser.verticalScrollBar().setValue(round(top) - SPACE_MEDIUM)


def _create_anchor(heading: str) -> str:
    """Return the fragment that GitHub gives a heading."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
