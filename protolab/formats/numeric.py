"""Numbers, times and frequencies as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping

from protolab.common.errors import LabelError

SECONDS_PER_UNIT = {
    name: scale
    for names, scale in (
        ("s sec secs second seconds sek sekunden", 1.0),
        ("ms msec msecs millis millisec millisecond milliseconds", 1e-3),
        ("us μs usec microseconds", 1e-6),
        ("min mins minute minutes", 60.0),
        ("h hr hrs hours", 3600.0),
    )
    for name in names.split()
}
HERTZ_PER_UNIT = {"hz": 1.0, "hertz": 1.0, "khz": 1e3, "kilohertz": 1e3}
SAMPLE_UNITS = frozenset({"sample", "samples", "samp"})
PERCENT_UNITS = frozenset({"percent", "pct", "percentage"})
# Colon-separated layouts, with the number of seconds that their last field counts.
CLOCK_UNITS = {
    **dict.fromkeys(("hhmm", "hmm"), 60.0),
    **dict.fromkeys(("hhmmss", "hmmss", "hms", "hhmmssms", "hhmmssmmm", "hhmmsssss"), 1.0),
    **dict.fromkeys(("mmss", "mss", "minsec", "mmssms", "mmssmmm", "mmsssss"), 1.0),
}

_PLAIN_INTEGER = re.compile(r"\d{1,20}")
_PLAIN_DECIMAL = re.compile(r"\d{1,20}(?:\.\d{1,40})?")
_UNGROUPED = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '’])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_CLOCK = re.compile(r"(\d{1,4}:[0-5]?\d|\d{1,4}):[0-5]\d([.,]\d+)?")
_UNIT_SUFFIX = re.compile(r"(.*\d) ?(%|[^\W\d_]+)")
_MAX_NUMBER_LENGTH = 64


class NumberParser:
    """Parses the numbers of one file, whose cells decide whether "1,200" is 1.2 or 1200.

    Args:
        cells: The numeric cells to infer the decimal separator from.
        delimiter: The table's delimiter, which decides if `cells` do not.
        fallback_cells: Other numeric cells of the file, consulted before `delimiter`.
    """

    def __init__(
        self, cells: Iterable[str], delimiter: str, fallback_cells: Iterable[str] = ()
    ) -> None:
        texts = set(cells)
        separators = _find_decimal_separators(texts) or _find_decimal_separators(fallback_cells)
        self._thousands_separator = ""
        if len(separators) == 1:
            self._thousands_separator = "," if "." in separators else "."
        elif separators or delimiter != ";":
            separators = {"."}
        else:
            # Semicolons suggest a locale in which "998" is followed by "1.200".
            separators = {","} if any(text.isdecimal() for text in texts) else {",", "."}
        self._decimal_separators = separators
        self._is_plain = (_PLAIN_DECIMAL if "." in separators else _PLAIN_INTEGER).fullmatch

    def parse_number(self, text: str, name: str, scales: Mapping[str, float], unit: str) -> float:
        """Parse `text` and scale it by its own unit suffix, or else by its column's `unit`."""
        if self._is_plain(text) and scales.get(unit, 1) == 1:
            return float(text)
        digits, suffix = _split_unit(text)
        if ambiguous := _AMBIGUOUS.fullmatch(digits):
            if ambiguous[1] == self._thousands_separator:
                digits = digits.replace(ambiguous[1], "")
            elif ambiguous[1] not in self._decimal_separators:
                raise LabelError(
                    f"{name} “{text}” could be {digits.replace(',', '.')} or "
                    f"{digits.replace(ambiguous[1], '')}; write it without a thousands separator, "
                    "or with 4 decimals"
                )
        elif grouped := _GROUPED.fullmatch(digits):
            digits = digits.replace(grouped[1], "")
        is_valid = _UNGROUPED.fullmatch(digits) and (not suffix or suffix in scales)
        if not is_valid or not math.isfinite(value := float(digits.replace(",", "."))):
            raise LabelError(
                f"{name} must be a number, got “{text[:40]}”" if text else f"{name} is empty"
            )
        scale = scales.get(suffix or unit, 1.0)
        return value if scale == 1 else round(value * scale, 9)

    def parse_time(self, text: str, name: str, unit: str = "") -> float:
        """Parse a number or [hours:]minutes:seconds into seconds. Sample indexes stay unscaled."""
        if unit in SAMPLE_UNITS:
            value = self.parse_number(text, name, {}, "")
            if not value.is_integer():
                raise LabelError(f"{name} must be a whole number of samples, got “{text}”")
            return value
        if ":" in text and _CLOCK.fullmatch(clock := _normalize_cell(text)):
            fields = [float(field) for field in reversed(clock.replace(",", ".").split(":"))]
            seconds = sum(value * 60.0**power for power, value in enumerate(fields))
            return round(seconds * (CLOCK_UNITS.get(unit, 1.0) if len(fields) == 2 else 1.0), 9)
        if unit in CLOCK_UNITS:
            raise LabelError(f"{name} must be a time such as 1:05.5, got “{text[:40]}”")
        return self.parse_number(text, name, SECONDS_PER_UNIT, unit)

    def parse_frequency(self, text: str, name: str, unit: str = "") -> float | None:
        """Return hertz, or `None` for a negative value, which marks an undefined bound."""
        hertz = self.parse_number(text, name, HERTZ_PER_UNIT, unit)
        return hertz if hertz >= 0 else None

    def parse_score(self, text: str, name: str, unit: str = "") -> float:
        """Return the score, with percentages scaled to fractions."""
        return self.parse_number(text, name, {"%": 0.01}, "%" if unit in PERCENT_UNITS else "")


def is_numeric(text: str) -> bool:
    """Return whether `text` is a number, a time or a frequency in any supported notation."""
    if _PLAIN_DECIMAL.fullmatch(text):
        return True
    digits, suffix = _split_unit(text)
    if suffix and suffix != "%" and suffix not in SECONDS_PER_UNIT and suffix not in HERTZ_PER_UNIT:
        return False
    return any(pattern.fullmatch(digits) for pattern in (_UNGROUPED, _GROUPED, _CLOCK))


def _normalize_cell(text: str) -> str:
    """Remove the wrappers with which spreadsheets mark a number as text."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    return text.lower().removeprefix("'").removeprefix('="').removesuffix('"').strip()


def _split_unit(text: str) -> tuple[str, str]:
    if len(text) > _MAX_NUMBER_LENGTH:
        return "", ""
    text = _normalize_cell(text)
    if not text[-1:].isdigit() and (match := _UNIT_SUFFIX.fullmatch(text)):
        return match[1], match[2]
    return text, ""


def _find_decimal_separators(cells: Iterable[str]) -> set[str]:
    """Return the separators that some cell can only be using as its decimal separator."""
    separators: set[str] = set()
    for cell in cells:
        if ("." not in cell or "." in separators) and ("," not in cell or "," in separators):
            continue
        digits, _ = _split_unit(cell)
        if _AMBIGUOUS.fullmatch(digits):
            continue
        if grouped := _GROUPED.fullmatch(digits):
            separators.update(grouped[3][0] if grouped[3] else {",": "."}.get(grouped[1], ","))
        elif _UNGROUPED.fullmatch(digits) or _CLOCK.fullmatch(digits):
            separators.update(separator for separator in ".," if separator in digits)
    return separators
