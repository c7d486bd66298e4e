"""Audacity label tracks: start, end and text, separated by tabs, without a header."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from msgspec.structs import replace

from protolab.common.errors import LabelError
from protolab.formats.birdnet import extract_common_name
from protolab.formats.headers import Role, classify_header, is_time_role
from protolab.formats.label import Label, LabelStatus, ParseResult, is_placeholder
from protolab.formats.numeric import SECONDS_PER_UNIT, NumberParser, is_numeric
from protolab.formats.table_cleanup import check_title_has_no_unit
from protolab.formats.tables import Row, format_tsv_cell, is_summary_caption, unescape_formula

_STATUS_SUFFIX = re.compile(rf"(?:^| )\(({'|'.join(LabelStatus)})\)$")
_TEXT_WITH_SCORE = re.compile(r"(.*[^\s:,])[:,]? ?[ (\[](0\.\d+|1\.0+|\d\d?(?:\.\d+)?%|100%)[)\]]?")
_NUMBER_PREFIX = re.compile(r"[-+−.,]?\d")
_DELIMITED_TIMES = re.compile(r"[\d.]+[;,][\d.,]+[;,]")
_FREQUENCY_MARKER = "\\"
_UNDEFINED_FREQUENCY = -1.0


def parse_labels(text: str) -> ParseResult:
    """Parse a track. A fourth column is a detector's confidence, as BirdNET writes it."""
    lines = text.split("\n")
    rows = [Row(n, cells) for n, line in enumerate(lines, 1) if (cells := _split_cells(line))]
    title_rows = list(takewhile(lambda row: not _is_data_row(row, lines), rows))
    rows = [row for row in rows[len(title_rows) :] if not _is_comment(row)]
    if not rows:
        raise LabelError("it has no rows of start, end and label, and no header that names them.")
    if title_rows:
        _check_title([lines[row.line_number - 1] for row in title_rows], rows[0])
    result = ParseResult()
    rows = _separate_scores(rows, result)
    parser = NumberParser((cell for row in rows for cell in row.cells[:2]), "\t")
    follows_label = False
    for row in rows:
        try:
            if row.cells[0] == _FREQUENCY_MARKER:
                if follows_label:
                    result.labels[-1] = _add_band(result.labels[-1], row, parser)
                continue
            follows_label = False
            if label := _parse_row(row, parser, result):
                result.labels.append(label)
                follows_label = True
        except LabelError as error:
            result.add_error(row.location, error)
    return result


def has_restarting_times(labels: Sequence[Label]) -> bool:
    """Return whether a label starts before its predecessor, as in concatenated tracks."""
    return any(second.start < first.start for first, second in pairwise(labels))


def format_labels(labels: Sequence[Label]) -> str:
    """Format a track. A status other than confirmed follows the text, in parentheses."""
    lines = []
    for label in labels:
        text = format_tsv_cell(label.text)
        is_confirmed = label.status is LabelStatus.CONFIRMED
        if (
            not is_confirmed
            or is_placeholder(label.text)
            or _STATUS_SUFFIX.search(text)
            or _TEXT_WITH_SCORE.fullmatch(text)
        ):
            text += f" ({label.status})"
        if not is_confirmed and label.confidence is not None:
            text += f"\t{label.confidence:.4f}"
        lines.append(f"{label.start:.6f}\t{label.end:.6f}\t{text}\n")
        if label.low_hz is not None or label.high_hz is not None:
            low_hz, high_hz = (
                _UNDEFINED_FREQUENCY if hertz is None else hertz
                for hertz in (label.low_hz, label.high_hz)
            )
            lines.append(f"{_FREQUENCY_MARKER}\t{low_hz:.6f}\t{high_hz:.6f}\n")
    return "".join(lines)


def _split_cells(line: str) -> list[str]:
    cells = line.strip(" \ufeff").split("\t") if "\t" in line else line.split(None, 2)
    cells = [cell.strip() for cell in cells]
    # A spreadsheet quotes every cell, or those with commas or quotes. Other quotes are text.
    is_all_quoted = line.startswith('"')
    for index, cell in enumerate(cells if '"' in line else ()):
        match = re.fullmatch(r'"((?:[^"]|"")*)"', cell)
        if match and (is_all_quoted or index < 2 or re.search('[,;"]', match[1])):
            cells[index] = match[1].replace('""', '"').strip()
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#") and not is_numeric(row.get_cell(1))


def _is_data_row(row: Row, lines: list[str]) -> bool:
    """Distinguish the first row, even an invalid one, from a title such as "2024 survey"."""
    first, second = row.get_cell(0), row.get_cell(1)
    if "\t" in lines[row.line_number - 1].strip():
        return is_numeric(first) or (is_numeric(second) and len(row.cells) > 2)
    return (is_numeric(first) and is_numeric(second)) or bool(_DELIMITED_TIMES.match(first))


def _check_title(title_lines: list[str], first_row: Row) -> None:
    """Raise `LabelError` if the last title line is a header whose columns are not understood."""
    check_title_has_no_unit(title_lines)
    line = title_lines[-1].strip("# \t")
    names = _split_cells(line) if "\t" in line else re.split(r" +(?![(\[])", line)
    headers = [classify_header(name) for name in names]
    if "\t" in line:
        is_header = len(names) >= max(3, len(first_row.cells))
    else:
        is_header = sum(is_time_role(header.role) for header in headers[:3]) >= 2
    is_default_layout = (
        len(headers) <= 3
        and [header.role for header in headers[:2]] == [Role.START, Role.END]
        and all(not h.unit or SECONDS_PER_UNIT.get(h.unit) == 1 for h in headers[:2])
    )
    if is_header and not is_default_layout:
        raise LabelError(
            f"its columns ({', '.join(names[:20])}) are not recognized. Name them “start”, “end” "
            "and “label”, and separate them with tabs or commas."
        )


def _separate_scores(rows: list[Row], result: ParseResult) -> list[Row]:
    """If every text ends in a score, as in "Wren (0.93)", move the scores to the fourth column."""
    separated = []
    for row in rows:
        if row.cells[0] == _FREQUENCY_MARKER:
            separated.append(row)
        elif len(row.cells) == 3 and (match := _TEXT_WITH_SCORE.fullmatch(row.cells[2])):
            separated.append(Row(row.line_number, [*row.cells[:2], *match.groups()]))
        else:
            return rows
    result.add_note("every label ends in a score, so the rows are read as predictions")
    return separated


def _parse_row(row: Row, parser: NumberParser, result: ParseResult) -> Label | None:
    cells = row.cells
    if is_summary_caption(cells[0]):
        result.add_note("skipped as a total", row.location)
        return None
    if _DELIMITED_TIMES.match(cells[0]) and not is_numeric(cells[0]):
        raise LabelError("separate its cells with tabs, or add the header start,end,label")
    if len(cells) > 4:
        raise LabelError(f"it has {len(cells)} cells; add a header that names the columns")
    if len(cells) == 2 and not _NUMBER_PREFIX.match(cells[1]):
        cells = [cells[0], *cells]  # Audacity reads a time and a text as a point label.
    start_text, end_text, text, score_text = [*cells, "", "", ""][:4]
    start, end = parser.parse_time(start_text, "start"), parser.parse_time(end_text, "end")
    if start < 0 <= end:
        result.add_note("the negative start is clamped to 0 s", row.location)
        start = 0.0
    score = parser.parse_score(score_text, "confidence") if score_text else None
    name: str | None
    if suffix := _STATUS_SUFFIX.search(text):
        name, status = unescape_formula(text[: suffix.start()]), LabelStatus(suffix[1])
    else:
        status = LabelStatus.CONFIRMED if score is None else LabelStatus.PREDICTED
        text = text if score is None else extract_common_name(text, "_|, ")
        name = result.resolve_class_name(unescape_formula(text), row.location)
    if name is None:
        return None
    if score is not None and not 0 <= score <= 1:
        result.add_note("the score is not between 0 and 1, so it is omitted", row.location)
        score = None
    return Label(start, end, name, status=status, confidence=score, location=row.location)


def _add_band(label: Label, row: Row, parser: NumberParser) -> Label:
    return replace(
        label,
        low_hz=parser.parse_frequency(row.get_cell(1), "low frequency"),
        high_hz=parser.parse_frequency(row.get_cell(2), "high frequency"),
    )
