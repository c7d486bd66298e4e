"""Colours, spacing and icons, in light and dark."""

from dataclasses import asdict, dataclass
from functools import cache
from string import Template

import numpy as np
from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QColor, QFont, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from protolab.common.resources import get_resource_path

SPACE_SMALL, SPACE_MEDIUM, SPACE_LARGE = 4, 8, 12


@dataclass(frozen=True)
class Colours:
    window: str
    surface: str
    raised: str
    border: str
    text: str
    muted: str
    accent: str
    on_accent: str
    tint: str
    danger: str
    danger_tint: str
    success: str


LIGHT = Colours("#f1f3f6", "#ffffff", "#f5f6f8", "#dde1e7", "#1a1f27", "#616a78",
                "#2560d8", "#ffffff", "#e5edfc", "#c4302b", "#fcebea", "#188a55")  # fmt: skip
DARK = Colours("#131519", "#1c1f25", "#252931", "#333842", "#e7e9ed", "#9aa2af",
               "#6ea4ff", "#0d1626", "#22324f", "#ff7b72", "#3d2224", "#4cc38a")  # fmt: skip
colours = LIGHT

# From near-black through violet and orange to pale yellow, with monotonic luminance
_COLOUR_STOPS = np.array(
    [[13, 12, 28], [54, 24, 104], [140, 41, 129], [224, 78, 100], [253, 160, 105], [252, 248, 190]]
)
_STOP_POSITIONS = np.linspace(0, len(_COLOUR_STOPS) - 1, 256)
SPECTROGRAM_COLOUR_MAP: np.ndarray = np.stack(
    [np.interp(_STOP_POSITIONS, range(len(_COLOUR_STOPS)), c) for c in _COLOUR_STOPS.T], 1
).astype(np.uint8)


def apply_theme(theme_name: str) -> bool:
    """Apply the theme `system`, `light` or `dark`. Return whether the colours changed."""
    global colours
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    is_system_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
    selected = DARK if theme_name == "dark" or (theme_name != "light" and is_system_dark) else LIGHT
    if selected is colours and application.styleSheet():
        return False
    colours = selected
    if not application.styleSheet():
        application.setStyle("Fusion")
        font = application.font()
        font.setPointSizeF(max(font.pointSizeF(), 9.5))
        if font.family() in ("Sans Serif", "DejaVu Sans"):  # Linux's fallbacks
            font.setFamilies(["Inter", "Noto Sans", "Cantarell", font.family()])
        application.setFont(font)
    application.setPalette(_create_palette())
    style_sheet = Template(get_resource_path("style.qss").read_text(encoding="utf-8"))
    application.setStyleSheet(
        style_sheet.substitute(asdict(colours), icons=get_resource_path("icons").as_posix())
    )
    return True


def _create_palette() -> QPalette:
    role, palette = QPalette.ColorRole, QPalette(QColor(colours.raised), QColor(colours.window))
    for roles, colour in (
        ((role.Base, role.ToolTipBase), colours.surface),
        ((role.AlternateBase, role.Button), colours.raised),
        (
            (role.Text, role.WindowText, role.ButtonText, role.ToolTipText, role.HighlightedText),
            colours.text,
        ),
        ((role.PlaceholderText,), colours.muted),
        ((role.Highlight,), colours.tint),
        ((role.Link, role.Accent), colours.accent),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, apply_opacity(colours.muted, 0.6))
    return palette


def apply_opacity(colour: str, opacity: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


def scale_font(font: QFont, scale: float = 1.0, bold: bool = False) -> QFont:
    result = QFont(font)
    result.setPointSizeF(font.pointSizeF() * scale)
    result.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return result


def get_icon(name: str, colour: str = "") -> QIcon:
    return _render_icon(name, colour or colours.text)


@cache
def _render_icon(name: str, colour: str) -> QIcon:
    svg = (
        get_resource_path("icons", f"{name}.svg")
        .read_bytes()
        .replace(b"currentColor", colour.encode())
    )
    renderer, result = QSvgRenderer(QByteArray(svg)), QIcon()
    for size in (64, 256) if name == "app" else (16, 32, 64):
        pixmap = QPixmap(size, size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            renderer.render(painter)
        result.addPixmap(pixmap)
    return result


def get_dot_icon(colour: str) -> QIcon:
    return get_icon("record", colour)
