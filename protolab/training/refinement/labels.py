"""What a training label means: its instrument, its description, and whether it is held out."""

import re

# Held out by name, because a hash could select instruments that have no real recordings.
VALIDATION_INSTRUMENTS = frozenset({"bassoon", "french horn", "harp", "oboe", "trombone", "viola"})

# The first match names the instrument, so that articulations and libraries share a class.
_INSTRUMENT_PATTERNS = {
    "double bass": r"contrabass|acoustic bass",
    "pizzicato strings": r"pizz",
    "violin": r"violin|fiddle",
    "acoustic guitar": r"guitar acoustic|nylon|steel string",
    "electric guitar": r"guitar electric|(jazz|clean) guitar",
    "electric bass": r"bass electric|(fingered|picked|fretless) bass",
    "saxophone": r"sax",
    "french horn": r"(f|french) horn",
    "piano": r"upright|grand",
    "harp": r"\bharp\b",
    "glockenspiel": r"glock",
    "xylophone": r"xylo",
    "pan flute": r"pan flute",
    "church organ": r"organ (loud|quiet)|church organ",
    **{name: name for name in ("viola", "cello", "trombone", "trumpet", "tuba", "bassoon")},
    **{name: name for name in ("clarinet", "flute", "piccolo", "oboe", "marimba")},
}


def describe_label(label: str) -> str:
    """Return the lowercase words of `label`, without digits, punctuation or repetitions."""
    return " ".join(dict.fromkeys(re.findall(r"[^\W\d_]+", label.lower())))


def identify_instrument(label: str) -> str:
    """Return the instrument that `label` names, or its description if none matches."""
    description = describe_label(label)
    matches = (name for name, text in _INSTRUMENT_PATTERNS.items() if re.search(text, description))
    return next(matches, description)
