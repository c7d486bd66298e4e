"""Labels and controls. Each shows users' text as plain text."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QEvent, QModelIndex, QObject, QPersistentModelIndex, QSignalBlocker, Qt
from PySide6.QtGui import QAction, QIcon, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QLabel,
    QLineEdit,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSlider,
    QTableView,
    QToolButton,
    QWidget,
)

from protolab.gui.widgets import theme
from protolab.gui.widgets.layout import STRETCH, create_column, create_row
from protolab.gui.widgets.text import escape_mnemonics, format_tooltip
from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_SMALL

_ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
Role = Qt.ItemDataRole
Index = QModelIndex | QPersistentModelIndex
Callback = Callable[[], object]


def set_style_property(widget: QWidget, name: str, value: object) -> None:
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def accepts_tab_focus(widget: QWidget) -> bool:
    """Return whether the Tab key can move the focus to `widget`."""
    accepts_focus = widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy()
    return bool(accepts_focus) and widget.isVisible() and widget.isEnabled()


def create_label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setProperty("role", role)
    widget.setWordWrap(wrap)
    return widget


class ElidedLabel(QLabel):
    """One line of text, elided to the width that the layout gives it."""

    def __init__(self, role: str = "", hide_if_elided: bool = False, text: str = "") -> None:
        super().__init__()
        self._hide_if_elided = hide_if_elided
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setText(text)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip:
            is_elided = self.fontMetrics().horizontalAdvance(self.text()) > self.width()
            self.setToolTip(format_tooltip(self.text()) if is_elided else "")
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        if text == self.text() or not self._hide_if_elided:
            with QPainter(self) as painter:
                painter.drawText(self.rect(), self.alignment(), text)


def create_caption(hide_if_elided: bool = False) -> ElidedLabel:
    widget = ElidedLabel("muted", hide_if_elided)
    widget.setFont(theme.scale_font(widget.font(), 0.92))
    return widget


class TextField(QLineEdit):
    """Handles Enter itself, which Qt would pass to the window's shortcut."""

    def event(self, event: QEvent) -> bool:
        is_enter = isinstance(event, QKeyEvent) and event.key() in _ENTER_KEYS
        if is_enter and event.type() == QEvent.Type.ShortcutOverride:
            event.accept()
            return True
        return super().event(event)


class NameField(TextField):
    """Elides its text while it does not have the focus."""

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.rect().adjusted(SPACE_SMALL + 1, 0, -SPACE_SMALL, 0)
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, area.width())
        if self.hasFocus() or text == self.text():
            super().paintEvent(event)
            return
        with QPainter(self) as painter:
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, text)


def create_button(
    text: str, callback: Callback | None = None, icon: str = "", role: str = "", tooltip: str = ""
) -> QPushButton:
    widget = QPushButton(escape_mnemonics(text))
    widget.setProperty("role", role)
    widget.setToolTip(format_tooltip(tooltip))
    widget.setAutoDefault(False)
    # A click must not take the focus, or Space would press the button again.
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if icon:
        widget.setIcon(theme.get_icon(icon, theme.colours.on_accent if role == "primary" else ""))
    if callback:
        widget.clicked.connect(lambda: callback())
    return widget


def create_tool_button(icon: str, name: str, callback: Callback | None = None) -> QToolButton:
    widget = QToolButton()
    widget.setIcon(theme.get_icon(icon))
    widget.setToolTip(format_tooltip(name))
    widget.setAccessibleName(name)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if callback:
        widget.clicked.connect(lambda: callback())
    return widget


def create_menu_button(icon: str, name: str, menu: QMenu) -> QToolButton:
    widget = create_tool_button(icon, name)
    widget.setMenu(menu)
    widget.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return widget


def add_menu_item(
    menu: QMenu,
    text: str,
    callback: Callback,
    icon: QIcon | None = None,
    checked: bool | None = None,
) -> QAction:
    item = menu.addAction(escape_mnemonics(text))
    item.triggered.connect(lambda: callback())
    if icon:
        item.setIcon(icon)
    if checked is not None:
        item.setCheckable(True)
        item.setChecked(checked)
    return item


def create_lazy_menu(
    parent: QWidget, populate: Callable[[QMenu], object], title: str = ""
) -> QMenu:
    """Return a menu that calls `populate` each time it opens."""
    menu = QMenu(title, parent)

    def repopulate() -> None:
        menu.clear()
        for child in menu.findChildren(QMenu):
            child.deleteLater()
        populate(menu)

    menu.aboutToShow.connect(repopulate)
    return menu


def create_combo_box(
    name: str,
    options: Iterable[tuple[str, object]] = (),
    on_activated: Callable[[object], object] | None = None,
    min_characters: int = 8,
) -> QComboBox:
    widget = QComboBox()
    widget.setAccessibleName(name)
    widget.setToolTip(format_tooltip(name))
    widget.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    widget.setMinimumContentsLength(min_characters)
    set_options(widget, options)
    if on_activated:
        widget.activated.connect(lambda index: on_activated(widget.itemData(index)))
    return widget


def set_options(
    widget: QComboBox, options: Iterable[tuple[str, object]], current: object = None
) -> None:
    options = list(options)
    if options != [(widget.itemText(i), widget.itemData(i)) for i in range(widget.count())]:
        with QSignalBlocker(widget):
            widget.clear()
            for text, value in options:
                widget.addItem(text, value)
        widget.view().setMinimumWidth(
            min(420, widget.view().sizeHintForColumn(0) + 3 * SPACE_LARGE)
        )
    values = [value for _, value in options]
    if current in values:
        widget.setCurrentIndex(values.index(current))


def create_slider(name: str, minimum: int, maximum: int, value: int) -> QSlider:
    widget = QSlider(Qt.Orientation.Horizontal)
    widget.setAccessibleName(name)
    widget.setToolTip(format_tooltip(name))
    widget.setRange(minimum, maximum)
    widget.setValue(value)
    return widget


def configure_list_table[T: QTableView](view: T, name: str) -> T:
    """Style `view` as a list whose rows are selected whole."""
    view.setAccessibleName(name)
    view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    view.setShowGrid(False)
    view.setWordWrap(False)
    view.setTabKeyNavigation(False)
    view.verticalHeader().hide()
    view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + SPACE_LARGE)
    view.horizontalHeader().setHighlightSections(False)
    view.horizontalHeader().setDefaultAlignment(
        Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
    )
    return view


class EmptyState(QWidget):
    """The placeholder of an empty panel, which says what to do next."""

    def __init__(self, title: str, text: str, *buttons: QPushButton) -> None:
        super().__init__()
        self._title, self._text = create_label("", "heading", True), create_label("", "muted", True)
        for widget in (self._title, self._text):
            widget.setAlignment(Qt.AlignmentFlag.AlignCenter)
        actions = create_row(STRETCH, *buttons, STRETCH)
        self.setLayout(
            create_column(STRETCH, self._title, self._text, actions, STRETCH, margin=SPACE_LARGE)
        )
        self.set_text(title, text)

    def set_text(self, title: str, text: str) -> None:
        self._title.setText(title)
        self._text.setText(text)
        self._text.setVisible(bool(text))


class SpaceKeyFilter(QObject):
    """Leaves Space to a focused button or combo box, which the Play shortcut would intercept."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        window.installEventFilter(self)

    def eventFilter(self, window: QObject, event: QEvent) -> bool:
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and event.key() == Qt.Key.Key_Space
            and isinstance(QApplication.focusWidget(), QAbstractButton | QComboBox)
        ):
            event.accept()
            return True
        return False
