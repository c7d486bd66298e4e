"""Removal and repair of the rows in a label table that are not plain labels."""

import re
from dataclasses import replace
from itertools import zip_longest

from protolab.common.errors import LabelError
from protolab.formats.birdnet import rejoin_unquoted_cells
from protolab.formats.headers import TIME_UNITS, classify_header, score_header_row
from protolab.formats.label import ParseResult
from protolab.formats.numeric import HERTZ_PER_UNIT, PERCENT_UNITS, is_numeric
from protolab.formats.schema import TableSchema
from protolab.formats.tables import Row, Table, is_audio_name, is_data_line, is_summary_caption

_UNIT_IN_TITLE = re.compile(r"\b(in|units?\W+) ?(ms|milliseconds|samples|minutes)\b", re.IGNORECASE)
_UNITS = frozenset({*TIME_UNITS, *HERTZ_PER_UNIT, *PERCENT_UNITS})
_MIN_SECOND_HEADER_SCORE = 4


def clean_table(table: Table, label_column: str, result: ParseResult) -> Table:
    """Return `table` with only label rows, and record in `result` what became of the others."""
    for line_number, line in enumerate(table.preamble, 1):
        if is_data_line(line, table.delimiter, len(table.headers)):
            result.add_error(f"line {line_number}", "the row is above the header")
    table = _align_rows(_truncate_at_second_header(_merge_unit_row(table), result))
    texts = {cell for column in table.columns for cell in set(column) if cell[:1].isalpha()}
    captions = set(filter(is_summary_caption, texts))
    candidates = [r for r in table.rows if not captions.isdisjoint(r.cells) or _is_comment(r)]
    if not candidates:
        return table
    schema = TableSchema(table, label_column, ParseResult())
    skipped = {row.line_number for row in candidates if _is_skipped(row, table, schema)}
    for line_number in sorted(skipped):
        result.add_note("skipped as a total or a comment", f"line {line_number}")
    return replace(table, rows=[row for row in table.rows if row.line_number not in skipped])


def check_title_has_no_unit(lines: list[str]) -> None:
    """Raise `LabelError` if the lines above the rows say that times are not in seconds."""
    if match := _UNIT_IN_TITLE.search("\n".join(lines)):
        raise LabelError(
            f"its title says “{match[0]}”. State the unit in a header, as in "
            "“start (ms)”, “end (ms)”, “label”."
        )


def _merge_unit_row(table: Table) -> Table:
    """Move a first row that holds only units, such as "ms,ms,", into the header."""
    cells = table.rows[0].cells if table.rows else []
    units = [classify_header(cell).key for cell in cells]
    has_values = any(is_numeric(cell) or is_audio_name(cell) for cell in cells)
    if has_values or len(cells) > len(table.headers) or not TIME_UNITS.intersection(units):
        return table
    headers = [
        f"{name} ({unit})" if unit in _UNITS and not classify_header(name).unit else name
        for name, unit in zip_longest(table.headers, units, fillvalue="")
    ]
    return replace(table, headers=headers, rows=table.rows[1:])


def _truncate_at_second_header(table: Table, result: ParseResult) -> Table:
    """Stop at a different header, because the rows below it have other columns."""
    for index, row in enumerate(table.rows):
        has_values = any(map(is_numeric, row.cells)) or any(map(is_audio_name, row.cells))
        if not has_values and score_header_row(row.cells) >= _MIN_SECOND_HEADER_SCORE:
            row_count = len(table.rows) - index - 1
            message = f"a second table starts here; save its {row_count:,} rows as a separate file"
            result.add_error(row.location, message)
            return replace(table, rows=table.rows[:index])
    return table


def _align_rows(table: Table) -> Table:
    """Repair or invalidate the rows that have more cells than the header."""
    keys = [classify_header(name).key for name in table.headers]

    def align_row(row: Row) -> Row:
        if len(row.cells) <= len(keys):
            return row
        if row.cells[0].startswith("# "):
            return Row(row.line_number, row.cells[:1])
        if cells := rejoin_unquoted_cells(row.cells, keys):
            return Row(row.line_number, cells)
        message = (
            f"it has {len(row.cells)} cells and the header has {len(keys)}; name every "
            f"column, and quote text that contains {table.delimiter!r}"
        )
        return Row(row.line_number, [], message)

    return replace(table, rows=[align_row(row) for row in table.rows])


def _is_comment(row: Row) -> bool:
    return row.get_cell(0).startswith("#") and not any(map(is_numeric, row.cells))


def _find_caption(row: Row) -> str | None:
    return next(filter(is_summary_caption, row.cells), None)


def _is_skipped(row: Row, table: Table, schema: TableSchema) -> bool:
    """Distinguish a total or a comment from a label whose text resembles one."""
    path, text, notes = (
        row.get_cell(column.index) if column else ""
        for column in (schema.file, schema.label, schema.notes)
    )
    caption = _find_caption(row)
    if not schema.times:
        return path in ("", caption) or (_is_comment(row) and not is_audio_name(path))
    if caption is None or caption == path or not is_numeric(row.get_cell(schema.times.start.index)):
        return not is_audio_name(path)
    if caption != text:
        return not text and caption != notes and not schema.is_own_export
    return row is table.rows[-1] and "total" in caption.casefold() and not schema.is_own_export
