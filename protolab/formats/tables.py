"""Delimited text with a header row, as spreadsheets and people save it."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import zip_longest
from pathlib import Path

import webencodings
from msgspec import Struct

from protolab.audio.io.files import AUDIO_SUFFIXES
from protolab.common.errors import LabelError
from protolab.formats.numeric import is_numeric

MAX_FILE_MEGABYTES = 200
_MAX_HEADER_LINE_NUMBER = 30
_MAX_HEADER_LENGTH = 10_000
_FORMULA_START = r"(\s*[=+\-@]|[\t\r])"
_ESCAPED = re.compile(rf"'+({_FORMULA_START}|\")")
_NEEDS_ESCAPE = re.compile(rf"{_ESCAPED.pattern}|(?![+-]\d+(\.\d+)?\Z){_FORMULA_START}")
_MARKDOWN_RULE = re.compile(r"```\w*|[|: ]*---[-|: ]*")
_SUMMARY_CAPTION = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|average|mean|count)\b[^.]{0,30}", re.IGNORECASE
)


class Row(Struct, frozen=True, gc=False):
    """One record with stripped cells. `error` is set, and `cells` empty, if it is malformed."""

    line_number: int
    cells: list[str]
    error: str = ""

    @property
    def location(self) -> str:
        return f"line {self.line_number}"

    def get_cell(self, index: int | None) -> str:
        return self.cells[index] if index is not None and index < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    """A header and its rows. `preamble` holds the lines above the header."""

    headers: list[str]
    rows: list[Row]
    delimiter: str
    preamble: list[str]

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        """The cells of each column, from the rows that have no more cells than the header."""
        width = len(self.headers)
        aligned = (row.cells for row in self.rows if 0 < len(row.cells) <= width)
        return [column[1:] for column in zip_longest(self.headers, *aligned, fillvalue="")]


def read_text(path: Path) -> str:
    """Read UTF-8, or UTF-16 with a byte order mark, and normalize line endings."""
    encoding_message = f"{path.name} is not UTF-8 text. Save it again as UTF-8."
    try:
        if path.stat().st_size > MAX_FILE_MEGABYTES * 10**6:
            raise LabelError(f"{path.name} is larger than the limit of {MAX_FILE_MEGABYTES} MB.")
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")
    except OSError as error:
        raise LabelError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise LabelError(encoding_message) from error
    if "\0" in text:
        raise LabelError(encoding_message)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def find_table(text: str, score_header: Callable[[list[str]], int]) -> Table | None:
    """Parse the table whose header is the first line with the highest positive `score_header`."""
    lines = text.split("\n")
    best_score, best = 0, None
    for index, line in enumerate(lines[:_MAX_HEADER_LINE_NUMBER]):
        for delimiter in "\t;,|":
            headers = split_line(line[:_MAX_HEADER_LENGTH], delimiter)
            following = next((x for x in lines[index + 1 : index + 5] if x.strip()), delimiter)
            if len(headers) < 2 or (delimiter != "\t" and "\t" in "".join(headers)):
                continue
            # Of two plausible headers, prefer the one that is delimited like its rows.
            score = 2 * score_header(headers)
            if score and (score := score + (delimiter in following)) > best_score:
                best_score, best = score, (index, delimiter, headers)
    if best is None:
        return None
    index, delimiter, headers = best
    folded_headers = [header.casefold() for header in headers]
    rows = [
        row
        for row in _parse_rows(lines, index + 1, delimiter, len(headers))
        if len(row.cells) != len(headers)
        or row.cells[-1].casefold() != folded_headers[-1]
        or [cell.casefold().lstrip("\ufeff") for cell in row.cells] != folded_headers
    ]
    return Table(headers, rows, delimiter, lines[:index])


def split_line(line: str, delimiter: str) -> list[str]:
    """Split one line into stripped cells, without trailing empty ones."""
    try:
        return _strip_cells(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
    except csv.Error:  # A cell exceeds the csv module's size limit.
        return _strip_cells(line.split(delimiter))


def is_audio_name(text: str) -> bool:
    return "." in text and f".{text.rpartition('.')[2].lower()}" in AUDIO_SUFFIXES


def is_data_line(line: str, delimiter: str, column_count: int) -> bool:
    """Return whether `line` resembles a row of the table rather than prose."""
    cells = _strip_cells(line.split(delimiter))
    numeric_count = sum(map(is_numeric, cells))
    if len(cells) >= column_count and any(map(is_audio_name, cells)):
        return True
    return numeric_count >= 2 and 2 * len(cells) >= column_count


def is_summary_caption(text: str) -> bool:
    """Return whether `text` is the caption of a spreadsheet's total row."""
    return _SUMMARY_CAPTION.fullmatch(text) is not None


@lru_cache(maxsize=4096)
def escape_formula(text: str) -> str:
    """Prefix text that a spreadsheet would evaluate with "'". `unescape_formula` reverses it."""
    return f"'{text}" if _NEEDS_ESCAPE.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _ESCAPED.match(text) else text


@lru_cache(maxsize=4096)
def format_tsv_cell(text: str) -> str:
    """Escape `text` for a tab-separated format that has no quoting, such as Raven's."""
    text = re.sub(r"[\t\r\n]+", " ", text).strip()
    return f"'{text}" if text.startswith('"') else escape_formula(text)


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    """Format `rows` as CSV in which no string is evaluated as a formula."""
    output = io.StringIO()
    csv.writer(output).writerows(
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return output.getvalue()


def _strip_cells(cells: list[str]) -> list[str]:
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _parse_rows(lines: list[str], index: int, delimiter: str, column_count: int) -> Iterator[Row]:
    """Yield the non-empty rows from `lines[index]` on. A stray quote affects only its line."""
    while index < len(lines):
        line, line_count = lines[index], 1
        if '"' not in line:
            cells = _strip_cells(line.split(delimiter))
        elif record := _parse_quoted_record(lines, index, delimiter, column_count):
            cells, line_count = record
        elif delimiter == "\t":  # Raven does not quote, so the quote is part of the text.
            cells = _strip_cells(line.split(delimiter))
        elif line.count('"') % 2 == 0:
            cells = split_line(line, delimiter)
        else:
            cells = []
            yield Row(index + 1, cells, "a quotation mark is not closed")
        if cells and not (line[0] in "`|-" and _MARKDOWN_RULE.fullmatch(line)):
            yield Row(index + 1, cells)
        index += line_count


def _parse_quoted_record(
    lines: list[str], index: int, delimiter: str, column_count: int
) -> tuple[list[str], int] | None:
    """Return the cells and line count of a record, or `None` if its quoting is invalid."""
    remaining = (f"{lines[i]}\n" for i in range(index, len(lines)))
    reader = csv.reader(remaining, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    quoted_lines = (line for cell in cells for line in cell.split("\n")[1:])
    if any(is_data_line(line, delimiter, column_count) for line in quoted_lines):
        return None
    return _strip_cells(cells), reader.line_num
