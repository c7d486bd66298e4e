"""Rules for the names and colours of classes."""

import colorsys
import re
from collections.abc import Collection
from itertools import chain, count

from protolab.common.errors import InvalidValueError
from protolab.domain.records import MAX_NAME_LENGTH, SoundClass

# Okabe and Ito's colours, then Tol's, without those too pale or too dark for one of the themes.
PALETTE = {
    "Blue": "#0083cc", "Orange": "#e69f00", "Green": "#009e73", "Pink": "#cc79a7",
    "Vermilion": "#d55e00", "Sky": "#56b4e9", "Violet": "#8867d8", "Olive": "#a6a02e",
    "Purple": "#aa4499", "Teal": "#44aa99",
}  # fmt: skip
BACKGROUND_COLOUR = "#8a9099"


def check_class_name(name: str, classes: Collection[SoundClass]) -> None:
    """Raise `InvalidValueError` unless `name` is valid and unused among `classes`."""
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise InvalidValueError(f"A class name must have 1 to {MAX_NAME_LENGTH} characters.")
    if re.search("[\0\t\n\r\ud800-\udfff]", name):
        raise InvalidValueError("A class name cannot contain tabs, line breaks or invalid Unicode.")
    if any(sound_class.name == name for sound_class in classes):
        raise InvalidValueError(f"There is already a class called “{name}”. Merge them instead.")


def generate_class_name(classes: Collection[SoundClass], background: bool) -> str:
    """Return the first unused name among “Class 1”, … or “Background”, “Background 1”, …"""
    stem = "Background" if background else "Class"
    used_names = {sound_class.name for sound_class in classes}
    names = chain([stem] if background else [], (f"{stem} {number}" for number in count(1)))
    return next(name for name in names if name not in used_names)


def generate_class_colour(classes: Collection[SoundClass]) -> str:
    """Return the first unused palette colour, then hues a golden angle apart."""
    used_colours = {sound_class.colour for sound_class in classes}
    rgb = colorsys.hls_to_rgb(len(used_colours) * 0.618 % 1, 0.5, 0.55)
    fallback = "#" + bytes(int(255 * component) for component in rgb).hex()
    return next((colour for colour in PALETTE.values() if colour not in used_colours), fallback)


def is_placeholder_class(sound_class: SoundClass) -> bool:
    """Whether the class has a generated name and default settings."""
    default = SoundClass(sound_class.id, sound_class.name, sound_class.colour)
    return re.fullmatch(r"Class \d", sound_class.name) is not None and sound_class == default
