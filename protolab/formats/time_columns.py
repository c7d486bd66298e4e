"""Selection and parsing of the columns that position a row in time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations

from protolab.common.errors import LabelError
from protolab.formats.columns import Column, choose_column, filter_columns, format_column_names
from protolab.formats.headers import TIME_UNITS, Role, is_time_role
from protolab.formats.numeric import (
    CLOCK_UNITS,
    SAMPLE_UNITS,
    SECONDS_PER_UNIT,
    NumberParser,
    is_numeric,
)
from protolab.formats.tables import Row

_HEADER_ADVICE = "Name the time columns “start” and “end” or “duration”, in seconds."
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}")
_TIME_OF_DAY = re.compile(r"00:[0-5]\d|(0[1-9]|1\d|2[0-3])(:[0-5]\d){1,2}")
_MAX_COMPARED_COLUMNS = 12
_MAX_ROUNDING_SECONDS = 0.25


@dataclass(frozen=True)
class TimeColumns:
    """The time columns of a table. Exactly one of `end` and `duration` is set."""

    start: Column
    end: Column | None
    duration: Column | None
    file_offset: Column | None

    @property
    def columns(self) -> list[Column]:
        return [c for c in (self.start, self.end, self.duration, self.file_offset) if c]

    @property
    def is_in_samples(self) -> bool:
        return self.start.header.unit in SAMPLE_UNITS

    def parse_span(self, row: Row, parser: NumberParser) -> tuple[float, float]:
        """Return the start and end within the row's audio file."""

        def parse_cell(column: Column) -> float:
            return parser.parse_time(row.get_cell(column.index), column.name, column.header.unit)

        start = end = parse_cell(self.start)
        if self.end:
            end = parse_cell(self.end)
        elif self.duration:
            end = round(start + parse_cell(self.duration), 9)
        if self.file_offset:
            offset = parse_cell(self.file_offset)
            return offset, round(offset + end - start, 9)
        return start, end


def select_time_columns(columns: Sequence[Column]) -> TimeColumns | None:
    """Return the time columns, or `None` if no column is named as a start or an end.

    Raises:
        LabelError: The time columns are incomplete or ambiguous, or their unit is unsupported.
    """
    start, end = (
        _choose_time_column(columns, Role.START, "start"),
        _choose_time_column(columns, Role.END, "end"),
    )
    offset = _choose_time_column(columns, Role.OFFSET, "offset")
    file_offset = _choose_time_column(columns, Role.FILE_OFFSET, "file offset")
    duration = None
    if start and offset and not end:
        end, offset = offset, None
    if not end:
        duration = _choose_time_column(columns, Role.DURATION, "duration")
    if not start:
        if offset:
            start, offset = offset, None
        elif file_offset:
            start, file_offset = file_offset, None
        elif end or duration:
            times = [column for column in columns if not _is_time_of_day(column, columns)]
            start = _choose_time_column(times, Role.TIME, "start")
    if not start and not end:
        return None
    if not start or not (end or duration):
        name = format_column_names([column for column in (start, end) if column])
        missing = "end or duration" if start else "start"
        raise LabelError(f"the time column {name} has no matching {missing}. {_HEADER_ADVICE}")
    if _is_time_of_day(start, columns):
        raise LabelError(
            f"“{start.name}” may hold times of day. If it holds times from the start of the audio, "
            "add “(mm:ss)” or “(hh:mm:ss)” to the time headers."
        )
    is_offset_set = offset and any(re.search("[1-9]", value) for value in offset.sample_values)
    if offset and is_offset_set and offset.cells not in (start.cells, end and end.cells):
        raise LabelError(
            f"the column “{offset.name}” may shift the times in “{start.name}”. Name it "
            "“File Offset (s)” if it is the position in the audio file, or remove it."
        )
    if file_offset and not file_offset.sample_values:
        file_offset = None
    selected = TimeColumns(start, end, duration, file_offset)
    _check_units(selected)
    for column in columns if not start.header.unit else ():
        units = {value.casefold() for value in column.sample_values} & TIME_UNITS
        is_scaled = any(SECONDS_PER_UNIT.get(unit) != 1 for unit in units - CLOCK_UNITS.keys())
        if is_scaled and re.fullmatch("(time)?units?|timeformat", column.header.key):
            raise LabelError(
                f"“{column.name}” gives the unit of the times. State it in their headers instead, "
                "as in “start (ms)”."
            )
    return selected


def check_single_file(times: TimeColumns) -> None:
    """Raise `LabelError` if the file offsets show that the rows are about several audio files."""
    if (offset := times.file_offset) is None:
        return
    parser, file_starts = NumberParser((*times.start.cells, *offset.cells), "\t"), []
    for cells in zip(times.start.cells, offset.cells, strict=True):
        with suppress(LabelError):  # Reported with its row.
            start, position = (
                parser.parse_time(cell, column.name, column.header.unit)
                for cell, column in zip(cells, (times.start, offset), strict=True)
            )
            file_starts.append(start - position)
    if file_starts and max(file_starts) - min(file_starts) > _MAX_ROUNDING_SECONDS:
        raise LabelError(
            f"“{offset.name}” refers to several audio files, and no column names them. "
            "Add the measurement “Begin File” in Raven."
        )


def check_no_time_columns(columns: Sequence[Column], file_column: Column) -> None:
    """Raise `LabelError` if rows that would label whole files seem to have times in `columns`."""
    has_date = any("date" in column.header.key for column in columns)
    unexplained = [
        column
        for column in columns
        if (column.header.role is Role.UNKNOWN or is_time_role(column.header.role))
        and not column.header.key.endswith("id")
        and column.sample_values
        and all(value[0].isdigit() or is_numeric(value) for value in column.sample_values[:5])
    ]
    file_count = len(set(file_column.cells))

    def varies_within_file(column: Column) -> bool:
        return len(set(zip(file_column.cells, column.cells, strict=True))) > file_count

    def describes_file(column: Column) -> bool:
        """A file's own length, or the date and time of its recording, positions no label."""
        if varies_within_file(column):
            return False
        is_recording_time = column.header.role in (Role.TIME, Role.UNKNOWN) and all(
            _DATE.search(value) or (has_date and ":" in value) for value in column.sample_values
        )
        return is_recording_time or column.header.role is Role.DURATION

    unexplained = [column for column in unexplained if not describes_file(column)]
    suspects = [
        column
        for column in unexplained
        if is_time_role(column.header.role)
        or column.header.unit in TIME_UNITS
        or varies_within_file(column)
    ]
    if suspects := suspects or _find_interval_columns(unexplained[:_MAX_COMPARED_COLUMNS]):
        raise LabelError(
            f"{format_column_names(suspects)} may hold times. {_HEADER_ADVICE} "
            "To label whole files, remove those columns."
        )


def _is_time_of_day(column: Column, columns: Sequence[Column]) -> bool:
    """Beside a date column, "05:30" is as likely a time of day as a position in the audio."""
    return (
        not column.header.unit
        and any(other.header.key == "date" for other in columns)
        and bool(column.sample_values)
        and all(map(_TIME_OF_DAY.fullmatch, column.sample_values))
    )


def _choose_time_column(columns: Sequence[Column], role: Role, meaning: str) -> Column | None:
    candidates = [
        column
        for column in filter_columns(columns, role)
        if column.is_exact_match or column.is_numeric
    ]
    for is_preferred in (
        lambda column: column.is_numeric,
        lambda column: column.header.unit in TIME_UNITS or not column.header.unit,
        lambda column: column.header.unit not in SAMPLE_UNITS,
        lambda column: column.header.unit not in CLOCK_UNITS,
    ):
        candidates = list(filter(is_preferred, candidates)) or candidates
    return choose_column(candidates, meaning)


def _check_units(selected: TimeColumns) -> None:
    for column in selected.columns:
        if column.header.unit and column.header.unit not in TIME_UNITS:
            raise LabelError(f"the unit of “{column.name}” is not supported. {_HEADER_ADVICE}")
    start, units = selected.start.header, [column.header.unit for column in selected.columns]
    is_scaled = [SECONDS_PER_UNIT.get(unit, 1) != 1 for unit in units]
    is_paired_with_max = selected.end and "max" in selected.end.header.key
    if (
        len({unit in SAMPLE_UNITS for unit in units}) > 1
        or ("" in units and (is_scaled[0] or (selected.end and is_scaled[1])))
        or (start.key == "timemin" and not start.unit and not is_paired_with_max)
    ):
        raise LabelError(
            f"the units of {format_column_names(selected.columns)} are ambiguous. "
            "State one unit in each header, as in “start (ms)”."
        )


def _find_interval_columns(columns: Sequence[Column]) -> list[Column]:
    """Return two adjacent or fractional columns of which one is always below the other."""
    values: dict[Column, list[float]] = {}
    for column in columns:
        parser = NumberParser(column.cells[:100], ",")
        try:
            values[column] = [parser.parse_time(cell, column.name) for cell in column.cells[:100]]
        except LabelError:
            continue
    for first, second in permutations(values, 2):
        is_ordered = all(0 <= a < b for a, b in zip(values[first], values[second], strict=True))
        is_fractional = any(re.search("[.,:]", v) for v in first.cells[:100] if v) or any(
            not value.is_integer() for value in values[second]
        )
        if is_ordered and (is_fractional or second.index == first.index + 1):
            return [first, second]
    return []
