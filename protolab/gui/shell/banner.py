"""The message that floats over the status bar."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QMessageBox, QWidget

from protolab.gui.widgets import theme
from protolab.gui.widgets.controls import (
    create_button,
    create_label,
    create_tool_button,
    set_style_property,
)
from protolab.gui.widgets.layout import create_row
from protolab.gui.widgets.text import escape_mnemonics
from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_MEDIUM, SPACE_SMALL
from protolab.viewmodels.messages import Message

_TIMEOUT_MS, _ACTION_TIMEOUT_MS = 6_000, 30_000
_MAX_INLINE_DETAILS, _MAX_DETAILS = 8, 1000
_MAX_WIDTH, _PADDING_WIDTH = 720, 96


class Banner(QFrame):
    """A message times out, unless it is an error or has details."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.message = Message("")
        self.setProperty("role", "notice")
        self._icon, self._text = create_label(), create_label(wrap=True)
        self.action = create_button("", self._run_action)
        self._details = create_button("Details…", self._show_details)
        self._dismiss = create_tool_button("close", "Dismiss", self.hide)
        layout = create_row(
            self._icon, self._text, self.action, self._details, self._dismiss, stretch=self._text
        )
        layout.setContentsMargins(SPACE_LARGE, SPACE_SMALL, SPACE_MEDIUM, SPACE_SMALL)
        self.setLayout(layout)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.hide)
        self.hide()

    def show_message(self, message: Message) -> None:
        self.message = message
        set_style_property(self, "problem", message.is_error)
        colours = theme.colours
        icon = ("warning", colours.danger) if message.is_error else ("info", colours.accent)
        self._icon.setPixmap(theme.get_icon(*icon).pixmap(18, 18))
        self._dismiss.setIcon(theme.get_icon("close"))
        self._text.setText(message.text[:600])
        self.setAccessibleName(message.text)
        self.action.setText(escape_mnemonics(message.action[0]) if message.action else "")
        self.action.setVisible(message.action is not None)
        self._details.setVisible(bool(message.details))
        self._timer.stop()
        if not (message.is_error or message.details):
            self._timer.start(_ACTION_TIMEOUT_MS if message.action else _TIMEOUT_MS)
        self.show()
        self.update_position()

    def update_position(self) -> None:
        parent = self.parentWidget()
        assert parent is not None
        buttons = [each for each in (self.action, self._details) if not each.isHidden()]
        width = sum(button.sizeHint().width() + SPACE_MEDIUM for button in buttons)
        width += self.fontMetrics().horizontalAdvance(self._text.text()) + _PADDING_WIDTH
        width = min(width, _MAX_WIDTH, parent.width())
        self.resize(width, self.heightForWidth(width))
        self.move((parent.width() - width) // 2, parent.height() - self.height() - SPACE_SMALL // 2)
        self.raise_()

    def _run_action(self) -> None:
        self.hide()
        if self.message.action:
            self.message.action[1]()

    def _show_details(self) -> None:
        details, message_box = self.message.details, QMessageBox(self)
        message_box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        message_box.setWindowTitle("Details")
        message_box.setTextFormat(Qt.TextFormat.PlainText)
        message_box.setText("\n\n".join(details[:_MAX_INLINE_DETAILS]))
        if len(details) > _MAX_INLINE_DETAILS:
            message_box.setDetailedText("\n".join(details[:_MAX_DETAILS]))
        message_box.open()
