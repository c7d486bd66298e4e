"""Assignment of a table's columns to the fields of a label, by header and by content."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

from protolab.common.errors import LabelError
from protolab.formats.columns import (
    Column,
    build_columns,
    choose_column,
    filter_columns,
    format_column_names,
)
from protolab.formats.headers import Role, classify_header, is_time_role
from protolab.formats.label import ParseResult
from protolab.formats.numeric import HERTZ_PER_UNIT, is_numeric
from protolab.formats.statuses import parse_boolean, parse_doubt, parse_status_word
from protolab.formats.tables import Table
from protolab.formats.time_columns import (
    check_no_time_columns,
    check_single_file,
    select_time_columns,
)

_LIKELY_LABEL_KEY = re.compile(r"name|text|event|sound|type|call|description|.*(label|species).*")
_CHANNEL_VALUE = re.compile(r"(ch ?)?[0-8]|l|r|left|right|both", re.IGNORECASE)
_FRACTION = re.compile(r"0?[.,]\d+|[01]([.,]0*)?|\d{1,3}([.,]\d+)? ?%|\d(\.\d+)?[eE]-\d+")
_MEASUREMENT_KEY = re.compile(
    "amp|rms|gain|level|volume|loud|energy|power|entropy|snr|velocity|weight|mass|dist|depth|height"
    "|width|size|temp|humid|wind|rain|cloud|cover|overlap|sensitivity|pitch|slope|^[xyz]$"
)
_YES_OR_NO = re.compile(r"yes|no|true|false|0|1", re.IGNORECASE)
_RATING = re.compile(r"[0-5]|\D+")
_MAX_AMBIGUOUS_FREQUENCY = 200


class TableSchema:
    """The column that supplies each field. Every other column is in `extra_columns`.

    Args:
        label_column: Header of the column with the class names; "" to infer it.
        result: Receives notes on columns whose interpretation the user may not expect.

    Raises:
        LabelError: A column that affects the meaning of the rows is ambiguous or unsupported.
    """

    def __init__(self, table: Table, label_column: str, result: ParseResult) -> None:
        self._unassigned = build_columns(table)
        self._result = result
        keys = {column.header.key for column in self._unassigned}
        self.is_raven = bool(keys & {"begintime", "begintimes"})
        self.is_kaleidoscope = "infile" in keys
        self.is_own_export = {"status", "confidence"} <= keys and bool(keys & {"path", "beginpath"})

        named_label = self._assign_named_label(label_column) if label_column else None
        self.times = select_time_columns(self._unassigned)
        if self.times:
            self._assign_columns(*self.times.columns)
            self._assign_redundant_times()
        self.file = self._assign_file()
        self.directories = sorted(self._find_columns(Role.DIRECTORY), key=lambda c: c.header.rank)
        self.directories = self.directories if self.file else []
        self._assign_columns(*self.directories)
        self.low_frequency, self.high_frequency = self._assign_band()
        self.channel = self._assign_channel()
        self.mixed_channels = self._assign_role(Role.MIXED_CHANNELS, "channel")
        self.selection = self._assign_role(Role.SELECTION, "selection") if self.is_raven else None
        self.view = self._assign_role(Role.VIEW, "view") if self.is_raven else None
        self.notes = self._assign_role(Role.NOTES, "notes")
        self.annotator = self._assign_role(Role.ANNOTATOR, "annotator")
        self.origins = self._find_columns(Role.ORIGIN)
        self.origin = next((c for c in self.origins if c.header.key == "origin"), None)
        self.origin = self.origin if self.is_own_export else None
        self._assign_columns(self.origin)
        self.models = self._find_columns(Role.MODEL)
        self.ratings = [column for column in self._find_columns(Role.SCORE) if _is_rating(column)]
        self.score = self._assign_score()
        self.statuses = [column for column in self._unassigned if _is_status(column)]
        self._assign_columns(*self.statuses)
        self.manual_label = None if named_label else self._assign_role(Role.MANUAL_LABEL, "label")
        self.label = named_label or self._assign_label()

        if not self.times:
            if not self.file:
                raise LabelError(
                    f"none of its columns ({', '.join(table.headers[:20])}) is a start time or "
                    "an audio file. Name them “start”, “end” and “label”, or “path” and “label”."
                )
            check_no_time_columns(self._unassigned, self.file)
        elif not self.file:
            check_single_file(self.times)
        if not (self.score or self.statuses or self.is_own_export):
            self.score = self._assign_unnamed_score()
        if self.ratings:
            result.add_note(
                f"{format_column_names(self.ratings)} holds a person's ratings rather than a "
                "detector's scores, and is kept as text"
            )
        flags = [
            column for column in self._find_columns(Role.UNKNOWN) if _has_yes_no_values(column)
        ]
        if flags and not (self.score or self.statuses or self.is_own_export):
            result.add_note(
                f"{format_column_names(flags)} is kept as text; if it says whether a label is "
                "correct, name it “correct” and import the file again"
            )
        self.extra_columns = [
            column
            for column in self._unassigned
            if any(column.cells) and (column.header.name or not column.is_numeric)
        ]

    def _find_columns(self, *roles: Role) -> list[Column]:
        return filter_columns(self._unassigned, *roles)

    def _assign_columns(self, *columns: Column | None) -> None:
        self._unassigned = [column for column in self._unassigned if column not in columns]

    def _assign_role(self, role: Role, meaning: str) -> Column | None:
        column = choose_column(self._find_columns(role), meaning)
        self._assign_columns(column)
        return column

    def _assign_named_label(self, name: str) -> Column:
        key = classify_header(name).key
        column = choose_column([c for c in self._unassigned if c.header.key == key], "label")
        if column is None:
            names = ", ".join(column.name for column in self._unassigned)
            raise LabelError(f"it has no column “{name}”. Its columns are: {names}.")
        self._assign_columns(column)
        return column

    def _assign_redundant_times(self) -> None:
        """Drop the times that an export recomputes, and note those that could have been meant."""
        durations = self._find_columns(Role.DURATION)
        self._assign_columns(
            *self._find_columns(Role.FILE_OFFSET), *(c for c in durations if c.header.rank == 0)
        )
        alternatives = [c for c in self._find_columns(Role.START, Role.END) if c.is_numeric]
        if self.times and alternatives and not (self.is_raven or self.is_own_export):
            self._result.add_note(
                f"times are read from {format_column_names(self.times.columns)}, "
                f"not from {format_column_names(alternatives)}"
            )
        self._assign_columns(*(column for column in alternatives if column.is_exact_match))

    def _assign_file(self) -> Column | None:
        named = self._find_columns(Role.FILE)
        exact = [column for column in named if column.is_exact_match and any(column.cells)]
        unnamed = [c for c in self._unassigned if c.header.key not in ("endfile", "endpath")]
        candidates = (
            [column for column in exact if column.has_audio_names]
            or [c for c in unnamed if c.has_audio_names and c.header.role is not Role.NOTES]
            or exact
            or [c for c in named if re.search("(file(name)?|path)$", c.header.key) and _is_stem(c)]
        )
        # A column of file names is redundant next to a column of their full paths.
        candidates.sort(key=lambda column: sum(map(len, column.sample_values)), reverse=True)
        redundant = [c for c in candidates[1:] if _has_same_file_names(c, candidates[0])]
        column = choose_column([c for c in candidates if c not in redundant], "audio file")
        self._assign_columns(column, *redundant)
        return column

    def _assign_band(self) -> tuple[Column | None, Column | None]:
        low = choose_column(self._find_columns(Role.LOW_FREQUENCY), "low frequency")
        high = choose_column(self._find_columns(Role.HIGH_FREQUENCY), "high frequency")
        bounds = [column for column in (low, high) if column and column.sample_values]
        if not all(map(_has_known_frequency_unit, bounds[-1:])):
            self._result.add_note(
                f"the unit of {format_column_names(bounds)} is unknown, so the rows have no "
                "frequency band; add “(Hz)” or “(kHz)” to the headers"
            )
            return None, None
        self._assign_columns(low, high)
        return low, high

    def _assign_channel(self) -> Column | None:
        candidates = [
            column
            for column in self._find_columns(Role.CHANNEL)
            if column.is_exact_match
            or (column.sample_values and all(map(_CHANNEL_VALUE.fullmatch, column.sample_values)))
        ]
        column = choose_column(candidates, "channel")
        self._assign_columns(column)
        return column

    def _assign_unnamed_score(self) -> Column | None:
        """Return a column of fractions whose header names no other quantity."""
        column = next(filter(_has_score_values, self._find_columns(Role.UNKNOWN)), None)
        if column:
            self._result.add_note(
                f"“{column.name}” is read as a detector's score; if it is a measurement, "
                "add its unit to the header, in parentheses"
            )
        self._assign_columns(column)
        return column

    def _assign_score(self) -> Column | None:
        candidates = [
            column
            for column in self._find_columns(Role.SCORE)
            if column not in self.ratings
            and (column.header.rank == 0 if self.is_own_export else any(column.cells))
        ]
        column = min(candidates, key=lambda column: column.header.rank, default=None)
        self._assign_columns(column)
        return column

    def _assign_label(self) -> Column | None:
        filled = [column for column in self._unassigned if any(column.cells)]
        predicted = [c for c in filter_columns(filled, Role.PREDICTED_LABEL) if not c.is_numeric]
        regions = [column for column in filled if any(c.startswith('[{"') for c in column.cells)]
        named = filter_columns(filled, Role.LABEL)
        # "category" holds the names where "class" holds their numbers.
        named = [column for column in named if not column.is_numeric] or named
        column = choose_column(regions or named or predicted, "label")
        has_empty_label_column = self.is_own_export and self._find_columns(Role.LABEL)
        if column is None and self.manual_label is None and not has_empty_label_column:
            column = _infer_label_column(filled)
        self._assign_columns(column)
        return column


def _infer_label_column(columns: Sequence[Column]) -> Column | None:
    """Return the only column that has a user-defined name and can hold class names."""
    candidates = [
        column
        for column in columns
        if not column.header.unit  # Measurements have a unit.
        and (
            column.header.role is Role.UNKNOWN
            or (not column.is_exact_match and not column.is_numeric and _may_be_label(column))
        )
    ]
    textual = [column for column in candidates if not column.is_numeric]
    likely = [column for column in textual if _LIKELY_LABEL_KEY.fullmatch(column.header.key)]
    named = [column for column in likely if column.header.key == "name"]
    candidates = named or likely or textual or candidates
    if not candidates:
        return None
    values = candidates[0].sample_values
    is_score_matrix = not textual and (
        set(values) <= {"0", "1"} or not all(value.isdecimal() for value in values)
    )
    is_presence = not likely and _has_yes_no_values(candidates[0])
    if len(candidates) > 1 or is_score_matrix or is_presence:
        raise LabelError(
            f"its labels could be in {format_column_names(candidates, 'or')}. "
            "Choose one with --column, or name it “Label”. A table with one column of scores "
            "for each class must be converted to one row for each label."
        )
    return candidates[0]


def _has_yes_no_values(column: Column) -> bool:
    values = column.sample_values
    return bool(values) and all(map(_YES_OR_NO.fullmatch, values))


def _may_be_label(column: Column) -> bool:
    role = column.header.role
    return (is_time_role(role) and role is not Role.TIME) or role in (Role.STATUS, Role.FILE)


def _is_stem(column: Column) -> bool:
    """Return whether the values can be audio file names without their extension."""
    values = column.sample_values
    return bool(values) and not any(re.search(r"\.[A-Za-z]\w{1,4}$", value) for value in values)


def _has_same_file_names(first: Column, second: Column) -> bool:
    pairs = set(zip(first.cells, second.cells, strict=True))
    return all(not a or PureWindowsPath(a).name == PureWindowsPath(b).name for a, b in pairs)


def _has_known_frequency_unit(column: Column) -> bool:
    """Without a unit, small values may be kilohertz."""
    if column.header.unit:
        return column.header.unit in HERTZ_PER_UNIT
    return column.is_numeric and any(
        "hz" in value.lower()
        or re.fullmatch(r"\d{1,3}[, ]\d{3}(\.\d+)?", value)
        or ((digits := re.match(r"\d{1,9}", value)) and int(digits[0]) > _MAX_AMBIGUOUS_FREQUENCY)
        for value in column.sample_values
    )


def _has_score_values(column: Column) -> bool:
    values, header = column.sample_values, column.header
    return (
        not header.unit
        and not _MEASUREMENT_KEY.search(header.key)
        and all(map(_FRACTION.fullmatch, values))
        and not set(values) <= {"0", "1"}
    )


def _is_rating(column: Column) -> bool:
    """Return whether a "Confidence" column holds words or 1 to 5 rather than scores."""
    values = column.sample_values
    is_named_as_rating = re.search("conf|certainty", column.header.key) and not column.header.unit
    return bool(is_named_as_rating) and (
        all(map(_RATING.fullmatch, values)) and not set(values) <= {"0", "1"}
    )


def _is_status(column: Column) -> bool:
    role, values = column.header.role, column.sample_values
    stated = [value for value in values if parse_status_word(value)]
    has_booleans = any(parse_boolean(value) is not None for value in values)
    if role is Role.STATUS and column.is_exact_match:
        # These headers also have other meanings, such as a region or a class name.
        if column.header.key in ("state", "result", "use", "error", "estado"):
            return bool(stated) or has_booleans
        return bool(values) or column.header.key != "status"
    is_boolean = has_booleans and not any(
        is_numeric(v) and parse_boolean(v) is None for v in values
    )
    if role is Role.STATUS or column.header.key in ("match", "right", "heard"):
        return bool(stated) or is_boolean
    if role is Role.PREDICTED_LABEL:
        return is_boolean and all(parse_boolean(value) is not None for value in values)
    if role is not Role.UNKNOWN or 2 * len(stated) <= len(values):
        return False
    return any(map(parse_doubt, stated))
