"""Rows, columns and frames, on one spacing scale."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from protolab.gui.widgets.theme import SPACE_LARGE, SPACE_MEDIUM

STRETCH = None  # An item that takes the spare space
type LayoutItem = QWidget | QLayout | None


def _populate_layout[L: QBoxLayout](
    layout: L, items: Iterable[LayoutItem], spacing: int, margin: int, stretch: LayoutItem
) -> L:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, int(item is stretch))
        elif item is not None:
            layout.addWidget(item, int(item is stretch))
    return layout


def create_row(
    *items: LayoutItem, spacing: int = SPACE_MEDIUM, margin: int = 0, stretch: LayoutItem = None
) -> QHBoxLayout:
    return _populate_layout(QHBoxLayout(), items, spacing, margin, stretch)


def create_column(
    *items: LayoutItem, spacing: int = SPACE_MEDIUM, margin: int = 0, stretch: LayoutItem = None
) -> QVBoxLayout:
    return _populate_layout(QVBoxLayout(), items, spacing, margin, stretch)


def create_grid(
    stretch_column: int, spacing: int = SPACE_MEDIUM, headings: Iterable[QWidget] = ()
) -> QGridLayout:
    """Return a grid with a panel's margins, and `headings` as its first row."""
    layout = QGridLayout()
    layout.setContentsMargins(SPACE_LARGE, SPACE_LARGE, SPACE_LARGE, SPACE_LARGE)
    layout.setHorizontalSpacing(SPACE_LARGE)
    layout.setVerticalSpacing(spacing)
    layout.setColumnStretch(stretch_column, 1)
    for column, heading in enumerate(headings):
        layout.addWidget(heading, 0, column)
    return layout


def create_frame(layout: QLayout, role: str = "") -> QFrame:
    frame = QFrame()
    frame.setProperty("role", role)
    frame.setLayout(layout)
    return frame


def create_scroll_area(layout: QLayout) -> QScrollArea:
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(create_frame(layout))
    return area
